"""The comparison on images, texts, signals and other items that are augmented anew in every epoch."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from sklearn.base import BaseEstimator

from augfit.core.policy import Policy
from augfit.core.types import Item, Keywords
from augfit.data.function_encoder import FeatureFunction
from augfit.data.prepared import PreparedDataset
from augfit.data.sample_structure import get_class_names
from augfit.data.sources import DataSource, read_by_position
from augfit.data.splits import Split, create_splits
from augfit.evaluation.candidates import (
    Candidate,
    Pipeline,
    PolicyLearner,
    PolicyRelearner,
    TrainingFold,
    get_policies,
)
from augfit.evaluation.comparison import Comparison
from augfit.evaluation.config import ComparisonConfig
from augfit.evaluation.estimators import check_estimator
from augfit.evaluation.holdout import plan_holdout
from augfit.evaluation.item_baselines import BASIC, BASIC_WITH_FLIP, Baseline, create_item_baselines
from augfit.evaluation.item_experiments import (
    EstimatorEvaluator,
    Evaluator,
    FunctionEvaluator,
    ItemExperimentFactory,
    NetworkEvaluator,
)
from augfit.evaluation.metrics import is_imbalanced, select_metric
from augfit.evaluation.runner import ComparisonRunner, Experiment, get_baseline_row_name
from augfit.evaluation.statistics import ScoreTable
from augfit.evaluation.verdict import format_split_summary, summarize_comparison
from augfit.models import ModelSpec
from augfit.models.runtime import DeviceArgument, choose_device
from augfit.tasks.base import UserTargets
from augfit.tasks.detection import NO_DETECTOR_MESSAGE
from augfit.tasks.metric import MetricSpec
from augfit.training.config import TrainingConfig
from augfit.training.pipelines import PipelineRunner
from augfit.training.result_cache import ResultCache
from augfit.utils.budget import show_progress
from augfit.utils.errors import AugfitError

ITEMS_PER_TRAINING = 60_000
"""Sets the default epochs of a model that is not pretrained: about 1,000 steps of 64 items."""
EPOCH_RANGE = 10, 200


@dataclass(frozen=True, kw_only=True)
class ItemComparisonConfig:
    """The settings that apply only to items, and the functions that the layers above supply."""

    model: ModelSpec | BaseEstimator | None
    """None if `train_and_score` trains the model."""
    training: TrainingConfig
    balances_imbalanced_classes: bool
    """Whether the user left `oversample` to its default."""
    unlabeled: PreparedDataset | None
    device: DeviceArgument
    features: FeatureFunction | None
    data_keywords: Keywords
    """The format of the user's items."""
    policy_keywords: Keywords = field(default_factory=dict)
    """Keywords of the call, such as `crop_area`, that apply to the policies and to no baseline."""
    learn: Callable[..., Policy]
    create_pipeline_runner: Callable[[Callable[..., object], Item, Keywords], PipelineRunner]


def compare_on_items(
    source: DataSource,
    dataset: PreparedDataset,
    candidates: Mapping[str, Candidate],
    config: ComparisonConfig,
    item_config: ItemComparisonConfig,
) -> Comparison:
    """Compare `candidates` with the modality's baselines on `dataset`, which was loaded from `source`."""
    task, targets = dataset.get_supervision()
    if not task.is_trainable and config.train_and_score is None:
        raise AugfitError(NO_DETECTOR_MESSAGE)
    metric_spec = None if config.train_and_score else select_metric(config.metric, task, targets)
    metric = None if metric_spec is None else task.create_metric(metric_spec)
    policies = get_policies(candidates)
    relearning_keywords = {**item_config.data_keywords}
    if item_config.features is not None:
        relearning_keywords["features"] = item_config.features
    plan = plan_holdout(
        candidates,
        dataset.signatures,
        dataset.strata,
        dataset.groups,
        functools.partial(create_splits, config.folds, dataset.X, dataset.strata, dataset.groups, config.seed),
        functools.partial(PolicyRelearner, learn=item_config.learn, keywords=relearning_keywords),
    )
    evaluator, model_note = _create_evaluator(dataset, plan.splits, metric_spec, config, item_config)
    factory = ItemExperimentFactory(
        dataset,
        evaluator,
        functools.partial(_create_training_fold, source),
        functools.partial(_configure_policy, get_class_names(source.X), item_config.policy_keywords),
    )
    experiments = {
        name: _create_experiment(factory, candidate, item_config) for name, candidate in plan.candidates.items()
    }
    is_pretrained = isinstance(item_config.model, ModelSpec) and item_config.model.is_pretrained
    available_baselines = create_item_baselines(dataset, list(policies.values()), is_pretrained)
    baselines = {
        get_baseline_row_name(name, candidates): available_baselines[name]
        for name in config.select_baseline_names(list(available_baselines))
    }

    scores = ScoreTable(plan.splits, targets, dataset.groups, metric, has_classes=dataset.classes is not None)
    settings = replace(item_config, learn=None, create_pipeline_runner=None, unlabeled=None)  # type: ignore[arg-type]
    cache = ResultCache(
        config.checkpoint,
        (dataset.X, task.to_json(), targets, dataset.groups, plan.splits),
        None if item_config.unlabeled is None else item_config.unlabeled.X,
        (candidates, list(baselines), config.metric, config.train_and_score, settings),
    )
    uses_gpu = isinstance(evaluator, NetworkEvaluator) and choose_device(item_config.device).type != "cpu"
    with show_progress("Comparing", config.progress) as report_progress:
        experiment_count = len(experiments) + len(baselines)
        runner = ComparisonRunner(scores, cache, experiment_count, report_progress, metric is None or uses_gpu)
        # One score from a user's function has no interval, so it cannot show that a baseline is hopeless.
        stops_early = config.baseline_names is None and metric is not None
        _run_experiments(runner, factory, experiments, baselines, stops_early)

    notes = [format_split_summary(scores), model_note, plan.note, _format_stopping_note(scores)]
    if config.train_and_score and any(policy.mixing for policy in policies.values()):
        notes.append("MixUp and CutMix were not applied, since `augment` returns no labels.")
    metric_name = "score" if metric is None else metric.name
    return summarize_comparison(scores, list(candidates), task, metric_name, " ".join(filter(None, notes)))


def _run_experiments(
    runner: ComparisonRunner,
    factory: ItemExperimentFactory,
    experiments: dict[str, Experiment],
    baselines: dict[str, Baseline],
    stops_early: bool,
) -> None:
    """Run the candidates and the simple baselines, and then those that depend on whether a flip helps."""

    def create_baseline_experiment(baseline: Baseline) -> Experiment:
        return functools.partial(factory.run_baseline, baseline.policy, baseline.library_transform)

    simple_baselines = {
        name: create_baseline_experiment(baseline)
        for name, baseline in baselines.items()
        if not baseline.follows_flip_decision
    }
    runner.run_experiments(experiments, simple_baselines, stops_early)
    # The flip is chosen on test items, but the choice can only favor the baselines.
    has_flip_decision = {BASIC, BASIC_WITH_FLIP} <= baselines.keys()
    has_flip = has_flip_decision and runner.scores.estimate_difference(BASIC_WITH_FLIP, BASIC).mean > 0
    library_baselines = {
        name: create_baseline_experiment(
            replace(baseline, policy=baselines[BASIC_WITH_FLIP].policy) if has_flip else baseline
        )
        for name, baseline in baselines.items()
        if baseline.follows_flip_decision
    }
    runner.run_experiments({}, library_baselines, stops_early)


def _create_evaluator(
    dataset: PreparedDataset,
    splits: list[Split],
    metric_spec: MetricSpec | None,
    config: ComparisonConfig,
    item_config: ItemComparisonConfig,
) -> tuple[Evaluator, str]:
    """Return the evaluator, and a sentence that describes its model."""
    if config.train_and_score is not None:
        return FunctionEvaluator(config.train_and_score), ""
    assert metric_spec is not None
    task, targets = dataset.get_supervision()
    model, training = item_config.model, item_config.training
    if not isinstance(model, ModelSpec):
        check_estimator(model, task, task.create_metric(metric_spec))
        return EstimatorEvaluator(model, metric_spec), f"The model is {type(model).__name__}."
    training_count = round(np.mean([len(split.train_indices) for split in splits]))
    if training.epochs is None and not model.is_pretrained:
        training = replace(training, epochs=int(np.clip(ITEMS_PER_TRAINING / training_count, *EPOCH_RANGE)))
    if item_config.balances_imbalanced_classes:
        training = replace(training, oversample=is_imbalanced(task, targets))
    note = f"The model is {model.name}, trained for {training.get_epochs(training_count, model):.3g} epochs."
    return NetworkEvaluator(model, training, metric_spec, item_config.unlabeled, item_config.device), note


def _create_experiment(
    factory: ItemExperimentFactory, candidate: Candidate, item_config: ItemComparisonConfig
) -> Experiment:
    if isinstance(candidate, Policy | PolicyLearner | PolicyRelearner):
        return functools.partial(factory.run_policy, candidate)
    assert isinstance(candidate, Pipeline)
    items = factory.dataset.modality.items
    example_item = items.split_batch(items.select_items(factory.dataset.X, np.arange(1)))[0]
    runner = item_config.create_pipeline_runner(candidate.function, example_item, item_config.data_keywords)
    return functools.partial(factory.run_pipeline, runner)


def _configure_policy(class_names: list[str] | None, policy_keywords: Keywords, policy: Policy) -> Policy:
    policy = policy.replace_options({**policy.options, **policy_keywords})
    return policy if class_names is None else policy.with_class_names(class_names)


def _create_training_fold(source: DataSource, train: PreparedDataset) -> TrainingFold:
    task, _ = train.get_supervision()
    X = source.select_items(train.source_indices, train.modality.items)
    y: UserTargets | None = train.y
    if task.annotation_field and source.y is not None:
        masks = read_by_position(source.y)
        y = [masks[index] for index in train.source_indices.tolist()]
    has_shared_groups = len(np.unique(train.groups)) < len(train)
    return TrainingFold(X, y, train.groups if has_shared_groups else None, task.name)


def _format_stopping_note(scores: ScoreTable) -> str:
    stopped_names = [name for name in scores.outcomes if not scores.is_complete(name)]
    if not stopped_names:
        return ""
    return f"Stopped after one fold, as clearly behind another baseline: {', '.join(stopped_names)}."
