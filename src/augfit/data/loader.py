"""Reads the user's data into a PreparedDataset: validated, subsampled, fingerprinted and downsampled."""

import functools
import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from augfit.core.modality import Encoder
from augfit.core.modality_registry import create_modality, get_modality_name, infer_modality_name
from augfit.core.transform import FunctionTransform, Transform
from augfit.core.types import IndexArray, Item, Items, Keywords
from augfit.data.annotated import Annotated
from augfit.data.function_encoder import FeatureFunction, FunctionEncoder
from augfit.data.groups import encode_groups, merge_groupings
from augfit.data.prepared import PreparedDataset, stack_signatures
from augfit.data.sample_structure import get_targets, get_unlabeled_value, split_samples
from augfit.data.sources import DataSource, open_source, read_by_position
from augfit.data.stratification import interleave_classes
from augfit.data.targets import encode_annotations, find_task_type, is_target_vector
from augfit.tasks import Task, create_task
from augfit.tasks.arrays import to_array
from augfit.tasks.base import Targets, UserTargets
from augfit.tasks.segmentation import read_mask
from augfit.utils.budget import Budget
from augfit.utils.errors import AugfitError

FULL_SIZE = 2**31
"""A `size` that downsamples nothing, as a user's own model expects."""
LAZY_CHUNK_SIZE = 32
"""At most this many decoded full-size items are in memory at once."""
MIN_CHUNK_SIZE = 8
"""The first chunk under a time limit. It is read however long it takes, and measures the time for one item."""
MAX_SIZE_WITH_DOWNSAMPLED_ORIGINALS = 256
"""Up to this requested `size`, very large items are downsampled even for users' functions."""


@runtime_checkable
class SignatureExtractor(Protocol):
    """A modality's `features`, if its items can be recognized after a conversion that changes their fingerprint."""

    def compute_signatures(self, item: Item) -> list[int]: ...


@dataclass(frozen=True)
class _Chunk:
    indices: list[int]
    items: Items | None
    """None if the items are unchanged, and can be selected from X."""
    fingerprints: list[int]
    signatures: list[list[int]]
    sample_targets: list[Any] | None


class DatasetLoader:
    """Reads labeled and unlabeled data into one format, which the first `load_dataset` call fixes.

    Args:
        X: the data that decides the modality.
        transforms: the transforms that will run on the items.
        options: the keywords that describe the data format.
        size: the resolution that networks see.
        features: a function from an item to a vector, in place of the modality's encoder.
        reduce: whether items may be replaced by downsampled copies.
    """

    def __init__(
        self,
        X: Items,
        transforms: Sequence[Transform],
        options: Keywords,
        *,
        size: int | None = None,
        features: FeatureFunction | None = None,
        reduce: bool = True,
    ) -> None:
        modality_name = get_modality_name(transforms)
        if modality_name is None:
            source = open_source(X)
            items = split_samples(source.read_inference_samples())[0] if source.is_lazy else source.X
            modality_name = infer_modality_name(items, options)
        self.modality = create_modality(modality_name, options)
        # Users' functions receive items in the format that the user passed.
        keeps_format = features is not None or any(isinstance(step, FunctionTransform) for step in transforms)
        can_downsample = reduce and self.modality.downsampler is not None
        self.reduces = can_downsample and not keeps_format
        self._downsamples_large_items = (
            can_downsample and keeps_format and (size or 0) <= MAX_SIZE_WITH_DOWNSAMPLED_ORIGINALS
        )
        self._size = size
        self._has_annotated_targets = False
        self._prepared_modality = create_modality(modality_name) if self.reduces else self.modality
        self._function_encoder = None if features is None else FunctionEncoder(features, self.modality.items)
        self._downsample: Callable[[Items], NDArray[Any]] | None = None
        self._encoder: Encoder | None = None

    def load_dataset(
        self,
        X: Items,
        y: UserTargets | None = None,
        *,
        task: str | None = None,
        groups: object = None,
        limit: int | None = None,
        seed: int = 0,
        name: str = "X",
        budget: Budget | None = None,
    ) -> PreparedDataset:
        """Return the items of `X` in their order, with their task, targets and groups.

        Args:
            X: an array, tensor, list, Series, frame or map-style dataset.
            y: the targets. By default a dataset's own labels, or the masks or boxes inside its items.
            task: the name of the task; by default inferred from the targets.
            groups: one value for each item. It is merged with the dataset's own groups and with identical items.
            limit: the largest number of items to read. The random subsample takes from every class in turn.
            seed: seeds the subsample.
            name: the parameter that passed `X`, for error messages. Targets are read only for "X".
            budget: its time limit stops reading early.
        """
        source = open_source(X, y, groups=groups, task=task, name=name)
        return self.load_source(source, limit=limit, seed=seed, name=name, budget=budget)

    def load_source(
        self,
        source: DataSource,
        *,
        limit: int | None = None,
        seed: int = 0,
        name: str = "X",
        budget: Budget | None = None,
    ) -> PreparedDataset:
        """`load_dataset` for a source that is already open."""
        is_labeled = name == "X"
        source = source if is_labeled else replace(source, y=None, task_name=None)
        group_codes = [encode_groups(grouping, len(source)) for grouping in source.groupings]
        example_items, example_targets = source.X, None
        if source.is_lazy:
            example_items, example_targets = self._split_samples(source.read_inference_samples())
        self.modality.items.check_batch(example_items)
        task_type = find_task_type(source, example_items, example_targets) if is_labeled else None
        masks = self._get_masks_to_attach(source, task_type)
        self._fix_format(example_items, task_type)

        loaded_task: Task | None = None
        targets: Targets | None = None
        strata = np.zeros(len(source), np.intp)
        if task_type is not None and source.y is not None and masks is None:
            loaded_task, targets = task_type.encode_targets(source.y)
            strata = loaded_task.get_strata(targets)
        reading_order = interleave_classes(strata, np.random.default_rng(seed))[:limit]
        chunks = list(self._read_chunks(source, reading_order, masks, budget, is_labeled))
        read_indices = np.array([index for chunk in chunks for index in chunk.indices], np.intp)
        if not len(read_indices):
            raise AugfitError(f"No item of {name} could be read.")
        order = np.argsort(read_indices)
        indices = read_indices[order]
        items = self._join_chunks(source, chunks, order, indices)

        if targets is not None:
            targets = targets[indices]
        elif task_type is not None and task_type.annotation_field:
            is_requested = source.task_name is not None or source.y is not None
            loaded_task, targets = encode_annotations(task_type, items, is_requested)
        elif is_labeled and all(chunk.sample_targets is not None for chunk in chunks):
            sample_targets = [target for chunk in chunks for target in chunk.sample_targets or ()]
            loaded_task, targets = create_task(source.task_name, [sample_targets[index] for index in order])
        elif source.task_name is not None:
            raise AugfitError(f"task={source.task_name!r} needs targets. Pass y, or a Dataset that has them.")

        fingerprints = np.array([value for chunk in chunks for value in chunk.fingerprints], np.uint32)[order]
        fit_encoder = self._get_encoder_factory()
        self._encoder = self._encoder or fit_encoder(items)
        return PreparedDataset(
            X=items,
            source_indices=indices,
            task=loaded_task,
            targets=targets,
            groups=merge_groupings([fingerprints, *(codes[indices] for codes in group_codes)]),
            fingerprints=fingerprints,
            signatures=stack_signatures([row for chunk in chunks for row in chunk.signatures])[order],
            modality=self._prepared_modality,
            encode=self._encoder,
            fit_encoder=fit_encoder,
            has_own_features=self._function_encoder is not None,
        )

    def _split_samples(self, samples: list[Any]) -> tuple[list[Item], list[Any] | None]:
        """Return the items, with any annotations inside them, and their labels or target vectors."""
        items, labels = split_samples(samples, self.modality.name)
        if labels is not None:
            return items, labels
        targets = get_targets(samples, self.modality.name)
        # In a detection dataset, an empty list is an image without objects, not an empty set of labels.
        if not self._has_annotated_targets and targets is not None and all(map(is_target_vector, targets)):
            return items, [to_array(target).tolist() for target in targets]
        structures = self.modality.structures
        return items if structures is None else [structures.extract_item(sample) for sample in samples], None

    def _get_masks_to_attach(self, source: DataSource, task_type: type[Task] | None) -> Items | None:
        if task_type is None or task_type.annotation_field is None:
            return None
        if self.modality.name != "image":
            raise AugfitError(f"task={task_type.name!r} needs images, but X holds {self.modality.name} data.")
        if source.y is not None and task_type.annotation_field != "mask":
            raise AugfitError(f"For task={task_type.name!r}, pass af.image.Annotated items and leave y out.")
        return read_by_position(source.y)

    def _fix_format(self, example_items: Items, task_type: type[Task] | None) -> None:
        if self._encoder is not None:
            return
        self._has_annotated_targets = task_type is not None and task_type.annotation_field is not None
        self._size = self._size or (task_type.default_size if task_type else None)
        if self.reduces and self.modality.downsampler:
            self._downsample = self.modality.downsampler.create_downsampler(example_items, self._size)

    def _get_encoder_factory(self) -> Callable[[Items], Encoder]:
        if self._function_encoder is not None:
            return self._function_encoder.fit_encoder
        return functools.partial(self._prepared_modality.features.create_encoder, size=self._size)

    def _read_chunks(
        self, source: DataSource, indices: IndexArray, masks: Items | None, budget: Budget | None, is_labeled: bool
    ) -> Iterator[_Chunk]:
        """Yield chunks of `indices` until they or the time run out. Each chunk is sized to fit the remaining time."""
        seconds = None if budget is None else budget.get_remaining_seconds()
        max_chunk_size = LAZY_CHUNK_SIZE if source.is_lazy else len(indices)
        chunk_size = max_chunk_size if seconds is None else MIN_CHUNK_SIZE
        start_time, read_count = time.monotonic(), 0
        while read_count < len(indices) and chunk_size > 0:
            chunk_indices = np.sort(indices[read_count : read_count + chunk_size])
            chunk = self._read_chunk(source, chunk_indices, masks, is_labeled, is_timed=seconds is not None)
            if chunk is not None:
                yield chunk
            read_count += len(chunk_indices)
            if seconds is not None:
                elapsed = max(time.monotonic() - start_time, time.get_clock_info("monotonic").resolution)
                affordable_count = math.floor(read_count * (seconds - elapsed) / elapsed)
                chunk_size = min(max_chunk_size, 2 * read_count, affordable_count)

    def _read_chunk(
        self, source: DataSource, indices: IndexArray, masks: Items | None, is_labeled: bool, is_timed: bool
    ) -> _Chunk | None:
        index_list: list[int] = indices.tolist()
        sample_targets = None
        if source.is_lazy:
            index_list, batch, sample_targets = self._read_lazy_batch(source, index_list, is_labeled)
            if not index_list:
                return None
        else:
            batch = source.X if len(indices) == len(source) else self.modality.items.select_items(source.X, indices)
        items = originals = self.modality.items.split_batch(batch)
        features = self.modality.features
        fingerprints = [features.compute_fingerprint(item) for item in originals]
        if isinstance(features, SignatureExtractor):
            signatures = [features.compute_signatures(item) for item in originals]
        else:
            signatures = [[fingerprint] for fingerprint in fingerprints]
        if masks is not None:
            items = batch = [
                self._attach_mask(item, masks[index], index) for index, item in zip(index_list, items, strict=True)
            ]
        if self._downsamples_large_items and self.modality.downsampler:
            items = [self.modality.downsampler.downsample_large_item(item) for item in items]
        is_changed = source.is_lazy or any(new is not old for new, old in zip(items, originals, strict=True))
        if self._function_encoder is not None and is_timed:
            # Encoding here counts a slow function against the budget, which then limits the number of items.
            self._function_encoder.cache_vectors(items)
        if self._downsample is not None:
            return _Chunk(index_list, self._downsample(batch), fingerprints, signatures, sample_targets)
        return _Chunk(index_list, items if is_changed else None, fingerprints, signatures, sample_targets)

    def _read_lazy_batch(
        self, source: DataSource, indices: list[int], is_labeled: bool
    ) -> tuple[list[int], list[Item], list[Any] | None]:
        """Return the indices that could be read, their items, and the targets in their samples."""
        samples = source.read_samples(indices)
        items, targets = self._split_samples(list(samples.values()))
        unlabeled_value = get_unlabeled_value(source.X)
        if is_labeled and source.y is None and targets is not None and unlabeled_value in targets:
            labeled_indices = [index for index, label in zip(samples, targets, strict=True) if label != unlabeled_value]
            samples = {index: samples[index] for index in labeled_indices}
            items, targets = self._split_samples(list(samples.values()))
        for index, item in zip(samples, items, strict=True):
            self._check_item(item, index)
        return list(samples), items, targets

    def _attach_mask(self, item: Item, mask: Item, index: int) -> Item:
        mask = read_mask(mask, f"The mask of item {index}")
        item = replace(item, mask=mask) if isinstance(item, Annotated) else Annotated(item, mask)
        self._check_item(item, index)
        return item

    def _check_item(self, item: Item, index: int) -> None:
        try:
            self.modality.items.check_item(item)
        except AugfitError as error:
            raise AugfitError(f"Item {index}: {error}") from None

    def _join_chunks(self, source: DataSource, chunks: list[_Chunk], order: IndexArray, indices: IndexArray) -> Items:
        """Return the items of `chunks` in one container. `order` sorts them, and `indices` are theirs in X."""
        if self._downsample is not None:
            return chunks[0].items if len(chunks) == 1 else np.concatenate([chunk.items for chunk in chunks])[order]
        if all(chunk.items is None for chunk in chunks):
            return source.X if len(indices) == len(source) else self.modality.items.select_items(source.X, indices)
        items = [item for chunk in chunks for item in chunk.items or (source.X[index] for index in chunk.indices)]
        return [items[index] for index in order]
