"""Uneven illumination."""

import functools
from typing import TYPE_CHECKING

import cv2
import numpy as np

from augfit.core import keyed_rng
from augfit.core.types import FloatArray
from augfit.image.pixels import OPENCV_DEPTHS, Pixels
from augfit.image.transforms.base import Filter, FilterStep, copy_to_device

if TYPE_CHECKING:
    from torch import Tensor

_FREQUENCY_COUNT = 3  # On each axis: a constant, half a period and one period.


class Shading(Filter):
    """Multiply the image by a smooth random gain, as uneven lighting does. Regions span a third of each side.

    Args:
        magnitude: The standard deviation of the gain's logarithm, from 0 to 5, or a uniform `(low, high)` range.

    Example:
        `af.image.Shading(0.3)`
    """

    kind = "shading"
    magnitude_range = (0, 5)
    magnitude_unit = "in log gain"
    default_group = "shading"

    @classmethod
    def apply_to_array(cls, image: Pixels, output: Pixels, step: FilterStep[float]) -> None:
        height, width, channel_count = image.shape
        coefficients = _sample_coefficients(step.u, step.magnitude)
        gains = np.exp(_get_cosine_basis(height) @ coefficients @ _get_cosine_basis(width).T)
        cv2.multiply(image, cv2.merge([gains] * channel_count), output, dtype=OPENCV_DEPTHS[image.dtype])

    @classmethod
    def apply_to_tensor(cls, images: Tensor, steps: FilterStep[FloatArray]) -> Tensor:
        coefficients = copy_to_device(list(map(_sample_coefficients, steps.u, steps.magnitude, strict=True)), images)
        row_basis, column_basis = (copy_to_device(_get_cosine_basis(side), images) for side in images.shape[2:])
        return images * (row_basis @ coefficients @ column_basis.T).exp()[:, None]


def _sample_coefficients(uniform_value: float, deviation: float) -> FloatArray:
    values = keyed_rng.sample_normal_values(uniform_value, _FREQUENCY_COUNT**2)
    return float(deviation) * values.reshape(_FREQUENCY_COUNT, _FREQUENCY_COUNT)


@functools.lru_cache(64)
def _get_cosine_basis(side: int) -> FloatArray:
    """Return (side, frequencies), scaled so that standard normal coefficients give a mean variance of 1."""
    frequencies = np.arange(_FREQUENCY_COUNT)
    amplitudes = np.sqrt(np.where(frequencies, 2, 1) / _FREQUENCY_COUNT)
    return np.asarray(amplitudes * np.cos(np.pi * np.outer((np.arange(side) + 0.5) / side, frequencies)), np.float32)
