"""`af.learn`: parses its keywords, loads a sample of the data, and runs a search."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from augfit.api.inputs import select_input_size
from augfit.api.integers import parse_integer
from augfit.core.editing import exclude_mixing, exclude_transforms
from augfit.core.mixing import MixingConfig
from augfit.core.policy import Policy
from augfit.core.provenance import Provenance
from augfit.core.transform import FunctionTransform, Transform, to_transforms
from augfit.core.types import Items, Keywords
from augfit.data.function_encoder import FeatureFunction
from augfit.data.loader import DatasetLoader
from augfit.data.prepared import PreparedDataset
from augfit.data.sample_structure import get_class_names
from augfit.models import create_model
from augfit.models.runtime import DeviceArgument, choose_device
from augfit.search.base import PolicySearch, SearchProblem
from augfit.search.methods import create_search
from augfit.tasks.base import UserTargets
from augfit.training.result_cache import ResultCache
from augfit.utils.budget import Budget, show_progress
from augfit.utils.errors import AugfitError

MAX_DOWNSAMPLED_ITEMS = 5000
MAX_FULL_SIZE_ITEMS = 2000
# Of the remaining seconds.
_LABELED_READ_FRACTION = 0.3
_UNLABELED_READ_FRACTION = 0.15
_MIXING_PROBABILITY = 0.5
_TEXT_FUNCTION_VARIANTS = 4  # A function on text may be a language model, so its results are reused across trials.


def learn(
    X: Items,
    y: UserTargets | None = None,
    *,
    transforms: Iterable[Callable[..., Any]] | None = None,
    exclude: Iterable[str] | str = (),
    task: str | None = None,
    groups: object = None,
    unlabeled: Items | None = None,
    method: str | PolicySearch = "auto",
    seconds: float | None = None,
    steps: int | None = None,
    seed: int = 0,
    features: FeatureFunction | None = None,
    size: int | None = None,
    device: DeviceArgument = None,
    progress: bool | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    **keywords: object,
) -> Policy:
    """Find the transforms that help a model on data like `X`, and how strongly to apply them.

    Args:
        X: An array, tensor, frame, Dataset or list of items. A Dataset of (item, label) pairs brings its own `y`.
        y: Class labels (items,), label indicators (items, labels), numbers (items,) or (items, targets), or masks.
        transforms: Built-in transforms, functions, other libraries' transforms, or a Compose. The policy uses no
            others. The default is the modality's preset, and label mixing.
        exclude: Names, families or glob patterns of transforms to leave out, such as "flip-vertical" or "mixup".
        task: "classification", "multilabel", "regression" or "segmentation". It is inferred where `y` is unambiguous.
        groups: One value for each item, such as a patient. The items of a group stay in one fold.
        unlabeled: More items, for fitted state and for measuring realism.
        method: "auto", or TANDA's "mean-field" or "lstm".
        seconds: A time limit. By default "auto" costs about four trainings of `small` on images, and uses up to four
            times that if `seconds` allows.
        steps: The length of each of "auto"'s trainings, or the updates of a generator.
        seed: Without `seconds`, a seed reproduces the policy on one machine.
        features: A function from an item to a vector, for objects that networks cannot read.
        size: The resolution that networks see. For images it is the shorter side, and 32 or the model's by default.
        device: By default CUDA when present.
        progress: Whether to show a bar. By default it shows in a terminal or notebook.
        checkpoint: A directory for finished trainings. The same call, made again, resumes from it.
        **keywords: The method's settings (for "auto": `model`, `epochs`, `condition`, `train_and_score`), and
            keywords that describe the data, such as `channels`.

    Returns:
        The policy. `policy.notes["summary"]` states what was measured.

    Example:
        >>> policy = af.learn(images, labels, model="timm/resnet18.a1_in1k", epochs=20, exclude=["flip-vertical"])
        >>> copies = policy.apply_batch(images, labels, seed=0)
    """
    seed = parse_integer("seed", seed, 0)
    steps = None if steps is None else parse_integer("steps", steps, 1)
    size = None if size is None else parse_integer("size", size, 1)
    budget = Budget(steps, seconds)
    search, options = create_search(method, keywords)
    patterns = [exclude] if isinstance(exclude, str) else list(exclude)
    given_transforms = () if transforms is None else to_transforms(transforms)
    if transforms is not None and not given_transforms:
        raise AugfitError("transforms is empty. Pass at least one, or leave it out to use the defaults.")
    model_argument = search.get_model_argument()
    model = None if model_argument is None else create_model(model_argument, size)

    keeps_items = search.requires_original_items() or (model is not None and model.is_user_defined)
    input_size = select_input_size(size, model, keeps_items)
    loader = DatasetLoader(X, given_transforms, options, size=input_size, features=features, reduce=not keeps_items)
    limit = MAX_DOWNSAMPLED_ITEMS if loader.reduces else MAX_FULL_SIZE_ITEMS
    read_budget = budget.create_sub_budget(limit, _LABELED_READ_FRACTION)
    dataset = all_items = loader.load_dataset(
        X, y, task=task, groups=groups, limit=limit, seed=seed, budget=read_budget
    )
    if unlabeled is not None and len(unlabeled):
        read_budget = budget.create_sub_budget(limit, _UNLABELED_READ_FRACTION)
        unlabeled_items = loader.load_dataset(unlabeled, limit=limit, seed=seed, name="unlabeled", budget=read_budget)
        all_items = dataset.concatenate_datasets(unlabeled_items)

    catalog = dataset.modality.catalog
    candidates = exclude_transforms(
        given_transforms or catalog.get_default_transforms(dataset.X, dataset.labels), patterns
    )
    if not candidates:
        raise AugfitError(f"exclude={patterns!r} leaves no transform.")
    # State that needs no labels is fitted on every item, and the rest on the labeled ones.
    candidates = list(catalog.fit_state(catalog.fit_state(candidates, all_items.X), dataset.X, dataset.labels))
    # A user's train_and_score gets inputs only from `augment`, so mixing could not act there.
    allows_mixing = transforms is None and not search.requires_original_items()
    call = {"method": method, "seconds": seconds, "steps": steps, "size": size, "features": features, **keywords}
    call |= {"exclude": patterns, "task": dataset.task and dataset.task.name}
    policy_keywords = {name: value for name, value in options.items() if name in dataset.modality.policy_keywords}
    cache_key = call, seed, candidates, all_items.fingerprints, dataset.targets, dataset.groups
    with torch.enable_grad(), show_progress("Learning", progress) as report:
        problem = SearchProblem(
            dataset=dataset,
            all_items=all_items,
            transforms=_limit_function_calls(candidates, dataset),
            mixing=_get_default_mixing(dataset, patterns) if allows_mixing else None,
            model=model,
            size=size,
            policy_keywords=policy_keywords,
            budget=replace(budget, report=report),
            cache=ResultCache(checkpoint, *cache_key),
            device=choose_device(device),
            seed=seed,
        )
        result = search.find_policy(problem)

    provenance = _create_provenance(call, all_items, dataset, given_transforms)
    original_transforms = {transform.name: transform for transform in candidates}
    policy = Policy(
        [original_transforms.get(transform.name, transform) for transform in result.policy.transforms],
        result.policy.sampler,
        provenance=replace(provenance, details=result.details),
        mixing=result.policy.mixing,
        **{**result.policy.options, **options},
    )
    class_names = get_class_names(X) if y is None else None
    return policy if class_names is None else policy.name_learned_classes(class_names)


def _get_default_mixing(dataset: PreparedDataset, patterns: Sequence[str]) -> MixingConfig | None:
    if dataset.modality.mixer is None or dataset.task is None or not dataset.task.supports_mixing:
        return None
    mixing = MixingConfig(_MIXING_PROBABILITY)
    return exclude_mixing(
        mixing if dataset.modality.mixer.supports_cutmix else replace(mixing, cutmix_alpha=0), patterns
    )


def _limit_function_calls(transforms: Sequence[Transform], dataset: PreparedDataset) -> list[Transform]:
    is_text = dataset.modality.name == "text"
    return [
        transform.with_variants(_TEXT_FUNCTION_VARIANTS)
        if is_text and isinstance(transform, FunctionTransform) and transform.variants is None
        else transform
        for transform in transforms
    ]


def _create_provenance(
    call: Keywords, all_items: PreparedDataset, dataset: PreparedDataset, given_transforms: Sequence[Transform]
) -> Provenance:
    call = {name: os.fspath(value) if isinstance(value, os.PathLike) else value for name, value in call.items()}
    storable_types = str, int, float, list, tuple, np.generic, np.ndarray, type(None)
    return Provenance(
        training_fingerprints=np.unique(all_items.signatures),
        search_keywords={name: value for name, value in call.items() if isinstance(value, storable_types)},
        function_keywords=tuple(name for name, value in call.items() if not isinstance(value, storable_types)),
        given_transform_names=tuple(transform.name for transform in given_transforms) or None,
        class_names=() if dataset.classes is None else tuple(dataset.classes.tolist()),
    )
