"""Class labels: one scalar for each item."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from augfit.core.types import IndexArray, LabelArray
from augfit.utils.errors import AugfitError

_MULTIPLE_LABELS_MESSAGE = "y holds a sequence of labels for an item, but one class label for each item is needed."


def to_python_scalar(label: Any) -> Any:
    """Return the Python value of a NumPy or tensor scalar. Any other value is returned unchanged."""
    if not hasattr(label, "item"):
        return label
    try:
        return label.item()
    except ValueError, RuntimeError:
        raise AugfitError(f"y must be one class label for the item, not {label!r}.") from None


def to_target_array(y: object, item_count: int) -> LabelArray:
    """Return `y` as an array with one row for each item. A Series is read by position."""
    try:
        targets = np.asarray(y.cpu() if hasattr(y, "cpu") else y)
    except ValueError:
        raise AugfitError(_MULTIPLE_LABELS_MESSAGE) from None
    if targets.ndim == 0:
        raise AugfitError(f"y must have one label for each of the {item_count} items, not the single value {y!r}.")
    if len(targets) != item_count:
        raise AugfitError(f"There are {item_count} items but {len(targets)} labels.")
    return targets


def to_label_array(y: object, item_count: int) -> LabelArray:
    """Return `y` as a one-dimensional array of `item_count` labels."""
    labels = to_target_array(y, item_count)
    if labels.shape[1:] == (1,):
        return labels[:, 0]
    if labels.ndim != 1:
        raise AugfitError(
            f"y has shape {labels.shape}, but one class label for each item is needed. For one-hot y, pass y.argmax(1)."
        )
    return labels


def encode_class_labels(y: object, item_count: int) -> tuple[LabelArray, IndexArray]:
    """Return the sorted classes and each item's index into them. Values that are not class labels are refused."""
    labels = to_label_array(y, item_count)
    if labels.dtype.kind in "fO":
        values = labels.tolist()
        if not all(isinstance(value, Hashable) and not isinstance(value, tuple) for value in values):
            raise AugfitError(_MULTIPLE_LABELS_MESSAGE)
        missing_indices = [index for index, value in enumerate(values) if is_missing_label(value)]
        if missing_indices:
            raise AugfitError(f"Item {missing_indices[0]} has no label. Pass items without labels as unlabeled=.")
        if any(isinstance(value, float) and not value.is_integer() for value in values):
            raise AugfitError("y is continuous, but class labels are needed. Leave y out, or bin it into classes.")
    try:
        return np.unique(labels, return_inverse=True)
    except TypeError:
        raise AugfitError("y mixes labels of different types, such as numbers and strings.") from None


def is_missing_label(label: object) -> bool:
    # NaN is unequal to itself, and a comparison with pandas' NA is neither True nor False.
    is_equal_to_itself = label == label
    return label is None or not (isinstance(is_equal_to_itself, bool | np.bool_) and is_equal_to_itself)


def get_balancing_indices(class_indices: IndexArray) -> IndexArray:
    """Return the indices to copy so that every class is as large as the largest. Each class cycles over its items."""
    class_sizes = np.bincount(class_indices)
    copied_indices = [
        np.resize(np.flatnonzero(class_indices == class_index), class_sizes.max() - class_sizes[class_index])
        for class_index in np.unique(class_indices)
    ]
    return np.sort(np.concatenate(copied_indices))
