"""Reads annotations from the user's containers and units, and restores both."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from augfit.core.transform import is_tensor
from augfit.core.types import FloatArray, Item
from augfit.data.annotated import as_array
from augfit.image.pil_images import write_raw_image

_FRACTION_TOLERANCE = 0.02  # Labeling tools write fractions slightly outside 0 to 1 for objects at the edge.
_MIN_NORMALIZED_SIDE = 3  # On a smaller image, pixel coordinates also lie in 0 to 1.
_DECIMALS = 9  # Removes floating-point noise, so that a flip of integer coordinates gives integers.


class CoordinateUnits:
    """Converts one field between the user's units and pixel indices, in which the first pixel's center is (0, 0)."""

    def __init__(self, points: NDArray[Any], size: tuple[int, int], normalized: bool | None) -> None:
        self.is_normalized = _are_fractions(points, size) if normalized is None else normalized

    def read_points(self, points: NDArray[Any], size: tuple[int, int]) -> FloatArray:
        pixels: FloatArray = points.astype(float) * self._get_scales(size) - 0.5
        return pixels

    def write_points(self, points: FloatArray, size: tuple[int, int]) -> FloatArray:
        return np.round((points + 0.5) / self._get_scales(size), _DECIMALS)

    def _get_scales(self, size: tuple[int, int]) -> tuple[int, int]:
        height, width = size
        return (width, height) if self.is_normalized else (1, 1)


def _are_fractions(points: NDArray[Any], size: tuple[int, int]) -> bool:
    if points.dtype.kind != "f" or max(size) < _MIN_NORMALIZED_SIDE:
        return False
    values = points[np.isfinite(points)]
    return bool(values.any() and values.min() >= -_FRACTION_TOLERANCE and values.max() <= 1 + _FRACTION_TOLERANCE)


def is_single_ring(polygon: Item) -> bool:
    """Return whether an object's polygon is one (k, 2) ring, and not a list of rings."""
    return len(polygon) > 0 and as_array(polygon[0]).ndim <= 1 and as_array(polygon[0]).size <= 2


def get_rings(polygon: Item) -> list[Item]:
    return [polygon] if is_single_ring(polygon) else list(polygon)


def restore_container(values: NDArray[Any], template: Item) -> Item:
    """Return `values` in the container type of `template`. Integer coordinates become floats."""
    if isinstance(template, Image.Image):
        return write_raw_image(values, template)
    if isinstance(template, list | tuple):
        has_array_rows = len(template) > 0 and hasattr(template[0], "shape") and values.ndim > 1
        return [restore_container(row, template[0]) for row in values] if has_array_rows else values.tolist()
    dtype = as_array(template).dtype
    becomes_float = values.dtype.kind == "f" and dtype.kind != "f"
    values = np.ascontiguousarray(values, np.float32 if becomes_float else dtype)
    if not is_tensor(template):
        return values
    import torch

    return torch.from_numpy(values).to(template.device, None if becomes_float else template.dtype)


def select_labels(labels: Item, is_kept: NDArray[np.bool_]) -> Item:
    """Return the entries of a sequence, or of each sequence in a dict, where `is_kept` is set."""
    if labels is None:
        return None
    if isinstance(labels, Mapping):
        return {name: select_labels(values, is_kept) for name, values in labels.items()}
    indices = np.flatnonzero(is_kept)
    if isinstance(labels, np.ndarray) or is_tensor(labels) or hasattr(labels, "iloc"):
        return labels.iloc[indices] if hasattr(labels, "iloc") else labels[indices]
    selected = [labels[index] for index in indices.tolist()]
    return tuple(selected) if isinstance(labels, tuple) else selected
