"""Supplies the epochs and indices of seeded draws where the caller gives none, so that no draw repeats."""

import ctypes
import multiprocessing
import multiprocessing.context
import os
import sys
import threading
import uuid
from collections.abc import Sequence
from typing import Any

import numpy as np

from augfit.integrations.sample_augmenter import SampleKeys, check_seed


class EpochCounter:
    """The epoch of each index: the argument of `set_epoch` or, until that is called, the index's read count.

    The state is in shared memory, so that it reaches worker processes and outlives them.
    """

    def __init__(self, index_count: int) -> None:
        self._explicit_epoch = multiprocessing.RawArray(ctypes.c_int64, 2)  # Whether it is set, and its value.
        self._read_counts = multiprocessing.RawArray(ctypes.c_uint32, index_count)

    def set_epoch(self, epoch: int) -> None:
        self._explicit_epoch[:] = [1, epoch]

    def get_explicit_epoch(self) -> int | None:
        is_set, epoch = self._explicit_epoch
        return int(epoch) if is_set else None

    def count_reads(self, indices: Sequence[int]) -> list[int]:
        """Record a read of each index, and return its epoch."""
        explicit_epoch = self.get_explicit_epoch()
        if explicit_epoch is not None:
            return [explicit_epoch] * len(indices)
        # Each rank counts only its own reads, so the ranks take disjoint epochs.
        rank, world_size = _get_rank()
        epochs = []
        for index in indices:
            slot = index % len(self._read_counts)  # The dataset may have grown.
            epochs.append(self._read_counts[slot] * world_size + rank)
            self._read_counts[slot] += 1
        return epochs

    def __getstate__(self) -> dict[str, Any]:
        # Shared memory can be passed only to a process that is being started. Any other copy gets its own.
        if multiprocessing.context.get_spawning_popen() is not None:
            return vars(self)
        return {name: np.array(array) for name, array in vars(self).items()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if isinstance(state["_read_counts"], np.ndarray):
            EpochCounter.__init__(self, len(state["_read_counts"]))
            for name, values in state.items():
                np.ctypeslib.as_array(getattr(self, name))[:] = values
        else:
            vars(self).update(state)


class DrawCounter:
    """Numbers the samples of an adapter that is not told their indices, as a seeded generator would."""

    def __init__(self, seed: int | None) -> None:
        check_seed(seed)
        self.seed = seed
        self._draw_count = 0
        self._lock = threading.Lock()

    def reset_count(self) -> None:
        self._draw_count = 0

    def create_keys(self, sample_count: int) -> SampleKeys:
        if self.seed is None:
            return SampleKeys(None, [0] * sample_count, range(sample_count))
        with self._lock:
            start = self._draw_count
            self._draw_count += sample_count
        # A DataLoader's workers start from a copy of this counter, but torch gives each a new seed in every epoch.
        torch_data = sys.modules.get("torch.utils.data")
        worker = torch_data.get_worker_info() if torch_data else None
        rank, world_size = _get_rank()
        epoch = (worker.seed if worker else 0) * world_size + rank
        return SampleKeys(self.seed, [epoch] * sample_count, range(start, start + sample_count))

    def __getstate__(self) -> tuple[int | None, str]:
        # Hugging Face caches `map` under the pickle of its function, which must not repeat if the draws do not.
        return self.seed, uuid.uuid4().hex if self.seed is None else ""

    def __setstate__(self, state: tuple[int | None, str]) -> None:
        DrawCounter.__init__(self, state[0])


def _get_rank() -> tuple[int, int]:
    """Return this process's rank and the world size, as torchrun and Lightning export them."""
    return int(os.environ.get("RANK", os.environ.get("LOCAL_RANK", "0"))), int(os.environ.get("WORLD_SIZE", "1"))
