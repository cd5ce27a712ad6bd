"""Trains the proxy models or the discriminator of the sensitivity analysis, and collects their predictions."""

import functools
import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import torch

from augfit.core.policy import Policy
from augfit.core.samplers import CategoricalSampler, SequentialSampler
from augfit.core.types import FloatArray, IndexArray, Items
from augfit.data.prepared import PreparedDataset
from augfit.data.splits import Split
from augfit.data.stratification import interleave_classes
from augfit.models import ModelSpec
from augfit.models.runtime import seed_torch
from augfit.search.auto.sensitivity import TransformPredictions, create_model_scorer, predict_transformed
from augfit.search.auto.step_budget import StepBudget
from augfit.search.base import SearchProblem
from augfit.search.evaluator import train_candidate
from augfit.search.tanda.discriminator import create_discriminator, create_jitter_policy
from augfit.training.augmentation import create_policy_augmenter
from augfit.training.trained_model import TrainedModel
from augfit.utils.budget import Budget
from augfit.utils.parallel import run_parallel

MIN_PROXY_STEPS = 120
"""A proxy that is trained for less says little about any transform."""
_TARGET_ITEM_COUNT = 300  # Folds are added until this many items have been scored.
_MAX_FOLD_ITEM_COUNT = 400
_BUDGET_FRACTION = 0.2
_MAX_PROXY_FRACTION = 0.3  # Of the budget for each proxy, when it is too small for MIN_PROXY_STEPS.
_PREDICTIONS_PER_STEP = 128  # A forward pass costs about half of what training on an item does.
_AUGMENTED_FRACTION = 0.8
_DISCRIMINATOR_STEPS = 400
_DISCRIMINATOR_BATCH_SIZE = 64
# Deadlines, as fractions of the remaining seconds. They bind only where the step plan was too optimistic.
_TRAINING_SECONDS_FRACTION = 0.5
_PREDICTION_SECONDS_FRACTION = 0.7


def predict_with_proxies(
    problem: SearchProblem, splits: Sequence[Split], proxy: ModelSpec, step_count: int, step_budget: StepBudget
) -> TransformPredictions:
    """Return the predictions of a clean-trained and an augmentation-trained proxy, for as many folds as fit."""
    affordable_steps = _BUDGET_FRACTION * step_budget.total_steps
    if problem.budget.steps is None:
        step_count = max(MIN_PROXY_STEPS, min(step_count, int(affordable_steps / 2)))
    step_count = max(1, min(step_count, int(_MAX_PROXY_FRACTION * step_budget.total_steps)))
    fold_size = len(splits[0].test_indices)
    fold_count = max(1, min(math.ceil(_TARGET_ITEM_COUNT / fold_size), int(affordable_steps / (2 * step_count))))
    parts = []
    for split in splits[:fold_count]:
        key = f"sensitivity {proxy.name} {split.seed} {step_count}"
        parts.append(
            _load_or_predict(problem, key, functools.partial(_predict_fold, problem, split, proxy, step_count))
        )
        step_budget.record_steps(2 * step_count + parts[-1].confidences.size / _PREDICTIONS_PER_STEP)
        if step_budget.get_remaining_steps() < step_budget.total_steps / 2:
            break
    return TransformPredictions.concatenate(parts)


def predict_realism(problem: SearchProblem) -> TransformPredictions:
    """Return the predictions of a discriminator between the items and their copies after one step."""
    return _load_or_predict(problem, "realism", functools.partial(_predict_with_discriminator, problem))


def create_exposure_policy(problem: SearchProblem) -> Policy:
    """Return the policy of the augmentation-trained proxy: the crop, then one step from a uniformly drawn family."""
    family_sizes = Counter(transform.family for transform in problem.transforms)
    probabilities = np.array([1 / family_sizes[transform.family] for transform in problem.transforms])
    probabilities *= _AUGMENTED_FRACTION / len(family_sizes)
    sampler = SequentialSampler([_create_crop_sampler(problem), CategoricalSampler(probabilities, 1)])
    return Policy(problem.transforms, sampler, **problem.policy_keywords)


def _create_crop_sampler(problem: SearchProblem) -> CategoricalSampler:
    """A crop regularizes the proxies, but it would corrupt a target that is a position."""
    dataset = problem.dataset
    crop_names = {transform.name for transform in dataset.modality.catalog.get_basic_transforms()[:1]}
    is_crop = [dataset.classes is not None and transform.name in crop_names for transform in problem.transforms]
    return CategoricalSampler(np.array(is_crop, float), 1)


def _with_small_encoder(dataset: PreparedDataset, problem: SearchProblem) -> PreparedDataset:
    """Items that were loaded at full size for a user's model are analyzed at the usual resolution."""
    if dataset.modality.downsampler is None or dataset.has_own_features:
        return dataset
    return replace(dataset, encode=dataset.modality.features.create_encoder(dataset.X, problem.size))


def _load_or_predict(
    problem: SearchProblem, key: str, predict: Callable[[], TransformPredictions]
) -> TransformPredictions:
    cached: dict[str, Any] | None = problem.cache.load_result(key)
    if cached:
        return TransformPredictions(**cached)
    predictions = predict()
    problem.cache.save_result(key, asdict(predictions))
    return predictions


def _predict_fold(problem: SearchProblem, split: Split, proxy: ModelSpec, step_count: int) -> TransformPredictions:
    train, validation = problem.dataset.apply_split(split)
    clean_policy = Policy(problem.transforms, _create_crop_sampler(problem), **problem.policy_keywords)
    exposure_policy = create_exposure_policy(problem).reset_state().fitted_to(train.X, train.labels)
    jobs = [(problem, policy, train, proxy, step_count, split.seed) for policy in (clean_policy, exposure_policy)]
    models = run_parallel(_train_proxy, jobs, in_process=problem.requires_one_process)
    scorers = [create_model_scorer(model, validation) for model in models]

    # Every prefix of this order is balanced, in case the deadline cuts it short.
    order = interleave_classes(validation.strata, np.random.default_rng(split.seed))[:_MAX_FOLD_ITEM_COUNT]
    budget = problem.budget.create_sub_budget(None, _PREDICTION_SECONDS_FRACTION)
    predictions = predict_transformed(
        _with_small_encoder(validation, problem), order, exposure_policy, scorers, budget, problem.seed
    )
    return predictions.map_item_indices(split.test_indices)


def _train_proxy(
    problem: SearchProblem, policy: Policy, train: PreparedDataset, proxy: ModelSpec, step_count: int, seed: int
) -> TrainedModel:
    return train_candidate(
        problem, policy, train, proxy, problem.budget.create_sub_budget(step_count, _TRAINING_SECONDS_FRACTION), seed
    )


def _predict_with_discriminator(problem: SearchProblem) -> TransformPredictions:
    dataset = _with_small_encoder(problem.all_items, problem)
    rng = np.random.default_rng(problem.seed)
    jitter_policy = create_jitter_policy(dataset)
    uniform_policy = Policy.uniform(problem.transforms, 1, **problem.policy_keywords)
    one_step_policy = jitter_policy.then(uniform_policy)
    augmenters = [create_policy_augmenter(policy, dataset) for policy in (jitter_policy, one_step_policy)]
    create_optimizer = functools.partial(torch.optim.Adam, lr=2e-3, betas=(0.7, 0.99))
    with seed_torch(problem.seed):
        discriminator = create_discriminator(None, dataset, create_optimizer, problem.device)

    step_count = problem.budget.steps or _DISCRIMINATOR_STEPS
    budget: Budget = problem.budget.create_sub_budget(step_count, _TRAINING_SECONDS_FRACTION)
    for progress in budget:
        sources = dataset.take(rng.integers(len(dataset), size=min(len(dataset), _DISCRIMINATOR_BATCH_SIZE)))
        real, transformed = (augment(sources, int(rng.integers(2**63))).inputs for augment in augmenters)
        discriminator.update(real, transformed)
        problem.budget.report(progress)

    def score_realism(copies: Items, sources: PreparedDataset) -> tuple[FloatArray, IndexArray]:
        losses, _ = discriminator.score_items(copies, use_features=False)
        return torch.exp(-losses).cpu().numpy()[:, None], np.zeros(len(sources), np.intp)

    item_indices = rng.permutation(len(dataset))[:_TARGET_ITEM_COUNT]
    budget = problem.budget.create_sub_budget(None, _PREDICTION_SECONDS_FRACTION)
    return predict_transformed(dataset, item_indices, uniform_policy, [score_realism], budget, problem.seed)
