"""Precision-recall and calibration curves of out-of-fold probabilities."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.calibration import calibration_curve
from sklearn.metrics import precision_recall_curve

from augfit.core.types import FloatArray

RECALL_LEVEL_COUNT = 50
CALIBRATION_BIN_COUNT = 10


@dataclass(frozen=True)
class Curves:
    """The curves of one experiment for the positive class."""

    recalls: list[float]
    precisions: list[float]
    """The precision at the highest threshold that reaches each of `recalls`."""
    predicted_probabilities: list[float]
    """The mean prediction in each bin of equally many items."""
    observed_frequencies: list[float]


def compute_curves(is_positive: NDArray[np.bool_], probabilities: FloatArray) -> Curves:
    precisions, recalls, _ = precision_recall_curve(is_positive, probabilities)
    recall_levels = np.arange(1, RECALL_LEVEL_COUNT + 1) / RECALL_LEVEL_COUNT
    level_precisions = precisions[::-1][np.searchsorted(recalls[::-1], recall_levels)]
    observed, predicted = calibration_curve(
        is_positive, probabilities.clip(0, 1), n_bins=CALIBRATION_BIN_COUNT, strategy="quantile"
    )
    return Curves(recall_levels.tolist(), level_precisions.tolist(), predicted.tolist(), observed.tolist())
