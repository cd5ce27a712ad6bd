"""A plan: the passes over each image's pixels, as arrays that every backend reads."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from augfit.core.types import FloatArray, IndexArray
from augfit.image.backends.warps import Warps
from augfit.image.coordinate_maps import AffineMap, CoordinateMap
from augfit.image.transforms.base import Filter, PassType, ToneCurve

NO_WARP = -1


@dataclass(frozen=True, slots=True)
class ResizePass:
    """The first pass of every item under `size=`. It also does the item's first warp."""

    height: int
    width: int
    crop_matrices: FloatArray
    """(items, 2, 3), from a pixel of the resized crop to the source."""
    warp_indices: IndexArray
    """The warp that is fused into each item's resize, or NO_WARP."""
    scales: FloatArray
    """(items, 2): source pixels for each output pixel, horizontally and vertically."""
    is_inside: NDArray[np.bool_]
    """Whether each item's map stays within the source. Its outermost pixels must not blend with a constant border."""


@dataclass(frozen=True, slots=True)
class ToneTable:
    """Tone pass t applies the curves of steps `offsets[t]:offsets[t + 1]` in turn."""

    offsets: IndexArray
    type_indices: IndexArray
    magnitudes: FloatArray
    types: Sequence[type[ToneCurve]]


@dataclass(frozen=True, slots=True)
class FilterTable:
    type_indices: IndexArray
    steps: FloatArray
    """(filters, 3): the fields of a FilterStep."""
    types: Sequence[type[Filter]]


@dataclass(frozen=True, slots=True)
class Plan:
    """Item i has the passes `first_passes[i]:end_passes[i]`, after its resize if there is one."""

    first_passes: IndexArray
    end_passes: IndexArray
    pass_types: IndexArray
    table_indices: IndexArray
    """The index of each pass in the table of its type."""
    borders: NDArray[np.intp]
    """The Border of each item."""
    resize: ResizePass | None
    warps: Warps
    color_matrices: FloatArray
    """(color passes, 3, 7), from (pixel, image mean, 1) to the new pixel."""
    tones: ToneTable
    filters: FilterTable

    def get_resize_map(self, item: int) -> CoordinateMap:
        resize = self.resize
        assert resize is not None
        warp = resize.warp_indices.item(item)
        if warp == NO_WARP:
            return AffineMap(resize.crop_matrices[item], resize.height, resize.width)
        return self.warps.get_map(warp).compose(resize.crop_matrices[item])

    def get_maps(self, item: int) -> list[CoordinateMap]:
        """Return every warp of `item`, in order."""
        passes = slice(self.first_passes[item], self.end_passes[item])
        warps = self.table_indices[passes][self.pass_types[passes] == PassType.GEOMETRY]
        resize_maps = [self.get_resize_map(item)] if self.resize else []
        return resize_maps + [self.warps.get_map(warp) for warp in warps.tolist()]

    def get_gray_matrices(self) -> FloatArray:
        """Return (color passes, 1, 3): the color matrices as they act on (gray, mean gray, 1)."""
        gray_matrices: FloatArray = np.add.reduceat(self.color_matrices[:, :1], [0, 3, 6], axis=2)
        return gray_matrices
