"""Transforms that move pixels."""

import functools
import math
from typing import ClassVar

import cv2
import numpy as np

from augfit.core import keyed_rng
from augfit.core.keyed_rng import KeyArray
from augfit.core.transform import Transform
from augfit.core.types import FloatArray
from augfit.image.output_resize import MAX_LOG_ASPECT_RATIO
from augfit.image.transforms.base import (
    REFERENCE_SIDE,
    DisplacementField,
    LinearMap,
    PerImageAffine,
    compute_length_scale,
)

_MIN_FULL_PADDING_SIDE = 28  # On smaller images Crop pads less, since the full padding would remove most content.
_SWIRL_DECAY = np.float32(-5 / (100 * math.log(2)))  # That of scikit-image's swirl, with a radius of 100 units.
_NOISE_FIELD_SIDE = 384  # In units. Large enough that two steps rarely read the same window.


class Rotate(LinearMap):
    """Rotate counterclockwise about the center. A multiple of 90 degrees is in the group "invariance".

    Args:
        magnitude: The angle in degrees, from -360 to 360, or a uniform `(low, high)` range.

    Example:
        `af.image.Rotate((-15, 15))`
    """

    kind = "rotate"
    magnitude_range = (-360, 360)
    magnitude_unit = "degrees"

    @property
    def is_quarter_turn(self) -> bool:
        return not self.has_random_magnitude and self.magnitude % 90 == 0

    @property
    def family(self) -> str:
        return "quarter-turn" if self.is_quarter_turn else self.kind

    @property
    def group(self) -> str:
        return "invariance" if self.is_quarter_turn else self.default_group

    def scale_magnitude(self, factor: float) -> Transform:
        return self if self.is_quarter_turn else super().scale_magnitude(factor)

    def get_matrix(self, magnitude: float) -> list[list[float]]:
        # Rounding makes quarter turns exact.
        cosine = round(math.cos(math.radians(magnitude)), 15)
        sine = round(math.sin(math.radians(magnitude)), 15)
        return [[cosine, -sine], [sine, cosine]]


class Zoom(LinearMap):
    """Magnify about the center.

    Args:
        magnitude: The factor, from 0.01 to 100, or a log-uniform `(low, high)` range.

    Example:
        `af.image.Zoom((0.8, 1.25))`
    """

    kind = "zoom"
    magnitude_range = (0.01, 100)
    neutral_magnitude = 1.0
    is_multiplicative = True

    def get_matrix(self, magnitude: float) -> list[list[float]]:
        return [[1 / magnitude, 0], [0, 1 / magnitude]]


class Stretch(LinearMap):
    """Multiply the ratio of width to height by a factor, and preserve areas.

    Args:
        magnitude: The factor, from 0.01 to 100, or a log-uniform `(low, high)` range.

    Example:
        `af.image.Stretch(1.33)`
    """

    kind = "stretch"
    magnitude_range = (0.01, 100)
    neutral_magnitude = 1.0
    is_multiplicative = True

    def get_matrix(self, magnitude: float) -> list[list[float]]:
        return [[magnitude**-0.5, 0], [0, magnitude**0.5]]


class Shear(LinearMap):
    """Shear horizontally. With a positive angle, vertical lines tilt to the left.

    Args:
        magnitude: The angle in radians, from -1.5 to 1.5, or a uniform `(low, high)` range.

    Example:
        `af.image.Shear((-0.15, 0.15))`
    """

    kind = "shear"
    magnitude_range = (-1.5, 1.5)
    magnitude_unit = "radians"

    def get_matrix(self, magnitude: float) -> list[list[float]]:
        return [[1, -math.tan(magnitude)], [0, 1]]


class ShearY(LinearMap):
    """Shear vertically, so that horizontal lines tilt.

    Args:
        magnitude: The angle in radians, from -1.5 to 1.5, or a uniform `(low, high)` range.

    Example:
        `af.image.ShearY(0.1)`
    """

    kind = "shear-y"
    magnitude_range = (-1.5, 1.5)
    magnitude_unit = "radians"

    def get_matrix(self, magnitude: float) -> list[list[float]]:
        return [[1, 0], [-math.tan(magnitude), 1]]


class FlipHorizontal(LinearMap):
    """Swap left and right.

    Example:
        `af.image.FlipHorizontal()`
    """

    kind = "flip-horizontal"
    default_group = "invariance"

    def get_matrix(self, magnitude: float) -> list[list[float]]:
        return [[-1, 0], [0, 1]]


class FlipVertical(LinearMap):
    """Swap top and bottom.

    Example:
        `af.image.FlipVertical()`
    """

    kind = "flip-vertical"
    default_group = "invariance"

    def get_matrix(self, magnitude: float) -> list[list[float]]:
        return [[1, 0], [0, -1]]


class ShiftX(PerImageAffine):
    """Translate to the right, by whole pixels.

    Args:
        magnitude: The fraction of the width, from -1 to 1, or a uniform `(low, high)` range.

    Example:
        `af.image.ShiftX((-0.1, 0.1))`
    """

    kind = "shift-x"
    magnitude_range = (-1, 1)
    magnitude_unit = "of the width"
    direction: ClassVar[tuple[int, int]] = (1, 0)

    @classmethod
    def compute_matrices(cls, magnitudes: FloatArray, keys: KeyArray, sizes: FloatArray) -> FloatArray:
        return _create_matrices(1.0, -np.rint(magnitudes[:, None] * sizes) * cls.direction)


class ShiftY(ShiftX):
    """Translate downward, by whole pixels.

    Args:
        magnitude: The fraction of the height, from -1 to 1, or a uniform `(low, high)` range.

    Example:
        `af.image.ShiftY(0.25)`
    """

    kind = "shift-y"
    magnitude_unit = "of the height"
    direction = (0, 1)


class Crop(PerImageAffine):
    """Pad on each side, and crop to the original size at a random offset. `Crop(4)` is TANDA's Basic.

    Args:
        magnitude: The padding in units, from 0 to 32, or a uniform `(low, high)` range.

    Example:
        `af.image.Crop(4)`
    """

    kind = "crop"
    magnitude_range = (0, REFERENCE_SIDE)
    magnitude_unit = "px at 32 px"

    @classmethod
    def compute_matrices(cls, magnitudes: FloatArray, keys: KeyArray, sizes: FloatArray) -> FloatArray:
        shorter_sides = np.minimum(sizes[:, 0], sizes[:, 1])
        length_scales = np.minimum(compute_length_scale(shorter_sides), shorter_sides / _MIN_FULL_PADDING_SIDE)
        paddings = np.rint(magnitudes * length_scales)[:, None]
        return _create_matrices(1.0, np.floor(keyed_rng.uniform(keys, 2) * (2 * paddings + 1)) - paddings)


class ResizedCrop(PerImageAffine):
    """Crop a random rectangle and resize it to the image's size.

    The rectangle lies inside the image. Its area is uniform, and its aspect ratio is within 3/4 to 4/3 of the image's.

    Args:
        min_area: The smallest fraction of the image's area, from 0.01 to 1, or a `(low, high)` range of it.

    Example:
        `af.image.ResizedCrop(0.35)`
    """

    kind = "resized-crop"
    magnitude_range = (0.01, 1)
    neutral_magnitude = 1.0
    magnitude_unit = "of the area or more"

    def __init__(self, min_area: float | tuple[float, float] | None = None) -> None:
        super().__init__(min_area)

    @classmethod
    def compute_matrices(cls, magnitudes: FloatArray, keys: KeyArray, sizes: FloatArray) -> FloatArray:
        numbers = keyed_rng.uniform(keys, 4)
        log_areas = np.log(magnitudes + numbers[:, 0] * (1 - magnitudes))
        # A ratio beyond 1 / area would not fit in the image.
        log_ratios = (2 * numbers[:, 1] - 1) * np.minimum(MAX_LOG_ASPECT_RATIO, -log_areas)
        scales = np.exp(np.stack([log_areas + log_ratios, log_areas - log_ratios], 1) / 2)
        return _create_matrices(scales, (numbers[:, 2:] - 0.5) * (1 - scales) * sizes)


class Swirl(DisplacementField):
    """Rotate by an angle that decays with the distance from the center, as scikit-image's swirl does.

    Args:
        magnitude: The angle at the center in radians, from -10 to 10, or a uniform `(low, high)` range.

    Example:
        `af.image.Swirl(0.25)`
    """

    kind = "swirl"
    magnitude_range = (-10, 10)
    magnitude_unit = "radians"
    cell_count = 16

    @classmethod
    def displace_points(cls, points: FloatArray, magnitudes: FloatArray, keys: KeyArray) -> None:
        x, y = points
        angles = np.asarray(cv2.magnitude(x, y), np.float32)
        angles *= _SWIRL_DECAY
        np.exp(angles, out=angles)
        angles *= magnitudes[:, None]
        y_sines, x_sines = points[::-1] * np.sin(angles)
        points *= np.cos(angles, out=angles)
        x -= y_sines
        y += x_sines


class Elastic(DisplacementField):
    """Displace by uniform noise in (-1, 1) that is blurred with a sigma of 1 unit.

    Args:
        magnitude: The factor on the blurred noise (alpha), from 0 to 100, or a uniform `(low, high)` range.

    Example:
        `af.image.Elastic(1.5)`
    """

    kind = "elastic"
    magnitude_range = (0, 100)
    cell_count = 32
    sigma: ClassVar[float] = 1.0
    gain: ClassVar[float] = 1.0

    @classmethod
    def displace_points(cls, points: FloatArray, magnitudes: FloatArray, keys: KeyArray) -> None:
        # Each step reads a random window of one large noise field, which costs far less than blurring new noise.
        centers = np.floor(_NOISE_FIELD_SIDE * (0.25 + 0.5 * keyed_rng.uniform(keys, 2))).astype(np.float32) + 0.5
        x, y = points + centers.T[:, :, None]
        gains = magnitudes[:, None] * np.float32(cls.gain)
        for coordinates, noise in zip(points, _create_noise_field(cls.sigma), strict=True):
            coordinates += cv2.remap(noise, x, y, cv2.INTER_LINEAR) * gains


class Bend(Elastic):
    """A low-frequency elastic deformation, with a sigma of 4 units.

    Args:
        magnitude: The standard deviation of the displacement in units, from 0 to 10, or a uniform `(low, high)` range.

    Example:
        `af.image.Bend(1)`
    """

    kind = "bend"
    magnitude_range = (0, 10)
    magnitude_unit = "px at 32 px"
    cell_count = 16
    sigma = 4.0
    gain = 2 * sigma * math.sqrt(3 * math.pi)  # The reciprocal of the blurred noise's standard deviation.


def _create_matrices(scales: FloatArray | float, offsets: FloatArray) -> FloatArray:
    matrices = np.zeros((len(offsets), 6))
    matrices[:, ::4] = scales
    matrices[:, 2::3] = offsets
    return matrices.reshape(-1, 2, 3)


@functools.cache
def _create_noise_field(sigma: float) -> list[FloatArray]:
    noise = keyed_rng.uniform(keyed_rng.item_keys(0, 0, [0, 1]), _NOISE_FIELD_SIDE**2) * 2 - 1
    planes = noise.reshape(2, _NOISE_FIELD_SIDE, _NOISE_FIELD_SIDE)
    return [cv2.GaussianBlur(plane, (0, 0), sigma).astype(np.float32) for plane in planes]
