"""The experiments of a comparison on items that are augmented anew in every epoch."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline as SklearnPipeline
from sklearn.utils import gen_batches, get_tags

from augfit.core.batch import Batch
from augfit.core.modality import BaselineAugmenter
from augfit.core.policy import Policy
from augfit.core.types import Item, Items
from augfit.data.prepared import PreparedDataset
from augfit.data.splits import Split
from augfit.evaluation.candidates import PolicyLearner, PolicyRelearner, TrainingFold, refit_policy
from augfit.evaluation.config import TrainAndScore
from augfit.evaluation.estimators import clone_with_seed, evaluate_estimator
from augfit.evaluation.statistics import Outcome
from augfit.models import ModelSpec
from augfit.models.runtime import DeviceArgument
from augfit.tasks import MultiLabelTask
from augfit.tasks.metric import MetricSpec
from augfit.training.augmentation import Augmenter, create_baseline_augmenter, create_policy_augmenter
from augfit.training.config import TrainingConfig
from augfit.training.loop import train_model
from augfit.training.pipelines import PipelineRunner, attach_pipeline, create_pipeline_augmenter
from augfit.training.user_scoring import call_train_and_score

ESTIMATOR_COPY_COUNT = 4
"""An estimator is fitted once, on the original items and this many augmented copies of each."""
PREDICTION_CHUNK_SIZE = 256
"""Outputs are reduced to the metric's summaries this many items at a time."""

type FeatureEncoder = Callable[[Items], NDArray[Any]]


@dataclass(frozen=True)
class Fold:
    """What one training works on."""

    train: PreparedDataset
    test: PreparedDataset
    seed: int


class Evaluator(Protocol):
    """Trains with an augmenter or a pipeline, and evaluates on the fold's test items."""

    def evaluate_augmenter(self, fold: Fold, augmenter: Augmenter) -> Outcome: ...

    def evaluate_pipeline(self, fold: Fold, runner: PipelineRunner) -> Outcome: ...


@dataclass(frozen=True)
class NetworkEvaluator:
    model: ModelSpec
    config: TrainingConfig
    metric_spec: MetricSpec
    unlabeled: PreparedDataset | None
    device: DeviceArgument

    def evaluate_augmenter(self, fold: Fold, augmenter: Augmenter) -> Outcome:
        unlabeled = self._select_unlabeled_items(fold)
        trained_model = train_model(
            fold.train, augmenter, self.config, self.model, unlabeled=unlabeled, seed=fold.seed, device=self.device
        )
        task, _ = fold.train.get_supervision()
        metric = task.create_metric(self.metric_spec)
        summaries = []
        for span in gen_batches(len(fold.test), PREDICTION_CHUNK_SIZE):
            chunk = fold.test.take(np.arange(span.start, span.stop))
            _, targets = chunk.get_supervision()
            outputs = trained_model.predict_outputs(chunk.X)
            summaries.append(metric.summarize(outputs, task.get_batch_targets(chunk.X, targets, outputs.shape)))
        return Outcome(np.concatenate(summaries))

    def evaluate_pipeline(self, fold: Fold, runner: PipelineRunner) -> Outcome:
        train, augmenter, model = attach_pipeline(runner, fold.train, self.model)
        return replace(self, model=model).evaluate_augmenter(replace(fold, train=train), augmenter)

    def _select_unlabeled_items(self, fold: Fold) -> PreparedDataset | None:
        """Return the unlabeled items that are not copies of the fold's test items."""
        if self.unlabeled is None:
            return None
        indices = np.flatnonzero(~np.isin(self.unlabeled.signatures, fold.test.signatures).any(axis=1))
        return replace(self.unlabeled.take(indices), encode=fold.train.encode) if len(indices) else None


@dataclass(frozen=True)
class EstimatorEvaluator:
    estimator: BaseEstimator
    metric_spec: MetricSpec

    def evaluate_augmenter(self, fold: Fold, augmenter: Augmenter) -> Outcome:
        encode = self._create_encoder(fold.train, fold.train.encode)
        return self._train_and_evaluate(fold, augmenter, encode, preprocess=lambda items: items)

    def evaluate_pipeline(self, fold: Fold, runner: PipelineRunner) -> Outcome:
        def preprocess_items(items: Items) -> list[Item]:
            return runner.preprocessing.preprocess_items(fold.train.modality.items.split_batch(items))

        is_normalized = runner.preprocessing.is_normalized
        encode = np.stack if is_normalized else fold.train.fit_encoder(preprocess_items(fold.train.X))
        return self._train_and_evaluate(
            fold, create_pipeline_augmenter(runner), self._create_encoder(fold.train, encode), preprocess_items
        )

    def _create_encoder(self, dataset: PreparedDataset, encode: FeatureEncoder) -> FeatureEncoder:
        """Return `encode` with flat rows. A Pipeline that starts with a text vectorizer gets the texts instead."""
        first_step = self.estimator[0] if isinstance(self.estimator, SklearnPipeline) else None
        reads_text = isinstance(first_step, BaseEstimator) and get_tags(first_step).input_tags.string
        if reads_text and dataset.modality.name == "text" and not dataset.has_own_features:
            return lambda items: np.array([str(item) for item in items], object)
        return lambda items: encode(items).reshape(len(items), -1)

    def _train_and_evaluate(
        self, fold: Fold, augmenter: Augmenter, encode: FeatureEncoder, preprocess: Callable[[Items], Items]
    ) -> Outcome:
        """`preprocess` brings items that are not augmented into the format that `augmenter` returns."""
        task, targets = fold.train.get_supervision()
        all_features, all_targets = [encode(preprocess(fold.train.X))], [targets]
        for copy_index in range(ESTIMATOR_COPY_COUNT):
            batch = augmenter(fold.train, fold.seed * ESTIMATOR_COPY_COUNT + copy_index)
            assert batch.targets is not None
            # An estimator takes no soft targets, so a mixed item gets the labels of its larger part.
            has_soft_classes = batch.targets.ndim > targets.ndim
            copy_targets = batch.targets.argmax(axis=1) if has_soft_classes else batch.targets
            all_targets.append(copy_targets.round() if isinstance(task, MultiLabelTask) else copy_targets)
            all_features.append(encode(batch.inputs))
        estimator = clone_with_seed(self.estimator, fold.seed)
        estimator.fit(np.concatenate(all_features), task.decode_targets(np.concatenate(all_targets)))
        test_features, test_targets = encode(preprocess(fold.test.X)), fold.test.get_supervision()[1]
        return evaluate_estimator(estimator, test_features, test_targets, task, task.create_metric(self.metric_spec))


@dataclass(frozen=True)
class FunctionEvaluator:
    train_and_score: TrainAndScore

    def evaluate_augmenter(self, fold: Fold, augmenter: Augmenter) -> Outcome:
        return Outcome(np.array(call_train_and_score(self.train_and_score, augmenter, fold.train, fold.test)))

    def evaluate_pipeline(self, fold: Fold, runner: PipelineRunner) -> Outcome:
        # Test items get the pipeline's preprocessing, so that they have the format that `augment` returns.
        test_items = runner.preprocessing.preprocess_items(fold.test.modality.items.split_batch(fold.test.X))
        test = replace(fold.test, X=_stack_like(test_items, fold.test.X))
        return self.evaluate_augmenter(replace(fold, test=test), _stack_outputs(create_pipeline_augmenter(runner)))


@dataclass(frozen=True)
class ItemExperimentFactory:
    """Creates experiments that differ only in their augmentation."""

    dataset: PreparedDataset
    evaluator: Evaluator
    create_training_fold: Callable[[PreparedDataset], TrainingFold]
    """Returns a fold's training items in the user's own format, for learning a policy."""
    configure_policy: Callable[[Policy], Policy]
    """Adds what the call says about the data and its class names to a candidate."""

    def run_policy(self, source: Policy | PolicyLearner | PolicyRelearner, split: Split) -> Outcome:
        fold = self._create_fold(split)
        train = fold.train
        policy = source if isinstance(source, Policy) else source.learn_policy(self.create_training_fold(train))
        policy = self._fit_policy(self.configure_policy(policy), train)
        augmenter = create_policy_augmenter(policy, train)
        if policy.options.get("size") is not None and not isinstance(self.evaluator, FunctionEvaluator):
            # The model trains at the policy's output size, so test items are resized to it too.
            encode = train.fit_encoder(augmenter(train.take(np.arange(1)), fold.seed).inputs)
            fold = Fold(replace(train, encode=encode), replace(fold.test, encode=encode), fold.seed)
        return self.evaluator.evaluate_augmenter(fold, augmenter)

    def run_baseline(self, policy: Policy | None, library_transform: BaselineAugmenter | None, split: Split) -> Outcome:
        """Train with `policy`, followed by another library's transform."""
        fold = self._create_fold(split)
        augmenter: Augmenter = create_policy_augmenter(policy and self._fit_policy(policy, fold.train), fold.train)
        if library_transform is not None:
            augmenter = create_baseline_augmenter(library_transform, augmenter)
        return self.evaluator.evaluate_augmenter(fold, augmenter)

    def run_pipeline(self, runner: PipelineRunner, split: Split) -> Outcome:
        return self.evaluator.evaluate_pipeline(self._create_fold(split), runner)

    def _fit_policy(self, policy: Policy, train: PreparedDataset) -> Policy:
        modality = train.modality
        format_keywords = {
            name: value for name, value in modality.keywords.items() if name not in modality.policy_keywords
        }
        return refit_policy(policy.replace_options({**policy.options, **format_keywords}), train.X, train.labels)

    def _create_fold(self, split: Split) -> Fold:
        return Fold(*self.dataset.apply_split(split), split.seed)


def _stack_outputs(augmenter: Augmenter) -> Augmenter:
    def augment_dataset(dataset: PreparedDataset, seed: int) -> Batch:
        batch = augmenter(dataset, seed)
        return replace(batch, inputs=_stack_like(list(batch.inputs), dataset.X))

    return augment_dataset


def _stack_like(items: list[Item], template: Items) -> Items:
    """Return `items` as one array if `template` is one and their shapes allow it, and otherwise as they are."""
    shapes = {item.shape if isinstance(item, np.ndarray) else None for item in items}
    return np.stack(items) if isinstance(template, np.ndarray) and len(shapes) == 1 and None not in shapes else items
