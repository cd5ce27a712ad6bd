"""Converts between the images that users hold and the arrays that OpenCV works on."""

from dataclasses import dataclass
from typing import Any, Literal

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from augfit.core.transform import is_tensor
from augfit.core.types import Item, Items, Keywords
from augfit.data.annotated import Annotated
from augfit.image.clips import is_video, restore_tensor_class
from augfit.image.keywords import parse_numbers
from augfit.image.lazy_jpeg import LazyJpeg
from augfit.image.normalization import Normalization
from augfit.image.pil_images import (
    NATIVE_CHANNEL_COUNTS,
    NUMERIC_MODES,
    is_pil,
    read_8_bit_image,
    write_8_bit_image,
    write_raw_image,
)
from augfit.image.pixels import FLOAT32, FULL_SCALE, UINT8, UINT16, PixelDtype, Pixels
from augfit.utils.errors import AugfitError


@dataclass(frozen=True)
class ImageFormat:
    """How to read arrays and tensors. By default arrays are channels-last, tensors channels-first, floats 0 to 1."""

    channels: Literal["first", "last"] | None = None
    value_range: tuple[float, float] | None = None
    """The values of black and white in every dtype except uint8."""
    frames: bool = False
    """Whether each item is a clip, with frames on its first axis."""

    @classmethod
    def from_keywords(cls, keywords: Keywords) -> ImageFormat:
        channels, value_range = keywords.get("channels"), keywords.get("value_range")
        frames = keywords.get("frames")
        if channels not in (None, "first", "last"):
            raise AugfitError(f'channels must be "first" or "last", not {channels!r}.')
        if not isinstance(frames, bool | np.bool_ | None):
            raise AugfitError(f"frames must be True or False, not {frames!r}.")
        if value_range is None:
            return cls(channels, None, bool(frames))
        limits = parse_numbers(value_range)
        if len(limits) != 2 or limits[0] >= limits[1]:
            raise AugfitError(f"value_range must be (low, high), not {value_range!r}.")
        return cls(channels, (limits[0], limits[1]), bool(frames))

    def is_clip(self, image: Item) -> bool:
        return self.frames or is_video(image)

    def is_channels_first(self, image: Item) -> bool:
        return self.channels == "first" if self.channels else is_tensor(image)

    def get_spatial_axes(self, image: Item) -> tuple[int, int]:
        """Return the height and width axes of one array or tensor, which may be a clip."""
        first_axis = 1 if self.is_clip(image) else 0
        if image.ndim - first_axis == 3 and self.is_channels_first(image):
            first_axis += 1
        return first_axis, first_axis + 1

    def get_size(self, image: Item) -> tuple[int, int]:
        """Return the height and width of one image, or of a clip's frames."""
        if isinstance(image, np.ndarray) and not self.frames:
            size: tuple[int, int] = image.shape[-2:] if self.channels == "first" else image.shape[:2]
            return size
        if isinstance(image, Image.Image):
            return image.size[::-1]
        if isinstance(image, LazyJpeg):
            return image.height, image.width
        if isinstance(image, Annotated):
            return self.get_size(image.image)
        if isinstance(image, (list, tuple)):
            return ImageFormat(self.channels).get_size(image[0])
        height_axis, width_axis = self.get_spatial_axes(image)
        return image.shape[height_axis], image.shape[width_axis]

    def is_pixel_array(self, image: Item) -> bool:
        """Return whether `image` is 8-bit Pixels already. This, the most common format, skips every conversion."""
        if type(image) is not np.ndarray or image.dtype is not UINT8 or self.frames or self.channels == "first":
            return False
        return image.ndim == 3 and image.flags.c_contiguous

    def is_pixel_stack(self, X: Items) -> bool:
        """Return whether `X` is an array whose items are Pixels already, except perhaps for a channel axis."""
        if not isinstance(X, np.ndarray) or self.frames or (X.ndim == 4 and self.channels == "first"):
            return False
        return self._is_pixel_dtype(X.dtype) and X[0].flags.c_contiguous

    def is_lossless(self, image: Item) -> bool:
        """Return whether `write(read(image))` restores every value of `image`."""
        if isinstance(image, np.ndarray):
            return self._is_pixel_dtype(image.dtype)
        if isinstance(image, Image.Image):
            return image.mode in NATIVE_CHANNEL_COUNTS
        return isinstance(image, LazyJpeg) or image.element_size() == 1 or self._is_pixel_dtype(_get_dtype(image))

    def read(self, image: Item) -> Pixels:
        """Return the pixels of one image or frame. They may share its memory, so never write to them."""
        array: NDArray[Any]
        if isinstance(image, np.ndarray):
            array, is_first = image, self.channels == "first"
        elif isinstance(image, Image.Image):
            if image.mode not in NUMERIC_MODES:
                return read_8_bit_image(image)
            array, is_first = np.asarray(image), False
        elif isinstance(image, LazyJpeg):
            return image.read()
        elif isinstance(image, Annotated):
            return self.read(image.image)
        else:
            array, is_first = _convert_tensor(image), self.channels != "last"
        if not self._is_pixel_dtype(array.dtype):
            array = self._convert_to_pixel_dtype(array)
        if array.ndim == 2:
            return np.ascontiguousarray(array[:, :, None])
        if is_first and array.flags.c_contiguous:
            merged: Pixels = cv2.merge(list(array))  # Several times as fast as NumPy's transposing copy.
            return np.atleast_3d(merged)
        return np.ascontiguousarray(array.transpose(1, 2, 0) if is_first else array)

    def write(self, pixels: Pixels, template: Item, normalization: Normalization | None = None) -> Item:
        """Return `pixels` with the type, layout, dtype and range of `template`, or else normalized."""
        if normalization:
            normalized = normalization.normalize_pixels(pixels)
            return _convert_array(normalized, template, None) if is_tensor(template) else normalized
        if isinstance(template, np.ndarray):
            return self._restore_array(pixels, template.ndim, self.channels == "first", template.dtype)
        if isinstance(template, Image.Image):
            if template.mode not in NUMERIC_MODES:
                return write_8_bit_image(pixels, template)
            return write_raw_image(self._restore_array(pixels, 2, False, np.asarray(template).dtype), template)
        if isinstance(template, LazyJpeg):
            array = pixels[:, :, 0] if template.channel_count == 1 else pixels
            return Image.fromarray(array) if template.as_pil else array
        array = self._restore_array(pixels, template.ndim, self.channels != "last", _get_dtype(template))
        return _convert_array(array, template, template.dtype)

    def read_raw_planes(self, image: Item) -> NDArray[Any]:
        """Return a copy of the stored values of `image`, with the height and width as the last two axes."""
        array = np.array(_convert_tensor(image) if is_tensor(image) else image)
        return np.moveaxis(array, 2, 0) if self._has_last_channel_axis(image, array) else array

    def write_raw_planes(self, planes: NDArray[Any], template: Item) -> Item:
        """The inverse of `read_raw_planes`."""
        array = np.ascontiguousarray(
            np.moveaxis(planes, 0, 2) if self._has_last_channel_axis(template, planes) else planes
        )
        if isinstance(template, Image.Image):
            return write_raw_image(array, template)
        return _convert_array(array, template, template.dtype) if is_tensor(template) else array

    def _has_last_channel_axis(self, image: Item, array: NDArray[Any]) -> bool:
        return array.ndim == 3 and (is_pil(image) or not self.is_channels_first(image))

    def _is_pixel_dtype(self, dtype: PixelDtype) -> bool:
        return dtype is UINT8 or dtype == UINT8 or (self.value_range is None and dtype in FULL_SCALE)

    def _convert_to_pixel_dtype(self, array: NDArray[Any]) -> Pixels:
        if self.value_range is None:
            return array.astype(FLOAT32 if array.dtype.kind == "f" else UINT16)
        low, high = self.value_range
        scaled: Pixels = (array.astype(FLOAT32) - low) / (high - low)
        return scaled

    def _restore_array(self, pixels: Pixels, ndim: int, is_first: bool, dtype: PixelDtype) -> NDArray[Any]:
        if ndim == 2:
            pixels = pixels[:, :, 0]
        elif is_first:
            pixels = np.stack(cv2.split(pixels))
        if self.value_range and dtype != UINT8:
            low, high = self.value_range
            pixels = pixels * (high - low) + low
            if dtype.kind != "f":
                pixels = np.rint(pixels, dtype=float).clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
        return np.ascontiguousarray(pixels, dtype)


DEFAULT_FORMAT = ImageFormat()


def _get_dtype(tensor: Item) -> PixelDtype:
    """Return the NumPy dtype that holds the values of `tensor`. NumPy has no bfloat16."""
    if tensor.is_floating_point():
        return np.dtype(np.float64) if tensor.element_size() == 8 else FLOAT32
    return np.dtype(str(tensor.dtype).removeprefix("torch."))


def _convert_tensor(tensor: Item) -> NDArray[Any]:
    is_half_precision = tensor.is_floating_point() and tensor.element_size() < 4
    array: NDArray[Any] = (tensor.float() if is_half_precision else tensor).numpy(force=True)
    return array


def _convert_array(array: NDArray[Any], template: Item, dtype: object) -> Item:
    import torch

    return restore_tensor_class(torch.from_numpy(array).to(template.device, dtype), template)  # type: ignore[call-overload]
