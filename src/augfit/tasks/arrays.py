"""Array operations that several tasks share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from augfit.core.transform import is_tensor
from augfit.core.types import FloatArray, IndexArray
from augfit.tasks.base import UserTargets

MARGIN_SHARPNESS = 3
"""A margin of one root mean square scores 0.998, so only items near the decision boundary get partial credit."""


def to_array(values: UserTargets) -> NDArray[Any]:
    """Return `values` as an array, by position. Rows of different lengths give a 1-D array of objects."""
    if is_tensor(values):
        return np.asarray(values.detach().cpu())
    try:
        array = np.asarray(values)
    except ValueError:
        return np.fromiter(values, object)
    if array.dtype == object and array.size and not isinstance(array.flat[0], str):
        # Nullable pandas columns and Series of vectors hold numbers as objects.
        try:
            numbers = np.array(array.tolist())
        except ValueError:
            return array
        return numbers if numbers.dtype.kind in "biuf" else array
    return array


def get_column_names(y: UserTargets) -> list[str] | None:
    return [str(name) for name in y.columns] if hasattr(y, "columns") else None


def compute_balancing_weights(class_indices: IndexArray) -> FloatArray:
    """Return item weights with mean 1 that give every class present the same total."""
    weights = 1 / np.bincount(class_indices)[class_indices]
    balanced: FloatArray = weights / weights.mean()
    return balanced


def compute_soft_accuracy(margins: FloatArray, reference_margins: FloatArray | None = None) -> FloatArray:
    """Return a smooth step of `margins`, relative to the scale along axis 0 of `reference_margins` or their own."""
    reference_margins = margins if reference_margins is None else reference_margins
    scale = np.sqrt(np.mean(reference_margins**2, axis=0)) + np.finfo(np.float32).tiny
    scores: FloatArray = 0.5 + 0.5 * np.tanh(MARGIN_SHARPNESS * margins / scale)
    return scores
