"""The geometry passes of a plan, computed for many warps at once."""

import functools
import math
from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np

from augfit.core.keyed_rng import KeyArray
from augfit.core.types import FloatArray, IndexArray
from augfit.image.coordinate_maps import AffineMap, CoordinateMap, DenseMap
from augfit.image.transforms.base import DisplacementField, compute_length_scale

NO_FIELD = -1
_CONTROL_POINT_CHUNK_SIZE = 40_000  # Enough to amortize NumPy's overhead, and few enough to stay in the cache.


@dataclass(frozen=True)
class WarpSegments:
    """A warp is a run of segments, in drawn order. A segment is an optional displacement field, then a matrix."""

    matrices: FloatArray
    """(segments, 3, 3), in pixels from the image center."""
    field_indices: IndexArray
    """Indices into `field_types`, or NO_FIELD."""
    magnitudes: FloatArray
    keys: KeyArray
    field_types: list[type[DisplacementField]]


class Warps:
    """Warp w starts at segment `first_segments[w]`, and acts on an image of `sizes[w]` (width, height).

    Attributes:
        matrices: (warps, 2, 3), from an output pixel to its source. Valid for the warps without a field.
        cell_counts: The control grid cells along each side that a warp's finest field needs, or 0 if it has none.
    """

    def __init__(self, segments: WarpSegments, first_segments: IndexArray, sizes: FloatArray) -> None:
        self.sizes = sizes
        self._segments = segments
        self._first_segments = first_segments
        self._centers = centers = (sizes - 1) / 2
        self.matrices = segments.matrices[first_segments, :2]
        self.matrices[:, :, 2] += centers - np.matvec(self.matrices[:, :, :2], centers)
        self.cell_counts = np.zeros(len(first_segments), np.intp)
        if segments.field_types and len(first_segments):
            # The extra last entry is what NO_FIELD reads.
            counts_by_type = np.array([field_type.cell_count for field_type in segments.field_types] + [0])
            self.cell_counts = np.maximum.reduceat(counts_by_type[segments.field_indices], first_segments)
        self._grid_chunks: dict[int, dict[int, FloatArray]] = {}

    def get_map(self, warp: int) -> CoordinateMap:
        width, height = self._integer_sizes[warp]
        cell_count = self.cell_counts.item(warp)
        if not cell_count:
            return AffineMap(self.matrices[warp], height, width)
        grid = self._get_control_grid(warp, cell_count)
        cell_width, cell_height = math.ceil(width / cell_count), math.ceil(height / cell_count)
        plane_height = (cell_count + 2) * cell_height
        if cell_width > 1 or cell_height > 1:
            # The x and y planes are enlarged in one call. They mix only in the ring, which is removed.
            grid = cast("FloatArray", cv2.resize(grid, ((cell_count + 2) * cell_width, 2 * plane_height)))
        columns = slice(cell_width, cell_width + width)
        y_start = plane_height + cell_height
        return DenseMap(grid[cell_height : cell_height + height, columns], grid[y_start : y_start + height, columns])

    @functools.cached_property
    def _integer_sizes(self) -> list[list[int]]:
        sizes: list[list[int]] = self.sizes.astype(int).tolist()
        return sizes

    def compute_control_grids(self, warps: IndexArray, cell_count: int) -> FloatArray:
        """Return source pixel coordinates (warps, 2, cell_count + 2, cell_count + 2) for a grid over each output.

        The points are the centers of cells of `ceil(size / cell_count)` pixels, with a ring of cells outside the
        image. Enlarging the grid by the cell size and removing the ring gives the map of every pixel.
        """
        segment_ends = np.concatenate([self._first_segments[1:], [len(self._segments.matrices)]])
        segment_counts = segment_ends[warps] - self._first_segments[warps]
        # With the longest warps first, those that have a segment at each depth are a leading slice.
        order = (-segment_counts).argsort(kind="stable")
        warps, segment_counts = warps[order], segment_counts[order]
        sizes, centers = self.sizes[warps], self._centers[warps]
        length_scales = compute_length_scale(sizes.min(1))[:, None]
        cell_sizes = np.ceil(sizes / cell_count)
        grid_to_units = np.zeros((len(warps), 3, 3))
        grid_to_units[:, (0, 1), (0, 1)] = cell_sizes / length_scales
        grid_to_units[:, :2, 2] = (-0.5 * cell_sizes - 0.5 - centers) / length_scales
        grid_to_units[:, 2, 2] = 1

        points = np.empty((2, len(warps), (cell_count + 2) ** 2), np.float32)
        for depth in range(segment_counts[0]):
            active_count = np.count_nonzero(segment_counts > depth)
            segments = self._first_segments[warps[:active_count]] + segment_counts[:active_count] - 1 - depth
            matrices = self._segments.matrices[segments, :2]
            matrices[:, :, 2] /= length_scales[:active_count]
            if depth == 0:
                first_matrices = (matrices @ grid_to_units).astype(np.float32).transpose(1, 0, 2)
                np.matmul(first_matrices, _create_homogeneous_grid(cell_count), out=points)
            else:
                _apply_matrices(points[:, :active_count], matrices.astype(np.float32))
            self._apply_fields(points, segments)
        points *= length_scales.astype(np.float32)
        points += centers.T[:, :, None].astype(np.float32)
        grids: FloatArray = points.transpose(1, 0, 2)[order.argsort()]
        return grids.reshape(len(warps), 2, cell_count + 2, cell_count + 2)

    def _get_control_grid(self, warp: int, cell_count: int) -> FloatArray:
        """Return the x plane above the y plane. Warps are requested in order, so later ones are computed too."""
        if warp not in self._grid_chunks.get(cell_count, ()):
            chunk_size = _CONTROL_POINT_CHUNK_SIZE // (cell_count + 2) ** 2
            warps = warp + (self.cell_counts[warp:] == cell_count).nonzero()[0][:chunk_size]
            grids = self.compute_control_grids(warps, cell_count).reshape(len(warps), -1, cell_count + 2)
            self._grid_chunks[cell_count] = dict(zip(warps.tolist(), grids, strict=True))
        return self._grid_chunks[cell_count][warp]

    def _apply_fields(self, points: FloatArray, segments: IndexArray) -> None:
        field_indices = self._segments.field_indices[segments]
        for field_index, field_type in enumerate(self._segments.field_types):
            indices = (field_indices == field_index).nonzero()[0]
            if len(indices):
                displaced = points.take(indices, axis=1)
                selected = segments[indices]
                field_type.displace_points(
                    displaced, self._segments.magnitudes[selected], self._segments.keys[selected]
                )
                points[:, indices] = displaced


def _apply_matrices(points: FloatArray, matrices: FloatArray) -> None:
    points_by_warp = points.transpose(1, 0, 2)
    np.add(matrices[:, :, :2] @ points_by_warp, matrices[:, :, 2:], out=points_by_warp)


@functools.cache
def _create_homogeneous_grid(cell_count: int) -> FloatArray:
    """Return (3, points): the column, the row and 1 for each control point."""
    rows, columns = np.indices((cell_count + 2, cell_count + 2), np.float32).reshape(2, -1)
    return np.stack([columns, rows, np.ones_like(rows)])
