"""The keyword `normalize`: the conversion of an augmented image to a network's input."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from augfit.core.types import Keywords
from augfit.image.keywords import parse_numbers
from augfit.image.pixels import FULL_SCALE, Pixels, count_color_channels
from augfit.utils.errors import AugfitError


@dataclass(frozen=True)
class Normalization:
    """Maps each channel, scaled from 0 to 1, to `(value - mean) / std`. The output is float32 and channels-first."""

    means: tuple[float, ...]
    deviations: tuple[float, ...]

    @classmethod
    def from_keywords(cls, keywords: Keywords) -> Normalization | None:
        value = keywords.get("normalize")
        if value is None:
            return None
        is_pair = isinstance(value, tuple | list | np.ndarray) and len(value) == 2
        means, deviations = map(parse_numbers, value) if is_pair else ([], [])
        if not means or len(means) != len(deviations) or min(deviations) <= 0:
            raise AugfitError(
                f"normalize must be (mean, std): two numbers, or two sequences of one number for each channel, "
                f"with std above 0. It is {value!r}."
            )
        return cls(tuple(means), tuple(deviations))

    def get_channel_terms(self, channel_count: int) -> list[tuple[int, float, float]]:
        """Return (source channel, gain, bias) for each output channel.

        One mean applies to every channel. Three means convert gray and alpha images to RGB, so that a batch stacks.
        """
        means, deviations = self.means, self.deviations
        channels = list(range(channel_count))
        if len(means) == 1:
            means, deviations = means * channel_count, deviations * channel_count
        elif len(means) == 3 and channel_count <= 4:
            channels = [0, 0, 0] if count_color_channels(channel_count) == 1 else [0, 1, 2]
        elif len(means) != channel_count:
            raise AugfitError(f"normalize has {len(means)} means, but the image has {channel_count} channels.")
        return [(channel, 1 / std, -mean / std) for channel, mean, std in zip(channels, means, deviations, strict=True)]

    def normalize_pixels(self, pixels: Pixels) -> NDArray[np.float32]:
        """Return (C, H, W) for `pixels` (H, W, C). The scaling, the dtype and the layout change in one pass."""
        terms = self.get_channel_terms(pixels.shape[2])
        planes = cv2.split(pixels)
        output = np.empty((len(terms), *pixels.shape[:2]), np.float32)
        for output_plane, (channel, gain, bias) in zip(output, terms, strict=True):
            plane = planes[channel]
            cv2.addWeighted(plane, gain / FULL_SCALE[pixels.dtype], plane, 0, bias, output_plane, cv2.CV_32F)
        return output
