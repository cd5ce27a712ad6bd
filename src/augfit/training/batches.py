"""Draws shuffled chunks of a data set, and turns them into tensors."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from augfit.core.modality import Encoder
from augfit.core.types import IndexArray
from augfit.data.annotated import get_image
from augfit.data.prepared import PreparedDataset
from augfit.models.runtime import copy_to_device

# Several batches are augmented in one call, which spreads the call's fixed cost over them.
BATCHES_PER_CHUNK = 8
_MAX_CHUNK_BYTES = 2**27  # Chunks of large items, such as long recordings, hold fewer batches.


@dataclass
class TrainingState:
    """What the loss terms of one training share."""

    encode: Encoder
    device: torch.device
    clean_fraction: float
    """The final fraction of the training that is not augmented."""
    progress: float = 0.0
    first_step: int = 0
    """The step at which a resumed training starts; a multiple of `BATCHES_PER_CHUNK`."""

    @property
    def is_augmenting(self) -> bool:
        return self.progress < 1 - self.clean_fraction

    def split_on_device(self, array: NDArray[np.generic], batch_size: int) -> tuple[Tensor, ...]:
        return torch.split(copy_to_device(array, self.device), batch_size)

    def iterate_chunks(
        self, dataset: PreparedDataset, batch_size: int, rng: np.random.Generator, epoch: IndexArray | None = None
    ) -> Iterator[tuple[PreparedDataset, int]]:
        """Yield chunks of shuffled epochs without end, each with a seed for its augmentation.

        `epoch` holds the indices that make up one epoch; by default, each item once.
        """
        batch_bytes = batch_size * self._estimate_item_bytes(dataset)
        batch_count = BATCHES_PER_CHUNK
        while batch_count > 1 and batch_count * batch_bytes > _MAX_CHUNK_BYTES:
            batch_count //= 2
        draws = _draw_chunks(np.arange(len(dataset)) if epoch is None else epoch, batch_size * batch_count, rng)
        for indices, seed in islice(draws, self.first_step // batch_count, None):
            yield dataset.take(indices), seed

    def _estimate_item_bytes(self, dataset: PreparedDataset) -> int:
        first = dataset.take(np.arange(1)).X
        item = get_image(dataset.modality.items.split_batch(first)[0])
        return max(int(getattr(item, "nbytes", 0)), self.encode(first).nbytes)


def _draw_chunks(epoch: IndexArray, chunk_size: int, rng: np.random.Generator) -> Iterator[tuple[IndexArray, int]]:
    pending = epoch[:0]
    while True:
        while len(pending) < chunk_size:
            pending = np.append(pending, rng.permutation(epoch))
        yield pending[:chunk_size], int(rng.integers(2**63))
        pending = pending[chunk_size:]
