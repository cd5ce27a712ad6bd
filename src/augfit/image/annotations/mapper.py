"""Applies an item's warps to its annotations, independently of the backend that warps its pixels."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augfit.core.transform import create_private_copy
from augfit.core.types import FloatArray, Item
from augfit.data.annotated import Annotated, as_array
from augfit.image.annotations.containers import (
    CoordinateUnits,
    get_rings,
    is_single_ring,
    restore_container,
    select_labels,
)
from augfit.image.annotations.outlines import clip_rings, compute_area, fit_rectangles, subdivide_ring
from augfit.image.config import AnnotationConfig
from augfit.image.coordinate_maps import Border, CoordinateMap, DenseMap, resample_planes
from augfit.utils.errors import AugfitError

type Size = tuple[int, int]
type BoolArray = NDArray[np.bool_]

_MIN_BOX_SIDE = 1.0  # In pixels. A box that clipping makes thinner is dropped.
_EDGE_PIECES_PER_SIDE = 32  # Under a displacement field, edges are split to the size of its finest cells.
_EDGE_TOLERANCE = 1e-6  # A keypoint on the image's edge stays inside despite rounding.
_BOX_CORNER_COLUMNS = [0, 1, 2, 1, 2, 3, 0, 3]
_MIRRORED_CORNER_ORDER = [1, 0, 3, 2]  # Restores the winding direction.


def map_annotations(
    item: Annotated, size: Size, maps: Sequence[CoordinateMap], border: Border, config: AnnotationConfig, is_clip: bool
) -> Annotated:
    """Return the annotations of `item`, an image of `size` (height, width), after `maps`. Its `image` is None."""
    item = replace(item, image=None)
    if not maps:
        copy: Annotated = create_private_copy(item)
        return copy
    is_object_kept = None
    units: list[CoordinateUnits] = []
    result = item
    if item.boxes is not None or item.polygons is not None:
        objects = _Objects(item, size, maps)
        is_object_kept = objects.select_visible(config.min_visibility)
        result = replace(
            result,
            boxes=objects.write_boxes(is_object_kept),
            polygons=objects.write_polygons(is_object_kept),
            box_labels=select_labels(item.box_labels, is_object_kept),
        )
        units += objects.units
    if as_array(item.keypoints).size:
        units.append(CoordinateUnits(as_array(item.keypoints)[..., :2], size, item.normalized))
        keypoints, is_row_kept = _map_keypoints(item, units[-1], size, maps, is_object_kept)
        result = replace(
            result,
            keypoints=restore_container(keypoints[is_row_kept], item.keypoints),
            keypoint_labels=select_labels(item.keypoint_labels, is_row_kept),
        )
    if item.mask is not None:
        result = replace(result, mask=_map_mask(item, size, maps, border, config, None if is_clip else is_object_kept))
    # The output states its units, so that a box that shrinks into the first pixel is not later read as fractions.
    inferred_units = {field_units.is_normalized for field_units in units}
    return replace(result, normalized=inferred_units.pop()) if len(inferred_units) == 1 else result


def _is_mirrored(maps: Sequence[CoordinateMap]) -> bool:
    return [coordinate_map.is_mirror for coordinate_map in maps].count(True) % 2 == 1


def _map_mask(
    item: Annotated,
    size: Size,
    maps: Sequence[CoordinateMap],
    border: Border,
    config: AnnotationConfig,
    is_object_kept: BoolArray | None,
) -> Item:
    mask = as_array(item.mask)
    if mask.ndim == 1:  # An empty list of masks.
        return restore_container(mask, item.mask)
    is_channels_last = mask.shape[-2:] != size
    planes = np.moveaxis(mask, 2, 0) if is_channels_last else mask
    is_per_object = planes.ndim == 3 and not hasattr(item.mask, "getbands")
    if is_per_object and is_object_kept is not None and len(planes) == len(is_object_kept):
        planes = planes[is_object_kept]
    if config.mask_fill is not None:
        border = Border.CONSTANT
        _check_mask_fill(config.mask_fill, mask)
    for coordinate_map in maps:
        planes = resample_planes(planes, coordinate_map, border, config.mask_fill or 0)
    return restore_container(np.moveaxis(planes, 0, 2) if is_channels_last else planes, item.mask)


def _check_mask_fill(mask_fill: float, mask: NDArray[Any]) -> None:
    if mask.dtype.kind == "f":
        return
    low, high = (0, 1) if mask.dtype == bool else (np.iinfo(mask.dtype).min, np.iinfo(mask.dtype).max)
    if not (low <= mask_fill <= high and mask_fill.is_integer()):
        raise AugfitError(f"mask_fill={mask_fill:g} does not fit a mask of dtype {mask.dtype}. Use a wider dtype.")


def _map_keypoints(
    item: Annotated, units: CoordinateUnits, size: Size, maps: Sequence[CoordinateMap], is_object_kept: BoolArray | None
) -> tuple[FloatArray, BoolArray]:
    """Return the keypoints in their original shape, and whether each row is kept."""
    keypoints = as_array(item.keypoints).astype(float)
    points = units.read_points(keypoints[..., :2].reshape(-1, 2), size)
    for coordinate_map in maps:
        points = coordinate_map.map_points(points)
        size = coordinate_map.height, coordinate_map.width
        if not item.keep_outside:
            # A point that leaves is gone from the image, so no later warp brings it back.
            sides = np.array(size[::-1])
            points[(np.abs(points - (sides - 1) / 2) > sides / 2 + _EDGE_TOLERANCE).any(1)] = np.nan
    keypoints[..., :2] = units.write_points(points, size).reshape(*keypoints.shape[:-1], 2)
    has_visibility = keypoints.shape[-1] == 3
    if has_visibility:
        keypoints[np.isnan(keypoints).any(-1) | (keypoints[..., 2] == 0)] = 0
    if item.mirror_pairs and _is_mirrored(maps):
        for left, right in item.mirror_pairs:
            keypoints[..., [left, right], :] = keypoints[..., [right, left], :]
    if keypoints.ndim == 3 and is_object_kept is not None and len(keypoints) == len(is_object_kept):
        return keypoints, is_object_kept
    if keypoints.ndim == 3 or item.mirror_pairs or item.keep_outside:
        return keypoints, np.ones(len(keypoints), bool)
    return keypoints, ~np.isnan(keypoints[:, 0])


class _Outlines:
    """Rings that are carried through warps and clipped after each. Ring r belongs to the object `owners[r]`.

    Attributes:
        visibilities: For each object, the fraction of its area in the source image that stays in view.
    """

    def __init__(
        self, rings: list[FloatArray], owners: list[int], object_count: int, size: Size, maps: Sequence[CoordinateMap]
    ) -> None:
        self._object_count = object_count
        self.visibilities = np.ones(object_count)
        rings = clip_rings(rings, size)
        for coordinate_map in maps if rings else ():
            if isinstance(coordinate_map, DenseMap):
                rings = [subdivide_ring(ring, max(size) / _EDGE_PIECES_PER_SIDE) for ring in rings]
            size = coordinate_map.height, coordinate_map.width
            ring_ends = list(itertools.accumulate(len(ring) for ring in rings))
            warped_rings = np.split(coordinate_map.map_points(np.concatenate(rings)), ring_ends[:-1])
            rings = clip_rings(warped_rings, size)
            self._update_visibilities(owners, warped_rings, rings)
        self.rings_by_object: list[list[FloatArray]] = [[] for _ in range(object_count)]
        for owner, ring in zip(owners, rings, strict=True):
            if len(ring):
                self.rings_by_object[owner].append(ring)

    def _update_visibilities(self, owners: list[int], rings: list[FloatArray], clipped_rings: list[FloatArray]) -> None:
        triples = list(zip(owners, rings, clipped_rings, strict=True))
        areas = {owner: np.zeros(2) for owner, ring, clipped_ring in triples if clipped_ring is not ring}
        for owner, ring, clipped_ring in triples:
            if owner in areas:
                areas[owner] += compute_area(ring), compute_area(clipped_ring)
        for owner, (area, clipped_area) in areas.items():
            if area > 0:
                self.visibilities[owner] *= clipped_area / area

    def compute_extents(self) -> FloatArray:
        """Return (objects, 2, 2): the top left and bottom right corners, or NaN for an object with no ring in view."""
        extents = np.full((self._object_count, 2, 2), np.nan)
        for extent, rings in zip(extents, self.rings_by_object, strict=True):
            if rings:
                vertices = np.concatenate(rings)
                extent[:] = vertices.min(0), vertices.max(0)
        return extents


class _Objects:
    """The boxes and polygons of an item after its warps. Where an object has a polygon, that decides its visibility."""

    def __init__(self, item: Annotated, size: Size, maps: Sequence[CoordinateMap]) -> None:
        self._item = item
        self._maps = maps
        self._output_size = maps[-1].height, maps[-1].width
        boxes = as_array(item.boxes)
        self._is_rotated = boxes.shape[1:] == (8,)
        object_count = len(boxes) if item.polygons is None else len(item.polygons)
        corners = (boxes if self._is_rotated else boxes.reshape(-1, 4)[:, _BOX_CORNER_COLUMNS]).reshape(-1, 4, 2)
        self._box_units = CoordinateUnits(corners, size, item.normalized)
        self._corners = self._box_units.read_points(corners, size)
        self._boxes = _Outlines(list(self._corners), list(range(len(corners))), object_count, size, maps)

        rings_by_object = [] if item.polygons is None else [get_rings(polygon) for polygon in item.polygons]
        owners = [owner for owner, rings in enumerate(rings_by_object) for _ in rings]
        rings = [as_array(ring) for ring in itertools.chain.from_iterable(rings_by_object)]
        self._polygon_units = CoordinateUnits(np.concatenate(rings or [np.empty((0, 2))]), size, item.normalized)
        rings = [self._polygon_units.read_points(ring, size) for ring in rings]
        self._polygons = _Outlines(rings, owners, object_count, size, maps)
        self._has_polygon = np.isin(np.arange(object_count), owners)

        self._extents = self._boxes.compute_extents()
        polygon_extents = self._polygons.compute_extents()
        # After a rotation or a cut, the polygon gives a tighter box than the original box's corners.
        is_axis_aligned = all(coordinate_map.is_axis_aligned for coordinate_map in maps)
        keeps_box = (self._polygons.visibilities == 1) & (is_axis_aligned and item.boxes is not None)
        uses_polygon = self._has_polygon & ~keeps_box
        self._extents[uses_polygon] = polygon_extents[uses_polygon]
        self.units = [self._box_units] if len(corners) else []
        self.units += [self._polygon_units] if rings else []

    def select_visible(self, min_visibility: float) -> BoolArray:
        visibilities = np.where(self._has_polygon, self._polygons.visibilities, self._boxes.visibilities)
        shorter_sides = (self._extents[:, 1] - self._extents[:, 0]).min(1)
        is_sliver = (visibilities < 0.5) & (shorter_sides < _MIN_BOX_SIDE)
        is_visible = ~np.isnan(shorter_sides) & ~is_sliver & (visibilities >= min_visibility - _EDGE_TOLERANCE)
        has_no_outline = ~self._has_polygon & (self._item.boxes is None)
        is_kept: BoolArray = is_visible | has_no_outline
        return is_kept

    def write_boxes(self, is_kept: BoolArray) -> Item:
        if self._item.boxes is None:
            return None
        points = self._extents[is_kept]
        if self._is_rotated:
            points = self._corners[is_kept].reshape(-1, 2)
            for coordinate_map in self._maps:
                points = coordinate_map.map_points(points)
            points = points.reshape(-1, 4, 2)
            points = fit_rectangles(points[:, _MIRRORED_CORNER_ORDER] if _is_mirrored(self._maps) else points)
        boxes = self._box_units.write_points(points, self._output_size).reshape(-1, 8 if self._is_rotated else 4)
        return restore_container(boxes, self._item.boxes)

    def write_polygons(self, is_kept: BoolArray) -> list[Item] | None:
        if self._item.polygons is None:
            return None
        polygons = []
        for index in np.flatnonzero(is_kept).tolist():
            template = self._item.polygons[index]
            rings = [
                restore_container(self._polygon_units.write_points(ring, self._output_size), get_rings(template)[0])
                for ring in self._polygons.rings_by_object[index]
            ]
            polygons.append(rings[0] if rings and is_single_ring(template) else rings)
        return polygons
