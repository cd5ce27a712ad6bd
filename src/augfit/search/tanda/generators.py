"""TANDA's sequence models, as torch modules. Each exports the NumPy sampler that a policy keeps."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from augfit.core.samplers import CategoricalSampler, RecurrentSampler, Sampler
from augfit.utils.errors import AugfitError


class Generator(nn.Module):
    def forward(self, steps: Tensor) -> Tensor:
        """Log-probabilities (sequences, length, transforms) at each step, given the steps before it."""
        raise NotImplementedError

    def to_sampler(self) -> Sampler:
        raise NotImplementedError


class MeanFieldGenerator(Generator):
    """One logit for each transform; every step is drawn independently."""

    def __init__(self, transform_count: int, length: int) -> None:
        super().__init__()
        self.length = length
        self.logits = nn.Parameter(torch.zeros(transform_count))

    def forward(self, steps: Tensor) -> Tensor:
        return self.logits.log_softmax(0).expand(*steps.shape, -1)

    def to_sampler(self) -> Sampler:
        return CategoricalSampler(_to_array(self.logits.double().softmax(0)), self.length)


class RecurrentGenerator(Generator):
    """A recurrent cell reads the last transform, one-hot, and gives logits within +-`bound` for the next."""

    def __init__(self, transform_count: int, length: int, cell: str, bound: float, width: int = 32) -> None:
        super().__init__()
        if cell not in ("lstm", "gru"):
            raise AugfitError(f'cell must be "lstm" or "gru", not {cell!r}.')
        self.length = length
        self.cell_name = cell
        self.bound = bound
        self.cell = (nn.LSTM if cell == "lstm" else nn.GRU)(transform_count, width, batch_first=True)
        self.start = nn.Parameter(torch.randn(transform_count) / transform_count**0.5)
        self.readout = nn.Linear(width, transform_count)
        # A one-hot input needs weights of unit size, and a zero readout starts from the uniform policy.
        nn.init.normal_(self.cell.get_parameter("weight_ih_l0"))
        nn.init.zeros_(self.readout.weight)
        nn.init.zeros_(self.readout.bias)

    def forward(self, steps: Tensor) -> Tensor:
        previous = nn.functional.one_hot(steps[:, :-1], len(self.start)).float()
        hidden, _ = self.cell(torch.cat([self.start.expand(len(steps), 1, -1), previous], dim=1))
        weight, bias = self._get_scaled_readout()
        return (self.bound * nn.functional.linear(hidden, weight, bias).tanh()).log_softmax(-1)

    def _get_scaled_readout(self) -> tuple[Tensor, Tensor]:
        # Scaled so that one learning rate moves these logits as fast as the mean-field ones, whatever the bound.
        return self.readout.weight / (self.bound * self.readout.in_features**0.5), self.readout.bias / self.bound

    def to_sampler(self) -> Sampler:
        weights = {name.removesuffix("_l0"): weight for name, weight in self.cell.named_parameters()}
        arrays = {name: _to_array(weight) for name, weight in weights.items()}
        readout, bias = self._get_scaled_readout()
        arrays |= {"start": _to_array(self.start), "readout": _to_array(readout), "readout_bias": _to_array(bias)}
        transform_count = len(self.start)
        return RecurrentSampler(
            self.cell_name, arrays, self.bound, self.length, list(range(transform_count)), transform_count
        )


def _to_array(weight: Tensor) -> NDArray[np.float64]:
    return weight.detach().cpu().numpy().astype(np.float64)
