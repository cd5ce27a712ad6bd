"""Erosion and dilation with a disk, in time nearly proportional to the pixel count."""

import functools
import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import cv2
import numpy as np
from numpy.typing import NDArray

from augfit.core.types import FloatArray
from augfit.image.pixels import Pixels
from augfit.image.transforms.base import Filter, FilterStep, compute_length_scale

if TYPE_CHECKING:
    from torch import Tensor

_MAX_EXACT_RADIUS = 24  # Reached at 768 px. An exact disk costs its area for each pixel, so larger ones are polygons.
# The polygon has 16 edges, tangent to the disk. These are their lengths, in steps of their direction, over the radius.
_DIAGONAL_STEPS = 0.229
_OBLIQUE_STEPS = 0.178


class Erode(Filter):
    """Replace each value with the minimum within 1 unit.

    Example:
        `af.image.Erode()`
    """

    kind = "erode"

    @classmethod
    def apply_to_array(cls, image: Pixels, output: Pixels, step: FilterStep[float]) -> None:
        _reduce_array_over_disk(image, output, cv2.MORPH_ERODE, np.minimum)

    @classmethod
    def apply_to_tensor(cls, images: Tensor, steps: FilterStep[FloatArray]) -> Tensor:
        return -_dilate_tensor(-images)


class Dilate(Filter):
    """Replace each value with the maximum within 1 unit.

    Example:
        `af.image.Dilate()`
    """

    kind = "dilate"

    @classmethod
    def apply_to_array(cls, image: Pixels, output: Pixels, step: FilterStep[float]) -> None:
        _reduce_array_over_disk(image, output, cv2.MORPH_DILATE, np.maximum)

    @classmethod
    def apply_to_tensor(cls, images: Tensor, steps: FilterStep[FloatArray]) -> Tensor:
        return _dilate_tensor(images)


@functools.lru_cache(256)
def _get_radius(shorter_side: int) -> int:
    return round(float(compute_length_scale(shorter_side)))


@functools.cache
def _create_disk(radius: int) -> NDArray[np.uint8]:
    squares = np.arange(-radius, radius + 1) ** 2
    return (squares[:, None] + squares <= radius**2).astype(np.uint8)


def _generate_polygon_windows(radius: int) -> Iterator[tuple[tuple[slice, slice], tuple[slice, slice]]]:
    """Yield pairs of (rows, columns) windows. Combining each pair in turn reduces an image over the polygon.

    The polygon is the Minkowski sum of 8 segments, and each segment is built by doubling, in a logarithmic number of
    passes. The image loses `radius` pixels on every side.
    """
    diagonal_count = round(_DIAGONAL_STEPS * radius)
    oblique_count = round(_OBLIQUE_STEPS * radius)
    axial_count = 2 * radius - 2 * diagonal_count - 6 * oblique_count
    step_counts = dict.fromkeys([(1, 0), (0, 1)], axial_count)
    step_counts |= dict.fromkeys([(1, 1), (1, -1)], diagonal_count)
    step_counts |= dict.fromkeys([(2, 1), (2, -1), (1, 2), (1, -2)], oblique_count)
    for (row_step, column_step), step_count in step_counts.items():
        for doubling in range(math.ceil(math.log2(step_count + 1))):
            shift = min(2**doubling, step_count + 1 - 2**doubling)
            first_rows, second_rows = _create_shifted_slices(shift * row_step)
            first_columns, second_columns = _create_shifted_slices(shift * column_step)
            yield (first_rows, first_columns), (second_rows, second_columns)


def _create_shifted_slices(shift: int) -> tuple[slice, slice]:
    leading, trailing = slice(-abs(shift) or None), slice(abs(shift), None)
    return (leading, trailing) if shift >= 0 else (trailing, leading)


def _reduce_array_over_disk(
    image: Pixels, output: Pixels, operation: int, combine: Callable[[Pixels, Pixels], Pixels]
) -> None:
    radius = _get_radius(min(image.shape[:2]))
    if radius <= _MAX_EXACT_RADIUS:
        cv2.morphologyEx(image, operation, _create_disk(radius), output, borderType=cv2.BORDER_REPLICATE)
        return
    result = np.atleast_3d(cv2.copyMakeBorder(image, radius, radius, radius, radius, cv2.BORDER_REPLICATE))
    for first, second in _generate_polygon_windows(radius):
        result = combine(result[first], result[second])
    output[...] = result


def _dilate_tensor(images: Tensor) -> Tensor:
    import torch
    from torch.nn import functional as F

    radius = _get_radius(min(images.shape[2:]))
    if radius > _MAX_EXACT_RADIUS:
        images = F.pad(images, [radius] * 4, mode="replicate")
        for first, second in _generate_polygon_windows(radius):
            images = torch.maximum(images[..., *first], images[..., *second])
        return images
    # A disk is a union of centered rectangles, and the maximum over each is a pooling.
    row_widths = _create_disk(radius).sum(1)
    rectangles = [(int(np.count_nonzero(row_widths >= width)), width) for width in np.unique(row_widths).tolist()]
    maxima = (F.max_pool2d(images, (height, width), 1, (height // 2, width // 2)) for height, width in rectangles)
    return functools.reduce(torch.maximum, maxima)
