"""The fitted state of an oversampler: its validator, proposal distribution and acceptance rule."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from augfit.core.types import IndexArray
from augfit.data.stratification import group_indices_by_class, subsample_per_class
from augfit.table.oversampling.acceptance_rules import (
    EnsembleRule,
    GaussianRule,
    compute_hardness_weights,
    compute_separation,
    create_confidence_rule,
    create_distillation_rule,
)
from augfit.table.oversampling.proposals import GaussianProposal, RowPool, SwapProposal
from augfit.table.oversampling.ranking_check import RankingCheck, run_ranking_check
from augfit.table.oversampling.rejection_sampler import (
    Constraint,
    NewRows,
    RejectionSampler,
    SamplerConfig,
    compute_proposal_budgets,
)
from augfit.table.oversampling.training_set import LabeledTable, ValidatorTrainingSet
from augfit.utils.errors import AugfitError
from augfit.validators.ensemble import ACCURATE_ENSEMBLE, FAST_ENSEMBLE, CalibratedEnsemble
from augfit.validators.gaussian import GaussianValidator
from augfit.validators.separability import Separability

MAX_TRAINING_ROWS = 12_000
# The default validator only has to find easy rows, so it is fitted on a sample that grows slowly with the table.
MIN_FAST_TRAINING_ROWS = 2000
FAST_TRAINING_FRACTION = 0.1
MAX_DISTILLED_ROWS = 20_000
MAX_DISTILLED_ROWS_PER_REAL_ROW = 40
MAX_MEASURED_ROWS_PER_CLASS = 300
CALIBRATED_METRIC = "neg_log_loss"


@dataclass(frozen=True)
class GeneratorConfig:
    """The parameters of `Oversampler` that select and configure the method."""

    method: str
    goal: str
    metric: str
    constraint: Constraint | None
    perturbation: float
    components: int
    min_accuracy: float

    def __post_init__(self) -> None:
        if self.method == "gaussian" and self.goal == "score":
            raise AugfitError('goal="score" needs method="auto".')
        if self.metric != "balanced_accuracy" and self.goal != "score":
            raise AugfitError('metric has no effect unless goal="score".')
        if self.method != "gaussian" and (self.perturbation, self.components) != (1, 1):
            raise AugfitError('perturbation and components have no effect unless method="gaussian".')


@dataclass(frozen=True)
class GeneratedRows:
    rows: NewRows
    is_copy: NDArray[np.bool_]
    """Whether each row equals a real row of its class."""
    discarded_counts: IndexArray
    """The proposals that were refused, by the class that they were made for."""


class RowGenerator:
    """Fits the validator of `config` once, then generates any number of rows.

    Args:
        target_counts: The rows to add to each class, which the out-of-fold ranking check assumes.
    """

    def __init__(
        self,
        data: LabeledTable,
        classes: NDArray[Any],
        target_counts: IndexArray,
        config: GeneratorConfig,
        rng: np.random.Generator,
    ) -> None:
        self.data = data
        self.config = config
        self.ranking_check: RankingCheck | None = None
        self._classes = classes
        self._rng = rng
        self._training_set = ValidatorTrainingSet.from_table(data, self._get_max_training_rows(), rng)
        pool = RowPool(data, data.usable_indices)
        if config.method == "gaussian":
            self._sampler_config = self._fit_gaussian(pool)
        else:
            self._sampler_config = self._fit_ensemble(pool, target_counts)
        self._sampler = RejectionSampler(self._training_set, classes.tolist(), self._sampler_config)

    def generate_rows(self, target_counts: IndexArray) -> GeneratedRows:
        """Return exactly `target_counts` rows of each class."""
        return self._fill_classes([], target_counts, target_counts)

    def generate_training_rows(self, target_counts: IndexArray) -> GeneratedRows:
        """Return the rows of `fit_resample`. With goal="score", they include the rows that distill the ensemble."""
        rule, class_counts = self._sampler_config.rule, self.data.class_counts
        if self.config.goal != "score" or not isinstance(rule, EnsembleRule):
            return self.generate_rows(target_counts)
        distilled_count = min(MAX_DISTILLED_ROWS, MAX_DISTILLED_ROWS_PER_REAL_ROW * int(class_counts.sum()))
        if not rule.draws_labels:
            class_size = (class_counts.sum() + distilled_count) // len(class_counts)
            return self._fill_classes([], np.maximum(target_counts, class_size - class_counts), target_counts)
        rows = self._sampler.sample_soft_labeled_rows(distilled_count, rule, self._rng)
        remaining_counts = (target_counts - self._count_rows(rows)).clip(0)
        return self._fill_classes([rows], remaining_counts, target_counts)

    @cached_property
    def mean_distances(self) -> pd.DataFrame:
        features, labels = self._training_set.features, self._training_set.labels
        rule, rng = self._sampler_config.rule, np.random.default_rng(0)
        if isinstance(rule, GaussianRule):
            validator = rule.validator
        else:
            validator = GaussianValidator().fit(features, labels, check=False)
        indices = subsample_per_class(labels, MAX_MEASURED_ROWS_PER_CLASS, rng)
        distances = validator.distances(features[indices])
        means = [distances[members].mean(axis=0) for members in group_indices_by_class(labels[indices])]
        return pd.DataFrame(means, pd.Index(self._classes, name="rows of"), pd.Index(self._classes, name="distance to"))

    def _get_max_training_rows(self) -> int:
        if self.config.method == "gaussian" or self.config.goal == "score":
            return MAX_TRAINING_ROWS
        row_count = FAST_TRAINING_FRACTION * self.data.table.row_count
        return int(np.clip(row_count, MIN_FAST_TRAINING_ROWS, MAX_TRAINING_ROWS))

    def _fit_gaussian(self, pool: RowPool) -> SamplerConfig:
        validator = GaussianValidator(self.config.components, random_state=self._rng)
        measured = validator.fit(self._training_set.features, self._training_set.labels).separability_
        self.separability = Separability(self._classes, measured.confusion, measured.roc_auc, self.config.min_accuracy)
        proposal = GaussianProposal(self._training_set, pool, self.config.perturbation)
        return SamplerConfig(proposal, GaussianRule(validator), self.config.constraint)

    def _fit_ensemble(self, pool: RowPool, target_counts: IndexArray) -> SamplerConfig:
        training_set, config = self._training_set, self.config
        ensemble_config = ACCURATE_ENSEMBLE if config.goal == "score" else FAST_ENSEMBLE
        ensemble = CalibratedEnsemble(
            training_set.features, training_set.labels, training_set.weights, ensemble_config, self._rng
        )
        self.separability = Separability.from_scores(
            self._classes, ensemble.held_out_labels, ensemble.held_out_scores, config.min_accuracy
        )
        if config.goal == "score":
            rule = create_distillation_rule(ensemble, training_set, config.metric)
            return SamplerConfig(SwapProposal(self.data, pool, np.ones(len(self._classes))), rule, config.constraint)
        separation = compute_separation(self.separability.roc_auc)
        proposal = SwapProposal(self.data, pool, separation)
        rule = create_confidence_rule(ensemble, training_set, separation)
        self.ranking_check = run_ranking_check(training_set, rule, separation, target_counts, self._rng)
        uses_copies_only = self.ranking_check is not None and not self.ranking_check.synthetic_fraction
        copy_weights = None if uses_copies_only else compute_hardness_weights(ensemble, training_set)
        # Where classes overlap, one row can belong to several. Elsewhere a real row's label is not to be contradicted.
        return SamplerConfig(proposal, rule, config.constraint, copy_weights, requires_novel_rows=separation > 0)

    def _fill_classes(
        self, parts: list[NewRows], synthetic_counts: IndexArray, min_counts: IndexArray
    ) -> GeneratedRows:
        """Extend `parts` by up to `synthetic_counts` synthetic rows, and then by copies up to `min_counts` in all."""
        fraction = self.ranking_check.synthetic_fraction if self.ranking_check else 1
        budgets = (fraction * compute_proposal_budgets(synthetic_counts)).astype(np.intp)
        synthetic_counts = (fraction * synthetic_counts).astype(np.intp)
        rows, discarded_counts = self._sampler.sample_synthetic_rows(synthetic_counts, budgets, self._rng)
        rows = NewRows.concatenate([*parts, rows])
        copies = self._sampler.sample_copies((min_counts - self._count_rows(rows)).clip(0), self._rng)
        is_copy = np.concatenate([self._sampler.find_copies(rows), np.ones(len(copies.labels), dtype=bool)])
        return GeneratedRows(NewRows.concatenate([rows, copies]), is_copy, discarded_counts)

    def _count_rows(self, rows: NewRows) -> IndexArray:
        return np.bincount(rows.labels, minlength=len(self._classes))
