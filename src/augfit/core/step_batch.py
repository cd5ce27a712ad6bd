"""A draw as plain data: the transform that each item gets at each step, and the random key of that step."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from augfit.core.keyed_rng import KeyArray, uniform
from augfit.core.types import IndexArray, LabelArray

SKIP = -1
type StepSequence = list[tuple[int, list[float]]]
"""One item's steps, each as a transform index and its uniform random values."""


class Step(NamedTuple):
    """One step of a trace."""

    name: str
    key: int


@dataclass(frozen=True, slots=True)
class StepBatch:
    """`steps[i, t]` is the index of item i's transform at step t, or SKIP. `keys` has the same shape."""

    steps: IndexArray
    keys: KeyArray
    labels: LabelArray | None = None
    item_keys: KeyArray | None = None

    def __len__(self) -> int:
        return len(self.steps)

    def __getitem__(self, indices: slice | NDArray[np.integer] | NDArray[np.bool_]) -> StepBatch:
        labels = None if self.labels is None else self.labels[indices]
        item_keys = None if self.item_keys is None else self.item_keys[indices]
        return StepBatch(self.steps[indices], self.keys[indices], labels, item_keys)

    def mask_steps(self, is_kept: NDArray[np.bool_]) -> StepBatch:
        """Return the same draw, with SKIP wherever `is_kept` is false."""
        return replace(self, steps=np.where(is_kept, self.steps, SKIP))

    def to_sequences(self, value_count: int) -> list[StepSequence]:
        """Return each item's steps with `value_count` uniform values each, for executors that loop over items."""
        is_applied = self.steps != SKIP
        random_values = uniform(self.keys[is_applied], value_count)
        steps = list(zip(self.steps[is_applied].tolist(), random_values.tolist(), strict=True))
        offsets = [0, *np.count_nonzero(is_applied, axis=1).cumsum().tolist()]
        return [steps[start:stop] for start, stop in pairwise(offsets)]
