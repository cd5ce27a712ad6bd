"""Single-label classification. A target is the index of the item's class."""

import functools
import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from augfit.core.labels import encode_class_labels
from augfit.core.types import FloatArray, IndexArray
from augfit.tasks import scorers
from augfit.tasks.arrays import compute_balancing_weights, compute_soft_accuracy, to_array
from augfit.tasks.base import Targets, Task, UserTargets
from augfit.tasks.metric import Metric, MetricSpec
from augfit.utils.errors import AugfitError

if TYPE_CHECKING:
    from torch import Tensor

LABEL_SMOOTHING = 0.1
"""The value of Szegedy et al. (2016)."""
MAX_UNAMBIGUOUS_CLASS_COUNT = 20
"""Above this number of distinct values, integers may as well be counts or ages."""
MIN_CLASS_NUMBER_COVERAGE = 0.8
"""Class numbers fill at least this fraction of the range from 0 to the largest. A small sample may miss the rest."""

_MULTICLASS_SCORER_NAMES = {
    "f1": "f1_macro",
    "precision": "precision_macro",
    "recall": "recall_macro",
    "jaccard": "jaccard_macro",
    "roc_auc": "roc_auc_ovr",
}


@dataclass(frozen=True, eq=False)
class ClassificationTask(Task):
    name = "classification"
    default_metric = "accuracy"
    supports_mixing = True

    class_labels: NDArray[Any]
    positive_index: int = 1
    """The class that binary metrics count as positive: 1 or True if that is a label, and otherwise the rarer one."""

    @classmethod
    def matches_targets(cls, y: UserTargets) -> bool:
        return False  # The fallback of inference.

    @classmethod
    def encode_targets(cls, y: UserTargets) -> tuple[Self, Targets]:
        classes, class_indices = encode_class_labels(y, len(y))
        counts = np.bincount(class_indices)
        is_indicator = [str(label) for label in classes.tolist()] in (["0", "1"], ["-1", "1"], ["False", "True"])
        is_indicator = is_indicator or classes.tolist() in ([0, 1], [-1, 1])
        is_first_positive = len(classes) == 2 and not is_indicator and counts[0] < counts[1]
        return cls(classes, 0 if is_first_positive else 1), class_indices

    @classmethod
    def from_json(cls, state: dict[str, Any]) -> Self:
        return cls(np.array(state["classes"]), state["positive_index"])

    def to_json(self) -> dict[str, Any]:
        return {"name": self.name, "classes": self.class_labels.tolist(), "positive_index": self.positive_index}

    @property
    def output_count(self) -> int:
        return len(self.class_labels)

    @property
    def classes(self) -> NDArray[Any]:
        return self.class_labels

    def get_strata(self, targets: Targets) -> IndexArray:
        return targets

    def get_class_labels(self, targets: Targets) -> NDArray[Any]:
        labels: NDArray[Any] = self.class_labels[targets]
        return labels

    def decode_targets(self, targets: Targets) -> NDArray[Any]:
        return self.get_class_labels(targets)

    def compute_loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        from torch.nn import functional

        return functional.cross_entropy(outputs, targets, label_smoothing=LABEL_SMOOTHING)

    def score_components(self, outputs: FloatArray, targets: Targets) -> FloatArray:
        other_outputs = np.array(outputs, float)
        own_entries = np.arange(len(targets)), targets
        own_outputs = other_outputs[own_entries]
        other_outputs[own_entries] = -np.inf
        margins = own_outputs - other_outputs.max(axis=1)
        return (compute_soft_accuracy(margins) * compute_balancing_weights(targets))[:, None]

    def get_chance_scores(self, targets: Targets) -> FloatArray:
        # Every constant prediction has the same balanced score, so this is the mean over all of them.
        return compute_balancing_weights(targets) / len(np.unique(targets))

    def decode_outputs(self, outputs: FloatArray) -> NDArray[Any]:
        return self.get_class_labels(outputs.argmax(axis=1))

    def compute_probabilities(self, outputs: FloatArray) -> FloatArray:
        probabilities: FloatArray = softmax(outputs, axis=1)
        return probabilities

    def create_metric(self, spec: MetricSpec) -> Metric:
        if isinstance(spec, str) and self.output_count > 2:
            spec = _MULTICLASS_SCORER_NAMES.get(spec, spec)
        if isinstance(spec, str) and spec in _COUNT_METRICS:
            return Metric(spec, _get_predicted_indices, _COUNT_METRICS[spec], low=0, high=1)
        scorer = scorers.resolve_scorer(spec)
        uses_probabilities = scorers.uses_probabilities(scorer)
        # A named scorer takes 1 for the positive class. A user's scorer may name one of the user's labels.
        labels = np.arange(self.output_count) if isinstance(spec, str) else self.class_labels
        is_reversed = isinstance(spec, str) and self.positive_index == 0
        aggregate = functools.partial(_apply_scorer, scorer, labels, is_reversed)
        summarize = _get_probabilities if uses_probabilities else _get_predicted_indices
        low, high = scorers.get_scorer_range(spec)
        return Metric(scorers.get_scorer_name(spec), summarize, aggregate, low, high, uses_probabilities)


def check_unambiguous_labels(y: UserTargets) -> None:
    """Raise AugfitError if `y` is unlikely to be class labels, and warn if it may be integer measurements."""
    labels = to_array(y)
    if labels.ndim == 2 and labels.shape[1] > 1 and labels.dtype.kind in "biuf":
        if not np.isfinite(labels).all():
            raise AugfitError("y has missing values. Multi-label y needs 0 or 1 for every label of every item.")
        raise AugfitError("y is one-hot. Pass y.argmax(1) for classification, or pass task='multilabel'.")
    if labels.dtype.kind not in "iuf":
        return
    values, counts = np.unique(labels[np.isfinite(labels)], return_counts=True)
    if len(values) <= MAX_UNAMBIGUOUS_CLASS_COUNT:
        return
    description = f"y holds {len(values)} distinct integers from {values[0]:g} to {values[-1]:g}"
    is_numbering = values[0] in (0, 1) and len(values) >= MIN_CLASS_NUMBER_COVERAGE * values[-1]
    is_balanced_by_design = counts.min() == counts.max() > 1
    if not is_numbering and not is_balanced_by_design:
        raise AugfitError(f"{description}. Pass task='regression' or task='classification' to say what they are.")
    if not is_numbering or not is_balanced_by_design:
        warnings.warn(
            f"{description}, read as {len(values)} classes. "
            "Pass task='regression' if they are quantities, or task='classification' to confirm.",
            stacklevel=1,
        )


def _get_predicted_indices(outputs: FloatArray, targets: Targets) -> IndexArray:
    predicted_indices: IndexArray = outputs.argmax(axis=1)
    return predicted_indices


def _get_probabilities(outputs: FloatArray, targets: Targets) -> FloatArray:
    # Double precision keeps the ranking of confident predictions.
    probabilities: FloatArray = softmax(outputs.astype(np.float64), axis=1)
    return probabilities


def _apply_scorer(
    scorer: scorers.Scorer,
    labels: NDArray[Any],
    is_reversed: bool,
    summaries: NDArray[Any],
    targets: Targets,
    weights: FloatArray | None,
) -> float:
    has_probabilities = summaries.ndim == 2
    if is_reversed:
        targets = 1 - targets
        summaries = summaries[:, ::-1] if has_probabilities else 1 - summaries
    responses = summaries if has_probabilities else labels[summaries]
    return scorers.apply_scorer(scorer, responses, labels[targets], weights, labels)


def _compute_accuracy(predictions: IndexArray, targets: Targets, weights: FloatArray | None) -> float:
    return float(np.average(predictions == targets, weights=weights))


def _count_by_class(predictions: IndexArray, targets: Targets, weights: FloatArray | None) -> FloatArray:
    """Return each class's correct, true and predicted counts, as three rows. A confusion matrix would be quadratic."""
    weights = np.ones(len(targets)) if weights is None else weights
    class_count = max(predictions.max(), targets.max()) + 1
    correct_counts = np.bincount(targets, weights * (predictions == targets), class_count)
    true_counts = np.bincount(targets, weights, class_count)
    predicted_counts = np.bincount(predictions, weights, class_count)
    return np.array([correct_counts, true_counts, predicted_counts], float)


def _compute_balanced_accuracy(predictions: IndexArray, targets: Targets, weights: FloatArray | None) -> float:
    correct_counts, true_counts, _ = _count_by_class(predictions, targets, weights)
    is_present = true_counts > 0
    return float(np.mean(correct_counts[is_present] / true_counts[is_present]))


def _compute_f1_macro(predictions: IndexArray, targets: Targets, weights: FloatArray | None) -> float:
    correct_counts, true_counts, predicted_counts = _count_by_class(predictions, targets, weights)
    totals = true_counts + predicted_counts
    return float(np.mean(2 * correct_counts[totals > 0] / totals[totals > 0]))


# scikit-learn builds a dense confusion matrix for balanced accuracy, and takes a millisecond a call.
_COUNT_METRICS = {
    "accuracy": _compute_accuracy,
    "balanced_accuracy": _compute_balanced_accuracy,
    "f1_macro": _compute_f1_macro,
}
