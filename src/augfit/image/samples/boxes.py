"""Box fields: torchvision's BoundingBoxes, arrays and lists, and COCO and VOC records."""

import numpy as np

from augfit.core.types import Item
from augfit.data.annotated import as_array
from augfit.data.sample_annotations import BOX_FORMATS, AnnotationField
from augfit.data.sample_structure import get_tv_tensor_type
from augfit.data.sample_tree import format_path, get_field_name, get_value, split_words
from augfit.image.samples.buffers import AnnotationBuffers, Coordinates, FieldOutput, FieldWriter, TransformedBuffers
from augfit.image.samples.values import get_record, is_normalized, read_coordinates, write_coordinates
from augfit.utils.errors import AugfitError

_COCO_KEYS = ("category_id", "iscrowd")
AREA_TOLERANCE = 0.01
"""The relative difference up to which an `area` field counts as the area of its box."""
_MIRRORED_CORNER_ORDER = [1, 0, 3, 2]  # As in torchvision, the corners of a mirrored box stay clockwise.


def read_boxes(field: AnnotationField, buffers: AnnotationBuffers) -> FieldWriter:
    template = get_value(buffers.sample, field.path)
    if get_tv_tensor_type(template):
        return _read_torchvision_boxes(field, buffers)
    coordinates = read_coordinates(buffers.sample, field)
    if not coordinates.size:
        return lambda _: FieldOutput(template, np.ones(0, bool))
    if coordinates.ndim > 2:
        raise AugfitError(f"{format_path(field.path)} has shape {coordinates.shape}, but boxes need (4,) or (n, 4).")
    has_fractions = is_normalized(coordinates)
    box_format = field.box_format or buffers.config.box_format or _infer_box_format(field, coordinates, buffers)
    corners = convert_to_corners(coordinates.reshape(-1, 4), box_format)
    if has_fractions:
        corners = corners * np.tile(buffers.image_size[::-1], 2)
    if not (corners[:, 2:] >= corners[:, :2]).all():
        raise AugfitError(
            f"{format_path(field.path)} holds a box of negative size in the format {box_format!r}. "
            f"Pass box_format=, one of {', '.join(BOX_FORMATS)}."
        )
    rows = buffers.add_boxes(corners)

    def write_boxes(result: TransformedBuffers) -> FieldOutput:
        new_corners = result.boxes[rows]
        box_areas = _compute_areas(corners), _compute_areas(new_corners)
        if has_fractions:
            new_corners = new_corners / np.tile(result.image_size[::-1], 2)
        new_coordinates = convert_from_corners(new_corners, box_format).reshape(coordinates.shape)
        is_kept = result.is_box_kept[rows].reshape(coordinates.shape[:-1])
        return FieldOutput(write_coordinates(new_coordinates, template, field), is_kept, box_areas)

    return write_boxes


def convert_to_corners(boxes: Coordinates, box_format: str) -> Coordinates:
    if box_format == "xyxy":
        return boxes
    sizes = boxes[:, 2:]
    top_left = boxes[:, :2] if box_format == "xywh" else boxes[:, :2] - sizes / 2
    return np.hstack([top_left, top_left + sizes])


def convert_from_corners(corners: Coordinates, box_format: str) -> Coordinates:
    if box_format == "xyxy":
        return corners
    sizes = corners[:, 2:] - corners[:, :2]
    anchor = corners[:, :2] if box_format == "xywh" else corners[:, :2] + sizes / 2
    return np.hstack([anchor, sizes])


def is_coco_record(sample: Item, field: AnnotationField) -> bool:
    return any(key in get_record(sample, field.path) for key in _COCO_KEYS)


def _infer_box_format(field: AnnotationField, coordinates: Coordinates, buffers: AnnotationBuffers) -> str:
    """Return the format that a convention fixes. Most boxes are valid in several formats, so values cannot tell."""
    words = split_words(get_field_name(field.path))
    if not is_normalized(coordinates):
        if "boxes" in words:  # torchvision's detection models.
            return "xyxy"
        if words == ("bbox",) and is_coco_record(buffers.sample, field):
            return "xywh"
        areas = as_array(get_record(buffers.sample, field.path).get("area")).ravel()
        boxes = coordinates.reshape(-1, 4)
        for box_format in ("xywh", "xyxy") if len(areas) == len(boxes) else ():
            if np.allclose(_compute_areas(convert_to_corners(boxes, box_format)), areas, rtol=AREA_TOLERANCE):
                return box_format
    raise AugfitError(
        f"{format_path(field.path)} holds boxes of an unknown format. Pass box_format= (one of "
        f"{', '.join(BOX_FORMATS)}) to wrap or to the adapter, or use a tv_tensor or af.image.Annotated."
    )


def _compute_areas(corners: Coordinates) -> Coordinates:
    return np.asarray((corners[:, 2:] - corners[:, :2]).prod(1))


def _read_torchvision_boxes(field: AnnotationField, buffers: AnnotationBuffers) -> FieldWriter:
    import torch
    from torchvision import tv_tensors
    from torchvision.transforms.v2.functional import convert_bounding_box_format

    template = get_value(buffers.sample, field.path)
    check_canvas_size(template, field, buffers)
    is_rotated = tv_tensors.is_rotated_bounding_format(template.format)
    corner_format = tv_tensors.BoundingBoxFormat.XYXYXYXY if is_rotated else tv_tensors.BoundingBoxFormat.XYXY
    plain = torch.from_numpy(as_array(template).astype(np.float64))
    corners = convert_bounding_box_format(plain, template.format, corner_format).numpy()
    is_clipped = not is_rotated and template.clamping_mode is not None
    if is_clipped:
        rows = buffers.add_boxes(corners)
    else:
        outlines = (corners if is_rotated else corners[:, [0, 1, 2, 1, 2, 3, 0, 3]]).reshape(-1, 4, 2)
        rows = buffers.add_points(outlines.reshape(-1, 2))

    def write_boxes(result: TransformedBuffers) -> FieldOutput:
        if is_clipped:
            new_corners, is_kept = result.boxes[rows], result.is_box_kept[rows]
        else:
            new_outlines = result.points[rows].reshape(-1, 4, 2)
            new_corners = np.hstack([new_outlines.min(1), new_outlines.max(1)])
            is_kept = ((new_corners[:, 2:] > 0) & (new_corners[:, :2] < result.image_size[::-1])).all(1)
            if is_rotated:
                new_corners = _fit_rectangles(new_outlines, is_mirrored=result.signed_area_scale < 0)
        converted = convert_bounding_box_format(torch.from_numpy(new_corners), corner_format, template.format)
        boxes = write_coordinates(converted.numpy(), template, field)
        box_areas = None if is_rotated else (_compute_areas(corners), _compute_areas(new_corners))
        return FieldOutput(tv_tensors.wrap(boxes, like=template, canvas_size=result.image_size), is_kept, box_areas)

    return write_boxes


def check_canvas_size(tensor: Item, field: AnnotationField, buffers: AnnotationBuffers) -> None:
    if tuple(tensor.canvas_size) != buffers.image_size:
        raise AugfitError(
            f"{format_path(field.path)} has canvas_size {tensor.canvas_size}, but its image is {buffers.image_size}."
        )


def _fit_rectangles(outlines: Coordinates, *, is_mirrored: bool) -> Coordinates:
    """Return the corners (n, 8) of the rectangles that enclose `outlines` (n, 4, 2) along their first edges."""
    if is_mirrored:
        outlines = outlines[:, _MIRRORED_CORNER_ORDER]
    edges = outlines[:, 1] - outlines[:, 0]
    angles = np.arctan2(edges[:, 1], edges[:, 0])
    axes = np.stack([np.cos(angles), np.sin(angles), -np.sin(angles), np.cos(angles)], 1).reshape(-1, 2, 2)
    local = outlines @ axes.transpose(0, 2, 1)
    extents = np.hstack([local.min(1), local.max(1)])
    rectangles = extents[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 4, 2) @ axes
    return np.asarray(rectangles.reshape(-1, 8))
