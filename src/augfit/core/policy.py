"""A policy: transforms, and a sampler that composes them."""

import os
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any, Literal, Protocol, overload

import numpy as np
from numpy.typing import ArrayLike

from augfit.core import editing, keyed_rng
from augfit.core.batch import Batch
from augfit.core.dispatcher import ItemNames, TransformDispatcher
from augfit.core.hooks import Hook
from augfit.core.label_matching import LabelMatcher
from augfit.core.labels import to_label_array, to_python_scalar, to_target_array
from augfit.core.mixing import MixingConfig, encode_mixing_targets, mix_items
from augfit.core.modality import Modality
from augfit.core.modality_registry import create_modality, get_modality_name, infer_modality_name
from augfit.core.policy_record import PolicyRecord
from augfit.core.provenance import NotesView, Provenance
from augfit.core.samplers import CategoricalSampler, Sampler, SequentialSampler
from augfit.core.serialization import read_policy_file, write_policy_file
from augfit.core.series import create_series, is_series
from augfit.core.step_batch import SKIP, Step, StepBatch
from augfit.core.transform import Transform, is_tensor, to_transforms
from augfit.core.types import Item, Items, JsonObject, Keywords, LabelArray, TransformLike
from augfit.utils.errors import AugfitError

_NO_ITEM: Any = object()
_MAX_DISPATCHER_COUNT = 64  # Options can differ on every call, as in multi-scale training.
_BASIC_PROBABILITIES = (1.0, 0.5)  # Of the crop and of the mirror.


class EpochDataset(Protocol):
    """A map-style dataset whose augmentation depends on the epoch."""

    def __len__(self) -> int: ...

    def __getitem__(self, index: int) -> Item: ...

    def set_epoch(self, epoch: int) -> None: ...


class SampleAdapter(Protocol):
    """Applies a policy to other libraries' datasets and samples."""

    def wrap_dataset(self, policy: Policy, dataset: Items, seed: int | None, keywords: Keywords, /) -> EpochDataset: ...

    def augment_arguments(self, policy: Policy, item: Item, y: object, key: Item, keywords: Keywords, /) -> Item: ...

    def augment_named_targets(self, policy: Policy, keywords: Keywords, /) -> Item: ...


SAMPLE_ADAPTER_HOOK = Hook[SampleAdapter]()


class Policy:
    """Draws sequences of transforms and applies them. Create one with `af.learn`, `af.load` or `Policy.uniform`.

    Args:
        transforms: Built-in transforms, functions or other libraries' transforms, with distinct names.
        sampler: Draws sequences of indices into `transforms`.
        provenance: How the policy was learned.
        mixing: MixUp and CutMix, which act only in `apply_batch(return_labels=True)` and in training.
        label_names: The class that each integer label stands for. See `with_class_names`.
        **options: Keywords of the modality. They describe the data (for images: `channels`, `value_range`) or the
            output (`size`, `crop_area`). Each method that applies the policy also takes them, for one call.

    Example:
        >>> policy = af.Policy.uniform(af.image.preset("cifar"), length=3)
        >>> augmented = policy.apply_batch(images, labels, seed=0)
    """

    available_keys = frozenset({"image", "mask", "masks", "bboxes", "keypoints"})
    """The targets that the policy handles as a step of an Albumentations Compose."""

    def __init__(
        self,
        transforms: Iterable[TransformLike],
        sampler: Sampler,
        *,
        provenance: Provenance | None = None,
        mixing: MixingConfig | None = None,
        label_names: Iterable[Hashable] | None = None,
        **options: object,
    ) -> None:
        members = to_transforms(transforms, on_duplicate="raise")  # The sampler refers to their indices.
        names = None if label_names is None else _to_class_names(label_names)
        record = PolicyRecord(members, sampler, provenance or Provenance(), mixing, options, names)
        self.__setstate__(record)

    def __getstate__(self) -> PolicyRecord:
        # Dispatchers hold prefetched draws, which a copy must not repeat.
        return PolicyRecord(self.transforms, self.sampler, self.provenance, self.mixing, self.options, self.label_names)

    def __setstate__(self, record: PolicyRecord) -> None:
        if not isinstance(record.mixing, MixingConfig | None):
            raise AugfitError(f"mixing must be an af.MixingConfig or None, not {record.mixing!r}.")
        self.transforms = record.transforms
        self.sampler = record.sampler
        self.provenance = record.provenance
        self.mixing = record.mixing
        self.options: dict[str, Any] = dict(record.options)
        self.label_names = record.label_names
        classes = self.sampler.get_classes()
        self._label_matcher = LabelMatcher(classes, self.label_names) if classes else None
        self._modality_name = get_modality_name(self.transforms)
        self._dispatchers: dict[tuple[str, str], TransformDispatcher] = {}
        self._default_dispatcher = self.get_dispatcher(None) if self._modality_name else None

    def __content_state__(self) -> object:
        return (
            self.transforms,
            self.sampler.to_json(self.names),
            self.mixing,
            self.options,
            self.label_names,
            self.provenance.to_json(),
        )

    @property
    def _record(self) -> PolicyRecord:
        return self.__getstate__()

    # Creating policies

    @classmethod
    def uniform(cls, transforms: Iterable[TransformLike], length: int = 10, **options: Any) -> Policy:
        """Return a policy of `length` steps, each drawn uniformly from `transforms`: TANDA's heuristic baseline.

        Example:
            >>> policy = af.Policy.uniform([af.image.Rotate((-15, 15)), af.image.FlipHorizontal()], length=2)
        """
        members = to_transforms(transforms)
        if not members:
            raise AugfitError("transforms is empty. A policy needs at least one.")
        return cls(members, CategoricalSampler(np.full(len(members), 1 / len(members)), length), **options)

    @classmethod
    def basic(cls, modality: str = "image", *, flip: bool = False, **options: Any) -> Policy:
        """Return the customary augmentation: pad-and-crop for images, and with `flip` a mirror of half of them.

        Example:
            >>> policy = af.Policy.basic(flip=True)
        """
        transforms = create_modality(modality).catalog.get_basic_transforms()[: 2 if flip else 1]
        probabilities = np.diag(_BASIC_PROBABILITIES[: len(transforms)])
        return cls(transforms, SequentialSampler([CategoricalSampler(row, 1) for row in probabilities]), **options)

    def then(self, other: Policy) -> Policy:
        """Return a policy of these steps followed by those of `other`, fused into as few passes as possible.

        It keeps the provenance of both. Of two different transforms with one name, the second becomes "NAME 2".

        Example:
            >>> policy = af.Policy.basic().then(learned_policy)
        """
        if not isinstance(other, Policy):
            raise AugfitError(f"then takes a Policy, not {other!r}. Wrap it in af.Policy.uniform([...], length=1).")
        return _create_policy(editing.concatenate_policies(self._record, other._record))

    def exclude(self, *patterns: editing.Patterns) -> Policy:
        """Return a policy without some transforms. The others keep their probabilities.

        Args:
            *patterns: Names ("rotate+5"), families ("rotate"), glob patterns ("flip-*"), "mixup" or "cutmix", or
                lists of these. One that matches nothing raises AugfitError.

        Example:
            >>> policy = policy.exclude("flip-vertical", "shear*")
        """
        flattened = [pattern for group in patterns for pattern in editing.to_pattern_list(group)]
        return _create_policy(editing.exclude_from_policy(self._record, flattened))

    def scale_magnitude(self, factor: float) -> Policy:
        """Return a policy whose magnitudes are `factor` times as far from their neutral values.

        With 0.5, a rotation of 20 degrees becomes 10 and a zoom of 1.44 becomes 1.2. The alphas of mixing are
        scaled too. Probabilities, mirrors, quarter turns and your own functions are unchanged.

        Example:
            >>> policy = policy.scale_magnitude(0.5)
        """
        return _create_policy(editing.scale_policy(self._record, factor))

    def with_mixing(self, mixing: MixingConfig | None) -> Policy:
        """Return a policy with another MixUp and CutMix stage, or with none."""
        return _create_policy(editing.set_mixing(self._record, mixing))

    def with_class_names(self, names: Iterable[Hashable]) -> Policy:
        """Return a policy that reads the integer label i as the class `names[i]`.

        Example:
            >>> policy = policy.with_class_names(image_folder.classes)
        """
        return _create_policy(replace(self._record, label_names=_to_class_names(names)))

    def name_learned_classes(self, names: Iterable[Hashable]) -> Policy:
        """For a policy that was learned on indices into `names`, return one that stores its class rules by name."""
        class_names = _to_class_names(names)
        new_labels: dict[Hashable, Hashable] = dict(enumerate(class_names))
        sampler = self.sampler.rename_classes(new_labels)
        provenance = replace(self.provenance, class_names=class_names)
        return _create_policy(replace(self._record, sampler=sampler, provenance=provenance, label_names=class_names))

    def with_provenance(self, provenance: Provenance) -> Policy:
        return _create_policy(replace(self._record, provenance=provenance))

    def replace_options(self, options: Keywords) -> Policy:
        """Return a policy with `options` in place of its own."""
        return _create_policy(replace(self._record, options=dict(options)))

    def with_details(self, **details: object) -> Policy:
        """Return a policy with more JSON data in its `notes`."""
        return self.with_provenance(replace(self.provenance, details=self.provenance.details | details))

    def fitted_to(self, X: Items, y: ArrayLike | None = None) -> Policy:
        """Return a policy in which missing state (a language model, normal tissue) is fitted on `X` and labels `y`."""
        X = X.to_list() if is_series(X) else X
        catalog = self.get_dispatcher(X).modality.catalog
        labels = () if y is None else (to_label_array(y, len(X)),)
        return _create_policy(replace(self._record, transforms=tuple(catalog.fit_state(self.transforms, X, *labels))))

    def reset_state(self) -> Policy:
        """Return a policy without the state that was fitted on data, so that `fitted_to` fits it again."""
        return _create_policy(editing.reset_policy_state(self._record))

    def get_learned_parts(self) -> list[Policy]:
        """Return the policies in this one that came from a search. `then` can combine several."""
        return [_create_policy(part) for part in editing.iterate_learned_parts(self._record)]

    def relearn(self, search: Callable[[Policy], Policy]) -> Policy:
        """Return a policy in which each learned part is replaced by `search(part)`, with the same edits applied."""
        return _create_policy(editing.relearn_policy(self._record, lambda part: search(_create_policy(part))._record))

    # Inspecting

    @property
    def names(self) -> list[str]:
        """The names of the transforms."""
        return [transform.name for transform in self.transforms]

    @property
    def notes(self) -> JsonObject:
        """How the policy was learned: `summary`, and `reasons`, `trials` and `evidence`, or `history`."""
        return NotesView(self.provenance)

    def frequencies(self, y: Hashable = None) -> dict[str, float]:
        """Return each transform's fraction of the steps, for the class `y` or averaged over the classes."""
        counts = self.steps_by_transform(y)
        total_count = sum(counts.values()) or 1
        return {name: count / total_count for name, count in counts.items()}

    def steps_by_transform(self, y: Hashable = None) -> dict[str, float]:
        """Return each transform's mean count in one sequence, for the class `y` or averaged over the classes."""
        return self._index_by_name(self.sampler.get_expected_counts(self._match_label(y)))

    def get_probabilities(self, y: Hashable = None) -> dict[str, float]:
        """Return the probability that one item gets each transform, for the class `y` or averaged over the classes."""
        return self._index_by_name(self.sampler.get_inclusion_probabilities(self._match_label(y)))

    def _index_by_name(self, values: ArrayLike) -> dict[str, float]:
        return dict(zip(self.names, np.broadcast_to(values, len(self.transforms)).tolist(), strict=True))

    def _match_label(self, y: Hashable) -> Hashable:
        if y is None or self._label_matcher is None:
            return None
        return self._label_matcher.match_label(to_python_scalar(y))

    def __repr__(self) -> str:
        counts = self.sampler.get_expected_counts()
        return f"<Policy: {np.sum(counts):.1f} steps an item, from {np.count_nonzero(counts)} transforms>"

    # Applying

    def __call__[T](
        self, item: T = _NO_ITEM, y: object = None, key: keyed_rng.Key | None = None, **options: object
    ) -> T:
        """Augment one item.

        Args:
            item: An image, text, signal, row or other object, or a sample of an image and its annotations.
            y: The item's class label. Without it, only transforms that are safe for every class are drawn.
            key: An index or (seed, epoch, index), which determines the draw. Without it, every call is random.
            **options: Keywords of the modality, for this call.

        Returns:
            A new item of the same type.

        Example:
            >>> augmented = policy(image, "cat", key=(0, epoch, index))
        """
        result: T = self._augment_item(item, y, key, options)
        return result

    def _augment_item(self, item: Item, y: object, key: keyed_rng.Key | None, options: Keywords) -> Item:
        if item is _NO_ITEM:
            named_targets = options if y is None and key is None else {**options, "y": y, "key": key}
            return SAMPLE_ADAPTER_HOOK.get_implementation().augment_named_targets(self, named_targets)
        dispatcher = self._default_dispatcher
        if options or dispatcher is None:
            dispatcher = self.get_dispatcher([item], **options)
        structures = dispatcher.modality.structures
        if structures and (structures.is_structure(item) or (y is not None and structures.is_structure(y))):
            return SAMPLE_ADAPTER_HOOK.get_implementation().augment_arguments(self, item, y, key, options)
        dispatcher.modality.items.check_item(item)
        label = None if y is None else to_python_scalar(y)
        can_prefetch = self._modality_name and not dispatcher.has_function_transforms and not self.sampler.uses_features
        if key is None and can_prefetch:
            return dispatcher.executor.apply_unkeyed(item, label if self._label_matcher else None, self._draw_unkeyed)
        draw = self._draw_for_item(item, label, key, dispatcher)
        return dispatcher.apply([item], draw, None if key is None else [key])[0]

    @overload
    def apply_batch[T](
        self,
        X: T,
        y: ArrayLike | None = None,
        seed: int | None = None,
        *,
        epoch: int = 0,
        indices: ArrayLike | None = None,
        return_labels: Literal[False] = False,
        **options: Any,
    ) -> T: ...
    @overload
    def apply_batch[T](
        self,
        X: T,
        y: ArrayLike,
        seed: int | None = None,
        *,
        epoch: int = 0,
        indices: ArrayLike | None = None,
        return_labels: Literal[True],
        class_count: int | None = None,
        **options: Any,
    ) -> tuple[T, Items]: ...
    def apply_batch(
        self,
        X: Items,
        y: ArrayLike | None = None,
        seed: int | None = None,
        *,
        epoch: int = 0,
        indices: ArrayLike | None = None,
        return_labels: bool = False,
        class_count: int | None = None,
        **options: object,
    ) -> Items:
        """Augment every item of a batch.

        Args:
            X: An array, tensor, list, Series or frame of n items.
            y: n class labels, or other targets with n rows.
            seed: With a seed, item i has the key (seed, epoch, indices[i]). Without it, every call is random.
            epoch: The second part of each key.
            indices: Each item's index in its dataset, shape (n,). The default is 0 to n - 1.
            return_labels: Whether to return the targets too. MixUp and CutMix act only if this is true.
            class_count: The number of columns of mixed class targets. The default is from the classes learned on.
            **options: Keywords of the modality, for this call.

        Returns:
            A new batch of the type of `X`, or with `return_labels` the pair (batch, targets). If the policy has no
            `mixing`, the targets are `y`. Otherwise they are float32, in a tensor if `X` or `y` is one: class
            probabilities of shape (n, class count) for class labels, and mixed rows for other targets.

        Example:
            >>> inputs, targets = policy.apply_batch(images, labels, seed=0, return_labels=True)
        """
        if not hasattr(X, "__len__") or isinstance(X, str | bytes | dict):
            raise AugfitError(f"X must be a batch of items, not {type(X).__name__}. For one item, call policy(item).")
        if y is None and return_labels:
            raise AugfitError("return_labels=True needs the labels y.")
        if class_count is not None and not return_labels:
            raise AugfitError("class_count applies only with return_labels=True.")
        items = X.to_list() if is_series(X) else X
        dispatcher = self.get_dispatcher(items, **options)
        dispatcher.modality.items.check_batch(items)
        item_indices = _parse_indices(indices, len(items))
        if seed is None:
            keys = keyed_rng.generate_random_keys(len(items))
        else:
            keys = keyed_rng.item_keys(seed, epoch, item_indices)
        targets = None if y is None else to_target_array(y, len(items))
        labels = targets
        if targets is not None and (self._label_matcher or targets.shape[1:] == (1,)):
            labels = to_label_array(targets, len(items))
        if labels is not None and labels.ndim > 1:
            labels = None
        outputs = dispatcher.apply(items, self.draw(items, labels, keys, dispatcher), item_indices)

        output_targets: Items = y
        if return_labels and self.mixing and targets is not None:
            if self.provenance.search_keywords.get("task") != "regression":
                classes = self.provenance.class_names or self.sampler.get_classes()
                targets, class_count = encode_mixing_targets(targets, classes, self.label_names, class_count)
            mixed = self._mix_batch(Batch(outputs, targets), keys, dispatcher.modality, class_count)
            outputs = mixed.inputs
            output_targets = _to_tensor_like(mixed.targets, y if is_tensor(y) else X)
        outputs = outputs if items is X else create_series(outputs, X)
        return (outputs, output_targets) if return_labels else outputs

    def augment_batch(
        self,
        batch: Batch,
        keys: keyed_rng.KeyArray,
        modality: Modality,
        labels: LabelArray | None,
        class_count: int | None,
        item_names: ItemNames | None = None,
    ) -> Batch:
        """Augment a validated batch for a training loop, and mix it if the policy has `mixing` and the batch targets.

        `labels` select the class rules. With `class_count` the targets are class indices; without, they are numbers.
        """
        dispatcher = self._get_cached_dispatcher(modality.name, modality.keywords)
        inputs = dispatcher.apply(batch.inputs, self.draw(batch.inputs, labels, keys, dispatcher), item_names)
        return self._mix_batch(Batch(inputs, batch.targets), keys, modality, class_count)

    def _mix_batch(self, batch: Batch, keys: keyed_rng.KeyArray, modality: Modality, class_count: int | None) -> Batch:
        if self.mixing is None or batch.targets is None:
            return batch
        if modality.mixer is None:
            raise AugfitError(f"MixUp and CutMix do not apply to {modality.name} data.")
        sources = modality.items.split_batch(batch.inputs)
        items, targets = mix_items(sources, batch.targets, class_count, self.mixing, modality.mixer, keys)
        return Batch(modality.items.join_items(items, batch.inputs), targets)

    def trace(self, item: Item, y: Hashable = None, key: keyed_rng.Key | None = None, **options: object) -> list[Step]:
        """Return the steps that `policy(item, y, key)` applies, as (name, key) pairs for `replay`.

        Example:
            >>> steps = policy.trace(image, key=7)
        """
        draw = self._draw_for_item(item, to_python_scalar(y), key, self.get_dispatcher([item], **options))
        steps = zip(draw.steps[0].tolist(), draw.keys[0].tolist(), strict=True)
        return [Step(self.transforms[index].name, step_key) for index, step_key in steps if index != SKIP]

    def replay[T](self, item: T, trace: Sequence[tuple[str, int]], y: Hashable = None, **options: object) -> T:
        """Return `item` after the steps of `trace`, which may be from another item or a part of a trace.

        Example:
            >>> augmented = policy.replay(image, policy.trace(image, key=7))
        """
        names = self.names
        for name, _ in trace:
            if name not in names:
                raise AugfitError(f"The trace holds the transform {name!r}, which this policy does not have.")
        steps = np.array([[names.index(name) for name, _ in trace]], np.intp)
        keys = np.array([[key for _, key in trace]], np.uint64)
        dispatcher = self.get_dispatcher([item], **options)
        dispatcher.modality.items.check_item(item)
        result: T = dispatcher.apply([item], StepBatch(steps, keys, _repeat_label(to_python_scalar(y), 1)))[0]
        return result

    def wrap(self, dataset: Items, seed: int | None = None, **options: object) -> EpochDataset:
        """Return a map-style dataset of augmented samples, each drawn with its own label and key.

        Args:
            dataset: Anything with a length and indexing, whose entries are items, tuples or dicts.
            seed: With a seed, the sample at an index depends on (seed, epoch, index) only.
            **options: Keywords of the modality.

        Example:
            >>> loader = DataLoader(policy.wrap(ImageFolder("photos"), size=224), batch_size=32)
        """
        return SAMPLE_ADAPTER_HOOK.get_implementation().wrap_dataset(self, dataset, seed, options)

    def draw(
        self, X: Items, labels: LabelArray | None, keys: keyed_rng.KeyArray, dispatcher: TransformDispatcher
    ) -> StepBatch:
        """Return the step sequences of a validated batch, for `dispatcher` to apply."""
        needs_features = self.sampler.uses_features and len(X) > 0
        features = dispatcher.modality.features.extract_cluster_features(X) if needs_features else None
        if labels is None or self._label_matcher is None:
            return self.sampler.draw(keys, labels, features)
        # Users' functions get the labels as they were passed.
        return replace(self.sampler.draw(keys, self._label_matcher.match_labels(labels), features), labels=labels)

    def _draw_for_item(
        self, item: Item, label: Hashable, key: keyed_rng.Key | None, dispatcher: TransformDispatcher
    ) -> StepBatch:
        return self.draw([item], _repeat_label(label, 1), keyed_rng.parse_item_key(key), dispatcher)

    def _draw_unkeyed(self, count: int, label: Hashable) -> StepBatch:
        classes = None
        labels = _repeat_label(label, count)
        if labels is not None and self._label_matcher:
            classes = self._label_matcher.match_labels(labels)
        return self.sampler.draw(keyed_rng.generate_random_keys(count), classes)

    def get_dispatcher(self, X: Items, **options: object) -> TransformDispatcher:
        """Return the object that applies this policy's draws to batches like `X`."""
        keywords = self.options | options
        return self._get_cached_dispatcher(self._modality_name or infer_modality_name(X, keywords), keywords)

    def _get_cached_dispatcher(self, modality_name: str, keywords: Keywords) -> TransformDispatcher:
        cache_key = modality_name, repr(keywords)
        dispatcher = self._dispatchers.get(cache_key)
        if dispatcher is None:
            if len(self._dispatchers) >= _MAX_DISPATCHER_COUNT:
                self._dispatchers.clear()
            dispatcher = TransformDispatcher(self.transforms, create_modality(modality_name, keywords))
            self._dispatchers[cache_key] = dispatcher
        return dispatcher

    # Saving

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the policy as a JSON file, atomically. `af.load` reads it.

        Example:
            >>> policy.save("policy.json")
        """
        write_policy_file(self._record, path)

    def export_source(self, target: str) -> str:
        """Return Python source that defines `transform`, an equivalent pipeline that does not need augfit.

        Args:
            target: "albumentations" or "torchvision". Comments in the source name whatever has no equivalent.

        Example:
            >>> Path("transform.py").write_text(policy.export_source("albumentations"))
        """
        modality = create_modality(self._modality_name or "image", self.options)
        if modality.exporter is None:
            raise AugfitError(f"Only image policies can be exported, and this policy is for {modality.name} data.")
        return modality.exporter.export_source(self._record, target)


def load(path: str | os.PathLike[str], transforms: Iterable[TransformLike] | None = ()) -> Policy:
    """Read a policy file of any version. No code from the file is run.

    Args:
        path: A file that `Policy.save` or `augfit learn` wrote.
        transforms: Your own transforms, which the file holds by name only. Built-ins are rebuilt from the file.

    Returns:
        The policy.

    Raises:
        PolicyFileError: If the file is invalid, or names a transform that was not passed.

    Example:
        >>> policy = af.load("policy.json", transforms=[darken])
    """
    return read_policy_file(path, transforms, _create_policy)


def load_for_inspection(path: str | os.PathLike[str]) -> Policy:
    """Read a policy file without the user's transforms. The result can be described, but not applied."""
    return read_policy_file(path, (), _create_policy, allow_missing_transforms=True)


def create_single_step_policy(transforms: list[Transform]) -> Policy:
    return Policy.uniform(transforms, length=1)


def _create_policy(record: PolicyRecord) -> Policy:
    policy = object.__new__(Policy)
    policy.__setstate__(record)
    return policy


def _to_class_names(names: Iterable[Hashable]) -> tuple[Hashable, ...]:
    is_sequence = isinstance(names, Iterable) and not isinstance(names, str | dict | set)
    class_names = tuple(map(to_python_scalar, names)) if is_sequence else ()
    if not class_names or not all(isinstance(name, str | int | float) for name in class_names):
        raise AugfitError(f"The class names must be a list of strings or numbers, not {names!r}.")
    return class_names


def _repeat_label(label: Hashable, count: int) -> LabelArray | None:
    return None if label is None else np.fromiter([label] * count, object, count)


def _parse_indices(indices: ArrayLike | None, item_count: int) -> np.ndarray:
    if indices is None:
        return np.arange(item_count)
    index_array = np.asarray(indices)
    if index_array.shape != (item_count,):
        raise AugfitError(f"There are {item_count} items but indices has shape {index_array.shape}.")
    if item_count and index_array.dtype.kind not in "iu":
        raise AugfitError(f"indices must be integers, not {index_array.dtype}.")
    return index_array


def _to_tensor_like(targets: LabelArray | None, template: Items) -> Items:
    """Return `targets` as a tensor on the device of `template`, if that is a tensor."""
    if not is_tensor(template):
        return targets
    import torch

    return torch.as_tensor(targets, device=template.device)
