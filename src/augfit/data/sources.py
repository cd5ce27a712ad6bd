"""Uniform access by index to the containers that users pass as X."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import narwhals as nw
import numpy as np

from augfit.core.modality import ItemHandler
from augfit.core.types import IndexArray, Item, Items
from augfit.tasks.base import UserTargets
from augfit.utils.errors import AugfitError, UnreadableError

INFERENCE_SAMPLE_SIZE = 32
"""The number of a dataset's samples that are read to infer its modality and typical shape."""


@dataclass(frozen=True)
class DatasetSubset:
    """A lazy view of a map-style dataset, with the attributes of torch's Subset."""

    dataset: Items
    indices: list[int]

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, index: int) -> Item:
        return self.dataset[self.indices[index]]


@dataclass(frozen=True)
class DataSource:
    """X with the targets, groups and task that the caller passed or that X carries."""

    X: Items
    y: UserTargets | None
    groupings: tuple[Any, ...]
    """Each holds one group value for each item."""
    task_name: str | None

    def __len__(self) -> int:
        return len(self.X)

    @property
    def is_lazy(self) -> bool:
        """Whether X is a map-style dataset, whose samples are read one at a time."""
        # Arrays, tensors and frames all have a shape, and so has a Hugging Face dataset.
        has_array_interface = hasattr(self.X, "shape") and not hasattr(self.X, "with_transform")
        return not isinstance(self.X, list | tuple) and not has_array_interface

    def select_items(self, indices: IndexArray, items: ItemHandler) -> Items:
        """Return X at `indices`, without reading a lazy dataset."""
        return DatasetSubset(self.X, indices.tolist()) if self.is_lazy else items.select_items(self.X, indices)

    def truncate(self, item_count: int) -> DataSource:
        """Return the first `item_count` rows of a table."""
        y = None if self.y is None else self.y[:item_count]
        groupings = tuple(grouping[:item_count] for grouping in self.groupings)
        return DataSource(self.X[:item_count], y, groupings, self.task_name)

    def read_samples(self, indices: Sequence[int]) -> dict[int, Any]:
        """Return the samples of a lazy dataset by index. An unreadable sample is left out, with a warning."""
        samples = {}
        for index in indices:
            try:
                samples[index] = self.X[index]
            except UnreadableError as error:
                warnings.warn(f"Skipped: {error}", stacklevel=1)
        return samples

    def read_inference_samples(self) -> list[Any]:
        stride = math.ceil(len(self) / INFERENCE_SAMPLE_SIZE)
        samples = list(self.read_samples(range(0, len(self), stride)).values())
        if not samples:
            raise AugfitError("No item of X could be read.")
        return samples


def open_source(
    X: Items, y: UserTargets | None = None, *, groups: object = None, task: str | None = None, name: str = "X"
) -> DataSource:
    """Validate `X`, and unpack a dataset of `af.open_dataset`. The caller's `y` and `task` win over the dataset's."""
    own_groups = None
    if getattr(X, "is_augfit_dataset", False):
        task = X.task if task is None and y is None else task
        y = X.y if y is None else y
        own_groups, X = X.groups, X.X
    X = read_by_position(X)
    if isinstance(X, str | bytes | dict) or not hasattr(X, "__len__") or not hasattr(X, "__getitem__"):
        raise AugfitError(f"{name} must be an array, a tensor, a list or a Dataset, not {type(X).__name__}.")
    if not len(X):
        raise AugfitError(f"{name} is empty: there are no items to work on.")
    if y is not None and (isinstance(y, str) or not hasattr(y, "__len__") or getattr(y, "ndim", 1) == 0):
        raise AugfitError(f"y must hold one target for each item, but is a {type(y).__name__}.")
    if y is not None and len(y) != len(X):
        raise AugfitError(f"There are {len(X)} items but {len(y)} labels.")
    if own_groups is None and not hasattr(X, "columns") and np.shape(getattr(X, "groups", ())) == (len(X),):
        own_groups = X.groups
    return DataSource(X, y, tuple(grouping for grouping in (groups, own_groups) if grouping is not None), task)


def read_by_position(values: Items) -> Items:
    """Return a Series as a list, since `series[i]` looks up an index label. Other containers are unchanged."""
    return values.to_list() if nw.dependencies.is_into_series(values) and hasattr(values, "to_list") else values
