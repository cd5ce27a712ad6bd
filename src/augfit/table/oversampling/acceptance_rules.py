"""Acceptance rules, which assign a class to each proposed row and accept or discard it."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import softmax

from augfit.core.types import FloatArray, IndexArray
from augfit.table.oversampling.training_set import ValidatorTrainingSet
from augfit.validators.ensemble import CalibratedEnsemble
from augfit.validators.gaussian import GaussianValidator
from augfit.validators.thresholds import METRICS, tune_offsets
from augfit.validators.validation_result import ValidationResult

# A class with fewer real rows gives no threshold, and is only copied.
MIN_CLASS_ROWS = 5
SCARCE_CLASS_ROWS = 20
# Over this range of out-of-fold ROC AUC, a class changes from overlapping to well separated.
SEPARATION_RANGE = (0.88, 0.95)
# Accepting with this power of the probability conveys the ensemble's ranking, which one threshold does not.
ACCEPTANCE_EXPONENT = 2
BASE_QUANTILE = 0.5
SCARCE_QUANTILE = 0.85
MAX_THRESHOLD = 0.97
# The least weight of a real row among the copies, beside its probability of being misclassified.
MIN_COPY_WEIGHT = 0.05

# For these metrics, labels are drawn from the ensemble's probabilities. The value is the exponent of the class
# proportions in them: 0 treats the classes as equally common, and 1 keeps the real proportions.
SOFT_LABEL_METRICS = {"roc_auc": 0.0, "average_precision": 0.5, "neg_log_loss": 1.0}


class AcceptanceRule(Protocol):
    def validate_rows(
        self, features: FloatArray, source_labels: IndexArray, rng: np.random.Generator
    ) -> ValidationResult: ...

    def score_rows(self, features: FloatArray, labels: IndexArray) -> FloatArray:
        """Return the validator's score of each row under its given class."""


@dataclass(frozen=True)
class GaussianRule:
    """Keeps, relabels or discards a row by its Mahalanobis distances."""

    validator: GaussianValidator

    def validate_rows(
        self, features: FloatArray, source_labels: IndexArray, rng: np.random.Generator
    ) -> ValidationResult:
        return self.validator.verdicts(features, source_labels)

    def score_rows(self, features: FloatArray, labels: IndexArray) -> FloatArray:
        return select_class_scores(self.validator.distances(features), labels)


@dataclass(frozen=True)
class EnsembleRule:
    """Assigns the most probable class after adding `offsets` to the log-probabilities."""

    ensemble: CalibratedEnsemble
    offsets: FloatArray
    log_priors: FloatArray
    thresholds: FloatArray
    """The posterior, under `log_priors`, that a row of each class needs."""
    acceptance_exponent: float
    """A row that reaches its threshold is accepted with this power of its class's probability."""
    draws_labels: bool = False
    """Draw each label by its probability, in place of taking the most probable."""
    fold: int | None = None
    """Restricts the ensemble to the fits that have not seen this fold."""

    def validate_rows(
        self, features: FloatArray, source_labels: IndexArray, rng: np.random.Generator
    ) -> ValidationResult:
        scores = self.ensemble.predict_log_probabilities(features, self.fold)
        noise = rng.gumbel(size=scores.shape) if self.draws_labels else 0
        labels = (scores + self.offsets + noise).argmax(axis=1)
        is_accepted = select_class_scores(softmax(scores + self.log_priors, axis=1), labels) >= self.thresholds[labels]
        probabilities = np.exp(select_class_scores(scores, labels))
        is_accepted &= rng.random(len(labels)) < probabilities**self.acceptance_exponent
        return ValidationResult(source_labels, labels, is_accepted, probabilities)

    def score_rows(self, features: FloatArray, labels: IndexArray) -> FloatArray:
        return np.exp(select_class_scores(self.ensemble.predict_log_probabilities(features, self.fold), labels))


def compute_separation(roc_auc: FloatArray) -> FloatArray:
    """Return 0 for a class that overlaps others, up to 1 for a well separated one, whose labels can be certain."""
    return np.interp(np.nan_to_num(roc_auc), SEPARATION_RANGE, (0, 1))


def create_confidence_rule(
    ensemble: CalibratedEnsemble, training_set: ValidatorTrainingSet, separation: FloatArray
) -> EnsembleRule:
    """Accept rows by the ensemble's confidence. A well separated class also needs that of its typical real rows."""
    labels, log_priors = ensemble.held_out_labels, training_set.data.log_priors
    # Confusion with a common class is the likelier error, so thresholds apply under the real class proportions.
    posteriors = select_class_scores(softmax(ensemble.held_out_scores + log_priors, axis=1), labels)
    thresholds = [_compute_threshold(posteriors[labels == label], value) for label, value in enumerate(separation)]
    return EnsembleRule(ensemble, np.zeros(len(log_priors)), log_priors, np.array(thresholds), ACCEPTANCE_EXPONENT)


def create_distillation_rule(
    ensemble: CalibratedEnsemble, training_set: ValidatorTrainingSet, metric: str
) -> EnsembleRule:
    """Accept every row, with the label that maximizes `metric`, so that a model learns to imitate the ensemble."""
    labels, log_priors = ensemble.held_out_labels, training_set.data.log_priors
    offsets: FloatArray = SOFT_LABEL_METRICS.get(metric, 0.0) * log_priors
    # For balanced accuracy the calibration already gives the best thresholds, and tuning would only fit noise.
    if metric in METRICS and metric != "balanced_accuracy" and len(labels):
        weights = training_set.weights[ensemble.held_out_indices]
        weights = weights * np.exp(log_priors[labels]) / np.bincount(labels, weights)[labels]
        scores = ensemble.held_out_scores + log_priors
        offsets = log_priors + tune_offsets(scores, labels, METRICS[metric], log_priors, weights)
    thresholds = np.zeros(len(log_priors))
    return EnsembleRule(ensemble, offsets, log_priors, thresholds, 0, draws_labels=metric in SOFT_LABEL_METRICS)


def compute_hardness_weights(ensemble: CalibratedEnsemble, training_set: ValidatorTrainingSet) -> FloatArray:
    """Return each real row's weight among the copies. Accepted rows are easy ones, so copies favor the hard rows."""
    labels, class_count = ensemble.held_out_labels, len(training_set.data.class_counts)
    hardness = MIN_COPY_WEIGHT + 1 - np.exp(select_class_scores(ensemble.held_out_scores, labels))
    class_means = np.bincount(labels, hardness, class_count) / np.bincount(labels, minlength=class_count).clip(1)
    weights = np.where(class_means > 0, class_means, 1)[training_set.data.class_indices]
    weights[training_set.row_indices[ensemble.held_out_indices]] = hardness
    return weights


def select_class_scores(scores: FloatArray, labels: IndexArray) -> FloatArray:
    return scores[np.arange(len(labels)), labels]


def _compute_threshold(posteriors: FloatArray, separation: float) -> float:
    """Return the posterior that a new row needs, as a quantile of those of its class's held-out real rows.

    For a well separated class it is about their median. With few rows the ensemble is overconfident, so it is higher.
    """
    if len(posteriors) < MIN_CLASS_ROWS:
        return np.inf
    scarcity = min(1, np.sqrt(SCARCE_CLASS_ROWS / len(posteriors)))
    quantile = separation * (BASE_QUANTILE + scarcity * (SCARCE_QUANTILE - BASE_QUANTILE))
    return min(float(np.quantile(posteriors, quantile)), MAX_THRESHOLD)
