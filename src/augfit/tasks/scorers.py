"""Runs scikit-learn scorers on stored predictions. It imports scikit-learn on first use."""

import functools
import math
import re
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augfit.core.types import FloatArray
from augfit.tasks.metric import MetricSpec
from augfit.utils.errors import AugfitError

type Scorer = Callable[..., float]

# scikit-learn does not publish the range of a scorer. The first pattern that matches the name gives it.
_RANGES = {
    r"neg_.*": (-math.inf, 0.0),
    r"matthews_corrcoef|cohen_kappa": (-1.0, 1.0),
    r"r2|d2_.*|explained_variance|adjusted_.*": (-math.inf, 1.0),
    r"(balanced_|top_k_)?accuracy|(f1|fbeta|precision|recall|jaccard|roc_auc|average_precision)(_.*)?": (0.0, 1.0),
}


def resolve_scorer(spec: MetricSpec) -> Scorer:
    from sklearn.metrics import get_scorer, get_scorer_names

    if callable(spec):
        return spec
    if spec not in get_scorer_names():
        raise AugfitError(f"Unknown metric {spec!r}. Use a name from sklearn.metrics.get_scorer_names(), or a scorer.")
    scorer: Scorer = get_scorer(spec)
    return scorer


def get_scorer_name(spec: MetricSpec) -> str:
    if isinstance(spec, str):
        return spec
    name = getattr(getattr(spec, "_score_func", spec), "__name__", "score").removesuffix("_score").strip("<>")
    return f"neg_{name}" if getattr(spec, "_sign", 1) < 0 else name


def get_scorer_range(spec: MetricSpec) -> tuple[float, float]:
    """Return the lowest and highest score. A user's own function has no known range, whatever its name."""
    is_known = isinstance(spec, str) or getattr(spec, "_score_func", spec).__module__.startswith("sklearn.")
    is_adjusted = not isinstance(spec, str) and getattr(spec, "_kwargs", {}).keys() & {"adjusted", "normalize"}
    for pattern, bounds in _RANGES.items():
        if is_known and not is_adjusted and re.fullmatch(pattern, get_scorer_name(spec)):
            return bounds
    return -math.inf, math.inf


def reads_only_predictions(spec: MetricSpec) -> bool:
    """Return whether the scorer is a function of predictions, unlike one that may inspect the estimator or X."""
    return isinstance(spec, str) or hasattr(spec, "_response_method")


def uses_probabilities(scorer: Scorer) -> bool:
    return getattr(scorer, "_response_method", None) != "predict"


def apply_scorer(
    scorer: Scorer,
    responses: NDArray[Any],
    y: NDArray[Any],
    weights: FloatArray | None,
    classes: NDArray[Any] | None = None,
) -> float:
    """Return the score of stored `responses` (predictions or probabilities). `classes` is None for regression."""
    from augfit.tasks.stored_estimators import StoredClassifier, StoredRegressor

    estimator = StoredRegressor() if classes is None else StoredClassifier(classes)
    weighted_scorer = scorer if weights is None else functools.partial(scorer, sample_weight=weights)
    # A resample may lack a class. The caller handles the NaN, so scikit-learn's warning would only be noise.
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        return float(weighted_scorer(estimator, responses, y))
