"""Trains a model with each candidate policy on one fold, and scores it on the rest."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from augfit.core.policy import Policy
from augfit.core.types import FloatArray, IndexArray
from augfit.data.prepared import PreparedDataset
from augfit.data.splits import Split, create_cross_validation_splits
from augfit.models import ModelSpec
from augfit.search.base import SearchProblem
from augfit.training.augmentation import create_policy_augmenter
from augfit.training.config import TrainingConfig
from augfit.training.loop import train_model
from augfit.training.trained_model import TrainedModel
from augfit.training.user_scoring import call_train_and_score
from augfit.utils.budget import Budget
from augfit.utils.errors import AugfitError
from augfit.utils.parallel import run_parallel

type TrainAndScore = Callable[..., float]

FOLD_COUNT = 3


@dataclass(frozen=True)
class TrialConfig:
    """Trials with equal configs share their fold, initial weights and item order, so their scores are paired."""

    round_index: int
    model: ModelSpec
    step_count: int


@dataclass(frozen=True)
class TrialResult:
    scores: FloatArray
    """One for each validation item, or the single score of the user's function."""
    units: IndexArray
    """Scores with equal units are not independent: they share an item or a group."""


def create_search_splits(dataset: PreparedDataset, seed: int) -> list[Split]:
    """Return the folds, or none if the items have no targets or are too few to hold any out."""
    if dataset.task is None or (dataset.classes is not None and len(dataset.classes) < 2):
        return []
    try:
        return create_cross_validation_splits(dataset.strata, dataset.groups, None, FOLD_COUNT, seed)
    except AugfitError:
        return []


def train_candidate(
    problem: SearchProblem, policy: Policy, train: PreparedDataset, model: ModelSpec, budget: Budget, seed: int
) -> TrainedModel:
    """Train with every class drawn equally often, since scores are class-balanced.

    There are no clean epochs at the end. They would hide a shift between augmented and real items, such as the blur of
    resampling, which a user's own training loop does not correct.
    """
    augmenter = create_policy_augmenter(policy, train)
    config = TrainingConfig(clean_epochs=0, oversample=train.classes is not None)
    return train_model(train, augmenter, config, model, seed=seed, device=problem.device, budget=budget)


class CandidateEvaluator:
    """Owns the folds, the deadline, the result cache and the parallelism of a search's trials."""

    def __init__(self, problem: SearchProblem, splits: Sequence[Split], train_and_score: TrainAndScore | None) -> None:
        self._problem = problem
        self._splits = splits
        self._train_and_score = train_and_score
        self._longest_call_seconds = 0.0

    def evaluate_candidates(self, policies: Sequence[Policy], config: TrialConfig) -> Iterator[TrialResult | None]:
        """Yield a result for each policy, or None where the deadline came first. Rounds rotate through the folds."""
        problem = self._problem
        split = self._splits[config.round_index % len(self._splits)]
        train, validation = problem.dataset.apply_split(split)
        units = validation.groups if self._train_and_score is None else np.array([config.round_index])
        jobs = [(policy, train, validation, config) for policy in policies]
        in_process = self._train_and_score is not None or problem.requires_one_process
        for scores in run_parallel(self._load_or_run_trial, jobs, in_process=in_process):
            yield None if scores is None else TrialResult(scores, units)

    def _load_or_run_trial(
        self, policy: Policy, train: PreparedDataset, validation: PreparedDataset, config: TrialConfig
    ) -> FloatArray | None:
        key = policy.sampler.to_json(policy.names), policy.mixing, config.round_index, config.model.name
        key_text = repr((*key, config.step_count))
        if cached := self._problem.cache.load_result(key_text):
            return cached["scores"]
        if self._problem.budget.is_exhausted():
            return None
        policy = policy.reset_state().fitted_to(train.X, train.labels)
        if self._train_and_score is None:
            scores = self._train_and_score_model(policy, train, validation, config)
        else:
            scores = self._call_user_function(self._train_and_score, policy, train, validation)
        if scores is not None:
            self._problem.cache.save_result(key_text, {"scores": scores})
        return scores

    def _train_and_score_model(
        self, policy: Policy, train: PreparedDataset, validation: PreparedDataset, config: TrialConfig
    ) -> FloatArray | None:
        budget = self._problem.budget.create_sub_budget(config.step_count, 1)
        model = train_candidate(
            self._problem, policy, train, config.model, budget, self._problem.seed + config.round_index
        )
        if budget.completed_steps < config.step_count:
            return None
        task, targets = validation.get_supervision()
        outputs = model.predict_outputs(validation.X)
        scores = task.score_samples(outputs, task.get_batch_targets(validation.X, targets, outputs.shape))
        return np.nan_to_num(scores)  # A training that diverged scores 0.

    def _call_user_function(
        self, train_and_score: TrainAndScore, policy: Policy, train: PreparedDataset, validation: PreparedDataset
    ) -> FloatArray | None:
        """A call cannot be stopped, so it starts only if the longest call so far would end in time."""
        remaining_seconds = self._problem.budget.get_remaining_seconds()
        if remaining_seconds is not None and remaining_seconds < self._longest_call_seconds:
            return None
        start_time = time.monotonic()
        score = call_train_and_score(train_and_score, create_policy_augmenter(policy, train), train, validation)
        self._longest_call_seconds = max(self._longest_call_seconds, time.monotonic() - start_time)
        return np.array([score])
