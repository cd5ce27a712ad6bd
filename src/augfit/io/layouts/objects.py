"""What the object detection layouts, YOLO and COCO, share."""

import warnings
from dataclasses import replace

import numpy as np

from augfit.core.types import FloatArray
from augfit.data.annotated import Annotated
from augfit.io.file_dataset import FileDataset
from augfit.utils.errors import UnreadableError

_BORDER_TOLERANCE = 1.0
"""Pixels by which rounding in annotation tools commonly crosses the border."""


class ObjectDataset(FileDataset):
    """Items are Annotated, in pixels, and their `box_labels` are indices into `classes`."""

    def _load_source(self, index: int) -> Annotated:
        """Return the item with `box_labels` replaced by object indices, which tell the writer what a copy kept."""
        item: Annotated = self.load_item(index)
        return replace(item, box_labels=np.arange(len(item.boxes)))


def clip_boxes(boxes: FloatArray, size: tuple[int, int], source: str) -> FloatArray:
    """Return (n, 4) `boxes` within an image of `size`. Warn if one is clipped, and raise if one is outside."""
    limits = np.tile(size, 2)
    if not np.isfinite(boxes).all() or (boxes[:, 2:] < boxes[:, :2]).any():
        raise UnreadableError(f"{source} has a box of negative or undefined size.")
    is_outside = ((boxes[:, :2] >= size) | (boxes[:, 2:] < 0)).any(axis=1)
    if is_outside.any():
        raise UnreadableError(f"{source}: object {is_outside.argmax() + 1} lies outside its {size[0]}x{size[1]} image.")
    is_crossing = ((boxes < -_BORDER_TOLERANCE) | (boxes > limits + _BORDER_TOLERANCE)).any(axis=1)
    if is_crossing.any():
        object_number = is_crossing.argmax() + 1
        warnings.warn(
            f"{source}: object {object_number} reaches outside its {size[0]}x{size[1]} image, and is clipped.",
            stacklevel=1,
        )
    return boxes.clip(0, limits)


def compute_bounding_box(points: FloatArray) -> FloatArray:
    """Return left, top, right and bottom of (k, 2) `points`."""
    return np.concatenate([points.min(axis=0), points.max(axis=0)])
