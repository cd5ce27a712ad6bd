"""Optimizers, and their defaults for each kind of model."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor, nn

from augfit.models.spec import OptimizerName, TrainingDefaults
from augfit.training.config import TrainingConfig
from augfit.utils.errors import AugfitError

_DEFAULT_LEARNING_RATES: dict[OptimizerName, float] = {"muon": 0.1, "sgd": 0.1, "adam": 2e-3}
# At a fixed scale, weights drift by learning_rate * sqrt(step_count), so longer trainings get a lower rate.
_MUON_REFERENCE_STEP_COUNT = 3200
_MUON_MOMENTUM = 0.8
_NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.775, 2.0315)  # Jordan et al. 2024.
_NEWTON_SCHULZ_STEP_COUNT = 3


def create_optimizers(
    module: nn.Module, config: TrainingConfig, defaults: TrainingDefaults, step_count: int
) -> list[torch.optim.Optimizer]:
    """Return optimizers that between them update every trainable parameter of `module`."""
    has_batch_norm = any(isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d) for layer in module.modules())
    name = config.optimizer or defaults.optimizer or ("muon" if has_batch_norm else "adam")
    learning_rate = config.learning_rate or _get_default_learning_rate(name, defaults, step_count)
    parameters = [parameter for parameter in module.parameters() if parameter.requires_grad]
    if not parameters:
        raise AugfitError("model has no parameter with requires_grad=True, so there is nothing to train.")
    head = [] if defaults.head_rate_factor == 1 else list(module.get_submodule("head").parameters())
    kernels = [parameter for parameter in parameters if name == "muon" and parameter.ndim > 2]
    head = _exclude_parameters(head, kernels)
    groups = [
        {"params": _exclude_parameters(parameters, head + kernels), "lr": learning_rate},
        {"params": head, "lr": learning_rate * defaults.head_rate_factor},
    ]
    if name == "adam":
        return [torch.optim.AdamW(groups, weight_decay=0.05, fused=True)]
    sgd = torch.optim.SGD(groups, momentum=0.9, nesterov=True, weight_decay=1e-3, fused=True)
    return [sgd, Muon(kernels, learning_rate)] if kernels else [sgd]


def _exclude_parameters(parameters: list[nn.Parameter], excluded: list[nn.Parameter]) -> list[nn.Parameter]:
    excluded_ids = set(map(id, excluded))
    return [parameter for parameter in parameters if id(parameter) not in excluded_ids]


def _get_default_learning_rate(name: OptimizerName, defaults: TrainingDefaults, step_count: int) -> float:
    learning_rate = _DEFAULT_LEARNING_RATES[name]
    if name == "muon":
        learning_rate *= math.sqrt(min(1, _MUON_REFERENCE_STEP_COUNT / step_count))
    if defaults.optimizer and defaults.learning_rate:
        # A fine-tuning rate is lower than the optimizer's default, and another optimizer needs the same reduction.
        learning_rate *= defaults.learning_rate / _DEFAULT_LEARNING_RATES[defaults.optimizer]
    return learning_rate


class Muon(torch.optim.Optimizer):
    """Orthogonalized momentum (Jordan et al. 2024) for convolution kernels. torch's Muon takes only matrices.

    Batch normalization makes a kernel's scale irrelevant, so a fixed norm replaces weight decay.
    """

    def __init__(self, kernels: Iterable[nn.Parameter], learning_rate: float) -> None:
        super().__init__(kernels, {"lr": learning_rate})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        group = self.param_groups[0]
        for kernel in group["params"]:
            if kernel.grad is None:
                continue
            state = self.state[kernel]
            if not state:
                state["velocity"] = torch.zeros_like(kernel)
            velocity = torch.add(kernel.grad, state["velocity"], alpha=_MUON_MOMENTUM, out=state["velocity"])
            # Channels move to the last axis, as they lie in memory, so that flattening copies nothing.
            direction = kernel.grad.add(velocity, alpha=_MUON_MOMENTUM).movedim(1, -1)
            update = orthogonalize_matrix(direction.flatten(1)).view(direction.shape)
            kernel.mul_(math.sqrt(len(kernel)) / torch.linalg.vector_norm(kernel))
            kernel.movedim(1, -1).sub_(update.mul_(group["lr"]))


def orthogonalize_matrix(matrix: Tensor) -> Tensor:
    """Return `matrix` with every singular value brought near 1 by Newton-Schulz iteration.

    Each step multiplies the matrix by a polynomial of its Gram matrix. Kernels are much wider than tall, so the steps
    run on the small Gram matrix, and the wide matrix is multiplied only once.
    """
    constant, linear, quadratic = _NEWTON_SCHULZ_COEFFICIENTS
    gram = matrix @ matrix.T
    squared_norm = gram.diagonal().sum() + 1e-14
    gram /= squared_norm
    product = None
    for step in range(_NEWTON_SCHULZ_STEP_COUNT):
        factor = torch.addmm(gram, gram, gram, beta=linear, alpha=quadratic)
        factor.diagonal().add_(constant)
        product = factor * squared_norm.rsqrt() if product is None else factor @ product
        if step < _NEWTON_SCHULZ_STEP_COUNT - 1:
            gram = factor @ gram @ factor
    assert product is not None
    return product @ matrix
