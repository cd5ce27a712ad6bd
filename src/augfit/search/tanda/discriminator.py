"""TANDA's discriminator, which scores how likely an item is to come from the data."""

import copy
from collections.abc import Callable, Iterable
from typing import Protocol

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from augfit.core.policy import Policy
from augfit.core.types import Item, Items
from augfit.data.prepared import PreparedDataset
from augfit.models.builtin import create_default_network
from augfit.models.runtime import copy_to_device, enable_autocast, predict_in_batches
from augfit.utils.errors import AugfitError

type DiscriminatorArgument = nn.Module | Callable[[Item], float] | None
type OptimizerFactory = Callable[[Iterable[nn.Parameter]], torch.optim.Optimizer]
_MIN_PROBABILITY = 0.05  # Keeps the loss of a probability of 0 finite, and as large as a trained network's.


class Discriminator(Protocol):
    def score_items(self, batch: Items, use_features: bool) -> tuple[Tensor, Tensor | None]:
        """Each item's loss, -log P(real), and its coordinates for measuring distances, if it has any."""
        ...

    def update(self, real: Items, transformed: Items) -> None: ...

    def get_stateful_parts(self) -> list[nn.Module | torch.optim.Optimizer]:
        """What a checkpoint must hold: objects with a `state_dict`."""
        ...


def create_jitter_policy(dataset: PreparedDataset) -> Policy:
    """What real items get before a discriminator sees them, so that it cannot win on borders or resampling blur."""
    basic, jitter_transforms = (
        Policy.basic(dataset.modality.name, **dataset.modality.keywords),
        dataset.modality.catalog.get_discriminator_jitter(),
    )
    return basic.then(Policy.uniform(jitter_transforms, 1)) if jitter_transforms else basic


def create_discriminator(
    argument: DiscriminatorArgument, dataset: PreparedDataset, optimizer: OptimizerFactory, device: torch.device
) -> Discriminator:
    """`argument` is None for the default network, a torch module to train a copy of, or a fixed scoring function."""
    if argument is None:
        return NeuralDiscriminator(create_default_network(dataset, "discriminator", 1), dataset, optimizer, device)
    if isinstance(argument, nn.Module):
        return NeuralDiscriminator(copy.deepcopy(argument), dataset, optimizer, device)
    if callable(argument):
        return CallableDiscriminator(argument, dataset, device)
    raise AugfitError(f"discriminator must be a torch module or a function, not {argument!r}.")


class NeuralDiscriminator:
    """A network that gives one logit for each item. Its features are the input of its last_linear linear layer."""

    def __init__(
        self, network: nn.Module, dataset: PreparedDataset, optimizer: OptimizerFactory, device: torch.device
    ) -> None:
        self._network = network.to(device)
        self._dataset = dataset
        self._device = device
        self._optimizer = optimizer(network.parameters())
        self._features: Tensor | None = None
        for last_linear in [module for module in network.modules() if isinstance(module, nn.Linear)][-1:]:
            last_linear.register_forward_pre_hook(lambda _, inputs: setattr(self, "_features", inputs[0].detach()))

    def score_items(self, batch: Items, use_features: bool) -> tuple[Tensor, Tensor | None]:
        inputs = copy_to_device(self._dataset.encode(batch), self._device)
        self._network.eval()
        outputs = predict_in_batches(
            self._compute_logits_and_features if use_features else self._compute_logits, inputs
        )
        return F.softplus(-outputs[:, 0]), outputs[:, 1:] if use_features else inputs

    def update(self, real: Items, transformed: Items) -> None:
        inputs = [copy_to_device(self._dataset.encode(batch), self._device) for batch in (real, transformed)]
        self._network.train()
        with enable_autocast(self._device):
            real_logits, transformed_logits = torch.split(
                self._compute_logits(torch.cat(inputs)).float(), [len(part) for part in inputs]
            )
        self._optimizer.zero_grad()
        torch.autograd.backward(F.softplus(-real_logits).mean() + F.softplus(transformed_logits).mean())
        self._optimizer.step()

    def get_stateful_parts(self) -> list[nn.Module | torch.optim.Optimizer]:
        return [self._network, self._optimizer]

    def _compute_logits(self, inputs: Tensor) -> Tensor:
        logits: Tensor = self._network(inputs)
        if logits.numel() != len(inputs):
            raise AugfitError(f"The discriminator must give one logit for each item, not shape {tuple(logits.shape)}.")
        return logits.reshape(-1, 1)

    def _compute_logits_and_features(self, inputs: Tensor) -> Tensor:
        logits = self._compute_logits(inputs)
        if self._features is None:
            raise AugfitError('distance="features" needs a discriminator that ends in a torch.nn.Linear layer.')
        return torch.cat([logits, self._features.flatten(1)], dim=1)


class CallableDiscriminator:
    """The user's function from an item to the probability that it is real."""

    def __init__(self, score: Callable[[Item], float], dataset: PreparedDataset, device: torch.device) -> None:
        self._score = score
        self._dataset = dataset
        self._device = device

    def score_items(self, batch: Items, use_features: bool) -> tuple[Tensor, Tensor | None]:
        if use_features:
            raise AugfitError('A scoring function has no features. Use distance="raw", with features= if need be.')
        modality = self._dataset.modality
        probabilities = np.array(
            [float(self._score(modality.items.copy_item(item))) for item in modality.items.split_batch(batch)],
            np.float32,
        )
        if not ((probabilities >= 0) & (probabilities <= 1)).all():
            raise AugfitError("The discriminator function must return a probability from 0 to 1.")
        try:
            coordinates = copy_to_device(self._dataset.encode(batch), self._device)
        except AugfitError:  # Objects that are not numbers can be scored, but have no distances.
            coordinates = None
        return -torch.from_numpy(probabilities).to(self._device).clamp(min=_MIN_PROBABILITY).log(), coordinates

    def update(self, real: Items, transformed: Items) -> None:
        """A fixed function learns nothing."""

    def get_stateful_parts(self) -> list[nn.Module | torch.optim.Optimizer]:
        return []
