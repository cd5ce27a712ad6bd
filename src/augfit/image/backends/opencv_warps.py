"""Geometry passes in OpenCV, each by the fastest call that gives the same pixels."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from augfit.core.types import FloatArray, IndexArray
from augfit.image.backends.plan import Plan
from augfit.image.coordinate_maps import AffineMap, Border, CoordinateMap
from augfit.image.pixels import UINT8, Pixels
from augfit.image.transforms.base import PassType

_BILINEAR = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
_NEAREST = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
_MIN_BLOCK_COPY_SIDE = 64  # On smaller images one nearest-neighbor warp costs less than slicing and two calls.
_MIN_FOUR_CHANNEL_SIDE = 64  # From here on, OpenCV's faster warp of 4 channels repays converting RGB and back.
# OpenCV interpolates slowly beyond the source's edge, and slowly everywhere with a reflected border. Padding the
# source first avoids both.
_MIN_REPLICATE_PADDING_SIDE = 56
_MIN_REPLICATE_PADDING_FRACTION = 0.06
_MAX_PADDING_FRACTION = 0.6
_MAX_PADDED_SIDE = 4096  # Bounds the padded copy's memory.
_MAX_CONVERTED_AREA_RATIO = 2  # Converting a source that is larger relative to the output costs more than it saves.
_VECTOR_MARGIN = 2  # The vectorized code reads this many pixels after a source point.


class WarpRunner:
    """Runs the warps of one plan, except those that are fused into its resize."""

    def __init__(self, plan: Plan) -> None:
        self._warps = warps = plan.warps
        pass_items = plan.end_passes.searchsorted((plan.pass_types == PassType.GEOMETRY.value).nonzero()[0], "right")
        borders = plan.borders[pass_items]
        is_whole_pixel = (warps.matrices == np.rint(warps.matrices)).all((1, 2))
        self._matrices = warps.matrices
        self._paddings: dict[int, list[int]] = {}
        self._calls: list[tuple[int, bool, int]] = list(
            zip(warps.cell_counts.tolist(), is_whole_pixel.tolist(), borders.tolist(), strict=True)
        )
        is_reflected = borders == Border.REFLECT.value
        is_wide = warps.sizes[:, 0] >= _MIN_REPLICATE_PADDING_SIDE
        if np.count_nonzero(is_reflected | is_wide):
            benefits_from_padding = is_reflected | (is_wide & (borders == Border.REPLICATE.value))
            candidates = (benefits_from_padding & ~is_whole_pixel & (warps.cell_counts == 0)).nonzero()[0]
            if len(candidates):
                self._prepare_paddings(candidates, is_reflected[candidates])

    def _prepare_paddings(self, warps: IndexArray, is_reflected: NDArray[np.bool_]) -> None:
        matrices, sizes = self._matrices[warps], self._warps.sizes[warps]
        half_sizes = (sizes - 1) / 2
        centers = np.matvec(matrices[:, :, :2], half_sizes) + matrices[:, :, 2]
        extents = np.matvec(np.abs(matrices[:, :, :2]), half_sizes)
        # (left, top, right, bottom)
        paddings = np.concatenate([extents - centers, centers + extents + _VECTOR_MARGIN - (sizes - 1)], 1)
        paddings = np.ceil(np.maximum(paddings, 0))
        fractions = np.maximum(paddings[:, :2], paddings[:, 2:]) / sizes
        fractions = np.maximum(fractions[:, 0], fractions[:, 1])
        min_fractions = np.where(is_reflected, -1, _MIN_REPLICATE_PADDING_FRACTION)
        is_padded = (fractions > min_fractions) & (fractions < _MAX_PADDING_FRACTION)
        is_padded &= np.maximum(sizes[:, 0], sizes[:, 1]) < _MAX_PADDED_SIDE
        warps, paddings = warps[is_padded], paddings[is_padded]
        self._matrices = self._matrices.copy()
        self._matrices[warps, :, 2] += paddings[:, :2]
        self._paddings = dict(zip(warps.tolist(), paddings.astype(int).tolist(), strict=True))

    def run_warp(self, warp: int, image: Pixels, output: Pixels) -> None:
        cell_count, is_whole_pixel, border = self._calls[warp]
        if cell_count:
            resample_bilinear(self._warps.get_map(warp), image, output, border)
            return
        height, width, _ = output.shape
        matrix = self._matrices[warp]
        if is_whole_pixel:
            if width < _MIN_BLOCK_COPY_SIDE or not _copy_block(image, matrix, output, border):
                cv2.warpAffine(image, matrix, (width, height), output, _NEAREST, border)
            return
        destination = output
        if width >= _MIN_FOUR_CHANNEL_SIDE:
            image, destination = _add_fourth_channel(image, output)
        if warp in self._paddings:
            left, top, right, bottom = self._paddings[warp]
            image = cv2.copyMakeBorder(image, top, bottom, left, right, border)
            border = cv2.BORDER_REPLICATE
        cv2.warpAffine(image, matrix, (width, height), destination, _BILINEAR, border)
        if destination is not output:
            cv2.cvtColor(destination, cv2.COLOR_RGBA2RGB, output)


def _add_fourth_channel(image: Pixels, output: Pixels) -> tuple[Pixels, Pixels]:
    """Return an RGBA copy of an 8-bit RGB `image` and an RGBA buffer for `output`, or else both unchanged."""
    if image.shape[2:] != (3,) or image.dtype != UINT8:
        return image, output
    return cv2.cvtColor(image, cv2.COLOR_RGB2RGBA), np.empty((*output.shape[:2], 4), UINT8)


def resample_bilinear(coordinate_map: CoordinateMap, image: Pixels, output: Pixels, border: int) -> None:
    """Apply a map for which no padding was planned."""
    height, width = image.shape[:2]
    destination = output
    if width >= _MIN_FOUR_CHANNEL_SIDE and image.size <= _MAX_CONVERTED_AREA_RATIO * output.size:
        image, destination = _add_fourth_channel(image, output)
    if border == Border.REFLECT and isinstance(coordinate_map, AffineMap):
        bounds = coordinate_map.compute_bounds()
        overhangs = -bounds.left, -bounds.top, bounds.right - (width - 1), bounds.bottom - (height - 1)
        left, top, right, bottom = (max(0, math.ceil(overhang)) for overhang in overhangs)
        if max(left, top, right, bottom) < _MAX_PADDING_FRACTION * min(height, width):
            if left or top or right or bottom:
                image = cv2.copyMakeBorder(image, top, bottom, left, right, border)
                coordinate_map = coordinate_map.compose(np.array([[1.0, 0, left], [0, 1, top]]))
            border = Border.REPLICATE
    coordinate_map.resample(image, destination, cv2.INTER_LINEAR, border)
    if destination is not output:
        cv2.cvtColor(destination, cv2.COLOR_RGBA2RGB, output)


def _copy_block(image: Pixels, matrix: FloatArray, output: Pixels, border: int) -> bool:
    """Do a whole-pixel shift, flip or quarter turn by block copies. Return False for any other `matrix`."""
    height, width, _ = image.shape
    (xx, xy, x0), (yx, yy, y0) = matrix.astype(int).tolist()
    if abs(xx) + abs(xy) != 1 or abs(yx) + abs(yy) != 1:
        return False
    is_transposed = xx == 0
    # The source window has the output's size, or its transpose.
    window_width, window_height = (height, width) if is_transposed else (width, height)
    left = x0 if xx + xy > 0 else x0 - window_width + 1
    top = y0 if yx + yy > 0 else y0 - window_height + 1
    rows = range(max(top, 0), min(top + window_height, height))
    columns = range(max(left, 0), min(left + window_width, width))
    if 2 * len(rows) <= window_height or 2 * len(columns) <= window_width:
        return False  # A reflection would reach beyond the block.
    paddings = (
        rows.start - top,
        top + window_height - rows.stop,
        columns.start - left,
        left + window_width - columns.stop,
    )
    block = image[rows.start : rows.stop, columns.start : columns.stop]
    if is_transposed:
        cv2.transpose(cv2.copyMakeBorder(block, *paddings, border), output)
    else:
        cv2.copyMakeBorder(block, *paddings, border, output)
    flips_x, flips_y = xx + yx < 0, xy + yy < 0
    if flips_x or flips_y:
        cv2.flip(output, -1 if flips_x and flips_y else 1 if flips_x else 0, output)
    return True
