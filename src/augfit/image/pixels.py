"""The array format that OpenCV works on, and conversions within it."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

type Pixels = NDArray[Any]
"""(height, width, channels): uint8, uint16, or float32 from 0 to 1. With 2 or 4 channels, the last is alpha."""
type PixelDtype = np.dtype[Any]

UINT8: PixelDtype = np.dtype(np.uint8)
UINT16: PixelDtype = np.dtype(np.uint16)
FLOAT32: PixelDtype = np.dtype(np.float32)
FULL_SCALE = {UINT8: 255.0, UINT16: 65535.0, FLOAT32: 1.0}
OPENCV_DEPTHS = {UINT8: cv2.CV_8U, UINT16: cv2.CV_16U, FLOAT32: cv2.CV_32F}
MAX_SIDE = 30_000  # OpenCV's warps address pixels with 16-bit integers.
MAX_CHANNELS = 128  # OpenCV's limit.
MAX_SCALAR_CHANNELS = 4  # OpenCV's limit in functions that take or return a color, and in area resizing.
LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114])  # ITU-R BT.601, as in Pillow.


def count_color_channels(channel_count: int) -> int:
    """Return the number of channels that are not alpha."""
    return channel_count - 1 if channel_count in (2, 4) else channel_count


def resize_by_area(pixels: Pixels, height: int, width: int) -> Pixels:
    """Return `pixels` at this size, averaged over areas. An image of the right size is returned as it is."""
    if pixels.shape[:2] == (height, width):
        return pixels
    starts = range(0, pixels.shape[2], MAX_SCALAR_CHANNELS)
    groups = [pixels[:, :, start : start + MAX_SCALAR_CHANNELS] for start in starts]
    resized = [cv2.resize(group, (width, height), interpolation=cv2.INTER_AREA) for group in groups]
    return np.atleast_3d(resized[0]) if len(resized) == 1 else np.dstack(resized)


def downscale_by_factor(pixels: Pixels, x_factor: int, y_factor: int) -> Pixels:
    """Return the means of blocks of `y_factor` x `x_factor` pixels. Incomplete blocks are dropped."""
    height = pixels.shape[0] // y_factor
    width = pixels.shape[1] // x_factor
    pixels = pixels[: height * y_factor, : width * x_factor]
    if x_factor % 2 == 0 and y_factor % 2 == 0:
        # OpenCV vectorizes only a factor of 2, which is four times faster than any other.
        pixels = resize_by_area(pixels, len(pixels) // 2, pixels.shape[1] // 2)
    if pixels.shape[:2] == (3 * height, 3 * width):
        # For the next most common factor, a box filter and subsampling take half the time.
        averaged = cv2.blur(pixels, (3, 3))
        return np.atleast_3d(cv2.resize(averaged, (width, height), interpolation=cv2.INTER_NEAREST_EXACT))
    return resize_by_area(pixels, height, width)


def convert_channels(pixels: Pixels, channel_count: int) -> Pixels:
    """Return `pixels` with `channel_count` channels: gray is repeated, RGB becomes luma, and new alpha is opaque."""
    if pixels.shape[2] == channel_count:
        return pixels
    result = np.full((*pixels.shape[:2], channel_count), FULL_SCALE[pixels.dtype], pixels.dtype)
    source_count = count_color_channels(pixels.shape[2])
    target_count = count_color_channels(channel_count)
    if source_count == 1:
        result[:, :, :target_count] = pixels[:, :, :1]
    elif source_count == 3 and target_count == 1:
        result[:, :, 0] = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    else:
        shared_count = min(source_count, target_count)
        result[:, :, :shared_count] = pixels[:, :, :shared_count]
    if source_count < pixels.shape[2] and target_count < channel_count:
        result[:, :, -1] = pixels[:, :, -1]
    return result


def convert_dtype(pixels: Pixels, dtype: PixelDtype) -> Pixels:
    """Return `pixels` rescaled to the full scale of `dtype`."""
    if pixels.dtype == dtype:
        return pixels
    result = np.empty(pixels.shape, dtype)
    copy_rounded(pixels * np.float32(FULL_SCALE[dtype] / FULL_SCALE[pixels.dtype]), result)
    return result


def copy_rounded(values: NDArray[np.floating], output: Pixels) -> None:
    """Copy float32 `values` to the contiguous `output`. For an integer dtype they are rounded and clipped."""
    cv2.addWeighted(values, 1, values, 0, 0, output, OPENCV_DEPTHS[output.dtype])
