"""One warp of one image, as a map from each output pixel to a source point. Pixel centers are at integers."""

import math
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from augfit.core.types import FloatArray
from augfit.image.pixels import Pixels

_SEARCH_GRID_SIDE = 96  # Three samples for each cell of the finest displacement field.
_NEWTON_ITERATIONS = 4
# OpenCV warps 1 or 4 channels of 8 or 16 bits with one rounding rule, so any dtype is viewed as one of those.
_CARRIER_DTYPES = {1: np.uint8, 2: np.uint16, 4: np.uint8, 8: np.uint16}


class Border(IntEnum):
    """What a warp reads beyond the source's edge."""

    REPLICATE = cv2.BORDER_REPLICATE
    REFLECT = cv2.BORDER_REFLECT_101
    CONSTANT = cv2.BORDER_CONSTANT


class Bounds(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float


@dataclass(slots=True)
class AffineMap:
    matrix: FloatArray
    """(2, 3)."""
    height: int
    width: int

    def compose(self, matrix: FloatArray) -> AffineMap:
        """Return the map whose source points are this map's, transformed by `matrix` (2, 3)."""
        product = matrix[:, :2] @ self.matrix
        product[:, 2] += matrix[:, 2]
        return AffineMap(product, self.height, self.width)

    def compute_bounds(self) -> Bounds:
        """Return the bounding box of the source points."""
        (xx, xy, x0), (yx, yy, y0) = self.matrix.tolist()
        corners = [(x, y) for x in (0, self.width - 1) for y in (0, self.height - 1)]
        xs = [xx * x + xy * y + x0 for x, y in corners]
        ys = [yx * x + yy * y + y0 for x, y in corners]
        return Bounds(min(xs), min(ys), max(xs), max(ys))

    def resample(
        self, image: Pixels, output: Pixels, interpolation: int, border: int, fill: tuple[float, ...] = (0,)
    ) -> None:
        flags = interpolation | cv2.WARP_INVERSE_MAP
        cv2.warpAffine(image, self.matrix, (self.width, self.height), output, flags, border, fill)

    def map_points(self, points: FloatArray) -> FloatArray:
        """Return the output positions of the source `points` (n, 2)."""
        inverse = np.asarray(cv2.invertAffineTransform(self.matrix), float)
        return np.asarray(points @ inverse[:, :2].T + inverse[:, 2])

    @property
    def is_mirror(self) -> bool:
        return bool(np.linalg.det(self.matrix[:, :2]) < 0)

    @property
    def is_axis_aligned(self) -> bool:
        return bool(np.count_nonzero(self.matrix[:, :2]) == 2)


@dataclass(slots=True)
class DenseMap:
    x: FloatArray
    """float32 (height, width), as is `y`."""
    y: FloatArray

    is_axis_aligned = False

    @property
    def height(self) -> int:
        return int(self.x.shape[0])

    @property
    def width(self) -> int:
        return int(self.x.shape[1])

    def compose(self, matrix: FloatArray) -> DenseMap:
        x, y = (np.asarray(cv2.addWeighted(self.x, a, self.y, b, c), np.float32) for a, b, c in matrix.tolist())
        return DenseMap(x, y)

    def compute_bounds(self) -> Bounds:
        left, right, _, _ = cv2.minMaxLoc(self.x)
        top, bottom, _, _ = cv2.minMaxLoc(self.y)
        return Bounds(left, top, right, bottom)

    def resample(
        self, image: Pixels, output: Pixels, interpolation: int, border: int, fill: tuple[float, ...] = (0,)
    ) -> None:
        cv2.remap(image, self.x, self.y, interpolation, output, border, fill)

    def map_points(self, points: FloatArray) -> FloatArray:
        """Invert the map by Newton's method, from the nearest sample of a coarse grid. NaN stays NaN."""
        from scipy.spatial import KDTree

        is_finite = np.isfinite(points).all(1)
        targets = points[is_finite]
        grid = self._create_search_grid()
        pixels = grid[KDTree(self._get_sources(grid)).query(targets)[1]]
        for _ in range(_NEWTON_ITERATIONS):
            candidates = self._clip_pixels(np.rint(self._extrapolate_points(pixels, targets)).astype(np.intp))
            errors = [np.linalg.norm(self._get_sources(choice) - targets, axis=1) for choice in (candidates, pixels)]
            pixels = np.where((errors[0] < errors[1])[:, None], candidates, pixels)
        mapped = np.full(points.shape, np.nan)
        mapped[is_finite] = self._extrapolate_points(pixels, targets)
        return mapped

    @property
    def is_mirror(self) -> bool:
        return bool(np.linalg.det(self._compute_jacobians(self._create_search_grid())).mean() < 0)

    def _create_search_grid(self) -> NDArray[np.intp]:
        columns, rows = (np.arange(0, side, math.ceil(side / _SEARCH_GRID_SIDE)) for side in (self.width, self.height))
        return np.stack(np.meshgrid(columns, rows), 2).reshape(-1, 2)

    def _clip_pixels(self, pixels: NDArray[np.intp]) -> NDArray[np.intp]:
        return np.clip(pixels, 0, (self.width - 1, self.height - 1))

    def _get_sources(self, pixels: NDArray[np.intp]) -> FloatArray:
        columns, rows = pixels.T
        return np.stack([self.x[rows, columns], self.y[rows, columns]], 1, dtype=float)

    def _compute_jacobians(self, pixels: NDArray[np.intp]) -> FloatArray:
        derivatives = []
        for axis, step in enumerate(np.eye(2, dtype=np.intp)):
            before, after = self._clip_pixels(pixels - step), self._clip_pixels(pixels + step)
            distances = np.maximum(1, (after - before)[:, axis, None])
            derivatives.append((self._get_sources(after) - self._get_sources(before)) / distances)
        return np.stack(derivatives, 2)

    def _extrapolate_points(self, pixels: NDArray[np.intp], targets: FloatArray) -> FloatArray:
        residuals = targets - self._get_sources(pixels)
        estimates: FloatArray = pixels + np.matvec(np.linalg.pinv(self._compute_jacobians(pixels)), residuals)
        return estimates


type CoordinateMap = AffineMap | DenseMap


def resample_planes(planes: NDArray[Any], coordinate_map: CoordinateMap, border: int, fill: float = 0) -> NDArray[Any]:
    """Return `planes` (..., H, W) of any dtype, warped without interpolation."""
    carrier = _CARRIER_DTYPES[planes.dtype.itemsize]
    output = np.empty((*planes.shape[:-2], coordinate_map.height, coordinate_map.width), planes.dtype)
    fill_channels = tuple(np.full(1, fill, planes.dtype).view(carrier).tolist())
    for index in np.ndindex(planes.shape[:-2]):
        source = np.ascontiguousarray(planes[index])[:, :, None].view(carrier)
        destination = output[index][:, :, None].view(carrier)
        coordinate_map.resample(source, destination, cv2.INTER_NEAREST, border, fill_channels)
    return output
