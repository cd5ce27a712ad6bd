"""How well a validator separates the classes on held-out rows."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

from augfit.core.types import FloatArray, IndexArray
from augfit.validators.thresholds import compute_confusion_matrix

SEPARABLE, OVERLAPPING, NO_SIGNAL = "separable", "overlapping", "no signal"
# The one-sided 1% quantile of the normal distribution.
MIN_SIGNAL_Z_SCORE = 2.33
MAX_DESCRIBED_CLASSES = 5


@dataclass(frozen=True)
class Separability:
    """A validator's performance on real rows that it was not fitted on.

    Attributes:
        classes: Shape (classes,). The labels.
        confusion: Shape (classes, classes). Row counts by true class (rows) and predicted class (columns).
        roc_auc: Shape (classes,). Each class against the rest. NaN for a class that could not be held out.
        min_accuracy: The recall that a class needs to count as separable.
    """

    classes: NDArray[Any]
    confusion: NDArray[Any]
    roc_auc: FloatArray
    min_accuracy: float

    @classmethod
    def from_scores(cls, classes: NDArray[Any], labels: IndexArray, scores: FloatArray, min_accuracy: float) -> Self:
        """`scores` has shape (held-out rows, classes), and is highest for the predicted class."""
        class_count = len(classes)
        counts = np.bincount(labels, minlength=class_count)
        placements = compute_placements(labels, scores)
        roc_auc = np.bincount(labels, placements, class_count) / np.where(counts > 0, counts, np.nan)
        return cls(classes, compute_confusion_matrix(labels, scores.argmax(axis=1), class_count), roc_auc, min_accuracy)

    @property
    def accuracies(self) -> FloatArray:
        """The recall of each class. NaN for a class of one row, which cannot be held out."""
        counts = self.confusion.sum(axis=1)
        recalls: FloatArray = self.confusion.diagonal() / np.where(counts > 0, counts, np.nan)
        return recalls

    @property
    def passed(self) -> bool:
        """Whether every class reaches `min_accuracy`."""
        return bool((self.accuracies >= self.min_accuracy).all())

    @property
    def has_signal(self) -> NDArray[np.bool_]:
        """Whether each class's ROC AUC exceeds 0.5 in a one-sided Mann-Whitney test at the 1% level."""
        counts = self.confusion.sum(axis=1)
        pair_counts = (counts * (counts.sum() - counts)).clip(1)
        standard_errors = np.sqrt((counts.sum() + 1) / (12 * pair_counts))
        has_signal: NDArray[np.bool_] = self.roc_auc > 0.5 + MIN_SIGNAL_Z_SCORE * standard_errors
        return has_signal

    @property
    def statuses(self) -> NDArray[np.str_]:
        """For each class: "separable", "overlapping" (ranked better than chance) or "no signal"."""
        statuses = np.where(self.accuracies >= self.min_accuracy, SEPARABLE, OVERLAPPING)
        return np.where(self.has_signal, statuses, NO_SIGNAL)

    def describe(self) -> str:
        """Return what the measurement means for the labels of synthetic rows."""
        statuses = self.statuses
        if (statuses == SEPARABLE).all():
            return f"Every class is recognized in at least {self.min_accuracy:.0%} of its held-out rows."
        sentences = []
        if (statuses == OVERLAPPING).any():
            sentences.append(
                f"Some classes overlap, so their labels are likely, not certain: {self._describe_classes(OVERLAPPING)}."
            )
        if (statuses == NO_SIGNAL).any():
            sentences.append(
                "The validator is not measurably better than chance for some classes, so it cannot validate their "
                f"labels: {self._describe_classes(NO_SIGNAL)}. More real rows or more informative columns are needed."
            )
        return " ".join(sentences)

    def _describe_classes(self, status: str) -> str:
        order = np.argsort(np.nan_to_num(self.accuracies), kind="stable")
        indices = order[self.statuses[order] == status].tolist()
        parts = [self._describe_class(index) for index in indices[:MAX_DESCRIBED_CLASSES]]
        if len(indices) > MAX_DESCRIBED_CLASSES:
            parts.append(f"and {len(indices) - MAX_DESCRIBED_CLASSES} more classes")
        return "; ".join(parts)

    def _describe_class(self, index: int) -> str:
        names, errors = self.classes.tolist(), self.confusion[index].copy()
        if np.isnan(self.roc_auc[index]):
            return f"{names[index]!r} (too few rows to hold any out)"
        errors[index] = 0
        confused = f", confused with {names[errors.argmax()]!r}" if errors.any() else ""
        return f"{names[index]!r} (ROC AUC {self.roc_auc[index]:.2f}, recall {self.accuracies[index]:.0%}{confused})"


def compute_placements(labels: IndexArray, scores: FloatArray) -> FloatArray:
    """Return, for each row, the fraction of other classes' rows that it outranks in the score of its own class.

    Their mean over a class is that class's ROC AUC, and their variance gives its standard error (DeLong et al. 1988).
    """
    placements = np.full(len(labels), np.nan)
    for label in np.unique(labels):
        is_member = labels == label
        if not is_member.all():
            outranked_counts = rankdata(scores[:, label])[is_member] - rankdata(scores[is_member, label])
            placements[is_member] = outranked_counts / np.count_nonzero(~is_member)
    return placements
