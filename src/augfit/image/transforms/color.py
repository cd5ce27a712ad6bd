"""Transforms that change each pixel's value independently of its position."""

import math
from typing import TYPE_CHECKING

import numpy as np

from augfit.core.types import FloatArray
from augfit.image.pixels import LUMA_WEIGHTS
from augfit.image.transforms.base import ColorMatrix, ColorTerms, ToneCurve

if TYPE_CHECKING:
    from torch import Tensor

_IDENTITY = np.eye(3)
_TO_GRAY = np.tile(LUMA_WEIGHTS, (3, 1))
_CROSS_WITH_GRAY_AXIS = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]]) / math.sqrt(3)


class Brightness(ColorMatrix):
    """Multiply every value by a factor.

    Args:
        magnitude: The factor, from 0 to 100, or a log-uniform `(low, high)` range.

    Example:
        `af.image.Brightness((0.8, 1.25))`
    """

    kind = "brightness"
    magnitude_range = (0, 100)
    neutral_magnitude = 1.0
    is_multiplicative = True

    def get_terms(self, magnitude: float) -> ColorTerms:
        return ColorTerms(magnitude * _IDENTITY)


class Contrast(ColorMatrix):
    """Multiply each value's distance from the image's mean gray by a factor.

    Args:
        magnitude: The factor, from 0 to 100, or a log-uniform `(low, high)` range.

    Example:
        `af.image.Contrast(1.25)`
    """

    kind = "contrast"
    magnitude_range = (0, 100)
    neutral_magnitude = 1.0
    is_multiplicative = True

    def get_terms(self, magnitude: float) -> ColorTerms:
        return ColorTerms(magnitude * _IDENTITY, (1 - magnitude) * _TO_GRAY)


class Saturation(ColorMatrix):
    """Multiply each pixel's distance from its own gray by a factor. TANDA calls this "enhance color".

    Args:
        magnitude: The factor, from 0 (grayscale) to 100, or a uniform `(low, high)` range.

    Example:
        `af.image.Saturation((0.6, 1.4))`
    """

    kind = "saturation"
    magnitude_range = (0, 100)
    neutral_magnitude = 1.0

    def get_terms(self, magnitude: float) -> ColorTerms:
        return ColorTerms(magnitude * _IDENTITY + (1 - magnitude) * _TO_GRAY)


class Hue(ColorMatrix):
    """Rotate colors about the gray axis. A third of a turn maps red to green.

    Args:
        magnitude: The angle in turns, from -1 to 1, or a uniform `(low, high)` range.

    Example:
        `af.image.Hue((-0.04, 0.04))`
    """

    kind = "hue"
    magnitude_range = (-1, 1)
    magnitude_unit = "turns"
    default_group = "hue"

    def get_terms(self, magnitude: float) -> ColorTerms:
        angle = 2 * math.pi * magnitude
        cross = _CROSS_WITH_GRAY_AXIS
        return ColorTerms(_IDENTITY + math.sin(angle) * cross + (1 - math.cos(angle)) * cross @ cross)


class Invert(ColorMatrix):
    """Replace each value `x` with `1 - x`.

    Example:
        `af.image.Invert()`
    """

    kind = "invert"
    default_group = "tone"

    def get_terms(self, magnitude: float) -> ColorTerms:
        return ColorTerms(-_IDENTITY, bias=1.0)


class Gamma(ToneCurve):
    """Raise each value, from 0 to 1, to a power.

    Args:
        magnitude: The exponent, from 0.01 to 100, or a log-uniform `(low, high)` range.

    Example:
        `af.image.Gamma((0.75, 1.33))`
    """

    kind = "gamma"
    magnitude_range = (0.01, 100)
    neutral_magnitude = 1.0
    is_multiplicative = True
    default_group = "color"

    @staticmethod
    def apply_curve[Values: (FloatArray, Tensor)](values: Values, magnitude: Values | float) -> Values:
        return values**magnitude


class Solarize(ToneCurve):
    """Invert the values at or above a threshold.

    Args:
        magnitude: The threshold, from 0 to 1, or a uniform `(low, high)` range.

    Example:
        `af.image.Solarize(0.8)`
    """

    kind = "solarize"
    magnitude_range = (0, 1)
    neutral_magnitude = 1.0

    @staticmethod
    def apply_curve[Values: (FloatArray, Tensor)](values: Values, magnitude: Values | float) -> Values:
        is_inverted = values >= magnitude
        return values + is_inverted * (1 - 2 * values)


class Posterize(ToneCurve):
    """Keep the most significant of 8 bits.

    Args:
        magnitude: The number of bits, from 1 to 8, or a uniform `(low, high)` range.

    Example:
        `af.image.Posterize(4)`
    """

    kind = "posterize"
    magnitude_range = (1, 8)
    neutral_magnitude = 8.0
    magnitude_unit = "bits"

    @staticmethod
    def apply_curve[Values: (FloatArray, Tensor)](values: Values, magnitude: Values | float) -> Values:
        bin_width = 2 ** (8 - magnitude)
        bin_indices = (values * 255 + 0.5) // bin_width
        return bin_indices * (bin_width / 255)
