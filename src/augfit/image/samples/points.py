"""Keypoint and polygon fields: torchvision's KeyPoints, arrays and lists, and COCO's flat lists."""

import numpy as np

from augfit.data.sample_annotations import AnnotationField, FieldRole
from augfit.data.sample_structure import get_tv_tensor_type
from augfit.data.sample_tree import format_path, get_value
from augfit.image.samples.boxes import check_canvas_size, is_coco_record
from augfit.image.samples.buffers import AnnotationBuffers, Coordinates, FieldOutput, FieldWriter, TransformedBuffers
from augfit.image.samples.values import is_normalized, read_coordinates, write_coordinates
from augfit.utils.errors import AugfitError

_PIXEL_CENTER = 0.5
_VISIBILITY_FLAGS = (0, 1, 2)
# COCO's person skeleton is the nose, followed by eight pairs of a left and a right keypoint.
_COCO_KEYPOINT_COUNT = 17
_COCO_MIRROR_PAIRS = tuple((left, left + 1) for left in range(1, _COCO_KEYPOINT_COUNT, 2))


def read_points(field: AnnotationField, buffers: AnnotationBuffers) -> FieldWriter:
    template = get_value(buffers.sample, field.path)
    coordinates = read_coordinates(buffers.sample, field)
    is_tv_tensor = bool(get_tv_tensor_type(template))
    if is_tv_tensor:
        check_canvas_size(template, field, buffers)
    points = _reshape_points(coordinates, field)
    has_visibility = points.shape[-1] == 3 and bool(np.isin(points[..., 2], _VISIBILITY_FLAGS).all())
    is_labeled = np.isfinite(points[..., :2]).all(-1)
    if has_visibility:
        is_labeled &= points[..., :3].any(-1)
    has_fractions = not is_tv_tensor and not is_coco_record(buffers.sample, field) and is_normalized(points[..., :2])
    offset = _PIXEL_CENTER if is_tv_tensor else 0.0  # torchvision's keypoints are pixel indices.
    scale = buffers.image_size[::-1] if has_fractions else (1, 1)
    rows = buffers.add_points(points[is_labeled][:, :2] * scale + offset)
    mirror_pairs = _get_mirror_pairs(points, field, buffers, has_visibility=has_visibility)

    def write_points(result: TransformedBuffers) -> FieldOutput:
        moved = result.points[rows]
        labeled_points = points[is_labeled]
        labeled_points[:, :2] = (moved - offset) / (result.image_size[::-1] if has_fractions else (1, 1))
        if has_visibility:  # COCO marks a keypoint outside the image as (0, 0, 0).
            labeled_points[((moved < 0) | (moved > result.image_size[::-1])).any(1)] = 0
        new_points = points.copy()
        new_points[is_labeled] = labeled_points
        for pair in mirror_pairs if result.signed_area_scale < 0 else ():
            new_points[..., pair, :] = new_points[..., pair[::-1], :]
        value = write_coordinates(new_points.reshape(coordinates.shape), template, field)
        if is_tv_tensor:
            from torchvision import tv_tensors

            value = tv_tensors.wrap(value, like=template, canvas_size=result.image_size)
        return FieldOutput(value)

    return write_points


def _reshape_points(coordinates: Coordinates, field: AnnotationField) -> Coordinates:
    """Return `coordinates` as (..., points, 2) or (..., points, 3). Flat lists hold (x, y) or (x, y, visibility)."""
    length = coordinates.shape[-1]
    if length in (2, 3):
        return np.atleast_2d(coordinates)
    has_flags = length % 3 == 0 and np.isin(coordinates[..., 2::3], _VISIBILITY_FLAGS).all()
    column_count = 3 if field.role is FieldRole.KEYPOINTS and has_flags else 2
    is_flat = coordinates.ndim == 1 or column_count == 3 or field.role is FieldRole.POLYGON or length > 4
    if length % column_count or not is_flat:
        raise AugfitError(
            f"{format_path(field.path)} has shape {coordinates.shape}, but keypoints need (x, y) or (x, y, visibility)."
        )
    return coordinates.reshape(*coordinates.shape[:-1], -1, column_count)


def _get_mirror_pairs(
    points: Coordinates, field: AnnotationField, buffers: AnnotationBuffers, *, has_visibility: bool
) -> list[tuple[int, int]]:
    if field.role is FieldRole.POLYGON or not points.size:
        return []
    point_count = points.shape[-2]
    mirror_pairs = list(buffers.config.mirror_pairs)
    if not mirror_pairs and has_visibility and point_count == _COCO_KEYPOINT_COUNT:
        return list(_COCO_MIRROR_PAIRS)
    if any(not 0 <= index < point_count for pair in mirror_pairs for index in pair):
        raise AugfitError(f"{format_path(field.path)} has {point_count} keypoints, fewer than mirror_pairs names.")
    return mirror_pairs
