"""Which field of a sample is the item and which is the label. `sample_annotations` classifies the others.

A sample is a bare item, a tuple or list `(item, target, ...)`, a named tuple, or a mapping.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from augfit.core.hooks import Hook
from augfit.core.labels import to_python_scalar
from augfit.core.types import Item, Items
from augfit.data.annotated import Annotated
from augfit.data.sample_tree import FieldPath, get_children, get_value, split_words

ITEM_KEYS = {
    "image": ("image", "img", "pixel_values", "video"),
    "text": ("text", "sentence"),
    "signal": ("audio", "waveform", "signal", "input_values"),
}
LABEL_KEYS = ("label", "labels", "target", "fine_label", "class", "y")
MASK_WORDS = frozenset({"mask", "masks", "label", "labels", "annotation", "segmentation", "seg", "depth", "trimap"})
CLASS_LABEL_UNLABELED = -1
"""The value of a Hugging Face ClassLabel for a sample that has no label."""
AUDIO_READER_HOOK = Hook[Callable[[Item], Item]]()
"""Converts the value of a Hugging Face Audio column to a clip with its sample rate."""
_ANNOTATION_TENSOR_TYPES = ("Mask", "BoundingBoxes", "KeyPoints")


class SampleLayout(NamedTuple):
    item_path: FieldPath
    """Empty for a bare item."""
    target_path: FieldPath | None


_BARE_LAYOUT = SampleLayout((), None)
_PAIR_LAYOUT = SampleLayout((0,), (1,))


def is_labeled_pair(sample: Item) -> bool:
    """Return whether `sample` is a plain `(item, class label)` tuple, which needs no further inspection."""
    return type(sample) is tuple and len(sample) == 2 and isinstance(sample[1], int | str)


def find_layout(sample: Item, modality_name: str | None = None) -> SampleLayout:
    """Locate the item and the target of `sample`. `modality_name` is None where the modality is not yet known."""
    if is_labeled_pair(sample) and not isinstance(sample[0], Mapping):
        return _PAIR_LAYOUT
    if isinstance(sample, Mapping):
        return _find_mapping_layout(sample, modality_name)
    is_list_sample = isinstance(sample, list) and _is_list_sample(sample, modality_name)
    if not is_list_sample and not (isinstance(sample, tuple) and sample):
        return _BARE_LAYOUT
    keys = list(get_children(sample))
    item_path: FieldPath = (keys[0],)
    if modality_name == "image" and not is_image(sample[0]) and not is_image_sequence(sample[0]):
        item_path = next(_find_images(sample, ()), item_path)
    other_keys = [key for key in keys if key != item_path[0]]
    target_key = next((key for key in [*LABEL_KEYS, *other_keys] if key in other_keys), None)
    return SampleLayout(item_path, None if target_key is None else (target_key,))


def get_label(sample: Item, layout: SampleLayout) -> Item | None:
    """Return the class label of `sample` as a Python scalar, or None if its target is not one label."""
    if layout.target_path is None:
        return None
    target = get_value(sample, layout.target_path)
    if isinstance(target, tuple) and any(map(is_image, target)):  # torchvision's (category, segmentation) targets.
        target = target[0]
    is_scalar = isinstance(target, int | float | str) or getattr(target, "shape", None) in ((), (1,))
    return to_python_scalar(target) if is_scalar else None


def split_samples(samples: Sequence[Item], modality_name: str | None = None) -> tuple[list[Item], list[Item] | None]:
    """Return the items of `samples`, and their labels if every sample has exactly one."""
    layouts = [find_layout(sample, modality_name) for sample in samples]
    items = [get_value(sample, layout.item_path) for sample, layout in zip(samples, layouts, strict=True)]
    items = [AUDIO_READER_HOOK.get_implementation()(item) if is_audio_value(item) else item for item in items]
    labels = list(map(get_label, samples, layouts, strict=True))
    return items, None if not labels or any(label is None for label in labels) else labels


def get_targets(samples: Sequence[Item], modality_name: str | None = None) -> list[Item] | None:
    """Return the target of each sample as it is (a label, a vector, a mask), or None if a sample has none."""
    targets = []
    for sample in samples:
        target_path = find_layout(sample, modality_name).target_path
        if target_path is None:
            return None
        targets.append(get_value(sample, target_path))
    return targets


def is_audio_value(value: Item) -> bool:
    """Return whether `value` comes from a Hugging Face Audio column: a mapping, or a torchcodec decoder."""
    if isinstance(value, Mapping):
        return "array" in value and "sampling_rate" in value
    return hasattr(value, "get_all_samples")


def is_image(value: Item) -> bool:
    """Return whether `value` can be an image: a PIL image, an undecoded file, `Annotated`, or a 2-D to 4-D array."""
    if hasattr(value, "ndim"):
        return 2 <= value.ndim <= 4 and get_tv_tensor_type(value) not in _ANNOTATION_TENSOR_TYPES
    return hasattr(value, "getbands") or hasattr(value, "is_lazy_image") or isinstance(value, Annotated)


def is_image_sequence(value: Item) -> bool:
    """Return whether `value` lists images with equal channels and dtype, as a clip or a batch does."""
    if not isinstance(value, list | tuple) or not value or not all(map(is_image, value)):
        return False
    formats = {(getattr(image, "ndim", 0), getattr(image, "dtype", None), _get_bands(image)) for image in value}
    return len(formats) == 1


def get_tv_tensor_type(value: object) -> str:
    """Return the name of the torchvision `tv_tensors` class of `value`, or the empty string."""
    bases = type(value).__mro__
    return next((base.__name__ for base in bases if base.__module__.startswith("torchvision.tv_tensors")), "")


def get_class_names(dataset: Items) -> list[str] | None:
    """Return the names that the integer labels of `dataset` index: ImageFolder's classes, or a ClassLabel's names."""
    source = _get_source_dataset(dataset)
    if hasattr(source, "cumulative_sizes"):  # A torch ConcatDataset.
        first_names, *other_names = map(get_class_names, source.datasets)
        return first_names if all(names == first_names for names in other_names) else None
    if getattr(source, "target_transform", None) is not None:  # It may renumber the labels.
        return None
    names = getattr(get_label_feature(source), "names", None) or getattr(source, "classes", None)
    if not hasattr(names, "__len__") or names is None or not len(names):
        return None
    return [str(name) for name in names] if all(isinstance(name, str) for name in names) else None


def get_unlabeled_value(dataset: Items) -> int | None:
    """Return the label that marks a sample of `dataset` as unlabeled, or None if it has no such label."""
    return CLASS_LABEL_UNLABELED if hasattr(get_label_feature(_get_source_dataset(dataset)), "names") else None


def get_label_feature(dataset: Items) -> object:
    """Return the feature type of the label column of a Hugging Face dataset, or None."""
    features = getattr(dataset, "features", None)
    if not isinstance(features, Mapping):
        return None
    return next((features[key] for key in LABEL_KEYS if key in features), None)


def _get_source_dataset(dataset: Items) -> Items:
    """Return the dataset below any number of torch Subsets."""
    while hasattr(dataset, "indices") and hasattr(dataset, "dataset"):
        dataset = dataset.dataset
    return dataset


def _find_mapping_layout(sample: Mapping[object, Item], modality_name: str | None) -> SampleLayout:
    target_path = next(((key,) for key in LABEL_KEYS if key in sample), None)
    if modality_name is not None and modality_name in ITEM_KEYS:
        item_keys = ITEM_KEYS[modality_name]
    elif modality_name is None and target_path:
        item_keys = (*ITEM_KEYS["image"], *ITEM_KEYS["signal"], *ITEM_KEYS["text"])
    else:  # An unlabeled mapping with a "text" key may be the user's own item.
        item_keys = ITEM_KEYS["image"]
    item_path: FieldPath | None = next(((key,) for key in item_keys if key in sample), None)
    if item_path is None and modality_name == "image":
        item_path = next(_find_images(sample, ()), None)
    elif item_path is None and modality_name is None and target_path:
        item_path = next(((key,) for key, value in sample.items() if hasattr(value, "getbands")), None)
    return _BARE_LAYOUT if item_path is None else SampleLayout(item_path, target_path)


def _is_list_sample(sample: list[Item], modality_name: str | None) -> bool:
    """Return whether the list is `[image, target, ...]`, and not an item that consists of equal parts."""
    return modality_name in (None, "image") and any(map(is_image, sample[:1])) and not is_image_sequence(sample)


def _find_images(node: Item, path: FieldPath) -> Iterator[FieldPath]:
    """Yield the paths of the images below `node`. Color images precede 2-D ones, which may be masks or boxes."""
    children = get_children(node)
    image_keys = [key for key, child in children.items() if is_image(child) and not _is_mask_name(key)]
    for key in sorted(image_keys, key=lambda key: _is_single_channel(children[key])):
        yield (*path, key)
    for key, child in children.items():
        yield from _find_images(child, (*path, key))


def _is_mask_name(key: object) -> bool:
    return isinstance(key, str) and not MASK_WORDS.isdisjoint(split_words(key))


def _is_single_channel(image: Item) -> bool:
    return getattr(image, "ndim", None) == 2 or len(_get_bands(image)) == 1


def _get_bands(image: Item) -> tuple[str, ...]:
    return tuple(image.getbands()) if hasattr(image, "getbands") else ()
