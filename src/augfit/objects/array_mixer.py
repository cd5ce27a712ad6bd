"""MixUp and CutMix of items that are arrays, tensors or PIL images."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from augfit.core.transform import create_private_copy, is_tensor
from augfit.core.types import Item
from augfit.objects.runtime import is_floating_point
from augfit.utils.errors import AugfitError

_UNBLENDABLE_PIL_MODES = ("1", "P", "PA")  # Their values are bits or palette indices, not intensities.


@dataclass(frozen=True)
class ArrayMixer:
    get_spatial_axes: Callable[[Item], tuple[int, int]] | None = None
    """From an array or tensor item to its height and width axes. Without it, there is no CutMix."""

    @property
    def supports_cutmix(self) -> bool:
        return self.get_spatial_axes is not None

    def blend_items(self, item: Item, other: Item, other_weight: float) -> Item:
        values, other_values = _to_arrays(item, other)
        blended = values * (1 - other_weight) + other_values * other_weight
        result = create_private_copy(values)
        result[...] = blended if is_floating_point(values) else blended.round()
        return _restore_type(result, item)

    def paste_patch(self, item: Item, other: Item, area: float, offsets: Sequence[float]) -> tuple[Item, float]:
        assert self.get_spatial_axes is not None
        values, other_values = _to_arrays(item, other)
        axes = (0, 1) if _is_pil_image(item) else self.get_spatial_axes(item)
        region = [slice(None)] * values.ndim
        pasted_area = 1.0
        for axis, offset in zip(axes, offsets, strict=True):
            side = values.shape[axis]
            patch_side = round(side * math.sqrt(area))
            start = int(offset * (side - patch_side + 1))
            region[axis] = slice(start, start + patch_side)
            pasted_area *= patch_side / side
        result = create_private_copy(values)
        result[tuple(region)] = other_values[tuple(region)]
        return _restore_type(result, item), pasted_area


def _is_pil_image(item: Item) -> bool:
    return hasattr(item, "getbands")


def _to_arrays(item: Item, other: Item) -> tuple[Item, Item]:
    if _is_pil_image(item) and _is_pil_image(other):
        if item.mode in _UNBLENDABLE_PIL_MODES:
            raise AugfitError(f"MixUp and CutMix cannot mix images of mode {item.mode!r}. Convert them to RGB.")
        item, other = np.asarray(item), np.asarray(other.convert(item.mode))
    for value in (item, other):
        if not is_tensor(value) and not (isinstance(value, np.ndarray) and value.dtype.kind in "biuf"):
            raise AugfitError(f"MixUp and CutMix need arrays, tensors or PIL images, not {type(value).__name__}.")
    if item.shape != other.shape or item.dtype != other.dtype:
        raise AugfitError(
            f"MixUp and CutMix need items of one shape and dtype, but got {tuple(item.shape)} {item.dtype} and "
            f"{tuple(other.shape)} {other.dtype}. For images, pass size=."
        )
    return item, other


def _restore_type(values: Item, template: Item) -> Item:
    if not _is_pil_image(template):
        return values
    image = template.copy()
    image.frombytes(values.tobytes())
    return image
