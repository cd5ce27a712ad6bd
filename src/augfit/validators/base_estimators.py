"""The classifiers of the calibrated ensemble. Each returns log-probabilities for equally common classes."""

import warnings
from dataclasses import dataclass
from typing import Protocol

import lightgbm
import numpy as np
from scipy.special import log_softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from augfit.core.types import FloatArray, IndexArray

# With fewer cells, LightGBM's threads mostly wait for each other.
MIN_CELLS_FOR_THREADS = 1_000_000
# The floors limit how far one overconfident estimator can move the ensemble.
MIN_LINEAR_LOG_PROBABILITY = -14.0
MIN_TREE_PROBABILITY = 1e-3
# The ensemble's calibration corrects the scale of a fit that has not fully converged.
MAX_SOLVER_ITERATIONS = 50
# A feature whose squared z-score between classes is this large keeps half of its scale.
SCREENING_MIDPOINT = 6.0
# Added to variances, so that rare indicators are not scaled up without limit.
VARIANCE_FLOOR = 0.05
# Gives a constant feature a z-score of 0.
Z_SCORE_VARIANCE_FLOOR = 1e-3


class Predictor(Protocol):
    def predict_log_probabilities(self, features: FloatArray) -> FloatArray:
        """Return an array of shape (rows, classes)."""


class Estimator(Protocol):
    def fit(self, features: FloatArray, labels: IndexArray, weights: FloatArray, seed: int) -> Predictor: ...


@dataclass(frozen=True)
class _LinearPredictor:
    coefficients: FloatArray
    intercepts: FloatArray

    def predict_log_probabilities(self, features: FloatArray) -> FloatArray:
        logits = features @ self.coefficients + self.intercepts
        if logits.shape[1] == 1:
            log_probabilities = -np.logaddexp(0, np.hstack([logits, -logits]))
        else:
            log_probabilities = log_softmax(logits, axis=1)
        return np.maximum(log_probabilities, MIN_LINEAR_LOG_PROBABILITY)


@dataclass(frozen=True)
class LogisticEstimator:
    inverse_regularization: float
    screens_features: bool = False
    """Penalize a feature more strongly the less its class means differ, which suits tables with irrelevant columns."""

    def fit(self, features: FloatArray, labels: IndexArray, weights: FloatArray, seed: int) -> Predictor:
        scales = _compute_screening_scales(features, labels) if self.screens_features else np.ones_like(features[0])
        model = LogisticRegression(C=self.inverse_regularization, max_iter=MAX_SOLVER_ITERATIONS)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.fit(features * scales, labels, weights)
        return _LinearPredictor((model.coef_ * scales).T, model.intercept_)


@dataclass(frozen=True)
class _BoostingPredictor:
    booster: lightgbm.Booster
    thread_count: int

    def predict_log_probabilities(self, features: FloatArray) -> FloatArray:
        probabilities = np.asarray(self.booster.predict(features, num_threads=self.thread_count))
        if probabilities.ndim == 1:
            probabilities = np.column_stack([1 - probabilities, probabilities])
        log_probabilities: FloatArray = np.log(probabilities + MIN_TREE_PROBABILITY)
        return log_probabilities


@dataclass(frozen=True)
class BoostingEstimator:
    round_count: int
    learning_rate: float
    leaf_count: int
    min_leaf_rows: int = 5
    feature_fraction: float = 0.5
    bin_count: int = 31

    def fit(self, features: FloatArray, labels: IndexArray, weights: FloatArray, seed: int) -> Predictor:
        class_count = int(labels.max()) + 1
        thread_count = 0 if features.size > MIN_CELLS_FOR_THREADS else 1  # 0 selects all cores.
        parameters = {
            **({"objective": "multiclass", "num_class": class_count} if class_count > 2 else {"objective": "binary"}),
            "learning_rate": self.learning_rate,
            "num_leaves": self.leaf_count,
            "min_data_in_leaf": self.min_leaf_rows,
            "feature_fraction": self.feature_fraction,
            "max_bin": self.bin_count,
            "lambda_l2": 1,
            "seed": seed,
            "deterministic": True,
            "force_row_wise": True,
            "num_threads": thread_count,
            "verbose": -1,
        }
        dataset = lightgbm.Dataset(features, labels, weight=weights)
        # Without keep_training_booster, LightGBM serializes and parses the whole model once more.
        booster = lightgbm.train(parameters, dataset, self.round_count, keep_training_booster=True)
        return _BoostingPredictor(booster.free_dataset(), thread_count)


def balance_weights(labels: IndexArray, weights: FloatArray) -> FloatArray:
    """Return `weights`, scaled to a mean of 1 and to the same total in each class."""
    totals = np.bincount(labels, weights)
    return np.divide(weights * len(labels) / np.count_nonzero(totals), totals[labels])


def _compute_screening_scales(features: FloatArray, labels: IndexArray) -> FloatArray:
    counts = np.bincount(labels)
    class_means = np.stack([features[labels == label].mean(axis=0) for label in range(len(counts))])
    variances = features.var(axis=0)
    squared_gaps = (class_means - features.mean(axis=0)) ** 2 * counts[:, None]
    squared_z_scores = squared_gaps.max(axis=0) / (variances + Z_SCORE_VARIANCE_FLOOR)
    relevance = squared_z_scores / (squared_z_scores + SCREENING_MIDPOINT)
    scales: FloatArray = np.divide(relevance, np.sqrt(variances + VARIANCE_FLOOR), dtype=features.dtype)
    return scales
