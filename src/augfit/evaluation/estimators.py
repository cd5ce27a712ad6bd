"""Fits and evaluates scikit-learn estimators on a task."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, clone
from sklearn.utils import _safe_indexing, gen_batches

from augfit.core.types import FloatArray, Items
from augfit.evaluation.statistics import Outcome
from augfit.tasks import ClassificationTask, Metric, MultiLabelTask, RegressionTask, Task
from augfit.tasks.base import Targets
from augfit.utils.errors import AugfitError

MAX_OUTPUTS_PER_CHUNK = 2**20
"""Bounds the memory of one chunk's (items, classes) outputs."""
MIN_PROBABILITY = 1e-300
"""Keeps logarithms finite without changing any ranking."""
MAX_SEED = 2**31 - 1
"""LightGBM takes a 32-bit signed seed."""


def is_estimator(model: object) -> bool:
    return hasattr(model, "fit") and hasattr(model, "get_params") and not isinstance(model, type)


def check_estimator(estimator: BaseEstimator, task: Task, metric: Metric | None) -> None:
    name = type(estimator).__name__
    if not isinstance(task, ClassificationTask | MultiLabelTask | RegressionTask):
        raise AugfitError(f"A scikit-learn estimator cannot be the model for task={task.name!r}.")
    if metric is None or not metric.uses_probabilities or hasattr(estimator, "predict_proba"):
        return
    is_ranking_metric = metric.name.startswith(("roc_auc", "average_precision"))
    if not (is_ranking_metric and hasattr(estimator, "decision_function")):
        raise AugfitError(f"metric={metric.name!r} needs probabilities, but {name} has no predict_proba.")


def clone_with_seed[T](estimator: T, seed: int) -> T:
    """Return an unfitted copy whose unset `random_state` parameters are `seed`."""
    copy: Any = clone(estimator, safe=False)
    if hasattr(copy, "get_params"):
        unset_names = [name for name, value in copy.get_params().items() if _is_unset_seed(name, value)]
        copy.set_params(**dict.fromkeys(unset_names, seed % MAX_SEED))
    return copy  # type: ignore[no-any-return]


def evaluate_estimator(
    estimator: BaseEstimator,
    features: Items,
    targets: Targets,
    task: Task,
    metric: Metric,
    positive_index: int | None = None,
    offsets: FloatArray | None = None,
) -> Outcome:
    """Return the outcome of a fitted estimator on test `features`. `offsets` are added to log-probabilities."""
    summaries, positive_probabilities = [], []
    has_curves = positive_index is not None and hasattr(estimator, "predict_proba")
    for chunk in gen_batches(len(targets), max(1, MAX_OUTPUTS_PER_CHUNK // task.output_count)):
        chunk_features = _safe_indexing(features, chunk)
        if offsets is None:
            outputs = predict_outputs(estimator, chunk_features, task, metric.uses_probabilities)
        else:
            outputs = predict_outputs(estimator, chunk_features, task, uses_probabilities=True) + offsets
        summaries.append(metric.summarize(outputs, targets[chunk]))
        if has_curves:
            log_probabilities = predict_outputs(estimator, chunk_features, task, uses_probabilities=True)
            positive_probabilities.append(np.exp(log_probabilities[:, positive_index]))
    return Outcome(np.concatenate(summaries), np.concatenate(positive_probabilities) if has_curves else None)


def predict_outputs(estimator: BaseEstimator, features: Items, task: Task, uses_probabilities: bool) -> FloatArray:
    """Return the estimator's predictions in the form of a network's outputs."""
    if isinstance(task, RegressionTask):
        predictions = np.reshape(estimator.predict(features), (-1, task.output_count))
        standardized: FloatArray = (predictions - task.means) / task.scales
        return standardized
    if isinstance(task, MultiLabelTask):
        return _predict_label_logits(estimator, features, uses_probabilities)
    assert task.classes is not None
    return _predict_class_logits(estimator, features, task.classes, uses_probabilities)


def _is_unset_seed(name: str, value: object) -> bool:
    return name.rpartition("__")[2] == "random_state" and value is None


def _predict_class_logits(
    estimator: BaseEstimator, features: Items, classes: NDArray[Any], uses_probabilities: bool
) -> FloatArray:
    if not uses_probabilities:
        return np.array(np.reshape(estimator.predict(features), (-1, 1)) == classes, np.float32)
    if hasattr(estimator, "predict_proba"):
        responses = np.log(np.maximum(np.asarray(estimator.predict_proba(features), float), MIN_PROBABILITY))
    else:
        # A monotone compression keeps the ranking where the softmax of a large margin would round to 1.
        responses = np.arcsinh(estimator.decision_function(features))
        responses = np.column_stack([np.zeros(len(responses)), responses]) if responses.ndim == 1 else responses
    logits = np.full((len(responses), len(classes)), np.log(MIN_PROBABILITY))  # A training fold may lack a class.
    logits[:, classes.searchsorted(estimator.classes_)] = responses
    return logits


def _predict_label_logits(estimator: BaseEstimator, features: Items, uses_probabilities: bool) -> FloatArray:
    if not uses_probabilities:
        return np.where(estimator.predict(features), 1.0, -1.0)
    if not hasattr(estimator, "predict_proba"):
        return np.asarray(np.arcsinh(estimator.decision_function(features)))
    probabilities = estimator.predict_proba(features)
    if isinstance(probabilities, list):  # One (items, values) array for each label.
        pairs = zip(probabilities, estimator.classes_, strict=True)
        probabilities = np.column_stack([columns[:, values == 1].sum(axis=1) for columns, values in pairs])
    positive, negative = (np.maximum(values, MIN_PROBABILITY) for values in (probabilities, 1 - probabilities))
    return np.asarray(np.log(positive) - np.log(negative))
