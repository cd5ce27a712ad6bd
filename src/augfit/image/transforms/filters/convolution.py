"""Gaussian blur and unsharp masking, in time proportional to the pixel count."""

import functools
import math
from typing import TYPE_CHECKING

import cv2
import numpy as np

from augfit.core.types import FloatArray
from augfit.image.pixels import Pixels, downscale_by_factor
from augfit.image.transforms.base import Filter, FilterStep, compute_length_scale, copy_to_device

if TYPE_CHECKING:
    from torch import Tensor

_KERNEL_RADIUS_IN_SIGMAS = 3
_MAX_EXACT_SIGMA = 8.0  # In pixels. A kernel's cost grows with its width, so a wider blur runs on a reduced copy.
_MIN_REDUCED_SIGMA = 3.0  # In reduced pixels. Enlarging the result then errs by about 1 level of 255.


class Blur(Filter):
    """A Gaussian blur.

    Args:
        magnitude: The sigma in units, from 0.01 to 16, or a uniform `(low, high)` range.

    Example:
        `af.image.Blur((0.1, 1))`
    """

    kind = "blur"
    magnitude_range = (0.01, 16)
    magnitude_unit = "px at 32 px"

    @classmethod
    def apply_to_array(cls, image: Pixels, output: Pixels, step: FilterStep[float]) -> None:
        _blur_array(image, output, step.magnitude)

    @classmethod
    def apply_to_tensor(cls, images: Tensor, steps: FilterStep[FloatArray]) -> Tensor:
        return _blur_tensor(images, steps.magnitude)


class Sharpen(Filter):
    """Add a multiple of the difference between the image and its blur with a sigma of 1 unit.

    Args:
        magnitude: The multiple, from 0 to 100, or a uniform `(low, high)` range.

    Example:
        `af.image.Sharpen(0.5)`
    """

    kind = "sharpen"
    magnitude_range = (0, 100)

    @classmethod
    def apply_to_array(cls, image: Pixels, output: Pixels, step: FilterStep[float]) -> None:
        blurred = np.empty_like(image)
        _blur_array(image, blurred, 1.0)
        cv2.addWeighted(image, 1 + step.magnitude, blurred, -step.magnitude, 0, output)

    @classmethod
    def apply_to_tensor(cls, images: Tensor, steps: FilterStep[FloatArray]) -> Tensor:
        blurred = _blur_tensor(images, np.ones(len(images)))
        return images.lerp(blurred, copy_to_device(-steps.magnitude[:, None, None, None], images))


def _select_reduction_factor(sigma: float) -> int:
    return 1 if sigma <= _MAX_EXACT_SIGMA else 1 << math.floor(math.log2(sigma / _MIN_REDUCED_SIGMA))


def _create_kernels(sigmas: FloatArray, factor: int) -> FloatArray:
    """Return (n, taps) kernels that blur by `sigmas` pixels, when applied to a copy that is reduced by `factor`."""
    # The box reduction and the bilinear enlargement blur too, with a total variance of factor^2 / 4.
    variances = sigmas**2 if factor == 1 else (sigmas / factor) ** 2 - 0.25
    radii = np.ceil(_KERNEL_RADIUS_IN_SIGMAS * np.sqrt(variances))[:, None]
    offsets = np.arange(-radii.max(), radii.max() + 1)
    weights = np.where(np.abs(offsets) <= radii, np.exp(-0.5 * offsets**2 / variances[:, None]), 0)
    normalized: FloatArray = (weights / weights.sum(1, keepdims=True)).astype(np.float32)
    return normalized


@functools.lru_cache(1024)
def _get_kernel(sigma_in_units: float, shorter_side: int) -> tuple[FloatArray, int]:
    sigma = sigma_in_units * float(compute_length_scale(shorter_side))
    factor = _select_reduction_factor(sigma)
    return _create_kernels(np.array([sigma]), factor)[0], factor


def _get_paddings(height: int, width: int, factor: int) -> tuple[int, int]:
    """Return the bottom and right padding. With `factor` at the top and left, each side ends in a block of border."""
    return factor + -height % factor, factor + -width % factor


def _blur_array(image: Pixels, output: Pixels, sigma_in_units: float) -> None:
    height, width, _ = image.shape
    kernel, factor = _get_kernel(sigma_in_units, min(height, width))
    if factor == 1:
        cv2.sepFilter2D(image, -1, kernel, kernel, output, borderType=cv2.BORDER_REPLICATE)
        return
    bottom, right = _get_paddings(height, width, factor)
    padded = np.atleast_3d(cv2.copyMakeBorder(image, factor, bottom, factor, right, cv2.BORDER_REPLICATE))
    reduced = downscale_by_factor(padded, factor, factor)
    blurred = cv2.sepFilter2D(reduced, -1, kernel, kernel, borderType=cv2.BORDER_REPLICATE)
    enlarged = np.atleast_3d(cv2.resize(blurred, None, fx=factor, fy=factor))
    output[...] = enlarged[factor : factor + height, factor : factor + width]


def _blur_tensor(images: Tensor, sigmas_in_units: FloatArray) -> Tensor:
    from torch.nn import functional as F

    _, channel_count, height, width = images.shape
    sigmas = sigmas_in_units * compute_length_scale(min(height, width))
    factor = _select_reduction_factor(float(sigmas.min()))
    kernels = copy_to_device(_create_kernels(sigmas, factor).repeat(channel_count, 0), images)
    # Every plane is a channel of one image, so that a grouped convolution gives each its own kernel.
    planes = images.reshape(1, -1, height, width)
    if factor > 1:
        bottom, right = _get_paddings(height, width, factor)
        planes = F.avg_pool2d(F.pad(planes, [factor, right, factor, bottom], mode="replicate"), factor)
    planes = F.pad(planes, [kernels.shape[1] // 2] * 4, mode="replicate")
    planes = F.conv2d(planes, kernels[:, None, :, None], groups=len(kernels))
    planes = F.conv2d(planes, kernels[:, None, None, :], groups=len(kernels))
    if factor > 1:
        planes = F.interpolate(planes, scale_factor=factor, mode="bilinear")
        planes = planes[:, :, factor : factor + height, factor : factor + width]
    return planes.reshape(images.shape)
