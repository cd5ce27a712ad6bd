"""Classifies the fields beside a sample's image: masks, boxes, keypoints, polygons and per-box fields."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from numbers import Real

import numpy as np

from augfit.core.types import Item, Keywords
from augfit.data.annotated import as_array
from augfit.data.sample_structure import MASK_WORDS, get_tv_tensor_type, is_image
from augfit.data.sample_tree import FieldPath, format_path, get_children, get_field_name, split_words
from augfit.utils.errors import AugfitError

BOX_FORMATS = ("xyxy", "xywh", "cxcywh")
_BOX_COORDINATE_COUNT = 4
BOX_WORDS = frozenset({"box", "boxes", "bbox", "bboxes", "bndbox", "rect", "rects", "roi", "rois"})
_KEYPOINT_WORDS = frozenset(
    {"keypoint", "keypoints", "kpts", "landmark", "landmarks", "joints"}
    | {"point", "points", "center", "centers", "centroid", "centroids"}
)
_POLYGON_WORDS = frozenset({"segmentation", "segmentations", "polygon", "polygons", "contour", "contours"})
_VIEW_WORDS = frozenset({"image", "images", "img", "view", "views"})
_DIRECTION_WORDS = frozenset({"flow", "normals", "disparity"})
LABEL_WORDS = frozenset({"label", "labels", "class", "classes", "category", "categories", "cls"})
# A name that ends in one of these describes boxes or keypoints, and holds no coordinates: "box_scores".
_ATTRIBUTE_WORDS = LABEL_WORDS | {"id", "ids", "score", "scores", "weights", "visible", "visibility", "area", "mode"}
_COORDINATE_NAMES = {
    ("xmin", "ymin", "xmax", "ymax"): "xyxy",
    ("x1", "y1", "x2", "y2"): "xyxy",
    ("x0", "y0", "x1", "y1"): "xyxy",
    ("left", "top", "right", "bottom"): "xyxy",
    ("x", "y", "w", "h"): "xywh",
    ("x", "y", "width", "height"): "xywh",
    ("left", "top", "width", "height"): "xywh",
    ("cx", "cy", "w", "h"): "cxcywh",
    ("xcenter", "ycenter", "width", "height"): "cxcywh",
}


class FieldRole(Enum):
    VIEW = auto()
    """A further image that receives the same transforms as the item."""
    MASK = auto()
    RUN_LENGTH_MASK = auto()
    BOXES = auto()
    KEYPOINTS = auto()
    POLYGON = auto()


_TV_TENSOR_ROLES = {
    "Image": FieldRole.VIEW,
    "Video": FieldRole.VIEW,
    "Mask": FieldRole.MASK,
    "BoundingBoxes": FieldRole.BOXES,
    "KeyPoints": FieldRole.KEYPOINTS,
}


@dataclass(frozen=True)
class AnnotationField:
    role: FieldRole
    path: FieldPath
    coordinate_keys: tuple[Hashable, ...] = ()
    """Where the value is a mapping such as VOC's `bndbox`: the key of each coordinate."""
    box_format: str | None = None
    """The format that the field's name or keys state."""


@dataclass(frozen=True)
class SampleConfig:
    """What the user states about the fields of their samples."""

    box_format: str | None = None
    mirror_pairs: Sequence[tuple[int, int]] = ()
    ignore: Sequence[Hashable] = ()
    """The names of fields, or indices in the sample, that do not depend on the image's geometry."""

    def __post_init__(self) -> None:
        if self.box_format is not None and self.box_format not in BOX_FORMATS:
            raise AugfitError(f"box_format must be one of {', '.join(BOX_FORMATS)}, not {self.box_format!r}.")
        if not isinstance(self.ignore, list | tuple | set):
            raise AugfitError(f"ignore must be a list of field names or indices, not {self.ignore!r}.")


def split_sample_keywords(keywords: Keywords) -> tuple[SampleConfig, Keywords]:
    """Return the configuration that `keywords` hold, and the remaining keywords."""
    names = SampleConfig.__dataclass_fields__
    config = SampleConfig(**{name: value for name, value in keywords.items() if name in names})
    return config, {name: value for name, value in keywords.items() if name not in names}


def get_numeric_shape(value: Item) -> tuple[int, ...] | None:
    """Return the shape of a numeric array, a tensor or a rectangular nested list of numbers. Otherwise None."""
    if hasattr(value, "ndim"):
        return None if getattr(value.dtype, "kind", "f") in "OUSM" else tuple(value.shape)
    if isinstance(value, list) and not value:
        return (0,)
    first = value
    while isinstance(first, list | tuple) and first:
        first = first[0]
    if first is value or not isinstance(first, Real):
        return None
    try:
        array = np.asarray(value)
    except ValueError, TypeError:
        return None
    return array.shape if array.dtype.kind in "biuf" else None


def find_mask_axis(shape: tuple[int, ...], image_size: tuple[int, int]) -> int | None:
    """Return the axis of `shape` at which the image's (height, width) stands, or None if it does not."""
    if shape[-2:] == image_size:
        return len(shape) - 2
    return 0 if len(shape) == 3 and shape[:2] == image_size else None


@dataclass(frozen=True)
class AnnotationFinder:
    """Finds every field of a sample that depends on the geometry of its image, or refuses the sample."""

    item_path: FieldPath
    image_size: tuple[int, int]
    config: SampleConfig

    def find_fields(self, node: Item, path: FieldPath = ()) -> Iterator[AnnotationField]:
        if path == self.item_path or node is None or isinstance(node, str | bytes | Real) or self._is_ignored(path):
            return
        words = split_words(get_field_name(path))
        tensor_type = get_tv_tensor_type(node)
        if tensor_type in _TV_TENSOR_ROLES:
            yield AnnotationField(_TV_TENSOR_ROLES[tensor_type], path)
        elif (shape := get_numeric_shape(node)) is not None:
            if role := self._classify_array(node, shape, path, words):
                yield AnnotationField(role, path, box_format=next((w for w in words if w in BOX_FORMATS), None))
        elif hasattr(node, "getbands"):
            if node.size[::-1] != self.image_size:
                raise self._create_refusal(path, f"is an image of size {node.size[::-1]}")
            yield AnnotationField(_classify_image(words), path)
        elif isinstance(node, Mapping) and "counts" in node and "size" in node:
            yield AnnotationField(FieldRole.RUN_LENGTH_MASK, path)
        else:
            yield from self._find_nested_fields(node, path, words)

    def _find_nested_fields(self, node: Item, path: FieldPath, words: tuple[str, ...]) -> Iterator[AnnotationField]:
        children = dict(enumerate(node)) if isinstance(node, np.ndarray) and node.ndim else get_children(node)
        if is_image(node) or (not children and any(hasattr(node, name) for name in ("boxes", "gt_boxes", "masks"))):
            raise self._create_refusal(path, f"is a {type(node).__name__}, which augfit cannot rebuild")
        field = _find_coordinate_keys(children, path, words) if not isinstance(node, list) else None
        if field is not None and not any(self._is_ignored((*path, key)) for key in field.coordinate_keys):
            yield field
        for key, child in children.items():
            if field is None or key not in field.coordinate_keys:
                yield from self.find_fields(child, (*path, key))

    def _classify_array(
        self, value: Item, shape: tuple[int, ...], path: FieldPath, words: tuple[str, ...]
    ) -> FieldRole | None:
        if not shape:
            return None
        if _has_coordinate_word(words, BOX_WORDS):
            if shape[-1] != 4 and 0 not in shape:
                raise self._create_refusal(path, f"has shape {shape}, but boxes need 4 columns")
            return FieldRole.BOXES
        if _has_coordinate_word(words, _KEYPOINT_WORDS):
            return None if 0 in shape else FieldRole.KEYPOINTS
        if find_mask_axis(shape, self.image_size) is not None:
            if _DIRECTION_WORDS.intersection(words):
                raise self._create_refusal(path, "holds directions, whose values would have to rotate with the image")
            return _classify_image(words)
        if 0 in shape or shape[1:] == (1,):
            return None
        is_polygon = len(shape) == 1 or shape[-1] == 2 or isinstance(value, list)
        if _has_coordinate_word(words, _POLYGON_WORDS) and is_polygon and shape[-1] % 2 == 0:
            return FieldRole.POLYGON
        if not words and shape[-1] == 4 and len(shape) <= 2 and self.config.box_format:
            return FieldRole.BOXES
        if not words and shape[-1] == 4 and (len(shape) == 2 or self._may_contain_coordinates(value)):
            raise self._create_refusal(path, f"has shape {shape} and may hold boxes. If it does, pass box_format=")
        if not words and len(shape) == 1 and self._may_contain_coordinates(value):
            raise self._create_refusal(path, 'may hold keypoints. If it does, put it in a dict under "keypoints"')
        if len(shape) > 1:
            raise self._create_refusal(path, f"has shape {shape}")
        return None

    def _may_contain_coordinates(self, value: Item) -> bool:
        """Return whether a vector can be two or more points in the image. Values up to 1 are soft or one-hot labels."""
        vector = as_array(value)
        is_even = vector.ndim == 1 and len(vector) >= 4 and len(vector) % 2 == 0
        return is_even and bool(vector.min() >= 0 and 1 < vector.max() <= max(self.image_size))

    def _is_ignored(self, path: FieldPath) -> bool:
        return bool(path) and path[-1] in self.config.ignore and (len(path) == 1 or isinstance(path[-1], str))

    def _create_refusal(self, path: FieldPath, cause: str) -> AugfitError:
        ignored_key = get_field_name(path) or path[0]
        return AugfitError(
            f"{format_path(path)} {cause}. It would not follow the image of size {self.image_size}. "
            "Make it a tv_tensor or a field of af.image.Annotated. If it does not depend on the image's geometry, "
            f"pass ignore=[{ignored_key!r}] to wrap or to the adapter."
        )


def has_only_labels(sample: Item, item_path: FieldPath) -> bool:
    """Return whether the item's siblings are scalars, and too few for the coordinates of a box. It is a fast test."""
    if len(item_path) != 1 or not 0 < len(sample) <= _BOX_COORDINATE_COUNT:
        return not item_path
    values = sample.values() if isinstance(sample, Mapping) else sample
    return (
        sum(isinstance(value, int | float | str) or getattr(value, "ndim", 1) == 0 for value in values)
        == len(sample) - 1
    )


def _has_coordinate_word(words: tuple[str, ...], role_words: frozenset[str]) -> bool:
    return bool(role_words.intersection(words)) and words[-1] not in _ATTRIBUTE_WORDS and words[0] != "num"


def _classify_image(words: tuple[str, ...]) -> FieldRole:
    is_view = _VIEW_WORDS.intersection(words) and not MASK_WORDS.intersection(words)
    return FieldRole.VIEW if is_view else FieldRole.MASK


def _find_coordinate_keys(
    children: Mapping[Hashable, Item], path: FieldPath, words: tuple[str, ...]
) -> AnnotationField | None:
    """Return the field of a mapping that has one key for each coordinate, such as VOC's `bndbox`."""
    keys_by_name = {
        "".join(word for word in split_words(key) if word not in BOX_WORDS): key
        for key, value in children.items()
        if isinstance(key, str) and not is_image(value)
    }
    for names, box_format in _COORDINATE_NAMES.items():
        if all(name in keys_by_name for name in names):
            return AnnotationField(FieldRole.BOXES, path, tuple(keys_by_name[name] for name in names), box_format)
    if "x" in keys_by_name and "y" in keys_by_name and (_KEYPOINT_WORDS | _POLYGON_WORDS).intersection(words):
        return AnnotationField(FieldRole.KEYPOINTS, path, (keys_by_name["x"], keys_by_name["y"]))
    return None
