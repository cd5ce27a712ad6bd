"""Saves a training's state at intervals, so that an interrupted training resumes where it was."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor, nn

from augfit.training.result_cache import ResultCache

SAVE_INTERVAL_SECONDS = 30


@dataclass
class Checkpoint:
    """The state of one stage of a training. Batches are a function of the seed, and are not stored."""

    cache: ResultCache
    stage_name: str
    modules: nn.Module
    optimizers: Sequence[torch.optim.Optimizer]
    device: torch.device
    last_save_time: float = field(default_factory=time.monotonic)

    def restore_state(self) -> int:
        """Load the stored state, and return the number of steps that it completed: 0 if there is none."""
        arrays = self.cache.load_result(self.stage_name)
        if arrays is None:
            return 0
        tensors = {key: torch.from_numpy(array) for key, array in arrays.items()}
        self.modules.load_state_dict(_select_prefix(tensors, "modules/"))
        for optimizer_index, optimizer in enumerate(self.optimizers):
            parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
            state: dict[int, dict[str, Tensor]] = {}
            for key, tensor in _select_prefix(tensors, f"optimizer{optimizer_index}/").items():
                index, name = key.split("/")
                # Fused optimizers expect their state in the memory layout of the parameter.
                stored = torch.empty_like(parameters[int(index)]).copy_(tensor) if tensor.ndim else tensor
                state.setdefault(int(index), {})[name] = stored
            optimizer.load_state_dict({**optimizer.state_dict(), "state": state})
        torch.set_rng_state(tensors["cpu_rng"])
        if "cuda_rng" in tensors and self.device.type == "cuda":
            torch.cuda.set_rng_state(tensors["cuda_rng"], self.device)
        return int(tensors["step_count"])

    def is_due(self) -> bool:
        return time.monotonic() - self.last_save_time >= SAVE_INTERVAL_SECONDS

    def save_state(self, step_count: int) -> None:
        tensors = {f"modules/{key}": tensor for key, tensor in self.modules.state_dict().items()}
        for optimizer_index, optimizer in enumerate(self.optimizers):
            for index, state in optimizer.state_dict()["state"].items():
                tensors |= {f"optimizer{optimizer_index}/{index}/{name}": tensor for name, tensor in state.items()}
        tensors["cpu_rng"] = torch.get_rng_state()
        if self.device.type == "cuda":
            tensors["cuda_rng"] = torch.cuda.get_rng_state(self.device)
        arrays = {key: tensor.numpy(force=True) for key, tensor in tensors.items()}
        self.cache.save_result(self.stage_name, {**arrays, "step_count": np.array(step_count)})
        self.last_save_time = time.monotonic()


def _select_prefix(tensors: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {key.removeprefix(prefix): tensor for key, tensor in tensors.items() if key.startswith(prefix)}
