"""The experiments of a comparison on a table. Rows are resampled once, before an estimator is fitted."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline as SklearnPipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.validation import has_fit_parameter

from augfit.core.labels import get_balancing_indices
from augfit.core.policy import Policy
from augfit.core.types import FloatArray, IndexArray
from augfit.data.splits import Split
from augfit.data.stratification import NO_FOLD, assign_folds
from augfit.evaluation.candidates import (
    Candidate,
    Pipeline,
    PolicyLearner,
    PolicyRelearner,
    Resampler,
    TrainingFold,
    refit_policy,
)
from augfit.evaluation.config import NO_AUGMENTATION, TrainAndScore
from augfit.evaluation.estimators import MAX_SEED, clone_with_seed, evaluate_estimator, predict_outputs
from augfit.evaluation.statistics import Outcome
from augfit.evaluation.verdict import get_positive_index
from augfit.table import baselines
from augfit.table.model_features import fit_feature_converter
from augfit.tasks import ClassificationTask, Metric, Task
from augfit.tasks.base import Targets
from augfit.tasks.metric import MetricSpec
from augfit.tasks.scorers import Scorer
from augfit.utils.errors import AugfitError
from augfit.validators.thresholds import tune_offsets

SMOTE, RANDOM_OVERSAMPLING = "SMOTE", "random oversampling"
CLASS_WEIGHTS, REGULARIZED, TUNED_THRESHOLDS = "class weights", "regularized with class weights", "tuned thresholds"
THRESHOLD_FOLD_COUNT = 3
MAX_TUNED_CLASS_COUNT = 50
"""Tuning moves one class at a time and scores a confusion matrix each time, which is cubic in the classes."""

type BaselineResampler = Callable[[pd.DataFrame, IndexArray, int], tuple[pd.DataFrame, IndexArray]]


@dataclass(frozen=True, kw_only=True)
class TableExperiment:
    """One way to train on a table. The defaults of the last four fields give the baseline without augmentation."""

    frame: pd.DataFrame
    task: Task
    targets: Targets
    groups: IndexArray
    model: BaseEstimator
    reads_raw_frame: bool
    """Whether `model` does its own preprocessing."""
    metric_spec: MetricSpec | None
    """None if `scorer` or `train_and_score` gives the score."""
    scorer: Scorer | None
    """A user's function of (estimator, X, y), which needs the fitted estimator itself."""
    train_and_score: TrainAndScore | None
    candidate: Candidate | None = None
    baseline_resampler: BaselineResampler | None = None
    has_class_weights: bool = False
    has_tuned_thresholds: bool = False

    def __call__(self, split: Split) -> Outcome:
        train_frame, targets = self.frame.iloc[split.train_indices], self.targets[split.train_indices]
        test_frame, test_targets = self.frame.iloc[split.test_indices], self.targets[split.test_indices]
        task, seed = self.task.fit_state(targets), split.seed % MAX_SEED
        # Column types, scalers and categories come from the real training rows only.
        convert = _keep_frame if self.reads_raw_frame else fit_feature_converter(train_frame).convert_frame
        rows = real_rows = convert(train_frame)
        if self.candidate is not None:
            resampled_frame, targets = self._apply_candidate(self.candidate, split, seed)
            rows = convert(resampled_frame)
        if self.baseline_resampler is not None:
            rows, targets = self.baseline_resampler(rows, targets, seed)
        y, test_y = task.decode_targets(targets), task.decode_targets(test_targets)
        if self.train_and_score is not None:
            return Outcome(_check_score(self.train_and_score(_keep_batch, rows, y, test_frame.copy(), test_y)))

        encoder = FunctionTransformer() if self.reads_raw_frame else baselines.create_feature_encoder()
        features = encoder.fit(real_rows).transform(rows)
        estimator = self._fit_estimator(features, targets, seed)
        if self.metric_spec is None:
            assert self.scorer is not None
            steps = [("convert", FunctionTransformer(convert)), ("encode", encoder), ("model", estimator)]
            whole_model = estimator if self.reads_raw_frame else SklearnPipeline(steps)
            return Outcome(_check_score(self.scorer(whole_model, test_frame, test_y)))
        metric = task.create_metric(self.metric_spec)
        offsets = self._tune_offsets(features, split, metric) if self.has_tuned_thresholds else None
        test_features = encoder.transform(convert(test_frame))
        # Tuned thresholds change no probability, so their curves would repeat those without augmentation.
        positive_index = None if self.has_tuned_thresholds else get_positive_index(task, self.targets)
        return evaluate_estimator(estimator, test_features, test_targets, task, metric, positive_index, offsets)

    def create_baselines(self) -> dict[str, TableExperiment]:
        """Return the baselines that apply to this task, model and metric."""
        experiments = {NO_AUGMENTATION: self}
        if not isinstance(self.task, ClassificationTask):
            return experiments
        experiments[SMOTE] = replace(self, baseline_resampler=baselines.resample_with_smote)
        experiments[RANDOM_OVERSAMPLING] = replace(self, baseline_resampler=baselines.resample_randomly)
        if self.train_and_score is not None:
            return experiments
        if _get_weight_parameter(self.model) is not None:
            experiments[CLASS_WEIGHTS] = replace(self, has_class_weights=True)
            if (regularized_model := baselines.create_regularized_model(self.model)) is not None:
                experiments[REGULARIZED] = replace(self, model=regularized_model, has_class_weights=True)
        metric = None if self.metric_spec is None else self.task.create_metric(self.metric_spec)
        depends_on_thresholds = metric is not None and not metric.uses_probabilities
        can_tune = hasattr(self.model, "predict_proba") and self.task.output_count <= MAX_TUNED_CLASS_COUNT
        if depends_on_thresholds and can_tune:
            experiments[TUNED_THRESHOLDS] = replace(self, has_tuned_thresholds=True)
        return experiments

    def _apply_candidate(self, candidate: Candidate, split: Split, seed: int) -> tuple[pd.DataFrame, Targets]:
        """Return the resampled training rows. A candidate may name classes and cells, so it gets the user's own."""
        frame, targets = self.frame.iloc[split.train_indices], self.targets[split.train_indices]
        labels = self.task.get_class_labels(targets)
        if isinstance(candidate, PolicyLearner | PolicyRelearner):
            groups = self.groups[split.train_indices]
            fold = TrainingFold(frame.copy(), self.task.decode_targets(targets), groups, self.task.name)
            policy = refit_policy(candidate.learn_policy(fold), frame, labels)
        elif isinstance(candidate, Pipeline):
            policy = Policy.uniform([candidate.function], length=1)
        elif isinstance(candidate, Policy):
            policy = refit_policy(candidate, frame, labels)
        else:
            return self._apply_resampler(candidate, frame, labels, seed)
        # A policy's copies balance the classes. If there is nothing to balance, every row gets one copy.
        copied_indices = np.arange(0) if labels is None else get_balancing_indices(targets)
        copied_indices = copied_indices if len(copied_indices) else np.arange(len(frame))
        copied_labels = None if labels is None else labels[copied_indices]
        copies = policy.apply_batch(frame.iloc[copied_indices], copied_labels, seed)
        return pd.concat([frame, copies], ignore_index=True), np.concatenate([targets, targets[copied_indices]])

    def _apply_resampler(
        self, resampler: Resampler, frame: pd.DataFrame, labels: NDArray[Any] | None, seed: int
    ) -> tuple[pd.DataFrame, Targets]:
        assert self.task.classes is not None
        rows, row_labels = clone_with_seed(resampler, seed).fit_resample(frame.copy(), labels)
        rows = rows if isinstance(rows, pd.DataFrame) else pd.DataFrame(rows, columns=frame.columns)
        return rows, self.task.classes.searchsorted(np.asarray(row_labels))

    def _fit_estimator(self, features: pd.DataFrame | FloatArray, targets: Targets, seed: int) -> BaseEstimator:
        fit_parameters = {}
        if self.has_class_weights and (weight_parameter := _get_weight_parameter(self.model)):
            fit_parameters[weight_parameter] = compute_sample_weight("balanced", targets)
        estimator = clone_with_seed(self.model, seed)
        estimator.fit(features, self.task.decode_targets(targets), **fit_parameters)
        return estimator

    def _tune_offsets(self, features: pd.DataFrame | FloatArray, split: Split, metric: Metric) -> FloatArray:
        """Return the log-probability offsets that maximize `metric` out of fold, within the training rows."""
        targets, rng = self.targets[split.train_indices], np.random.default_rng(split.seed)
        folds = assign_folds(targets, THRESHOLD_FOLD_COUNT, rng, self.groups[split.train_indices])
        is_scored = folds != NO_FOLD
        log_probabilities = np.zeros((len(targets), self.task.output_count))
        for fold in np.unique(folds[is_scored]):
            is_test = folds == fold
            estimator = self._fit_estimator(features[~is_test], targets[~is_test], split.seed)
            log_probabilities[is_test] = predict_outputs(estimator, features[is_test], self.task, True)
        if not is_scored.any():
            return np.zeros(self.task.output_count)

        def score_confusion_matrix(matrix: FloatArray) -> float:
            true_classes, predicted_classes = np.nonzero(matrix)
            return metric.aggregate(predicted_classes, true_classes, matrix[true_classes, predicted_classes])

        class_sizes = np.bincount(targets, minlength=self.task.output_count)
        log_prior = np.log(np.maximum(class_sizes, 1) / len(targets))
        return tune_offsets(log_probabilities[is_scored], targets[is_scored], score_confusion_matrix, log_prior)


def _get_weight_parameter(model: BaseEstimator) -> str | None:
    """Return the name under which `model.fit` takes sample weights, or None if it takes none."""
    if not isinstance(model, SklearnPipeline):
        return "sample_weight" if has_fit_parameter(model, "sample_weight") else None
    if any(hasattr(step, "fit_resample") for _, step in model.steps):  # The weights would not match its rows.
        return None
    step_name, final_step = model.steps[-1]
    parameter = _get_weight_parameter(final_step)
    return parameter and f"{step_name}__{parameter}"


def _check_score(score: float) -> FloatArray:
    if not np.isfinite(float(score)):
        raise AugfitError(f"train_and_score or metric returned {score}, but must return a finite score.")
    return np.array(float(score))


def _keep_frame(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.copy()


def _keep_batch(X: pd.DataFrame, y: object = None, seed: int | None = None) -> pd.DataFrame:
    """The `augment` of a user's `train_and_score`. A table's training rows are already resampled."""
    return X
