"""A policy as a function on the columns of a Hugging Face dataset."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from augfit.core.policy import Policy
from augfit.core.transform import is_tensor
from augfit.core.types import Item, Items, Keywords
from augfit.data.sample_structure import CLASS_LABEL_UNLABELED, SampleLayout, find_layout
from augfit.integrations.counters import DrawCounter
from augfit.integrations.sample_augmenter import Packing, SampleAugmenter, SampleKeys
from augfit.utils.errors import AugfitError

type Columns = Mapping[str, Items]

_FINGERPRINT_BITS = 32


def for_datasets(
    policy: Policy, column: str | None = None, label: str | None = None, *, seed: int | None = None, **options: Any
) -> Callable[..., Columns]:
    """Return a function for `with_transform` or `map` of a Hugging Face dataset.

    Mask, box and keypoint columns follow the image.

    Args:
        policy: The policy to apply.
        column: The item column. By default it is `image`, `img`, `text`, `audio` or a similar name.
        label: The label column. By default it is `label`, `labels` or a similar name, if there is one.
        seed: Makes the draws reproducible. With `map(with_indices=True)`, row i has the key `(seed, 0, i)`.
            Without a seed, every `map` draws afresh and none is served from the cache.
        **options: The keywords of `Policy.wrap`, such as `size` or `box_format`.

    Returns:
        A picklable function from columns to columns.

    Example:
        `dataset.with_transform(af.integrations.for_datasets(policy, size=224))`
    """
    return _ColumnFunction(policy, column, label, DrawCounter(seed), options)


class _ColumnFunction:
    def __init__(
        self, policy: Policy, column: str | None, label: str | None, counter: DrawCounter, keywords: Keywords
    ) -> None:
        self._policy = policy
        self._column = column
        self._label = label
        self._counter = counter
        self._keywords = keywords
        self._augmenter = SampleAugmenter(policy, keywords)
        self._formatter: object = None

    def __call__(self, columns: Columns, indices: int | Sequence[int] | None = None) -> Columns:
        is_single_row = type(columns).__name__ == "LazyRow" or not all(map(_is_column, columns.values()))
        names = list(columns)
        if is_single_row:
            rows = [dict(columns)]
        else:
            rows = [dict(zip(names, values, strict=True)) for values in zip(*columns.values(), strict=True)]
        layout = self._find_layout(rows[0]) if rows else None
        if layout is None:
            return columns
        self._start_map(getattr(columns, "formatter", None), layout)
        packings, labels = self._augmenter.pack_samples(rows, layout)
        results = self._augmenter.augment_packings(packings, labels, self._create_keys(packings, indices))
        # Unchanged columns are returned as they are, so that `map` does not encode them again.
        changed_names = [
            name for name in names if any(new[name] is not old[name] for new, old in zip(results, rows, strict=True))
        ]
        if is_single_row:
            return dict(columns) | {name: results[0][name] for name in changed_names}
        return dict(columns) | {
            name: _join_rows([row[name] for row in results], columns[name]) for name in changed_names
        }

    def _find_layout(self, row: dict[str, Item]) -> SampleLayout | None:
        """Return None where the dataset passes a single other column, as it does for `dataset["label"]`."""
        item_path, target_path = find_layout(row | {"label": None}, self._augmenter.modality_name)
        if self._column is not None:
            item_path = (self._column,) if self._column in row else ()
        if len(row) == 1:
            return SampleLayout(item_path, None) if item_path else None
        if not item_path or (self._label is not None and self._label not in row):
            argument = f"label={self._label!r}" if item_path else f"column={self._column!r}"
            raise AugfitError(f"for_datasets found no column for {argument}. The columns are {', '.join(row)}.")
        target_path = (self._label,) if self._label else find_layout(row | {"image": None}).target_path
        return SampleLayout(item_path, target_path)

    def _start_map(self, formatter: object, layout: SampleLayout) -> None:
        """Restart the draws and read the class names, if `formatter` belongs to a new call of `map`."""
        if formatter is None or formatter is self._formatter:
            return
        self._formatter = formatter
        self._counter.reset_count()
        features = getattr(formatter, "features", None) or {}
        class_names = getattr(features.get(layout.target_path[0]), "names", None) if layout.target_path else None
        if class_names:
            policy = self._policy.with_class_names(class_names)
            self._augmenter = SampleAugmenter(policy, self._keywords, unlabeled_value=CLASS_LABEL_UNLABELED)

    def _create_keys(self, packings: Sequence[Packing], indices: int | Sequence[int] | None) -> SampleKeys:
        keys = self._counter.create_keys(len(packings))
        if keys.seed is None:
            return keys
        if indices is not None:
            return SampleKeys(keys.seed, [0] * len(packings), [indices] if isinstance(indices, int) else indices)
        # Each process of `map(num_proc=...)` counts from 0, so the item's content is part of its index.
        items = [packing.item for packing in packings]
        features = self._policy.get_dispatcher(items, **self._augmenter.keywords).modality.features
        pairs = zip(keys.indices, map(features.compute_fingerprint, items), strict=True)
        return replace(keys, indices=[(count << _FINGERPRINT_BITS) + fingerprint for count, fingerprint in pairs])

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return _ColumnFunction, (self._policy, self._column, self._label, self._counter, self._keywords)


def _is_column(value: Items) -> bool:
    return isinstance(value, list) or getattr(value, "ndim", 0) > 0


def _join_rows(values: list[Item], template: Items) -> Items:
    """Stack the rows of a column that the dataset's format had stacked, if they still have one shape."""
    if isinstance(template, list) or len({getattr(value, "shape", None) for value in values}) > 1:
        return values
    if is_tensor(template):
        import torch

        return torch.stack(values)
    return values if template.dtype == object else np.stack(values)
