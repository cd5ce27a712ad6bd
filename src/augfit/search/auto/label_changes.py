"""Finds the transforms that turn items of one class into another class."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from augfit.core.types import IndexArray
from augfit.search.auto.sensitivity import TransformPredictions

_MIN_CHANGED_FRACTION = 0.35  # Of a class, beyond two standard errors.
_MIN_FALLBACK_GAIN = 0.3  # Of the other classes' items.
_MIN_FALLBACK_SOURCE_COUNT = 1.5  # A class that gains the items of only one other class is a label change.


class LabelChange(NamedTuple):
    source_class: int
    target_class: int


def find_label_changes(predictions: TransformPredictions, labels: IndexArray) -> list[list[LabelChange]]:
    """Return, for each transform, the classes whose correctly predicted items move to one other class."""
    was_correct = predictions.predicted_classes[:, 0] == labels
    fallback_classes = _find_fallback_classes(predictions, labels)
    changes: list[list[LabelChange]] = []
    for index, fallback_class in enumerate(fallback_classes):
        is_counted = was_correct & (predictions.distances[index] > 0)
        sources = np.broadcast_to(labels, is_counted.shape)[is_counted]
        targets = predictions.predicted_classes[:, 1 + index][is_counted]
        pairs, pair_counts = np.unique(np.stack([sources, targets]), axis=1, return_counts=True)
        class_counts = np.bincount(sources)[pairs[0]]
        item_counts = class_counts / len(was_correct)
        is_change = pair_counts / class_counts > _MIN_CHANGED_FRACTION + 1 / np.sqrt(item_counts)
        is_change &= (pairs[0] != pairs[1]) & (pairs[1] != fallback_class)
        changes.append([LabelChange(*pair) for pair in pairs.T[is_change].tolist()])
    return changes


def find_fallback_predictions(predictions: TransformPredictions, labels: IndexArray) -> NDArray[np.bool_]:
    """Return (1 + transforms, items): where an item is recognized only because everything is assigned to its class."""
    fallback_classes = np.append(-1, _find_fallback_classes(predictions, labels))
    return np.asarray(fallback_classes[:, None] == labels)


def _find_fallback_classes(predictions: TransformPredictions, labels: IndexArray) -> IndexArray:
    """Return, for each transform, the class to which the clean-trained proxy assigns unreadable copies, or -1."""
    predicted_classes = predictions.predicted_classes[0]
    other_class_count = max(1, len(np.unique(labels)) - 1)
    min_gain = max(_MIN_FALLBACK_GAIN, _MIN_FALLBACK_SOURCE_COUNT / other_class_count)
    class_count = max(labels.max(), predicted_classes.max()) + 1
    other_item_counts = len(labels) - np.bincount(labels, minlength=class_count)
    error_counts = np.array([np.bincount(row[row != labels], minlength=class_count) for row in predicted_classes])
    gains = (error_counts[1:] - error_counts[0]) / np.maximum(1, other_item_counts)
    return np.where(gains.max(1) > min_gain, gains.argmax(1), -1)
