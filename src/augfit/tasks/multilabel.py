"""Multi-label classification. A target is a row of indicators, one for each label."""

import functools
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from augfit.core.types import FloatArray, IndexArray
from augfit.tasks import scorers
from augfit.tasks.arrays import compute_balancing_weights, compute_soft_accuracy, get_column_names, to_array
from augfit.tasks.base import ConfidenceFunction, Targets, Task, UserTargets
from augfit.tasks.metric import Metric, MetricSpec
from augfit.utils.errors import AugfitError

if TYPE_CHECKING:
    from torch import Tensor

MIN_STRATUM_SIZE = 5
"""Smaller strata are merged, since they cannot reach every fold."""


@dataclass(frozen=True, eq=False)
class MultiLabelTask(Task):
    name = "multilabel"
    default_metric = "average_precision"
    supports_mixing = True

    label_names: NDArray[Any]

    @classmethod
    def matches_targets(cls, y: UserTargets) -> bool:
        array = to_array(y)
        if _is_indicator_matrix(array):
            is_one_hot = bool((array.sum(axis=1) == 1).all())
            return array.shape[1] > 1 and not is_one_hot
        return _holds_label_collections(array)

    @classmethod
    def encode_targets(cls, y: UserTargets) -> tuple[Self, Targets]:
        array = to_array(y)
        if _is_indicator_matrix(array):
            return cls(np.array(get_column_names(y) or range(array.shape[1]))), array.astype(np.float32)
        is_list_of_rows = array.ndim == 2 and array.dtype.kind in "iu" and isinstance(y, list | tuple)
        if not _holds_label_collections(array) and not is_list_of_rows:
            raise AugfitError(
                "For task='multilabel', y must be a matrix of 0 and 1 with a column for each label, "
                f"or a list of labels for each item. It has shape {array.shape} and dtype {array.dtype}."
            )
        from sklearn.preprocessing import MultiLabelBinarizer

        binarizer = MultiLabelBinarizer()
        try:
            indicators = binarizer.fit_transform(array.tolist())
        except TypeError:
            raise AugfitError("Each entry of y must be a list of labels, and all labels must have one type.") from None
        return cls(np.array(binarizer.classes_.tolist())), indicators.astype(np.float32)

    @classmethod
    def from_json(cls, state: dict[str, Any]) -> Self:
        return cls(np.array(state["classes"]))

    def to_json(self) -> dict[str, Any]:
        return {"name": self.name, "classes": self.label_names.tolist()}

    @property
    def output_count(self) -> int:
        return len(self.label_names)

    @property
    def classes(self) -> NDArray[Any]:
        return self.label_names

    def get_strata(self, targets: Targets) -> IndexArray:
        """Return each item's rarest label, from 1. Stratum 0 holds items without labels, and the smallest strata."""
        label_counts = np.where(targets > 0, targets.sum(axis=0), np.inf)
        strata = np.where(targets.any(axis=1), label_counts.argmin(axis=1) + 1, 0)
        return np.where(np.bincount(strata)[strata] < MIN_STRATUM_SIZE, 0, strata)

    def decode_targets(self, targets: Targets) -> NDArray[np.int64]:
        return targets.astype(np.int64)

    def compute_loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        from torch.nn import functional

        return functional.binary_cross_entropy_with_logits(outputs, targets.to(outputs.dtype))

    def score_components(self, outputs: FloatArray, targets: Targets) -> FloatArray:
        margins = _compute_margins(outputs, targets, _compute_log_odds(targets))
        return compute_soft_accuracy(margins) * _compute_label_weights(targets)

    def create_confidence_function(
        self, reference_outputs: FloatArray, reference_targets: Targets
    ) -> ConfidenceFunction:
        """A label that is constant in the reference items gets a confidence of 0."""
        log_odds = _compute_log_odds(reference_targets)
        reference_margins = _compute_margins(reference_outputs, reference_targets, log_odds)
        frequencies = reference_targets.mean(axis=0)
        is_variable = (frequencies > 0) & (frequencies < 1)

        def compute_confidences(outputs: FloatArray, targets: Targets) -> FloatArray:
            scores = compute_soft_accuracy(_compute_margins(outputs, targets, log_odds), reference_margins)
            value_frequencies = np.where(targets > 0, frequencies, 1 - frequencies)
            weights = np.divide(0.5, value_frequencies, out=np.zeros(targets.shape), where=is_variable)
            return np.asarray((scores - 0.5) * weights)

        return compute_confidences

    def get_chance_scores(self, targets: Targets) -> FloatArray:
        is_constant = (targets == targets[0]).all(axis=0)
        scores: FloatArray = (np.where(is_constant, 1, 0.5) * _compute_label_weights(targets)).mean(axis=1)
        return scores

    def decode_outputs(self, outputs: FloatArray) -> NDArray[np.int64]:
        return (outputs > 0).astype(np.int64)

    def compute_probabilities(self, outputs: FloatArray) -> FloatArray:
        probabilities: FloatArray = expit(outputs)
        return probabilities

    def create_metric(self, spec: MetricSpec) -> Metric:
        from sklearn.metrics import average_precision_score, roc_auc_score

        ranking_metrics = {"average_precision": average_precision_score, "roc_auc": roc_auc_score}
        if isinstance(spec, str) and spec in ranking_metrics:
            aggregate = functools.partial(_average_over_labels, ranking_metrics[spec])
            return Metric(spec, self._summarize_probabilities, aggregate, 0, 1, uses_probabilities=True)
        spec = "f1_macro" if spec == "f1" else spec
        scorer = scorers.resolve_scorer(spec)
        uses_probabilities = scorers.uses_probabilities(scorer)
        summarize = self._summarize_probabilities if uses_probabilities else self._summarize_predictions
        low, high = scorers.get_scorer_range(spec)
        aggregate = functools.partial(self._apply_scorer, scorer)
        return Metric(scorers.get_scorer_name(spec), summarize, aggregate, low, high, uses_probabilities)

    def _summarize_probabilities(self, outputs: FloatArray, targets: Targets) -> FloatArray:
        return self.compute_probabilities(outputs.astype(np.float64))

    def _summarize_predictions(self, outputs: FloatArray, targets: Targets) -> NDArray[np.int64]:
        return self.decode_outputs(outputs)

    def _apply_scorer(
        self, scorer: scorers.Scorer, summaries: NDArray[Any], targets: Targets, weights: FloatArray | None
    ) -> float:
        # scikit-learn recognizes a multi-label classifier by a 2-D `classes_`.
        classes = np.tile([0, 1], (self.output_count, 1))
        return scorers.apply_scorer(scorer, summaries, self.decode_targets(targets), weights, classes)


def _is_indicator_matrix(array: NDArray[Any]) -> bool:
    return array.ndim == 2 and array.dtype.kind in "biuf" and bool(np.isin(array, (0, 1)).all())


def _holds_label_collections(array: NDArray[Any]) -> bool:
    if array.ndim == 2:
        return array.shape[1] > 1 and isinstance(array.flat[0], str)
    if array.ndim != 1 or array.dtype != object:
        return False
    return all(
        isinstance(entry, list | tuple | set | frozenset | np.ndarray) and not any(map(np.ndim, entry))
        for entry in array
    )


def _compute_log_odds(targets: Targets) -> FloatArray:
    frequencies = (targets.sum(axis=0) + 1) / (len(targets) + 2)
    return np.asarray(np.log(frequencies / (1 - frequencies)))


def _compute_margins(outputs: FloatArray, targets: Targets, log_odds: FloatArray) -> FloatArray:
    """A rare label's logits are mostly negative, so its balanced threshold lies at the log odds of the label."""
    centered_outputs = outputs - log_odds
    return np.where(targets > 0, centered_outputs, -centered_outputs)


def _compute_label_weights(targets: Targets) -> FloatArray:
    return np.column_stack([compute_balancing_weights(column) for column in targets.astype(np.intp).T])


def _average_over_labels(
    score_function: scorers.Scorer, probabilities: FloatArray, targets: Targets, weights: FloatArray | None
) -> float:
    """Return the macro average over the labels that have both positive and negative items."""
    is_scorable = (targets != targets[0]).any(axis=0)
    if not is_scorable.any():
        return float("nan")
    return float(score_function(targets[:, is_scorable], probabilities[:, is_scorable], sample_weight=weights))
