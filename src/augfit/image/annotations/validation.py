"""Checks that an item's annotations have usable shapes and agree with one another."""

from collections.abc import Mapping, Sized
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augfit.core.types import Item
from augfit.data.annotated import Annotated, as_array
from augfit.image.annotations.containers import get_rings
from augfit.utils.errors import AugfitError


def check_annotations(item: Annotated, height: int, width: int, name: str) -> None:
    """Raise AugfitError, which calls the item `name`, if its annotations do not fit an image of this size."""
    if item.mask is not None:
        _check_mask(_read_numbers(item.mask, "mask", name), height, width, name)
    object_count = _check_boxes(_read_numbers(item.boxes, "boxes", name), name)
    if item.polygons is not None:
        _check_polygons(item.polygons, name)
        if item.boxes is not None and len(item.polygons) != object_count:
            raise AugfitError(f"{name} has {len(item.polygons)} polygons for {object_count} boxes.")
        object_count = len(item.polygons)
    keypoints = _read_numbers(item.keypoints, "keypoints", name)
    if keypoints.size:
        _check_keypoints(keypoints, item, name)
    _check_labels(item.box_labels, object_count, "box_labels", "objects", name)
    _check_labels(item.keypoint_labels, len(keypoints), "keypoint_labels", "rows of keypoints", name)


def _read_numbers(value: Item, field_name: str, name: str) -> NDArray[Any]:
    try:
        array = as_array(value)
    except ValueError:
        raise AugfitError(f"{name} has rows of different lengths in its {field_name}.") from None
    if array.dtype.kind not in "biuf" or array.ndim == 0 or array.dtype.itemsize > 8:
        raise AugfitError(f"{name} needs an array of numbers as its {field_name}, not {type(value).__name__}.")
    return array


def _check_mask(mask: NDArray[Any], height: int, width: int, name: str) -> None:
    is_channels_last = mask.ndim == 3 and mask.shape[:2] == (height, width)
    is_empty_list = mask.shape == (0,)
    if mask.shape[-2:] != (height, width) and not is_channels_last and not is_empty_list:
        raise AugfitError(
            f"{name} is {height}x{width}, but its mask has shape {mask.shape}, not (H, W), (K, H, W) or (H, W, C)."
        )


def _check_boxes(boxes: NDArray[Any], name: str) -> int:
    if not boxes.size:
        return 0
    is_valid = boxes.ndim == 2 and boxes.shape[1] in (4, 8) and np.isfinite(boxes).all()
    if not is_valid or (boxes.shape[1] == 4 and (boxes[:, 2:] < boxes[:, :2]).any()):
        raise AugfitError(
            f"{name} needs boxes as finite rows of left, top, right, bottom, or of the 8 coordinates of 4 corners."
        )
    return len(boxes)


def _check_polygons(polygons: Item, name: str) -> None:
    message = f"{name} needs polygons with one entry for each object: a ring of shape (k, 2), or a list of rings."
    try:
        rings = [as_array(ring).astype(float) for polygon in polygons for ring in get_rings(polygon)]
    except TypeError, ValueError, KeyError:
        raise AugfitError(message) from None
    if not all(ring.ndim == 2 and ring.shape[1] == 2 and np.isfinite(ring).all() for ring in rings):
        raise AugfitError(message)


def _check_keypoints(keypoints: NDArray[Any], item: Annotated, name: str) -> None:
    if keypoints.ndim not in (2, 3) or keypoints.shape[-1] not in (2, 3):
        raise AugfitError(f"{name} has keypoints of shape {keypoints.shape}, not (n, 2) or (objects, n, 2).")
    keypoint_count = keypoints.shape[-2]
    if not all(len(pair) == 2 and 0 <= min(pair) <= max(pair) < keypoint_count for pair in item.mirror_pairs):
        raise AugfitError(f"{name} has {keypoint_count} keypoints, so mirror_pairs needs pairs of indices below that.")


def _check_labels(labels: Item, expected_count: int, field_name: str, owner_name: str, name: str) -> None:
    if isinstance(labels, Mapping):
        for key, values in labels.items():
            _check_labels(values, expected_count, f"{field_name}[{key!r}]", owner_name, name)
    elif labels is not None:
        if not isinstance(labels, Sized) or isinstance(labels, str) or getattr(labels, "ndim", 1) == 0:
            raise AugfitError(f"{name} needs a sequence as its {field_name}, not {labels!r}.")
        if len(labels) != expected_count:
            raise AugfitError(f"{name} has {len(labels)} {field_name} for {expected_count} {owner_name}.")
