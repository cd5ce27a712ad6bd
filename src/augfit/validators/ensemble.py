"""Several classifiers, bagged over cross-validation folds and blended into one calibrated validator."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from augfit.core.types import FloatArray, IndexArray
from augfit.data.stratification import NO_FOLD, assign_folds
from augfit.validators.base_estimators import (
    BoostingEstimator,
    Estimator,
    LogisticEstimator,
    Predictor,
    balance_weights,
)

# The strengths of the priors that draw the blend toward equal weights and zero offsets.
WEIGHT_PENALTY = 5.0
OFFSET_PENALTY = 0.1


@dataclass(frozen=True)
class EnsembleConfig:
    fold_count: int
    estimators: Sequence[Estimator]


LINEAR_ESTIMATORS = (LogisticEstimator(0.03, screens_features=True), LogisticEstimator(30))
FAST_ENSEMBLE = EnsembleConfig(3, (*LINEAR_ESTIMATORS, BoostingEstimator(20, 0.35, 12)))
"""For validating labels."""
ACCURATE_ENSEMBLE = EnsembleConfig(5, (*LINEAR_ESTIMATORS, BoostingEstimator(35, 0.22, 20, bin_count=63)))
"""For teaching a model, where the ensemble's own accuracy limits the gain."""


class CalibratedEnsemble:
    """A log-linear blend of estimators, whose weights and class offsets are fitted on out-of-fold scores.

    Each estimator is fitted once for each fold. New rows get the mean over those fits, which has less variance than
    one fit on all rows. Probabilities are calibrated for equally common classes.

    Attributes:
        folds: Shape (rows,). The fold of each row, or `NO_FOLD`.
        held_out_indices: The rows that have a fold.
        held_out_labels: Their class indices.
        held_out_scores: Shape (held-out rows, classes). Their out-of-fold log-probabilities.
    """

    def __init__(
        self,
        features: FloatArray,
        labels: IndexArray,
        weights: FloatArray,
        config: EnsembleConfig,
        rng: np.random.Generator,
    ) -> None:
        self.folds = assign_folds(labels, config.fold_count, rng)
        self._predictors: dict[int, list[Predictor]] = {}
        scores = np.zeros((len(config.estimators), len(labels), labels.max() + 1))
        # If every class has one row, the single "fold" holds nothing out.
        for fold in np.setdiff1d(self.folds, [NO_FOLD]).tolist() or [0]:
            is_training = self.folds != fold
            training_weights = balance_weights(labels[is_training], weights[is_training])
            training_set = (features[is_training], labels[is_training], training_weights)
            seed = int(rng.integers(2**31))
            self._predictors[fold] = [estimator.fit(*training_set, seed) for estimator in config.estimators]
            if not is_training.all():
                for index, predictor in enumerate(self._predictors[fold]):
                    scores[index, ~is_training] = predictor.predict_log_probabilities(features[~is_training])
        self.held_out_indices = np.flatnonzero(self.folds != NO_FOLD)
        self.held_out_labels = labels[self.held_out_indices]
        scores = scores[:, self.held_out_indices]
        self._weights, self._offsets = _fit_blend(scores, self.held_out_labels, weights[self.held_out_indices])
        self.held_out_scores: FloatArray = log_softmax(np.tensordot(self._weights, scores, 1) + self._offsets, axis=1)

    def predict_log_probabilities(self, features: FloatArray, fold: int | None = None) -> FloatArray:
        """Return an array of shape (rows, classes). With `fold`, use only the fits that have not seen that fold."""
        fits = list(self._predictors.values()) if fold is None else [self._predictors[fold]]
        features = np.ascontiguousarray(features)
        logits = np.tile(self._offsets, (len(features), 1))
        for predictors in fits:
            for weight, predictor in zip(self._weights, predictors, strict=True):
                if weight > 0:
                    logits += weight / len(fits) * predictor.predict_log_probabilities(features)
        log_probabilities: FloatArray = log_softmax(logits, axis=1)
        return log_probabilities


def _fit_blend(scores: FloatArray, labels: IndexArray, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the estimator weights and class offsets with the least penalized, class-balanced log loss."""
    estimator_count, row_count, class_count = scores.shape
    initial = np.concatenate([np.full(estimator_count, 1 / estimator_count), np.zeros(class_count)])
    if not row_count:
        return initial[:estimator_count], initial[estimator_count:]
    row_weights = balance_weights(labels, weights)
    # Scale to the effective number of rows, so that the penalties dominate when a class is scarce.
    row_weights *= row_weights.sum() / (row_weights**2).sum()
    # A class that was never held out has no evidence for its offset, which would diverge.
    offset_bounds = [(None, None) if count else (0, 0) for count in np.bincount(labels, minlength=class_count)]
    penalties = np.repeat([WEIGHT_PENALTY, OFFSET_PENALTY], [estimator_count, class_count])
    targets = np.eye(class_count)[labels]

    def compute_loss(parameters: FloatArray) -> tuple[float, FloatArray]:
        logits = np.tensordot(parameters[:estimator_count], scores, 1) + parameters[estimator_count:]
        log_probabilities = log_softmax(logits, axis=1)
        residuals = (np.exp(log_probabilities) - targets) * row_weights[:, None]
        penalty_gradient = penalties * (parameters - initial)
        gradient = np.concatenate([np.tensordot(scores, residuals, 2), residuals.sum(axis=0)]) + penalty_gradient
        log_likelihood = row_weights @ log_probabilities[np.arange(row_count), labels]
        return penalty_gradient @ (parameters - initial) / 2 - log_likelihood, gradient

    bounds = [(0, None)] * estimator_count + offset_bounds
    fitted = minimize(compute_loss, initial, jac=True, method="L-BFGS-B", bounds=bounds).x
    return fitted[:estimator_count], fitted[estimator_count:]
