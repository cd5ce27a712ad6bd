"""The keywords `size` and `crop_area`: a resize, or a random resized crop, that is fused into an item's first warp."""

import math
from dataclasses import dataclass

import numpy as np

from augfit.core import keyed_rng
from augfit.core.keyed_rng import KeyArray
from augfit.core.types import FloatArray, Keywords
from augfit.image.keywords import parse_numbers
from augfit.image.pixels import MAX_SIDE
from augfit.utils.errors import AugfitError

MAX_LOG_ASPECT_RATIO = math.log(4 / 3)  # The customary limit of a random resized crop (Szegedy et al. 2015).


@dataclass(frozen=True)
class OutputResize:
    height: int
    width: int
    crop_area: tuple[float, float] | None = None

    @classmethod
    def from_keywords(cls, keywords: Keywords) -> OutputResize | None:
        size, crop_area = keywords.get("size"), keywords.get("crop_area")
        if size is None:
            if crop_area is not None:
                raise AugfitError("crop_area needs size=, the size to which the crop is resized.")
            return None
        sides = parse_numbers(size, dtype_kinds="iu")
        if len(sides) not in (1, 2) or not 1 <= min(sides) <= max(sides) <= MAX_SIDE:
            raise AugfitError(f"size must be a side or (height, width), from 1 to {MAX_SIDE} pixels, not {size!r}.")
        height, width = int(sides[0]), int(sides[-1])
        if crop_area is None:
            return cls(height, width)
        areas = parse_numbers(crop_area)
        if len(areas) != 2 or not 0 < areas[0] <= areas[1] <= 1:
            raise AugfitError(f"crop_area must be (min, max), as fractions of the image's area, not {crop_area!r}.")
        return cls(height, width, (areas[0], areas[1]))

    def compute_crop_matrices(self, item_keys: KeyArray | None, source_sizes: FloatArray) -> FloatArray:
        """Return (items, 2, 3) maps from an output pixel to the source, for `source_sizes` (width, height)."""
        crop_sizes, corners = self._draw_crops(item_keys, source_sizes)
        scales = crop_sizes / (self.width, self.height)
        matrices = np.zeros((len(source_sizes), 2, 3))
        matrices[:, (0, 1), (0, 1)] = scales
        matrices[:, :, 2] = corners + (scales - 1) / 2
        return matrices

    def _draw_crops(self, item_keys: KeyArray | None, source_sizes: FloatArray) -> tuple[FloatArray, FloatArray]:
        if self.crop_area is None:
            return source_sizes, np.zeros(source_sizes.shape)
        if item_keys is None:
            raise AugfitError("A trace holds no random crop, so it cannot be replayed with crop_area.")
        numbers = keyed_rng.uniform(~item_keys, 4)  # Inverted, so that they differ from the keys of the steps.
        min_area, max_area = self.crop_area
        areas = source_sizes.prod(1) * (min_area + numbers[:, 0] * (max_area - min_area))
        aspect_ratios = np.exp((2 * numbers[:, 1] - 1) * MAX_LOG_ASPECT_RATIO) * self.width / self.height
        crop_sizes = np.sqrt(areas[:, None] * np.stack([aspect_ratios, 1 / aspect_ratios], 1))
        crop_sizes /= np.maximum(1, (crop_sizes / source_sizes).max(1, keepdims=True))
        return crop_sizes, numbers[:, 2:] * (source_sizes - crop_sizes)
