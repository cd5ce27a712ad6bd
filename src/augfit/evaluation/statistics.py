"""Cross-validated scores and their paired differences, with 95% intervals."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from augfit.core.types import FloatArray, IndexArray
from augfit.data.splits import Split
from augfit.tasks import Metric
from augfit.tasks.base import Targets
from augfit.utils.errors import AugfitError

UPPER_QUANTILE = 0.975
"""The upper end of a two-sided 95% interval."""
JACKKNIFE_BLOCK_COUNT = 30
"""Gives a standard error to within 13%, for 30 evaluations of the metric on each fold."""
PERMUTATION_COUNT = 5
"""The number of shuffles whose mean score is the chance level."""
ZERO_ERROR_BOUND = 3
"""No error among n items bounds the error rate by 3 / n with 95% confidence (the rule of three)."""


class UndefinedMetricError(AugfitError):
    """The metric has no value on the test items."""


class Estimate(NamedTuple):
    """A value with its 95% interval."""

    mean: float
    low: float
    high: float


@dataclass(frozen=True)
class Outcome:
    """The result of one training on one split."""

    summaries: NDArray[Any]
    """`Metric.summarize` of each test item, or a 0-D score from a user's function."""
    positive_probabilities: FloatArray | None = None
    """Each test item's probability of the positive class, for precision-recall and calibration curves."""


@dataclass(frozen=True)
class _Measurement:
    score: float
    fold_scores: FloatArray
    replicates: FloatArray
    """The score without each block of groups. Empty for scores from a user's function."""


class ScoreTable:
    """The outcomes of all experiments. An experiment that stopped early has outcomes for the first splits only.

    A score is the mean over folds. Where a fold lacks a class or is too small for the metric, the predictions of all
    folds are pooled instead. `metric` is None if outcomes are scores from a user's function.
    """

    def __init__(
        self, splits: Sequence[Split], targets: Targets, groups: IndexArray, metric: Metric | None, has_classes: bool
    ) -> None:
        self.splits, self.targets, self.metric = splits, targets, metric
        self.outcomes: dict[str, list[Outcome]] = {}
        self._measurements: dict[tuple[str, int], _Measurement] = {}
        self._has_classes = has_classes
        self._test_indices = np.unique(np.concatenate([split.test_indices for split in splits]))
        # Whole groups are deleted, and every experiment loses the same blocks, so that differences are paired.
        test_groups = np.unique(groups[self._test_indices])
        self._block_count = min(JACKKNIFE_BLOCK_COUNT, len(test_groups))
        group_blocks = np.zeros(groups.max() + 1, np.intp)
        group_blocks[test_groups] = np.random.default_rng(0).permutation(len(test_groups)) % self._block_count
        self._blocks = group_blocks[groups]

    @property
    def test_item_count(self) -> int:
        return len(self._test_indices)

    def is_complete(self, name: str) -> bool:
        return len(self.outcomes[name]) == len(self.splits)

    def get_fold_scores(self, name: str) -> list[float]:
        fold_scores: list[float] = self._get_measurement(name, len(self.outcomes[name])).fold_scores.tolist()
        return fold_scores

    def estimate_score(self, name: str) -> Estimate:
        measurement = self._get_measurement(name, len(self.outcomes[name]))
        low, high = self._get_range()
        margin = self._compute_margin(measurement)
        if self.metric is not None and self.metric.is_proportion and margin == 0 and measurement.score in (low, high):
            margin = ZERO_ERROR_BOUND / self.test_item_count
        return _create_estimate(measurement.score, margin, low, high)

    def estimate_difference(self, name: str, reference_name: str) -> Estimate:
        """Return the score of `name` minus that of `reference_name`, on the splits that both ran on."""
        if name == reference_name:
            return Estimate(0.0, 0.0, 0.0)
        split_count = min(len(self.outcomes[name]), len(self.outcomes[reference_name]))
        first, second = self._get_measurement(name, split_count), self._get_measurement(reference_name, split_count)
        difference = _Measurement(
            first.score - second.score, first.fold_scores - second.fold_scores, first.replicates - second.replicates
        )
        low, high = self._get_range()
        return _create_estimate(difference.score, self._compute_margin(difference), low - high, high - low)

    def exceeds_chance_level(self, name: str) -> bool:
        """Return whether the experiment clearly beats its own predictions shuffled, and a constant prediction."""
        if self.metric is None or not self.metric.is_permutable:
            return True
        summaries, indices = self._pool_folds(name, len(self.outcomes[name]))
        rng = np.random.default_rng(0)
        shuffled_scores = [self._compute_score(rng.permutation(summaries), indices) for _ in range(PERMUTATION_COUNT)]
        if self._has_classes and summaries.ndim == 1:
            constant = np.array(np.bincount(self.targets[indices]).argmax())
        else:
            constant = summaries.mean(axis=0) if summaries.dtype.kind == "f" else summaries.mean(axis=0).round()
        constant_score = self._compute_score(
            np.broadcast_to(constant, summaries.shape).astype(summaries.dtype), indices
        )
        return bool(self.estimate_score(name).low > np.fmax(np.mean(shuffled_scores), constant_score))

    def _get_range(self) -> tuple[float, float]:
        if self.metric is not None:
            return self.metric.low, self.metric.high
        scores = [float(outcome.summaries) for outcomes in self.outcomes.values() for outcome in outcomes]
        is_proportion = min(scores) >= 0 and max(scores) <= 1
        return (0, 1) if is_proportion else (-math.inf, math.inf)

    def _compute_margin(self, measurement: _Measurement) -> float:
        """Return half the width of the interval."""
        fold_scores = measurement.fold_scores[np.isfinite(measurement.fold_scores)]
        fold_count = len(fold_scores)
        if self.metric is None:
            if fold_count < 2:
                return math.inf
            # Nadeau and Bengio (2003) correct the variance for the training items that folds share.
            test_ratio = np.mean([len(split.test_indices) / len(split.train_indices) for split in self.splits])
            standard_error = fold_scores.std(ddof=1) * math.sqrt(1 / fold_count + test_ratio)
            return float(stats.t.ppf(UPPER_QUANTILE, fold_count - 1) * standard_error)
        if self._block_count < 2:
            return math.inf
        jackknife_error = measurement.replicates.std() * math.sqrt(self._block_count - 1)
        item_margin = stats.t.ppf(UPPER_QUANTILE, self._block_count - 1) * jackknife_error
        # Deleting items misses the randomness of a training. The spread between folds includes it, but is noisy.
        fold_error = fold_scores.std(ddof=1) / math.sqrt(fold_count) if fold_count > 1 else 0
        return float(max(item_margin, stats.norm.ppf(UPPER_QUANTILE) * fold_error))

    def _get_measurement(self, name: str, split_count: int) -> _Measurement:
        if (name, split_count) not in self._measurements:
            self._measurements[name, split_count] = self._compute_measurement(name, split_count)
        return self._measurements[name, split_count]

    def _compute_measurement(self, name: str, split_count: int) -> _Measurement:
        outcomes = self.outcomes[name][:split_count]
        if self.metric is None:
            fold_scores = np.array([outcome.summaries for outcome in outcomes], float)
            return _Measurement(float(fold_scores.mean()), fold_scores, np.zeros(0))
        parts = [(outcome.summaries, split.test_indices) for outcome, split in zip(outcomes, self.splits, strict=False)]
        part_scores = fold_scores = np.array([self._compute_score(*part) for part in parts])
        if not np.isfinite(fold_scores).all() or self._has_incomplete_fold():
            parts = [self._pool_folds(name, split_count)]
            part_scores = np.array([self._compute_score(*parts[0])])
        if not np.isfinite(part_scores).all():
            raise UndefinedMetricError(
                f"The metric {self.metric.name} is undefined for {name!r} on the test items: "
                "they lack a class, or the predictions are not finite."
            )
        replicates = [self._compute_replicates(*part, score) for part, score in zip(parts, part_scores, strict=True)]
        return _Measurement(float(part_scores.mean()), fold_scores, np.mean(replicates, axis=0))

    def _has_incomplete_fold(self) -> bool:
        if not self._has_classes:
            return False
        class_count = len(np.unique(self.targets[self._test_indices]))
        return any(len(np.unique(self.targets[split.test_indices])) < class_count for split in self.splits)

    def _compute_replicates(self, summaries: NDArray[Any], indices: IndexArray, score: float) -> FloatArray:
        """Return the delete-a-group jackknife's score for each block. An undefined one equals the full `score`."""
        replicates = np.full(self._block_count, score)
        blocks = self._blocks[indices]
        for block in np.unique(blocks):
            is_kept = blocks != block
            if is_kept.any():
                replicates[block] = self._compute_score(summaries[is_kept], indices[is_kept])
        return np.where(np.isfinite(replicates), replicates, score)

    def _pool_folds(self, name: str, split_count: int) -> tuple[NDArray[Any], IndexArray]:
        summaries = np.concatenate([outcome.summaries for outcome in self.outcomes[name][:split_count]])
        return summaries, np.concatenate([split.test_indices for split in self.splits[:split_count]])

    def _compute_score(self, summaries: NDArray[Any], indices: IndexArray) -> float:
        assert self.metric is not None
        try:
            return self.metric.aggregate(summaries, self.targets[indices], None)
        except ValueError:  # scikit-learn's way to say that a class is absent. `select_metric` checked the rest.
            return math.nan


def _create_estimate(mean: float, margin: float, low: float, high: float) -> Estimate:
    return Estimate(mean, float(max(mean - margin, min(low, mean))), float(min(mean + margin, max(high, mean))))
