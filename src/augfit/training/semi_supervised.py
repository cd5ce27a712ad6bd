"""Semi-supervised training that checks itself on held-out labels, and falls back to supervised training."""

import math
import warnings
from dataclasses import dataclass, replace

import numpy as np

from augfit.core.types import FloatArray
from augfit.data.prepared import PreparedDataset
from augfit.data.splits import Split, create_cross_validation_splits
from augfit.models.spec import TrainingDefaults
from augfit.training.self_training import UNLABELED_BATCH_RATIO
from augfit.training.trained_model import TrainedModel, UnlabeledCheck
from augfit.training.trainer import Trainer
from augfit.training.unlabeled_views import UnlabeledViews
from augfit.utils.budget import Budget
from augfit.utils.errors import AugfitError

_MIN_FOLD_COUNT = 4  # At most a quarter of the labels is held out,
_MAX_HELD_OUT_COUNT = 400  # and at most about this many.
_TRIAL_FRACTION = 0.35  # Of the self-training steps. The rest run after the check, with all the labels.
_UNLABELED_EPOCH_RATIO = 0.5  # Passes over the unlabeled items for each epoch of a supervised training.
# A step also has a forward and backward pass over strong views, and a forward pass (a third of that) over weak views.
_SELF_TRAINING_STEP_COST = 1 + UNLABELED_BATCH_RATIO * 4 / 3
# Skew is the total variation distance between the classes predicted for unlabeled items and the labels. On validation
# data it was below 0.1 for balanced items, where self-training always gained, and about 0.25 for classes thinned down
# to a twentieth, where it did not.
_MAX_TRUSTED_SKEW = 0.2
_SKEW_SAMPLE_SIZE = 1000


@dataclass(frozen=True)
class StageStepCounts:
    baseline: int
    """Supervised, without the held-out labels. The result is the first teacher and the reference of the check."""
    trial: int
    """Self-training before the check."""
    final: int
    """Self-training with all the labels, if the check passes."""
    fallback: int
    """Supervised with all the labels, if the check fails."""


def plan_stages(
    step_count: int, train_count: int, labeled_count: int, unlabeled_count: int, defaults: TrainingDefaults
) -> StageStepCounts:
    """Return the length of each stage, given the `step_count` of a supervised training on `labeled_count` items.

    Below `defaults.min_step_count`, steps move from self-training to the baseline. Otherwise self-training would
    reproduce the errors of an underfitted teacher, and the check would attribute the gain of longer training to it.
    """
    factor = _UNLABELED_EPOCH_RATIO * unlabeled_count / (UNLABELED_BATCH_RATIO * labeled_count)
    self_training_steps = step_count * min(max(factor, 1), defaults.max_self_training_factor)
    supervised_steps = max(step_count, min(defaults.min_step_count, math.floor(self_training_steps)))
    self_training_steps -= (supervised_steps - step_count) * train_count / labeled_count
    return StageStepCounts(
        baseline=math.ceil(supervised_steps * train_count / labeled_count),
        trial=math.ceil(_TRIAL_FRACTION * self_training_steps),
        final=math.ceil((1 - _TRIAL_FRACTION) * self_training_steps),
        fallback=supervised_steps,
    )


@dataclass
class _BudgetSplitter:
    """Gives each stage a part of the time and of the progress bar, in proportion to its cost."""

    budget: Budget
    remaining_cost: float
    progress: float = 0.0

    def take_budget(self, step_count: int, step_cost: float) -> Budget:
        cost = step_count * step_cost
        fraction = cost / max(cost, self.remaining_cost)
        start, span = self.progress, fraction * (1 - self.progress)
        self.progress += span
        self.remaining_cost -= cost
        stage_budget = self.budget.create_sub_budget(step_count if self.budget.steps else None, fraction)
        return replace(stage_budget, report=lambda progress: self.budget.report(start + span * progress))


def train_semi_supervised(
    trainer: Trainer, dataset: PreparedDataset, unlabeled: PreparedDataset, views: UnlabeledViews, budget: Budget
) -> TrainedModel:
    """Train on most labels, self-train, and compare the two models on the other labels.

    If self-training passes, it continues with all the labels. Otherwise the result is the supervised model.
    """
    split = _create_holdout_split(dataset, trainer.seed)
    if split is None:
        warnings.warn("unlabeled was not used: there are too few distinct labeled items to check it.", stacklevel=1)
        return trainer.train_stage("supervised", dataset, budget)
    train, held_out = dataset.take(split.train_indices), dataset.take(split.test_indices)
    step_count = budget.steps or trainer.config.get_step_count(len(dataset), trainer.model)
    steps = plan_stages(step_count, len(train), len(dataset), len(unlabeled), trainer.model.defaults)
    splitter = _BudgetSplitter(budget, steps.baseline + (steps.trial + steps.final) * _SELF_TRAINING_STEP_COST)

    model = trainer.train_stage("baseline", train, splitter.take_budget(steps.baseline, 1))
    baseline_scores = _score_items(model, held_out)
    requires_gain = not views.has_consistency_signal or _estimate_skew(model, train, unlabeled) > _MAX_TRUSTED_SKEW
    trial_budget = splitter.take_budget(steps.trial, _SELF_TRAINING_STEP_COST)
    model = trainer.train_stage("trial", train, trial_budget, model.module, views)
    check = _compare_scores(baseline_scores, _score_items(model, held_out), requires_gain)
    if check.is_accepted:
        # Another seed draws other batches and views than the trial did.
        final_budget = splitter.take_budget(steps.final, _SELF_TRAINING_STEP_COST)
        model = replace(trainer, seed=trainer.seed + 1).train_stage("final", dataset, final_budget, model.module, views)
    else:
        splitter.remaining_cost = steps.fallback
        model = trainer.train_stage("supervised", dataset, splitter.take_budget(steps.fallback, 1))
    return replace(model, unlabeled_check=check)


def _create_holdout_split(dataset: PreparedDataset, seed: int) -> Split | None:
    strata = dataset.strata
    is_testable = np.bincount(strata)[strata] > 1  # A class's only item stays in training.
    fold_count = max(_MIN_FOLD_COUNT, len(dataset) // _MAX_HELD_OUT_COUNT)
    for folds in (fold_count, 2):
        try:
            return create_cross_validation_splits(strata, dataset.groups, is_testable, folds, seed)[0]
        except AugfitError:
            continue
    return None


def _score_items(model: TrainedModel, dataset: PreparedDataset) -> FloatArray:
    task, targets = dataset.get_supervision()
    outputs = model.predict_outputs(dataset.X)
    return task.score_samples(outputs, task.get_batch_targets(dataset.X, targets, outputs.shape))


def _estimate_skew(model: TrainedModel, labeled: PreparedDataset, unlabeled: PreparedDataset) -> float:
    if labeled.class_indices is None:
        return 0.0
    indices = np.unique(np.linspace(0, len(unlabeled) - 1, _SKEW_SAMPLE_SIZE).astype(np.intp))
    outputs = model.predict_outputs(unlabeled.take(indices).X)
    predicted, expected = (
        np.bincount(class_indices, minlength=outputs.shape[1]) / len(class_indices)
        for class_indices in (outputs.argmax(axis=1), labeled.class_indices)
    )
    return float(np.abs(predicted - expected).sum() / 2)


def _compare_scores(baseline_scores: FloatArray, trial_scores: FloatArray, requires_gain: bool) -> UnlabeledCheck:
    """Accept unless the score fell by a standard error; with `requires_gain`, only if it rose by one.

    With few held-out labels, a standard error is about one mistake.
    """
    gains = trial_scores - baseline_scores
    standard_error = gains.std() / math.sqrt(len(gains))
    is_accepted = bool(gains.mean() > standard_error if requires_gain else gains.mean() >= -standard_error)
    return UnlabeledCheck(float(baseline_scores.mean()), float(trial_scores.mean()), len(gains), is_accepted)
