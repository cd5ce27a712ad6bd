"""Per-class decision thresholds, as offsets that are added to log-probabilities.

The metrics take a confusion matrix, because the search evaluates hundreds of thresholds, and scikit-learn's metrics
spend most of that time validating their input.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augfit.core.types import FloatArray, IndexArray
from augfit.utils.errors import AugfitError

type ConfusionMatrix = NDArray[Any]
"""Shape (classes, classes). Counts or weights by true class (rows) and predicted class (columns)."""
type Metric = Callable[[ConfusionMatrix], float]

PRIOR_EXPONENTS = np.linspace(0, 1.5, 7)
# Smaller steps come first, so that ties keep the smaller change.
OFFSET_STEPS = (0, -0.25, 0.25, -0.5, 0.5, -1, 1, -2, 2)
COORDINATE_SEARCH_ROUNDS = 2


def compute_balanced_accuracy(matrix: ConfusionMatrix) -> float:
    totals = matrix.sum(axis=1)
    return float(np.mean(matrix.diagonal()[totals > 0] / totals[totals > 0]))


def compute_macro_f1(matrix: ConfusionMatrix) -> float:
    totals = matrix.sum(axis=0) + matrix.sum(axis=1)
    return float(np.mean(2 * matrix.diagonal()[totals > 0] / totals[totals > 0]))


def compute_accuracy(matrix: ConfusionMatrix) -> float:
    return float(matrix.trace() / matrix.sum())


METRICS: dict[str, Metric] = {
    "balanced_accuracy": compute_balanced_accuracy,
    "f1_macro": compute_macro_f1,
    "accuracy": compute_accuracy,
}


def get_metric(name: str) -> Metric:
    if name not in METRICS:
        raise AugfitError(f"metric must be one of {', '.join(METRICS)}, not {name!r}.")
    return METRICS[name]


def compute_confusion_matrix(
    labels: IndexArray, predictions: IndexArray, class_count: int, weights: FloatArray | None = None
) -> ConfusionMatrix:
    return np.bincount(labels * class_count + predictions, weights, class_count**2).reshape(class_count, class_count)


def tune_offsets(
    scores: FloatArray, labels: IndexArray, metric: Metric, log_prior: FloatArray, weights: FloatArray | None = None
) -> FloatArray:
    """Return the offsets that maximize `metric` on the held-out log-probabilities `scores`.

    The search starts from the best multiple of `log_prior`, then changes one class at a time.
    """
    class_count = scores.shape[1]

    def evaluate_offsets(offsets: FloatArray) -> float:
        return metric(compute_confusion_matrix(labels, (scores + offsets).argmax(axis=1), class_count, weights))

    best: FloatArray = max((-exponent * log_prior for exponent in PRIOR_EXPONENTS), key=evaluate_offsets)
    for axis in np.tile(np.eye(class_count), (COORDINATE_SEARCH_ROUNDS, 1)):
        best = max((best + step * axis for step in OFFSET_STEPS), key=evaluate_offsets)
    return best
