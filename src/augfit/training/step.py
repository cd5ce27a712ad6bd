"""One optimization step."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from augfit.models.runtime import enable_autocast
from augfit.tasks import Task
from augfit.training.loss_terms import LossBatch
from augfit.utils.errors import AugfitError


def update_weights(
    module: nn.Module, task: Task, optimizers: Sequence[torch.optim.Optimizer], batches: Sequence[LossBatch]
) -> None:
    """Reads no value from the device, so the host can run ahead of a GPU."""
    for optimizer in optimizers:
        optimizer.zero_grad()
    inputs = torch.cat([batch.inputs for batch in batches]) if len(batches) > 1 else batches[0].inputs
    with enable_autocast(inputs.device):
        outputs = module(inputs)
    _check_outputs(outputs, inputs, task)
    term_outputs = outputs.float().split([len(batch.inputs) for batch in batches])
    first, *others = (batch.compute_loss(own) for batch, own in zip(batches, term_outputs, strict=True))
    sum(others, first).backward()  # type: ignore[no-untyped-call]
    for optimizer in optimizers:
        optimizer.step()


def _check_outputs(outputs: object, inputs: Tensor, task: Task) -> None:
    expected_shape = (len(inputs), task.output_count, *(inputs.shape[2:] if task.has_spatial_outputs else ()))
    if not isinstance(outputs, Tensor) or outputs.shape != expected_shape:
        actual = f"shape {tuple(outputs.shape)}" if isinstance(outputs, Tensor) else f"a {type(outputs).__name__}"
        raise AugfitError(f"model returned {actual}, but {task.name} needs a tensor of shape {expected_shape}.")
