"""Filters that remap each channel according to its distribution of values."""

from typing import TYPE_CHECKING

import cv2
import numpy as np

from augfit.core.types import FloatArray
from augfit.image.pixels import FULL_SCALE, Pixels, copy_rounded
from augfit.image.transforms.base import Filter, FilterStep

if TYPE_CHECKING:
    from torch import Tensor

_MAX_LEVEL = 255  # Histograms have 256 bins at every bit depth.


class Autocontrast(Filter):
    """Scale each channel linearly, so that its minimum becomes 0 and its maximum 1. A constant channel is unchanged.

    Example:
        `af.image.Autocontrast()`
    """

    kind = "autocontrast"
    default_group = "color"
    is_spatial = False

    @classmethod
    def apply_to_array(cls, image: Pixels, output: Pixels, step: FilterStep[float]) -> None:
        full_scale = FULL_SCALE[image.dtype]
        planes = cv2.split(image)
        for plane in planes:
            low, high, _, _ = cv2.minMaxLoc(plane)
            if low < high:
                gain = full_scale / (high - low)
                cv2.addWeighted(plane, gain, plane, 0, -low * gain, plane)
        cv2.merge(planes, output)

    @classmethod
    def apply_to_tensor(cls, images: Tensor, steps: FilterStep[FloatArray]) -> Tensor:
        lows = images.amin((2, 3), keepdim=True)
        spans = images.amax((2, 3), keepdim=True) - lows
        return ((images - lows) / spans).where(spans > 0, images)


class Equalize(Filter):
    """Flatten each channel's histogram of 256 levels. The lowest level present becomes 0.

    Example:
        `af.image.Equalize()`
    """

    kind = "equalize"
    is_spatial = False

    @classmethod
    def apply_to_array(cls, image: Pixels, output: Pixels, step: FilterStep[float]) -> None:
        if image.dtype == np.uint8:
            cv2.merge([cv2.equalizeHist(plane) for plane in cv2.split(image)], output)
            return
        full_scale = FULL_SCALE[image.dtype]
        planes = [_equalize_plane(image[:, :, channel], full_scale) for channel in range(image.shape[2])]
        copy_rounded(np.dstack(planes), output)

    @classmethod
    def apply_to_tensor(cls, images: Tensor, steps: FilterStep[FloatArray]) -> Tensor:
        values = images.flatten(2) * _MAX_LEVEL
        pixel_count = values.shape[2]
        levels = values.round().long()
        # One extra bin, so that the highest level has an upper neighbor for interpolation.
        histograms = values.new_zeros(*values.shape[:2], _MAX_LEVEL + 2)
        cumulative_counts = histograms.scatter_add_(2, levels, values.new_ones(()).expand_as(values)).cumsum(2)
        lowest_counts = cumulative_counts.gather(2, levels.amin(2, keepdim=True))
        tables = (cumulative_counts - lowest_counts).clamp(min=0) / (pixel_count - lowest_counts).clamp(min=1)
        lower_levels = values.long()
        equalized = tables.gather(2, lower_levels).lerp(tables.gather(2, lower_levels + 1), values - lower_levels)
        return equalized.where(lowest_counts < pixel_count, images.flatten(2)).view(images.shape)


def _equalize_plane(plane: Pixels, full_scale: float) -> FloatArray:
    levels = plane.clip(0, full_scale) * (_MAX_LEVEL / full_scale)
    cumulative_counts = np.bincount(np.rint(levels).astype(np.intp).ravel(), minlength=_MAX_LEVEL + 1).cumsum()
    lowest_count = cumulative_counts[cumulative_counts > 0][0]
    if lowest_count == plane.size:
        return plane.astype(np.float32)
    table = (cumulative_counts - lowest_count).clip(0) * (full_scale / (plane.size - lowest_count))
    # Interpolation keeps the differences between values within one level.
    return np.asarray(np.interp(levels, np.arange(_MAX_LEVEL + 1), table), np.float32)
