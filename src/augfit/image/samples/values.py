"""Reads a field as an array, and writes an array in the field's own type."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augfit.core.transform import is_tensor
from augfit.core.types import Item
from augfit.data.annotated import as_array
from augfit.data.sample_annotations import AnnotationField
from augfit.data.sample_structure import get_tv_tensor_type
from augfit.data.sample_tree import FieldPath, format_path, get_value, replace_values
from augfit.image.samples.buffers import Coordinates
from augfit.utils.errors import AugfitError

# Coordinates are rounded to remove floating-point noise, so that a flip of whole numbers gives whole numbers.
_COORDINATE_DECIMALS = 6


def read_coordinates(sample: Item, field: AnnotationField) -> Coordinates:
    """Return the field's numbers. Those under `coordinate_keys` are stacked on the last axis."""
    value = get_value(sample, field.path)
    try:
        if not field.coordinate_keys:
            return as_array(value).astype(np.float64)
        return np.stack([as_array(get_value(value, (key,))).astype(np.float64) for key in field.coordinate_keys], -1)
    except ValueError, TypeError:
        raise AugfitError(f"{format_path(field.path)} must hold numeric coordinates, not {value!r}.") from None


def write_coordinates(coordinates: Coordinates, template: Item, field: AnnotationField) -> Item:
    """Return `coordinates` in the structure and types of `template`, the value that they were read from."""
    if not field.coordinate_keys:
        return _write_numbers(coordinates, template)
    columns: dict[FieldPath, Item] = {
        (key,): _write_numbers(coordinates[..., index], get_value(template, (key,)))
        for index, key in enumerate(field.coordinate_keys)
    }
    return replace_values(template, columns)


def write_array(array: NDArray[Any], template: Item) -> Item:
    """Return `array` with the container type, dtype and device of `template`."""
    if is_tensor(template):
        import torch

        tensor = torch.from_numpy(np.array(array, order="C")).to(template.device, template.dtype)
        return tensor.as_subclass(type(template)) if get_tv_tensor_type(template) == "Mask" else tensor
    if isinstance(template, list | tuple):
        return _write_sequence(array.astype(as_array(template).dtype), template)
    return np.array(array, template.dtype, order="C")


def get_record(sample: Item, path: FieldPath) -> Mapping[Any, Item]:
    """Return the innermost mapping that holds the value at `path`, or an empty one."""
    parents = (get_value(sample, path[:depth]) for depth in range(len(path) - 1, -1, -1))
    return next((parent for parent in parents if isinstance(parent, Mapping)), {})


def is_normalized(coordinates: Coordinates) -> bool:
    """Return whether `coordinates` are fractions of the image's sides: all in 0 to 1, and not all whole numbers."""
    finite = coordinates[np.isfinite(coordinates)]
    return bool(finite.size and finite.min() >= 0 and finite.max() <= 1 and (finite % 1).any())


def _write_numbers(numbers: Coordinates, template: Item) -> Item:
    """Integer coordinates are rounded and stay integers, so that a field has one dtype in every sample."""
    numbers = np.round(numbers, _COORDINATE_DECIMALS)
    if isinstance(template, str):  # VOC's XML parser returns strings.
        return str(math.floor(numbers + 0.5)) if template.strip().isdigit() else str(float(numbers))
    source = as_array(template)
    if source.dtype.kind == "U":
        return [_write_numbers(number, text) for number, text in zip(numbers, template, strict=True)]
    if source.dtype.kind in "iu":
        numbers = np.floor(numbers + 0.5).clip(np.iinfo(source.dtype).min, np.iinfo(source.dtype).max)
    if isinstance(template, int | float | np.generic):
        return type(template)(numbers)
    return write_array(numbers, template)


def _write_sequence(array: NDArray[Any], template: list[Item] | tuple[Item, ...]) -> Item:
    if template and isinstance(template[0], tuple):
        rows = [_write_sequence(row, template[0]) for row in array]
    else:
        rows = array.tolist()
    return type(template)(*rows) if hasattr(template, "_fields") else type(template)(rows)
