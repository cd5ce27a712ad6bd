"""The resize pass in OpenCV: it reads only the region and the resolution that an item's first warp needs."""

import math

import cv2
import numpy as np
from PIL import Image

from augfit.core.types import FloatArray
from augfit.image.backends.opencv_warps import resample_bilinear
from augfit.image.coordinate_maps import Bounds, CoordinateMap
from augfit.image.lazy_jpeg import LazyJpeg
from augfit.image.pil_images import read_8_bit_image
from augfit.image.pixels import Pixels, downscale_by_factor

type ResizeSource = Pixels | Image.Image | LazyJpeg
"""A PIL image must have one of the REDUCIBLE_PIL_MODES."""

REDUCIBLE_PIL_MODES = ("L", "RGB")  # In other modes, Pillow's reduction weights colors by their alpha.
_MAX_REMAINING_SCALE = 3  # Blocks are square, as version 1 policies expect, unless one axis shrinks this much more.
_REGION_MARGIN = 2  # In reduced pixels: one for bilinear interpolation, and one for the antialiasing filter.
_MIN_FILTERED_SCALE = 1.2  # Below it, bilinear interpolation alone removes nearly all aliasing.


def select_reduction_factors(x_scale: float, y_scale: float) -> tuple[int, int]:
    """Return the block size by which a source is averaged before a warp, which alone would skip pixels."""
    common_factor = max(1, int(min(x_scale, y_scale)))
    x_factor, y_factor = (
        int(scale) if scale >= _MAX_REMAINING_SCALE * common_factor else common_factor for scale in (x_scale, y_scale)
    )
    return x_factor, y_factor


def resample_source(
    source: ResizeSource,
    coordinate_map: CoordinateMap,
    x_scale: float,
    y_scale: float,
    output: Pixels,
    border: int,
) -> None:
    """Warp `source` into a smaller or larger `output`. Where the scale is 2 or more, the source is averaged first."""
    is_decoded_reduced = False
    if isinstance(source, LazyJpeg):
        reduction = source.select_reduction(min(x_scale, y_scale))
        coordinate_map = coordinate_map.compose(source.get_pixel_matrix(reduction))
        x_scale, y_scale = (y_scale, x_scale) if source.is_transposed else (x_scale, y_scale)
        x_scale, y_scale = x_scale / reduction, y_scale / reduction
        _, top, _, bottom = coordinate_map.compute_bounds()
        margin = (_REGION_MARGIN + 1) * math.ceil(y_scale)
        source = source.decode(reduction, row_count=math.ceil(max(bottom, -top)) + margin)
        is_decoded_reduced = reduction > 1
    x_factor, y_factor = select_reduction_factors(x_scale, y_scale)
    if x_factor > 1 or y_factor > 1 or is_decoded_reduced:
        source, matrix = _reduce_region(source, coordinate_map.compute_bounds(), x_factor, y_factor)
        coordinate_map = coordinate_map.compose(matrix)
    elif isinstance(source, Image.Image):
        source = read_8_bit_image(source)
    if is_decoded_reduced:
        # A decoder reduces only by powers of 2, so the remaining scale can be near 2, where a warp skips pixels.
        source = _apply_low_pass(source, x_scale / x_factor, y_scale / y_factor)
    resample_bilinear(coordinate_map, source, output, border)


def _reduce_region(
    image: Pixels | Image.Image, bounds: Bounds, x_factor: int, y_factor: int
) -> tuple[Pixels, FloatArray]:
    """Return the block means of the region that a warp reads, and the map from `image` to them."""
    height, width = (image.height, image.width) if isinstance(image, Image.Image) else image.shape[:2]
    left, right = _find_block_range(bounds.left, bounds.right, width, x_factor)
    top, bottom = _find_block_range(bounds.top, bounds.bottom, height, y_factor)
    box = left * x_factor, top * y_factor, right * x_factor, bottom * y_factor
    if isinstance(image, Image.Image):
        # This avoids a copy of the full-size image into an array.
        reduced = read_8_bit_image(image.reduce((x_factor, y_factor), box))
    else:
        reduced = downscale_by_factor(image[box[1] : box[3], box[0] : box[2]], x_factor, y_factor)
    matrix = np.array(
        [[1 / x_factor, 0, (1 / x_factor - 1) / 2 - left], [0, 1 / y_factor, (1 / y_factor - 1) / 2 - top]]
    )
    return reduced, matrix


def _find_block_range(low: float, high: float, side: int, factor: int) -> tuple[int, int]:
    """Return the range of blocks that covers the pixels from `low` to `high`, and their reflections at both edges."""
    block_count = side // factor
    first = math.floor(low / factor) - _REGION_MARGIN
    last = math.ceil(high / factor) + _REGION_MARGIN
    first, last = min(first, 2 * (block_count - 1) - last), max(last, -first)
    return min(max(first, 0), block_count - 1), min(last + 1, block_count)


def _apply_low_pass(image: Pixels, x_scale: float, y_scale: float) -> Pixels:
    """Blur so that bilinear sampling at these scales has the variance of a triangle filter of the scale's width."""
    if max(x_scale, y_scale) < _MIN_FILTERED_SCALE:
        return image
    # A triangle filter has the variance scale^2 / 6. The weight 1/4 removes the highest frequency entirely.
    weights = [min(0.25, max(0, scale**2 - 1) / 12) for scale in (x_scale, y_scale)]
    x_kernel, y_kernel = (np.array([weight, 1 - 2 * weight, weight], np.float32) for weight in weights)
    return cv2.sepFilter2D(image, -1, x_kernel, y_kernel, borderType=cv2.BORDER_REPLICATE)
