"""An image with its mask, boxes, polygons and keypoints."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augfit.core.transform import is_tensor
from augfit.core.types import Item


@dataclass(frozen=True, eq=False)
class Annotated:
    """An image whose annotations follow its geometry.

    Coordinates are (x, y) from the image's top left corner, so the first pixel's center is (0.5, 0.5). Every field
    except `image` may be None or empty, and is returned as the array, tensor or list that it was.

    Attributes:
        image: An array, a tensor or a PIL image; with `frames=True`, a clip.
        mask: (H, W), (..., H, W) or (H, W, C) of any dtype, or a PIL image. It is never interpolated. A stack
            (K, H, W) with one mask for each object loses the masks of dropped objects.
        boxes: (n, 4) as left, top, right, bottom, or (n, 8) as the corners of rotated boxes. Upright boxes are clipped
            to the image. An object is dropped if less than the policy's `min_visibility` of it stays in view.
        box_labels: One entry for each object, or a dict of such sequences. An entry is dropped with its object.
        keypoints: (n, 2) or (objects, n, 2). A point of (n, 2) that leaves the image is dropped. Where its index has a
            meaning (there are `mirror_pairs`, or an object axis), it becomes NaN. An optional third column is COCO's
            visibility: such a point becomes (0, 0, 0) instead.
        keypoint_labels: One entry for each row of `keypoints`, or a dict of such sequences.
        mirror_pairs: Indices of left and right keypoints, which are swapped in a mirror image.
        polygons: For each object, a ring of shape (k, 2) or a list of rings. They are clipped to the image.
        normalized: Whether coordinates are fractions of the width and height. With None, a field holds fractions if
            it has only floats from 0 to 1.
        keep_outside: Whether keypoints that leave the image keep their coordinates.

    Example:
        >>> item = af.image.Annotated(np.zeros((8, 10, 3), np.uint8), boxes=[[1, 2, 4, 6]], box_labels=["cat"])
        >>> af.image.FlipHorizontal()(item).boxes
        [[6.0, 2.0, 9.0, 6.0]]
    """

    image: Item
    mask: Item = None
    boxes: Item = None
    box_labels: Item = None
    keypoints: Item = None
    keypoint_labels: Item = None
    mirror_pairs: Sequence[tuple[int, int]] = ()
    _: KW_ONLY
    polygons: Item = None
    normalized: bool | None = None
    keep_outside: bool = False

    @property
    def has_coordinates(self) -> bool:
        """Whether objects are annotated by boxes, polygons or keypoints, even if this image has none."""
        return self.boxes is not None or self.polygons is not None or self.keypoints is not None


def get_image(item: Item) -> Item:
    return item.image if isinstance(item, Annotated) else item


def as_array(value: object) -> NDArray[Any]:
    """Return an annotation as an array. None gives an empty one."""
    if is_tensor(value):
        tensor: Item = value
        is_half_precision = tensor.is_floating_point() and tensor.element_size() < 4  # NumPy has no bfloat16.
        return np.asarray((tensor.float() if is_half_precision else tensor).numpy(force=True))
    return np.asarray([] if value is None else value)
