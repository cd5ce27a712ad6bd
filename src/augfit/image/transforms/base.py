"""The base classes through which a built-in image transform describes itself to the planner.

To add a transform, subclass one of them in any file and give it a `kind`. That registers it for policy files.
"""

from enum import IntEnum
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from augfit.core.keyed_rng import KeyArray
from augfit.core.magnitude_transform import MagnitudeTransform
from augfit.core.types import FloatArray
from augfit.image.pixels import Pixels

if TYPE_CHECKING:
    from torch import Tensor

REFERENCE_SIDE = 32
"""Lengths are in units: pixels of an image of this side. A policy learned on reduced copies then fits the originals."""


def compute_length_scale(shorter_side: ArrayLike) -> NDArray[np.float64]:
    """Return the number of pixels in one unit of length, for images with this shorter side."""
    return np.maximum(1.0, np.asarray(shorter_side, np.float64) / REFERENCE_SIDE)


class PassType(IntEnum):
    GEOMETRY = 0
    COLOR = 1
    TONE = 2
    FILTER = 3


class ImageTransform(MagnitudeTransform):
    modality = "image"
    kinds: ClassVar[dict[str, type[MagnitudeTransform]]] = {}
    pass_type: ClassVar[PassType]
    default_group: ClassVar[str]

    @property
    def group(self) -> str:
        return self.default_group

    @property
    def is_auxiliary(self) -> bool:
        return self.group in ("hue", "tone", "occlusion")


class GeometricTransform(ImageTransform):
    """A map from each point of the output to its source point. x points right and y down, from the image center."""

    pass_type = PassType.GEOMETRY
    default_group = "geometry"


class LinearMap(GeometricTransform):
    """An affine map that depends on the magnitude only."""

    def get_matrix(self, magnitude: float) -> list[list[float]]:
        """Return the 2 x 2 matrix from an output point to its source point."""
        raise NotImplementedError


class PerImageAffine(GeometricTransform):
    """An affine map that also depends on the image size or on random numbers."""

    default_group = "shift"

    @classmethod
    def compute_matrices(cls, magnitudes: FloatArray, keys: KeyArray, sizes: FloatArray) -> FloatArray:
        """Return (n, 2, 3) matrices in pixels, for n steps on images of `sizes` (n, 2: width, height)."""
        raise NotImplementedError


class DisplacementField(GeometricTransform):
    """A smooth map that is not affine."""

    cell_count: ClassVar[int]
    """The number of control grid cells along each side that resolve the map."""

    @classmethod
    def displace_points(cls, points: FloatArray, magnitudes: FloatArray, keys: KeyArray) -> None:
        """Replace the output `points` (2, n, point_count; in units) of n steps with their source points."""
        raise NotImplementedError


class ColorTerms(NamedTuple):
    """An RGB pixel from 0 to 1 becomes `pixel_matrix @ pixel + mean_matrix @ image_mean + bias`."""

    pixel_matrix: FloatArray
    mean_matrix: FloatArray | float = 0.0
    bias: float = 0.0


class ColorMatrix(ImageTransform):
    """An affine map of each pixel's color. It must map gray to gray."""

    pass_type = PassType.COLOR
    default_group = "color"

    def get_terms(self, magnitude: float) -> ColorTerms:
        raise NotImplementedError

    def get_matrix(self, magnitude: float) -> FloatArray:
        """Return the 7 x 7 map on (pixel, mean, 1), so that a product of these also updates the mean."""
        pixel_matrix, mean_matrix, bias = self.get_terms(magnitude)
        matrix = np.eye(7)
        matrix[:3, :3] = pixel_matrix
        matrix[:3, 3:6] = mean_matrix
        matrix[3:6, 3:6] = pixel_matrix + mean_matrix
        matrix[:6, 6] = bias
        return matrix


class ToneCurve(ImageTransform):
    """A function of each channel value."""

    pass_type = PassType.TONE
    default_group = "tone"

    @staticmethod
    def apply_curve[Values: (FloatArray, Tensor)](values: Values, magnitude: Values | float) -> Values:
        """Map `values` from 0 to 1. Use operators only, so that one formula serves arrays and tensors."""
        raise NotImplementedError


class FilterStep[Number](NamedTuple):
    """The parameters of a filter: floats for one image, or arrays with an entry for each image of a batch."""

    magnitude: Number
    u: Number
    """A uniform random number in [0, 1), as is `v`."""
    v: Number


class Filter(ImageTransform):
    """Reads neighboring pixels, a histogram or fixed positions, so no steps are fused across it."""

    pass_type = PassType.FILTER
    default_group = "tone"
    is_spatial: ClassVar[bool] = True
    """False if pixel positions do not matter. Such a filter then sees all frames of a clip as one image."""

    @classmethod
    def apply_to_array(cls, image: Pixels, output: Pixels, step: FilterStep[float]) -> None:
        """Write the filtered `image` to `output`, which may be the same array."""
        raise NotImplementedError

    @classmethod
    def apply_to_tensor(cls, images: Tensor, steps: FilterStep[FloatArray]) -> Tensor:
        """Return the filtered `images`: float32 (n, C, H, W) from 0 to 1. Copy no pixel to the host."""
        raise NotImplementedError


def copy_to_device(values: ArrayLike, template: Tensor, dtype: type[np.generic] = np.float32) -> Tensor:
    """Return `values` as a tensor on the device of `template`, without waiting for the device."""
    import torch

    return torch.from_numpy(np.ascontiguousarray(values, dtype)).to(template.device, non_blocking=True)
