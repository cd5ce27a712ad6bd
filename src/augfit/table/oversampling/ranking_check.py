"""Measure out of fold whether synthetic rows improve a model's ranking, and choose how many to use."""

from dataclasses import dataclass, replace

import numpy as np

from augfit.core.types import FloatArray, IndexArray
from augfit.data.stratification import NO_FOLD, subsample_per_class
from augfit.table.oversampling.acceptance_rules import EnsembleRule
from augfit.table.oversampling.proposals import RowPool, SwapProposal
from augfit.table.oversampling.rejection_sampler import compute_proposal_budgets
from augfit.table.oversampling.training_set import ValidatorTrainingSet, compute_class_cap
from augfit.validators.base_estimators import BoostingEstimator, balance_weights
from augfit.validators.separability import compute_placements

# A small stand-in for the user's model, with LightGBM's default leaf size.
STUDENT = BoostingEstimator(15, 0.3, 12, min_leaf_rows=20, feature_fraction=1)
MAX_REAL_ROWS = 800
PROPOSALS_PER_FOLD = 1500
# A few rare rows give a noisy estimate, so synthetic rows are reduced only if they lose by this many standard errors.
MAX_LOSS_Z_SCORE = 1.5
# A smaller loss of ROC AUC does not outweigh the gain in variety.
MAX_NEGLIGIBLE_LOSS = 0.003
REDUCED_FRACTION = 0.5


@dataclass(frozen=True)
class RankingCheck:
    """The out-of-fold ROC AUC of a small LightGBM model, by the amount of synthetic rows that it was trained with.

    Attributes:
        roc_auc: By fraction of the synthetic rows. At 0, classes are filled with copies only.
        standard_error: Of the difference between using all synthetic rows and using none.
        synthetic_fraction: The fraction that was chosen.
    """

    roc_auc: dict[float, float]
    standard_error: float
    synthetic_fraction: float

    def describe(self) -> str:
        decisions = {1.0: "all were used", REDUCED_FRACTION: "half as many were used", 0.0: "only copies were used"}
        gain = self.roc_auc[1] - self.roc_auc[0]
        finding = "within noise" if abs(gain) <= 2 * self.standard_error else "a gain" if gain > 0 else "a loss"
        return (
            f"Out of fold, a small LightGBM model had a ROC AUC of {self.roc_auc[1]:.3f} with synthetic rows and "
            f"{self.roc_auc[0]:.3f} with copies only ({finding}; standard error {self.standard_error:.3f}), and "
            f"{decisions[self.synthetic_fraction]}."
        )


@dataclass(frozen=True)
class _Fold:
    features: FloatArray
    labels: IndexArray
    real_weights: FloatArray
    """Sum to 1 in each class. Zero for synthetic rows."""
    synthetic_weights: FloatArray
    """Sum to `synthetic_proportions` in each class. Zero for real rows."""
    synthetic_proportions: FloatArray
    held_out_indices: IndexArray


def run_ranking_check(
    training_set: ValidatorTrainingSet,
    rule: EnsembleRule,
    separation: FloatArray,
    target_counts: IndexArray,
    rng: np.random.Generator,
) -> RankingCheck | None:
    """Compare fractions of synthetic rows when adding `target_counts`. Returns None if there is nothing to compare."""
    labels = training_set.labels
    is_scored = (rule.ensemble.folds != NO_FOLD) & (target_counts[labels] > 0)
    if not is_scored.any() or len(np.unique(rule.ensemble.held_out_labels)) < 2:
        return None
    fold_indices = np.setdiff1d(rule.ensemble.folds, [NO_FOLD]).tolist()
    folds = [
        _prepare_fold(training_set, replace(rule, fold=fold), separation, target_counts, rng) for fold in fold_indices
    ]
    if not any(fold.synthetic_proportions.any() for fold in folds):
        return None
    seed = int(rng.integers(2**31))
    # Every class that gets new rows counts equally.
    weights = balance_weights(labels[is_scored], training_set.weights[is_scored]) / np.count_nonzero(is_scored)

    def measure_placements(fraction: float) -> FloatArray:
        placements = np.full(len(labels), np.nan)
        for fold in folds:
            indices = fold.held_out_indices
            scores = _predict_fold(fold, fraction, training_set.features[indices], seed)
            placements[indices] = compute_placements(labels[indices], scores)
        scored_placements: FloatArray = np.where(np.isnan(placements), 0.5, placements)[is_scored]
        return scored_placements

    placements = {0.0: measure_placements(0), 1.0: measure_placements(1)}

    def compute_standard_error(fraction: float) -> float:
        differences = placements[fraction] - placements[0]
        return float(np.linalg.norm(weights * (differences - weights @ differences)))

    def is_harmful(fraction: float) -> bool:
        loss = weights @ (placements[0] - placements[fraction])
        return bool(loss > MAX_NEGLIGIBLE_LOSS + MAX_LOSS_Z_SCORE * compute_standard_error(fraction))

    selected = 1.0
    if is_harmful(1):
        placements[REDUCED_FRACTION] = measure_placements(REDUCED_FRACTION)
        selected = 0.0 if is_harmful(REDUCED_FRACTION) else REDUCED_FRACTION
    roc_auc = {fraction: float(weights @ placements[fraction]) for fraction in sorted(placements)}
    return RankingCheck(roc_auc, compute_standard_error(1), selected)


def _prepare_fold(
    training_set: ValidatorTrainingSet,
    rule: EnsembleRule,
    separation: FloatArray,
    target_counts: IndexArray,
    rng: np.random.Generator,
) -> _Fold:
    """Propose rows from one fold's training rows, and weight them as the full output would contain them."""
    data, class_count = training_set.data, len(target_counts)
    indices = np.flatnonzero(rule.ensemble.folds != rule.fold)
    labels = training_set.labels[indices]
    proposal = SwapProposal(data, RowPool(data, training_set.row_indices[indices]), separation)
    source_labels = np.resize(np.flatnonzero(target_counts), PROPOSALS_PER_FOLD)
    proposed_features = training_set.encode_rows(proposal.propose_rows(source_labels, rng))
    result = rule.validate_rows(proposed_features, source_labels, rng)
    is_accepted = result.is_accepted & (target_counts[result.labels] > 0)
    synthetic_labels = result.labels[is_accepted]
    accepted_counts = np.bincount(synthetic_labels, minlength=class_count)
    total_budget = compute_proposal_budgets(target_counts)[target_counts > 0].sum()
    expected_counts = np.minimum(target_counts, accepted_counts * total_budget / PROPOSALS_PER_FOLD)
    proportions = expected_counts / (data.class_counts + target_counts)

    indices = indices[subsample_per_class(labels, compute_class_cap(np.bincount(labels), MAX_REAL_ROWS), rng)]
    labels, weights = training_set.labels[indices], training_set.weights[indices]
    real_weights = weights / np.bincount(labels, weights)[labels]
    synthetic_weights = proportions[synthetic_labels] / accepted_counts[synthetic_labels]
    return _Fold(
        np.concatenate([training_set.features[indices], proposed_features[is_accepted]]),
        np.concatenate([labels, synthetic_labels]),
        np.pad(real_weights, (0, len(synthetic_labels))),
        np.pad(synthetic_weights, (len(labels), 0)),
        proportions,
        np.flatnonzero(rule.ensemble.folds == rule.fold),
    )


def _predict_fold(fold: _Fold, fraction: float, held_out_features: FloatArray, seed: int) -> FloatArray:
    real_proportions = 1 - fraction * fold.synthetic_proportions
    weights = real_proportions[fold.labels] * fold.real_weights + fraction * fold.synthetic_weights
    is_used = weights > 0
    labels = fold.labels[is_used]
    student = STUDENT.fit(fold.features[is_used], labels, balance_weights(labels, weights[is_used]), seed)
    return student.predict_log_probabilities(held_out_features)
