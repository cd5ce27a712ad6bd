"""The augmented copies that `augfit apply` asks a dataset to write."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from augfit.core.types import IndexArray, Item, Items
from augfit.data.annotated import Annotated
from augfit.utils.errors import AugfitError, TransformError, UnreadableError

_MAX_BATCH_BYTES = 8 * 2**20
"""Decoded bytes in one call to the policy. Larger batches are no faster."""


@dataclass(frozen=True)
class AugmentationJob:
    """Which copies to make, and how. A copy is identified by its index in `source_indices`."""

    source_indices: IndexArray
    """The source item of each copy, in ascending order."""
    includes_originals: bool
    augment: Callable[[Items, IndexArray], Items]
    """Maps a batch of source items, and the indices of the copies to make of them, to the copies."""
    identity: str
    """Equal for two runs only if they make the same copies of the same items."""
    report_progress: Callable[[float], None]

    @cached_property
    def copy_numbers(self) -> IndexArray:
        """0 for an item's first copy, 1 for its second, and so on."""
        return count_previous_copies(self.source_indices)

    def get_output_sources(self, item_count: int) -> IndexArray:
        """Return the source of each output item: the originals first, if they are included, and then the copies."""
        return np.append(np.arange(item_count if self.includes_originals else 0), self.source_indices)

    def generate_copies(
        self, copy_indices: IndexArray, load_item: Callable[[int], Item], get_name: Callable[[int], str]
    ) -> Iterator[tuple[int, Item]]:
        """Yield `(copy index, copy)`, in batches of bounded decoded size. An unusable source is named and skipped."""
        batch: dict[int, Item] = {}
        batch_bytes = 0
        loaded_index, item = -1, None
        for copy_index, source_index in zip(
            copy_indices.tolist(), self.source_indices[copy_indices].tolist(), strict=True
        ):
            if source_index != loaded_index:
                loaded_index, item = source_index, _load_or_warn(load_item, source_index)
            if item is None:
                continue
            batch[copy_index] = item
            batch_bytes += _count_bytes(item)
            if batch_bytes >= _MAX_BATCH_BYTES:
                yield from self._augment_batch(batch, get_name)
                batch, batch_bytes = {}, 0
        if batch:
            yield from self._augment_batch(batch, get_name)

    def _augment_batch(self, batch: dict[int, Item], get_name: Callable[[int], str]) -> list[tuple[int, Item]]:
        try:
            return list(zip(batch, self.augment(list(batch.values()), np.array(list(batch))), strict=True))
        except AugfitError:
            return self._augment_each(batch, get_name)

    def _augment_each(self, batch: dict[int, Item], get_name: Callable[[int], str]) -> list[tuple[int, Item]]:
        """Augment one item at a time, so that an error names its file."""
        copies = []
        errors: dict[str, AugfitError] = {}
        for copy_index, item in batch.items():
            name = get_name(int(self.source_indices[copy_index]))
            try:
                copies.append((copy_index, self.augment([item], np.array([copy_index]))[0]))
            except TransformError as error:
                raise TransformError(f"{name}: {error}") from error
            except AugfitError as error:
                errors[name] = error
        for name, cause in errors.items():
            warnings.warn(f"Skipped: {name}: {cause}", stacklevel=1)
        return copies


def count_previous_copies(source_indices: IndexArray) -> IndexArray:
    """Return, for each entry of the sorted `source_indices`, how many equal entries precede it."""
    return np.arange(len(source_indices)) - source_indices.searchsorted(source_indices)


def _count_bytes(item: Item) -> int:
    arrays = (item.image, item.mask) if isinstance(item, Annotated) else (item,)
    return sum(array.nbytes for array in arrays if array is not None)


def _load_or_warn(load_item: Callable[[int], Item], index: int) -> Item | None:
    try:
        return load_item(index)
    except UnreadableError as error:
        warnings.warn(f"Skipped: {error}", stacklevel=1)
        return None
