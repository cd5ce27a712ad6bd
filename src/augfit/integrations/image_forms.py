"""The types in which other libraries take and return an image."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from augfit.core.transform import is_tensor
from augfit.core.types import Item
from augfit.data.annotated import as_array
from augfit.image.pil_images import is_pil
from augfit.image.pixels import FULL_SCALE, Pixels, convert_channels, convert_dtype
from augfit.utils.errors import AugfitError

type Container = Literal["pil", "array", "tensor", "batch"]
"""A PIL image, an (H, W, C) array, a (C, H, W) tensor, or a (1, C, H, W) tensor."""
type Values = NDArray[Any]
"""(H, W, C), of any dtype and range."""


@dataclass(frozen=True)
class ImageForm:
    container: Container
    dtype: str
    channel_count: int

    def convert_pixels(self, pixels: Pixels) -> Pixels:
        return convert_channels(convert_dtype(pixels, np.dtype(self.dtype)), self.channel_count)

    def create_image(self, pixels: Pixels) -> Item:
        """Return a copy of `pixels` in this form."""
        return wrap_values(self.convert_pixels(pixels), self.container)


def wrap_values(values: Values, container: Container) -> Item:
    if container == "pil":
        return Image.fromarray(values[:, :, 0].copy() if values.shape[2] == 1 else values.copy())
    if container == "array":
        return values.copy()
    import torch

    tensor = torch.from_numpy(values.transpose(2, 0, 1).copy())
    return tensor[None] if container == "batch" else tensor


def get_container(image: Item) -> Container:
    if is_tensor(image):
        return "batch" if image.ndim == 4 else "tensor"
    return "pil" if is_pil(image) else "array"


def read_values(image: Item) -> Values:
    """Return the values of a library's output."""
    if not (is_pil(image) or getattr(image, "ndim", 0) in (2, 3) or (is_tensor(image) and image.shape[:-3] == (1,))):
        raise AugfitError(f"it returns a {type(image).__name__}, not one image")
    values = as_array(image)
    if is_tensor(image):
        return values.reshape(-1, *values.shape[-2:]).transpose(1, 2, 0)
    return np.atleast_3d(values)


def convert_to_pixels(values: Values) -> Pixels:
    """Return values that are not normalized as pixels."""
    if values.dtype.kind == "f":
        return np.ascontiguousarray(values.clip(0, 1), np.float32)
    if values.dtype not in FULL_SCALE:
        raise AugfitError(f"it changes the dtype to {values.dtype}. Apply it after the policy")
    return np.ascontiguousarray(values)
