"""`af.train`: trains a model with a policy or a pipeline."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from augfit.api.inputs import create_loader, parse_keywords
from augfit.api.integers import parse_integer
from augfit.api.model_files import ModelRecord
from augfit.api.predictor import Predictor
from augfit.core.modality import Encoder
from augfit.core.modality_registry import create_modality
from augfit.core.policy import Policy
from augfit.core.types import Items, Keywords
from augfit.data.function_encoder import FeatureFunction
from augfit.data.loader import FULL_SIZE, DatasetLoader
from augfit.data.prepared import PreparedDataset
from augfit.data.sample_structure import get_class_names
from augfit.integrations.pipelines import PipelineRunner, create_pipeline_runner
from augfit.io.dataset import Dataset
from augfit.models import ModelArgument, ModelSpec, create_model
from augfit.models.architecture import describe_architecture
from augfit.models.runtime import DeviceArgument, choose_device
from augfit.tasks.base import UserTargets
from augfit.training.augmentation import Augmenter, create_policy_augmenter
from augfit.training.config import TrainingConfig
from augfit.training.loop import train_model
from augfit.training.pipelines import attach_pipeline, create_pipeline_augmenter
from augfit.training.prediction_views import find_invariances
from augfit.training.trained_model import TrainedModel
from augfit.utils.budget import Budget, show_progress
from augfit.utils.errors import AugfitError

type Augmentation = Policy | Callable[..., Any]

# A random resized crop reads from images this many times larger than its output at most, which bounds their memory.
_MAX_CROP_OVERSAMPLING = 2
_SHAPE_SAMPLE_SIZE = 32


@dataclass(frozen=True)
class _TrainingSetup:
    dataset: PreparedDataset
    augmenter: Augmenter
    model: ModelSpec
    policy: Policy | None = None


def train(
    X: Items,
    y: UserTargets | None = None,
    policy: Augmentation | None = None,
    *,
    model: ModelArgument = "small",
    task: str | None = None,
    groups: object = None,
    unlabeled: Items | None = None,
    strong_view: Augmentation | None = None,
    pad_and_crop: bool = False,
    seed: int = 0,
    features: FeatureFunction | None = None,
    size: int | None = None,
    device: DeviceArgument = None,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: bool | None = None,
    **keywords: object,
) -> Predictor:
    """Train a model on fresh draws from `policy` in every epoch.

    Args:
        X: n items: an array, tensor, list, frame or map-style dataset.
        y: their targets: labels (n,), a 0/1 matrix (n, labels), numbers or masks. By default the dataset's own.
        policy: a Policy, a callable pipeline such as a torchvision or Albumentations Compose, or None.
        model: "small", "medium", "cnn4" or "resnet56"; a timm or Hugging Face name or directory; a torch module, of
            which a copy is trained; or a function from the number of outputs to a new module.
        task: "classification", "multilabel", "regression" or "segmentation". By default it is inferred from `y`.
        groups: a value for each item, such as a patient id. The check of `unlabeled` never splits a group.
        unlabeled: items without targets, for self-training. It is checked on held-out labels, and dropped if it hurts.
        strong_view: a Policy or pipeline for the unlabeled items, in place of the stronger form of `policy`.
        pad_and_crop: whether to add TANDA's Basic augmentation to a policy that lacks it.
        seed: the same seed gives the same model on the same machine.
        features: a function from an item to a vector, which the model then sees in place of the item.
        size: the shorter side of images, or the length of texts. By default the policy's `size`, else the model's.
        device: by default the GPU if there is one.
        checkpoint: a directory that progress is saved to. The same call resumes from it.
        progress: whether to show a progress bar; by default in a terminal or a notebook.
        **keywords: `epochs`, `batch_size`, `p_transform`, `clean_epochs`, `oversample`, `regularization`,
            `self_training`, `optimizer`, `learning_rate`, and keywords that describe the data, such as `channels`.

    Returns:
        The model, with `predict`, `predict_proba`, `score`, `robustness` and `save`.

    Example:
        >>> model = af.train(af.open_dataset("photos"), policy=policy, model="timm/resnet18.a1_in1k")
        >>> model.save("model")
    """
    config, options = parse_keywords(keywords, TrainingConfig)
    _check_arguments(policy, strong_view, pad_and_crop)
    seed = parse_integer("seed", seed, 0)
    device = choose_device(device)
    is_pipeline = policy is not None and not isinstance(policy, Policy)
    policies = [candidate for candidate in (strong_view, policy) if isinstance(candidate, Policy)]
    policy_options = {**policy.options, **options} if isinstance(policy, Policy) else options
    spec = create_model(model, size if size is not None else _get_output_side(policy_options))
    storage_size = _get_storage_size(spec, policy_options)
    loader = create_loader(
        X, policies, options, model=spec, features=features, size=storage_size, reduce=not is_pipeline
    )
    dataset = loader.load_dataset(X, y, task=task, groups=groups)
    trained_task, _ = dataset.get_supervision()
    unlabeled_dataset = None if unlabeled is None else loader.load_dataset(unlabeled, name="unlabeled")
    if policy is None or isinstance(policy, Policy):
        setup = _set_up_policy(_complete_policy(policy, X, dataset, loader, options, pad_and_crop), dataset, spec)
    else:
        setup = _set_up_pipeline(policy, dataset, spec, has_explicit_size=size is not None)
    with show_progress("Training", progress) as report:
        trained = train_model(
            setup.dataset,
            setup.augmenter,
            config,
            setup.model,
            unlabeled=unlabeled_dataset,
            strong_augmenter=_create_strong_augmenter(strong_view, dataset, policy if is_pipeline else None),
            seed=seed,
            device=device,
            budget=Budget(config.get_step_count(len(dataset), spec), report=report),
            checkpoint=checkpoint,
        )
    modality = loader.modality
    data_keywords = {name: value for name, value in modality.keywords.items() if name not in modality.policy_keywords}
    record = ModelRecord(
        module=trained.module,
        device=device,
        architecture=describe_architecture(setup.model, trained.module),
        task=trained_task,
        modality_name=modality.name,
        keywords=data_keywords,
        encode=_create_prediction_encoder(trained, loader, data_keywords),
        input_shape=trained.encode(dataset.take(np.arange(1)).X).shape[1:],
        policy=setup.policy,
        invariances=find_invariances(setup.policy),
        unlabeled_check=trained.unlabeled_check,
    )
    return Predictor(record)


def _check_arguments(policy: object, strong_view: object, pad_and_crop: bool) -> None:
    for name, value in (("policy", policy), ("strong_view", strong_view)):
        if value is not None and not callable(value):
            hint = " Read a policy file with af.load(path)." if isinstance(value, str | os.PathLike) else ""
            raise AugfitError(f"{name} must be a Policy or a callable pipeline, not {type(value).__name__}.{hint}")
    if pad_and_crop and policy is not None and not isinstance(policy, Policy):
        raise AugfitError("pad_and_crop needs a Policy, since a pipeline runs as written. Add a crop to the pipeline.")


def _get_output_side(policy_options: Keywords) -> int | None:
    return None if policy_options.get("size") is None else int(np.min(policy_options["size"]))


def _get_storage_size(model: ModelSpec, policy_options: Keywords) -> int | None:
    """Return a size at which the policy's smallest crop is not upsampled, or None if it does not crop."""
    if policy_options.get("crop_area") is None or model.input_size is None or model.is_user_defined:
        return None
    return math.ceil(model.input_size * min(_MAX_CROP_OVERSAMPLING, 1 / math.sqrt(policy_options["crop_area"][0])))


def _complete_policy(
    policy: Policy | None,
    X: Items,
    dataset: PreparedDataset,
    loader: DatasetLoader,
    options: Keywords,
    pad_and_crop: bool,
) -> Policy | None:
    """Return `policy` with the basic augmentation if asked for, the call's own keywords, and its state fitted."""
    modality = loader.modality
    if pad_and_crop:
        policy = _add_basic_policy(policy, modality.name)
    own_options = {name: value for name, value in options.items() if name in modality.policy_keywords}
    if policy is None and own_options:
        raise AugfitError(f"{next(iter(own_options))} sets what a policy does, but no policy was passed.")
    if policy is None or not (policy.transforms or policy.options or policy.mixing):
        return None
    if class_names := None if isinstance(X, Dataset) else get_class_names(X):
        policy = policy.with_class_names(class_names)
    # State is fitted on the prepared items, which may be downsampled copies in the default format.
    fitted = policy.replace_options(dataset.modality.keywords).fitted_to(dataset.X, dataset.labels)
    return fitted.replace_options({**policy.options, **options})


def _add_basic_policy(policy: Policy | None, modality_name: str) -> Policy:
    basic = Policy.basic(modality_name)
    if policy is None:
        return basic
    # The default search has already measured whether to crop.
    is_complete = policy.provenance.search_keywords.get("method") == "auto" or set(basic.names) <= set(policy.names)
    return policy if is_complete else basic.then(policy)


def _set_up_policy(policy: Policy | None, dataset: PreparedDataset, model: ModelSpec) -> _TrainingSetup:
    augmenter = create_policy_augmenter(policy, dataset)
    if policy is not None and policy.options.get("size") is not None and not dataset.has_own_features:
        # The network sees the shape of the policy's outputs, and clean items are resized to it.
        outputs = augmenter(dataset.take(np.arange(min(len(dataset), _SHAPE_SAMPLE_SIZE))), 0).inputs
        dataset = replace(dataset, encode=dataset.modality.features.create_encoder(outputs, model.input_size))
    return _TrainingSetup(dataset, augmenter, model, policy)


def _set_up_pipeline(
    pipeline: Callable[..., Any], dataset: PreparedDataset, model: ModelSpec, has_explicit_size: bool
) -> _TrainingSetup:
    runner = _create_runner(pipeline, dataset)
    if runner.output_size is not None and not has_explicit_size and not dataset.has_own_features:
        model = model.with_input_size(min(runner.output_size))
        features = dataset.modality.features
        dataset = replace(dataset, fit_encoder=lambda X: features.create_encoder(X, FULL_SIZE))
    return _TrainingSetup(*attach_pipeline(runner, dataset, model))


def _create_strong_augmenter(
    strong_view: Augmentation | None, dataset: PreparedDataset, pipeline: Callable[..., Any] | None
) -> Augmenter | None:
    if strong_view is None:
        return None
    if isinstance(strong_view, Policy):
        fitted = strong_view.replace_options(dataset.modality.keywords).fitted_to(dataset.X, dataset.labels)
        return create_policy_augmenter(fitted.replace_options(strong_view.options), dataset)
    runner = _create_runner(strong_view, dataset)
    if runner.is_normalized != (pipeline is not None and _create_runner(pipeline, dataset).is_normalized):
        raise AugfitError(
            "strong_view must normalize its outputs if the pipeline passed as policy does, and only then."
        )
    return create_pipeline_augmenter(runner)


def _create_runner(pipeline: Callable[..., Any], dataset: PreparedDataset) -> PipelineRunner:
    example_item = dataset.modality.items.split_batch(dataset.take(np.arange(1)).X)[0]
    return create_pipeline_runner(pipeline, example_item, dataset.modality.keywords)


def _create_prediction_encoder(trained: TrainedModel, loader: DatasetLoader, data_keywords: Keywords) -> Encoder:
    """Return the trained encoder for items as the user passes them, and not for their downsampled copies."""
    if not loader.reduces:
        return trained.encode
    return create_modality(loader.modality.name, data_keywords).features.load_encoder(trained.encode.to_json())
