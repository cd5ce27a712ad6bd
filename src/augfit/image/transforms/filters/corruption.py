"""Filters that occlude pixels or add noise to them."""

import functools
from typing import TYPE_CHECKING

import cv2
import numpy as np

from augfit.core import keyed_rng
from augfit.core.types import FloatArray
from augfit.image.pixels import FULL_SCALE, MAX_SCALAR_CHANNELS, OPENCV_DEPTHS, Pixels
from augfit.image.transforms.base import Filter, FilterStep, copy_to_device

if TYPE_CHECKING:
    import torch
    from torch import Tensor


class Cutout(Filter):
    """Fill a square, centered at a random pixel, with the image's mean color. Annotations are unchanged.

    Args:
        magnitude: The square's side as a fraction of the shorter side, from 0 to 1, or a uniform `(low, high)` range.

    Example:
        `af.image.Cutout(0.25)`
    """

    kind = "cutout"
    magnitude_range = (0, 1)
    magnitude_unit = "of the shorter side"
    default_group = "occlusion"

    @classmethod
    def apply_to_array(cls, image: Pixels, output: Pixels, step: FilterStep[float]) -> None:
        height, width, channel_count = image.shape
        means = cv2.mean(image)[:channel_count] if channel_count <= MAX_SCALAR_CHANNELS else image.mean((0, 1))
        top, bottom, left, right = _compute_square(step, height, width)
        if output is not image:
            output[...] = image
        output[top:bottom, left:right] = means if image.dtype.kind == "f" else [round(mean) for mean in means]

    @classmethod
    def apply_to_tensor(cls, images: Tensor, steps: FilterStep[FloatArray]) -> Tensor:
        height, width = images.shape[2:]
        is_inside = np.zeros((len(images), height + width), bool)
        for index, step in enumerate(zip(*steps, strict=True)):
            top, bottom, left, right = _compute_square(FilterStep(*step), height, width)
            is_inside[index, :height][top:bottom] = True
            is_inside[index, height:][left:right] = True
        flags = copy_to_device(is_inside, images, np.bool_)
        is_occluded = flags[:, None, :height, None] & flags[:, None, None, height:]
        return images.mean((2, 3), keepdim=True).where(is_occluded, images)


class Noise(Filter):
    """Add Gaussian noise.

    Args:
        magnitude: The standard deviation as a fraction of the value range, from 0 to 10, or a `(low, high)` range.

    Example:
        `af.image.Noise(0.03)`
    """

    kind = "noise"
    magnitude_range = (0, 10)
    magnitude_unit = "of the value range"

    @classmethod
    def apply_to_array(cls, image: Pixels, output: Pixels, step: FilterStep[float]) -> None:
        noise = keyed_rng.sample_normal_values(step.u, image.size).reshape(image.shape)
        deviation = step.magnitude * FULL_SCALE[image.dtype]
        cv2.addWeighted(image, 1, noise, deviation, 0, output, OPENCV_DEPTHS[image.dtype])

    @classmethod
    def apply_to_tensor(cls, images: Tensor, steps: FilterStep[FloatArray]) -> Tensor:
        import torch

        image_count, channel_count, height, width = images.shape
        starts = copy_to_device(steps.u[:, None] * keyed_rng.NORMAL_TABLE_SIZE, images, np.int64)
        offsets = torch.arange(height * width * channel_count, device=images.device) % keyed_rng.NORMAL_TABLE_SIZE
        noise = _get_normal_table(images.device)[starts + offsets].view(image_count, height, width, channel_count)
        return images.addcmul(noise.permute(0, 3, 1, 2), copy_to_device(steps.magnitude[:, None, None, None], images))


def _compute_square(step: FilterStep[float], height: int, width: int) -> tuple[int, int, int, int]:
    """Return the (top, bottom, left, right) of a cutout."""
    side = round(step.magnitude * min(height, width))
    top = int(step.v * height) - side // 2
    left = int(step.u * width) - side // 2
    return max(top, 0), top + side, max(left, 0), left + side


@functools.cache
def _get_normal_table(device: torch.device) -> Tensor:
    import torch

    return torch.from_numpy(keyed_rng.get_normal_table()).to(device)
