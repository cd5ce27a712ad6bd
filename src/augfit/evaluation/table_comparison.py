"""The comparison on a table."""

import functools
import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline as SklearnPipeline

from augfit.core.policy import Policy
from augfit.core.types import IndexArray, Items
from augfit.data.groups import encode_groups, merge_groupings
from augfit.data.loader import DatasetLoader
from augfit.data.sources import DataSource
from augfit.data.splits import Split, create_splits
from augfit.evaluation.candidates import Candidate, PolicyRelearner, get_policies
from augfit.evaluation.comparison import Comparison
from augfit.evaluation.config import ComparisonConfig
from augfit.evaluation.estimators import check_estimator, clone_with_seed
from augfit.evaluation.holdout import plan_holdout
from augfit.evaluation.metrics import select_metric
from augfit.evaluation.runner import ComparisonRunner, get_baseline_row_name
from augfit.evaluation.statistics import ScoreTable
from augfit.evaluation.table_experiments import RANDOM_OVERSAMPLING, SMOTE, TableExperiment
from augfit.evaluation.verdict import format_resampling_answer, format_split_summary, summarize_comparison
from augfit.table import Oversampler
from augfit.table.baselines import create_default_model, get_final_estimator
from augfit.table.model_features import fit_feature_converter
from augfit.table.rows import to_pandas_frame
from augfit.tasks import ClassificationTask, Task, create_task, scorers
from augfit.tasks.base import Targets
from augfit.training.result_cache import ResultCache
from augfit.utils.budget import show_progress
from augfit.utils.errors import AugfitError

DEFAULT_CANDIDATE_NAME = "augfit Oversampler"
MIN_EXPECTED_RECURRENCE_COUNT = 10
"""A row that independent columns would produce this often is a common observation, not a duplicated record."""


def compare_on_table(
    source: DataSource,
    candidates: Mapping[str, Candidate] | None,
    config: ComparisonConfig,
    model: BaseEstimator | None,
    learn: Callable[..., Policy],
    data_note: str = "",
) -> Comparison:
    """Compare `candidates` with the table baselines. Without candidates, the verdict says whether to resample at all.

    `learn` is `af.learn`, and `data_note` is a sentence for the method.
    """
    frame = _to_frame(source.X)
    if source.y is None:
        raise AugfitError("A comparison on a table needs targets. Pass y, or name the column with --target.")
    task, targets = create_task(source.task_name, source.y)
    has_default_candidate = candidates is None
    candidates = {DEFAULT_CANDIDATE_NAME: Oversampler()} if candidates is None else candidates
    _check_task(task, candidates)
    needs_estimator = config.metric is not None and not scorers.reads_only_predictions(config.metric)
    metric_spec = None if config.train_and_score or needs_estimator else select_metric(config.metric, task, targets)
    metric = None if metric_spec is None else task.create_metric(metric_spec)
    estimator = create_default_model(task) if model is None else model
    check_estimator(estimator, task, metric)

    user_groupings = [encode_groups(grouping, len(frame)) for grouping in source.groupings]
    groups = merge_groupings([*_find_duplicate_rows(frame), *user_groupings])
    strata = task.get_strata(targets)
    plan = plan_holdout(
        candidates,
        _compute_signatures(source.X, candidates),
        strata,
        groups,
        functools.partial(create_splits, config.folds, frame, strata, groups, config.seed),
        functools.partial(PolicyRelearner, learn=learn, keywords={}),
    )
    reads_raw_frame = bool(config.train_and_score) or _accepts_raw_frame(
        estimator, frame, task, targets, plan.splits[0]
    )
    plain_experiment = TableExperiment(
        frame=frame,
        task=task,
        targets=targets,
        groups=groups,
        model=estimator,
        reads_raw_frame=reads_raw_frame,
        metric_spec=metric_spec,
        scorer=scorers.resolve_scorer(config.metric) if needs_estimator and config.metric else None,
        train_and_score=config.train_and_score,
    )
    baselines = plain_experiment.create_baselines()
    experiments = {name: replace(plain_experiment, candidate=candidate) for name, candidate in plan.candidates.items()}
    for name in config.select_baseline_names(list(baselines)):
        experiments[get_baseline_row_name(name, candidates)] = baselines[name]

    scores = ScoreTable(plan.splits, targets, groups, metric, isinstance(task, ClassificationTask))
    job = (
        frame,
        task.to_json(),
        targets,
        groups,
        plan.splits,
        candidates,
        estimator,
        config.metric,
        config.train_and_score,
    )
    cache = ResultCache(config.checkpoint, *job)
    with show_progress("Comparing", config.progress) as report_progress:
        has_user_function = metric is None
        runner = ComparisonRunner(scores, cache, len(experiments), report_progress, in_process=has_user_function)
        runner.run_experiments(experiments, baselines={})

    model_note = "" if config.train_and_score else _describe_model(model, reads_raw_frame)
    method = " ".join(filter(None, [data_note, format_split_summary(scores), model_note, plan.note]))
    metric_name = metric.name if metric else scorers.get_scorer_name(config.metric or "score")
    comparison = summarize_comparison(scores, list(candidates), task, metric_name, method)
    if has_default_candidate:
        answer = format_resampling_answer(scores, [DEFAULT_CANDIDATE_NAME, SMOTE, RANDOM_OVERSAMPLING])
        return replace(comparison, verdict=answer)
    return comparison


def _to_frame(X: Items) -> pd.DataFrame:
    if hasattr(X, "columns"):
        return to_pandas_frame(X)
    try:
        return pd.DataFrame(X).infer_objects()
    except ValueError as error:
        raise AugfitError(f"A sampler needs X as a frame or a 2-D array: {error}.") from None


def _check_task(task: Task, candidates: Mapping[str, Candidate]) -> None:
    if isinstance(task, ClassificationTask):
        if task.output_count < 2:
            raise AugfitError("Training a model needs labels of at least two classes.")
    elif any(hasattr(candidate, "fit_resample") for candidate in candidates.values()):
        raise AugfitError(f"Resampling needs one class label for each row, but the task is {task.name}.")


def _compute_signatures(X: Items, candidates: Mapping[str, Candidate]) -> NDArray[np.uint32]:
    """Return the rows' signatures. Hashing is slow, so they are empty if no policy remembers its training rows."""
    policies = [policy for policy in get_policies(candidates).values() if len(policy.provenance.training_fingerprints)]
    if not policies:
        return np.zeros((len(X), 0), np.uint32)
    return DatasetLoader(X, policies[0].transforms, {}).load_dataset(X, name="the table").signatures


def _find_duplicate_rows(frame: pd.DataFrame) -> list[IndexArray]:
    """Return codes that are equal for identical rows, and for rows that differ only in identifiers or formatting."""
    features = fit_feature_converter(frame).convert_frame(frame)
    return [_encode_duplicate_rows(frame), _encode_duplicate_rows(features)]


def _encode_duplicate_rows(frame: pd.DataFrame) -> IndexArray:
    row_codes = np.zeros(len(frame), np.intp)
    expected_counts = np.full(len(frame), float(len(frame)))
    for _, cells in frame.items():
        hashable_cells = cells.astype(str) if cells.dtype.kind == "O" else cells
        codes, values = pd.factorize(hashable_cells, use_na_sentinel=False)
        row_codes = pd.factorize(row_codes * len(values) + codes)[0]
        expected_counts *= np.bincount(codes)[codes] / len(frame)
    unique_codes = len(frame) + np.arange(len(frame))
    return np.where(expected_counts < MIN_EXPECTED_RECURRENCE_COUNT, row_codes, unique_codes)


def _accepts_raw_frame(model: BaseEstimator, frame: pd.DataFrame, task: Task, targets: Targets, split: Split) -> bool:
    """Return whether `model` is a Pipeline that can be fitted on the frame as it is.

    One that only scales cannot if the frame has categories or missing values, and then gets encoded features.
    """
    parts = [model, *model.get_params().values()]
    if not any(isinstance(part, SklearnPipeline) for part in parts):
        return False
    selects_columns = any(hasattr(part, "transformers") for part in parts)
    if selects_columns:
        return True
    try:
        with warnings.catch_warnings(action="ignore"):
            estimator = clone_with_seed(model, split.seed)
            estimator.fit(frame.iloc[split.train_indices], task.decode_targets(targets[split.train_indices]))
            estimator.predict(frame)
    except ValueError, TypeError:
        return False
    return True


def _describe_model(model: BaseEstimator | None, reads_raw_frame: bool) -> str:
    if model is None:
        return "The model is LightGBM."
    if reads_raw_frame:
        return f"The model is {type(get_final_estimator(model)).__name__}, with its own preprocessing."
    return f"The model is {type(get_final_estimator(model)).__name__}, on standardized and one-hot encoded columns."
