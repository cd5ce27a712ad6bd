"""Mask fields: arrays, tensors, PIL images and COCO's run-length encoding."""

import numpy as np
from PIL import Image

from augfit.core.types import Item
from augfit.data.annotated import as_array
from augfit.data.sample_annotations import AnnotationField, find_mask_axis
from augfit.data.sample_tree import format_path, get_value
from augfit.image.pil_images import is_pil
from augfit.image.samples.buffers import AnnotationBuffers, FieldOutput, FieldWriter, TransformedBuffers
from augfit.image.samples.values import write_array
from augfit.utils.errors import AugfitError


def read_mask(field: AnnotationField, buffers: AnnotationBuffers) -> FieldWriter:
    template = get_value(buffers.sample, field.path)
    mask = as_array(template)
    height_axis = find_mask_axis(mask.shape, buffers.image_size)
    if height_axis is None:
        raise AugfitError(f"{format_path(field.path)} has shape {mask.shape}, but its image is {buffers.image_size}.")
    spatial_axes = height_axis, height_axis + 1
    planes = np.moveaxis(mask, spatial_axes, (-2, -1))
    rows = buffers.add_planes(planes.reshape(-1, *buffers.image_size))
    leading_shape, dtype = planes.shape[:-2], mask.dtype

    def write_mask(result: TransformedBuffers) -> FieldOutput:
        new_planes = result.planes[rows].reshape(*leading_shape, *result.image_size)
        if dtype == np.bool_:  # In a stack with integer masks, mask_fill must not become True.
            new_planes = new_planes == 1
        new_mask = np.moveaxis(new_planes, (-2, -1), spatial_axes)
        if not is_pil(template):
            return FieldOutput(write_array(new_mask, template))
        return FieldOutput(_write_pil_mask(np.ascontiguousarray(new_mask, dtype), template))

    return write_mask


def read_run_length_mask(field: AnnotationField, buffers: AnnotationBuffers) -> FieldWriter:
    from pycocotools import mask as coco_mask

    template = get_value(buffers.sample, field.path)
    if tuple(template["size"]) != buffers.image_size:
        raise AugfitError(f"{format_path(field.path)} has size {template['size']}, not {buffers.image_size}.")
    is_compressed = isinstance(template["counts"], str | bytes)
    encoded = dict(template) if is_compressed else coco_mask.frPyObjects(dict(template), *buffers.image_size)
    rows = buffers.add_planes(coco_mask.decode(encoded)[np.newaxis])

    def write_run_length_mask(result: TransformedBuffers) -> FieldOutput:
        mask = np.asfortranarray(result.planes[rows][0] == 1, np.uint8)
        if is_compressed:
            counts = coco_mask.encode(mask)["counts"]
            counts = counts.decode() if isinstance(template["counts"], str) else counts
        else:  # The first run is background, and may be empty.
            run_starts = np.flatnonzero(np.diff(mask.ravel("F"), prepend=0))
            counts = np.diff([0, *run_starts, mask.size]).tolist()
        return FieldOutput({**template, "counts": counts, "size": list(result.image_size)})

    return write_run_length_mask


def _write_pil_mask(mask: Item, template: Image.Image) -> Image.Image:
    if template.mode == "1":
        return Image.fromarray(mask)
    image = Image.frombytes(template.mode, mask.shape[1::-1], mask.tobytes())
    if palette := template.getpalette():
        image.putpalette(palette)
    return image
