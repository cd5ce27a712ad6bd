"""Calls an Albumentations, torchvision or Kornia transform on an image and its annotations."""

import copy
import dataclasses
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from augfit.core.types import Item
from augfit.data.annotated import Annotated, as_array
from augfit.data.sample_annotations import SampleConfig
from augfit.image.config import DEFAULT_MIN_VISIBILITY
from augfit.image.image_format import ImageFormat
from augfit.image.samples.buffers import Coordinates
from augfit.image.samples.packed_sample import PackedSample
from augfit.utils.errors import AugfitError

type LibraryTransform = Callable[..., Any]

_PIXEL_CENTER = 0.5  # The keypoints of all three libraries are pixel indices.
_ALBUMENTATIONS_SEED_MODULUS = 2**32
# The names under which the fields of an Annotated form a sample. "image_" marks a field that no box owns.
_SAMPLE_NAMES = {"mask": "mask", "boxes": "boxes", "box_labels": "box_labels", "polygons": "polygons"}


@dataclass(frozen=True)
class Geometry:
    """The annotations of one image, in pixels from its top left corner."""

    planes: NDArray[Any]
    """(K, H, W)."""
    boxes: Coordinates
    """(n, 4), XYXY. A box that a transform removed is NaN."""
    points: Coordinates
    """(m, 2)."""


class AnnotatedPacking:
    """Gives the annotations of an `Annotated` as a `Geometry`, and puts transformed ones back into its fields."""

    def __init__(self, item: Annotated, image_format: ImageFormat, output_format: ImageFormat) -> None:
        self._item = item
        is_per_object = as_array(item.keypoints).ndim == 3
        self._names = _SAMPLE_NAMES | {"keypoints": "keypoints" if is_per_object else "image_keypoints"}
        if is_per_object:
            self._names["keypoint_labels"] = "keypoint_labels"
        sample = {"image": item.image} | {name: getattr(item, field) for field, name in self._names.items()}
        config = SampleConfig("xyxy", item.mirror_pairs, ignore=("box_labels", "keypoint_labels"))
        self._packed = PackedSample(sample, ("image",), image_format, output_format, config)
        packed = self._packed.item if isinstance(self._packed.item, Annotated) else Annotated(item.image)
        self.geometry = Geometry(
            as_array(packed.mask).reshape(-1, *image_format.get_size(item.image)),
            as_array(packed.boxes).reshape(-1, 4),
            as_array(packed.keypoints).reshape(-1, 2),
        )

    def unpack(self, image: Item, geometry: Geometry, image_size: tuple[int, int]) -> Annotated:
        if not isinstance(self._packed.item, Annotated):
            return dataclasses.replace(self._item, image=image)
        boxes = geometry.boxes.clip(0, np.tile(image_size[::-1], 2))
        visible_areas = (boxes[:, 2:] - boxes[:, :2]).prod(1)
        full_areas = (geometry.boxes[:, 2:] - geometry.boxes[:, :2]).prod(1)
        is_kept = (visible_areas > 0) & (visible_areas >= DEFAULT_MIN_VISIBILITY * full_areas)
        transformed = Annotated(
            image,
            mask=geometry.planes,
            boxes=boxes[is_kept],
            box_labels=np.flatnonzero(is_kept),
            keypoints=geometry.points if len(geometry.points) else None,
        )
        sample = self._packed.unpack(transformed, ())
        return dataclasses.replace(
            self._item, image=image, **{field: sample[name] for field, name in self._names.items()}
        )


def call_transform(
    transform: LibraryTransform, library: str, image: Item, geometry: Geometry | None, seed: int
) -> tuple[Item, Geometry | None]:
    """Return the transformed image and geometry. `image` has the type that the library expects.

    torchvision and Kornia draw from the global generators, which the caller seeds.
    """
    if library == "albumentations":
        if hasattr(transform, "set_random_seed"):
            transform.set_random_seed(seed % _ALBUMENTATIONS_SEED_MODULUS)
        if geometry is None:
            return _call_albumentations(transform, image), None
        return _call_albumentations_with_geometry(transform, image, geometry, seed)
    if geometry is None:
        return transform(image), None
    if library == "kornia":
        return _call_kornia_with_geometry(transform, image, geometry)
    if not is_torchvision_v2(transform):
        raise AugfitError(f"{type(transform).__name__} cannot move annotations. Use torchvision.transforms.v2")
    return _call_torchvision_with_geometry(transform, image, geometry)


def is_torchvision_v2(transform: object) -> bool:
    v2 = sys.modules.get("torchvision.transforms.v2")
    return v2 is not None and isinstance(transform, v2.Transform)


def _call_albumentations(transform: LibraryTransform, image: Item) -> Item:
    # A Compose with bbox_params or keypoint_params requires these targets and their label fields.
    empty_targets: dict[str, list[object]] = {}
    for name, processor in getattr(transform, "processors", {}).items():
        empty_targets |= {key: [] for key in (name, *(processor.params.label_fields or ()))}
    return transform(image=image, **(empty_targets if hasattr(transform, "transforms") else {}))["image"]


def _call_albumentations_with_geometry(
    transform: LibraryTransform, image: Item, geometry: Geometry, seed: int
) -> tuple[Item, Geometry]:
    import albumentations

    if len(geometry.boxes) or len(geometry.points):
        transform = _replace_reflection(transform)
    is_compose = isinstance(transform, albumentations.Compose)
    targets: dict[str, NDArray[Any]] = {}
    parameters: dict[str, object] = {}
    if len(geometry.planes):  # float32 is exact for labels, and every OpenCV function takes it.
        targets["masks"] = geometry.planes.astype(np.float32)
    if len(geometry.boxes):
        targets["bboxes"] = np.column_stack([geometry.boxes, np.arange(len(geometry.boxes))])
        parameters["bbox_params"] = albumentations.BboxParams("pascal_voc", clip=True, filter_invalid_bboxes=True)
    if len(geometry.points):
        targets["keypoints"] = np.column_stack([geometry.points - _PIXEL_CENTER, np.arange(len(geometry.points))])
        parameters["keypoint_params"] = albumentations.KeypointParams("xy", remove_invisible=False)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Got processor for")
        pipeline = albumentations.Compose(
            getattr(transform, "transforms", ()) if is_compose else [transform],
            p=getattr(transform, "p", 1) if is_compose else 1,
            seed=seed % _ALBUMENTATIONS_SEED_MODULUS,
            **parameters,
        )
    output = pipeline(image=image, **targets)
    planes = np.stack([as_array(plane) for plane in output["masks"]]) if "masks" in targets else geometry.planes
    boxes = _restore_rows(output.get("bboxes", ()), geometry.boxes.shape)
    points = _restore_rows(output.get("keypoints", ()), geometry.points.shape) + _PIXEL_CENTER
    return output["image"], Geometry(planes, boxes, points)


def _replace_reflection(transform: Item) -> Item:
    """Return a copy that replicates the border, as a policy does: a reflection would show copies of the objects."""
    replaced = copy.copy(transform)
    if getattr(transform, "border_mode", None) in (cv2.BORDER_REFLECT, cv2.BORDER_REFLECT_101):
        replaced.border_mode = cv2.BORDER_REPLICATE
    if hasattr(transform, "transforms"):
        replaced.transforms = list(map(_replace_reflection, transform.transforms))
    return replaced


def _restore_rows(rows: Item, shape: tuple[int, ...]) -> Coordinates:
    """Return `rows` at the indices in their last column. A row that was removed is NaN."""
    indexed_rows = np.asarray(rows, np.float64).reshape(-1, shape[1] + 1)
    restored = np.full(shape, np.nan)
    restored[indexed_rows[:, -1].astype(np.intp)] = indexed_rows[:, :-1]
    return restored


def _call_torchvision_with_geometry(
    transform: LibraryTransform, image: Item, geometry: Geometry
) -> tuple[Item, Geometry]:
    import torch
    from torchvision import tv_tensors

    canvas_size = geometry.planes.shape[1:]
    target: dict[str, Item] = {"labels": torch.arange(len(geometry.boxes))}
    if len(geometry.planes):
        target["masks"] = tv_tensors.Mask(geometry.planes.astype(np.float32))
    if len(geometry.boxes):
        boxes = geometry.boxes.astype(np.float32)
        target["boxes"] = tv_tensors.BoundingBoxes(boxes, format="XYXY", canvas_size=canvas_size, clamping_mode=None)
    if len(geometry.points):
        points = (geometry.points - _PIXEL_CENTER).astype(np.float32)
        target["points"] = tv_tensors.KeyPoints(points, canvas_size=canvas_size)
    image, target = transform(image, target)
    new_boxes = np.full(geometry.boxes.shape, np.nan)
    new_boxes[as_array(target["labels"])] = as_array(target.get("boxes")).reshape(-1, 4)
    new_points = as_array(target.get("points")).reshape(-1, 2) + _PIXEL_CENTER
    return image, Geometry(as_array(target.get("masks", geometry.planes)), new_boxes, new_points)


def _call_kornia_with_geometry(transform: Item, image: Item, geometry: Geometry) -> tuple[Item, Geometry]:
    import torch
    from kornia.augmentation import AugmentationSequential

    corners = geometry.boxes[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 2)
    points = np.concatenate([corners, geometry.points, [[0, 0]]]) - _PIXEL_CENTER  # Kornia needs at least one point.
    planes = geometry.planes if len(geometry.planes) else np.zeros((1, *geometry.planes.shape[1:]))
    pipeline = transform if isinstance(transform, AugmentationSequential) else AugmentationSequential(transform)
    targets = (torch.from_numpy(array.astype(np.float32))[None] for array in (planes, points))
    image, new_planes, new_points = pipeline(image, *targets, data_keys=["input", "mask", "keypoints"])
    moved = as_array(new_points)[0, :-1].astype(np.float64) + _PIXEL_CENTER
    outlines = moved[: len(corners)].reshape(-1, 4, 2)
    boxes = np.hstack([outlines.min(1), outlines.max(1)])
    return image, Geometry(as_array(new_planes)[0, : len(geometry.planes)], boxes, moved[len(corners) :])
