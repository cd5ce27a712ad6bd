"""A Bayesian linear model of validation score over the search space.

One trial is too noisy to rank two close policies. Every trial varies every factor, so a regression over all trials
estimates each factor's effect from all of them. Scores are modeled in units of the standard deviation of one trial.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from augfit.core.types import FloatArray
from augfit.search.auto.space import Candidate, Factor, Levels

# Prior (mean, standard deviation) of each coefficient.
_FACTOR_SLOPE = 0.0, 1.5
_AUXILIARY_SLOPE = -1.5, 1.2
_FACTOR_CURVATURE = -1.0, 1.0  # Without evidence, a factor stays at its default level.
_STRONG_PRIOR_CURVATURE = -3.0, 1.0
_TOTAL_SLOPE = 0.0, 0.5  # A model that gains from one group tends to gain from the others.
_TOTAL_CURVATURE = -0.1, 0.15
_SCREENING_FACTOR_SLOPE = 0.0, 0.5  # How much a screening trial may disagree with a confirmation.
_SCREENING_TOTAL_SLOPE = -0.2, 0.3  # Short trainings favor weak policies.
_CANDIDATE_OFFSET = 0.0, 0.5
_ROUND_OFFSET = 0.0, 100.0  # Each round has its own fold and seed, so only differences within it count.
_COORDINATE_PASSES = 2
_MIN_RELATIVE_DEVIATION = 1e-3  # Of the mean score. Where every trial is saturated, smaller differences are ties.


@dataclass(frozen=True)
class Observation:
    candidate: Candidate
    round_index: int
    is_screening: bool
    score: float


class SurrogateModel:
    """The posterior given `observations`. Predictions are for a confirmation trial."""

    def __init__(self, factors: Sequence[Factor], observations: Sequence[Observation]) -> None:
        self._factors = factors
        self._level_counts = [factor.level_count for factor in factors]
        self._default_levels = tuple(factor.default_level for factor in factors)
        self._level_spans = np.maximum(1, np.array(self._level_counts, float) - 1)
        self._adds_distortion = np.array([factor.adds_distortion for factor in factors], float)
        self._candidate_names = list(dict.fromkeys(observation.candidate.name for observation in observations))
        self._round_indices = sorted({observation.round_index for observation in observations})
        self._mean, self._precision_factor = self._fit_posterior(observations)

    def predict_score(self, candidate: Candidate) -> float:
        return float(self._encode(candidate.levels, candidate.name) @ self._mean)

    def find_best_levels(self) -> Levels:
        """Return the levels with the highest posterior mean."""
        return self._maximize(self._mean)

    def sample_best_levels(self, rng: np.random.Generator) -> Levels:
        """Return the best levels under one posterior sample (Thompson sampling)."""
        noise = linalg.solve_triangular(self._precision_factor, rng.standard_normal(len(self._mean)))
        return self._maximize(self._mean + noise)

    def _fit_posterior(self, observations: Sequence[Observation]) -> tuple[FloatArray, FloatArray]:
        prior_mean, prior_deviation = self._create_prior()
        rows = [self._encode(o.candidate.levels, o.candidate.name, o.round_index, o.is_screening) for o in observations]
        design = np.reshape(rows, (len(observations), len(prior_mean)))
        precision_factor = linalg.cholesky(design.T @ design + np.diag(prior_deviation**-2))
        scores = center_by_round(observations)

        # The maximum-likelihood estimate of one trial's variance, with the coefficients integrated out.
        fitted_scores = design @ linalg.cho_solve((precision_factor, False), design.T @ scores)
        degrees_of_freedom = max(1, len(observations) - len(self._round_indices))
        trial_variance = scores @ (scores - fitted_scores) / degrees_of_freedom
        if trial_variance <= 0:
            return prior_mean, precision_factor
        min_deviation = _MIN_RELATIVE_DEVIATION * abs(np.mean([observation.score for observation in observations]))
        residuals = scores / max(np.sqrt(trial_variance), min_deviation) - design @ prior_mean
        return prior_mean + linalg.cho_solve((precision_factor, False), design.T @ residuals), precision_factor

    def _create_prior(self) -> tuple[FloatArray, FloatArray]:
        factor_count = len(self._level_counts)
        priors = [
            *(_AUXILIARY_SLOPE if factor.is_auxiliary else _FACTOR_SLOPE for factor in self._factors),
            *(_STRONG_PRIOR_CURVATURE if factor.has_strong_prior else _FACTOR_CURVATURE for factor in self._factors),
            _TOTAL_SLOPE,
            _TOTAL_CURVATURE,
            *[_SCREENING_FACTOR_SLOPE] * factor_count,
            _SCREENING_TOTAL_SLOPE,
            *[_CANDIDATE_OFFSET] * len(self._candidate_names),
            *[_ROUND_OFFSET] * len(self._round_indices),
        ]
        means, deviations = np.transpose(priors)
        return means, deviations

    def _encode(
        self, levels: Levels, name: str | None = None, round_index: int | None = None, is_screening: bool = False
    ) -> FloatArray:
        """Return the regressors, in the order of `_create_prior`."""
        offsets = np.subtract(levels, self._default_levels) / self._level_spans
        total = offsets @ self._adds_distortion
        screening_terms = np.append(offsets, total) if is_screening else np.zeros(len(offsets) + 1)
        candidate_indicators = [name == other for other in self._candidate_names]
        round_indicators = [round_index == other for other in self._round_indices]
        terms = offsets, offsets**2, [total, total**2], screening_terms, candidate_indicators, round_indicators
        return np.concatenate(terms, dtype=float)

    def _maximize(self, coefficients: FloatArray) -> Levels:
        """Coordinate ascent, which suffices because the model is nearly additive."""
        levels = self._default_levels
        for index, level_count in list(enumerate(self._level_counts)) * _COORDINATE_PASSES:
            neighbors = [(*levels[:index], level, *levels[index + 1 :]) for level in range(level_count)]
            levels = max(neighbors, key=lambda neighbor: float(self._encode(neighbor) @ coefficients))
        return levels


def center_by_round(observations: Sequence[Observation]) -> FloatArray:
    """Return each score less the median of its round."""
    scores = np.array([observation.score for observation in observations], float)
    round_indices = np.array([observation.round_index for observation in observations])
    for round_index in np.unique(round_indices):
        in_round = round_indices == round_index
        scores[in_round] -= np.median(scores[in_round])
    return scores
