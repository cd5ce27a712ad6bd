"""Devices, seeding, mixed precision and inference for every torch module in the package."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from augfit.core.global_rng import seed_global_rng
from augfit.utils.errors import AugfitError

type DeviceArgument = str | torch.device | None

# A forward pass over more items or input values than these no longer fits the CPU cache, and is slower per item.
_MAX_INFERENCE_BATCH_SIZE = 256
_MAX_INFERENCE_VALUE_COUNT = 2**21


def choose_device(device: DeviceArgument) -> torch.device:
    """Return `device`, or by default the GPU if there is one."""
    if device is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.empty(0, device=device).device
    except (RuntimeError, AssertionError, ImportError, TypeError) as error:
        raise AugfitError(f"device={device!r} is not available: {str(error).splitlines()[0]}") from error


@contextmanager
def seed_torch(seed: int) -> Iterator[None]:
    """Make torch deterministic inside the block, and restore the user's generators and settings after it."""
    cudnn = torch.backends.cudnn
    with seed_global_rng(seed), torch.random.fork_rng(range(torch.cuda.device_count())):
        settings = cudnn.deterministic, cudnn.benchmark
        torch.manual_seed(seed)
        cudnn.deterministic, cudnn.benchmark = True, False
        try:
            yield
        finally:
            cudnn.deterministic, cudnn.benchmark = settings


def enable_autocast(device: torch.device) -> torch.autocast:
    """Return a context that uses bfloat16 where the hardware has it. Emulated bfloat16 is slower than float32."""
    return torch.autocast(device.type, torch.bfloat16, enabled=_has_bfloat16(device.type))


@functools.cache
def _has_bfloat16(device_type: str) -> bool:
    if device_type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device_type == "cpu" and bool(torch.cpu._is_avx512_bf16_supported())


def copy_to_device(array: NDArray[np.generic], device: torch.device) -> Tensor:
    """Return `array` as a tensor on `device`. A copy from pinned memory does not wait for queued CUDA kernels."""
    tensor = torch.from_numpy(array if array.flags.writeable else array.copy())
    if device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def get_inference_batch_size(value_count: int) -> int:
    """Return how many items of `value_count` input values one forward pass takes."""
    return max(1, min(_MAX_INFERENCE_BATCH_SIZE, _MAX_INFERENCE_VALUE_COUNT // max(1, value_count)))


def predict_in_batches(function: Callable[[Tensor], Tensor], inputs: Tensor, batch_size: int | None = None) -> Tensor:
    """Return `function(inputs)` in float32, without gradients."""
    batch_size = batch_size or get_inference_batch_size(inputs.shape[1:].numel())
    with torch.no_grad(), enable_autocast(inputs.device):
        return torch.cat([function(batch) for batch in torch.split(inputs, batch_size)]).float()


def predict_array(module: nn.Module, inputs: NDArray[np.float32], device: torch.device) -> NDArray[np.float32]:
    """Return the outputs of `module`. One that enlarges its inputs states its own `inference_batch_size`."""
    batch_size = getattr(module, "inference_batch_size", None)
    return predict_in_batches(module.eval(), copy_to_device(inputs, device), batch_size).numpy(force=True)
