"""The images of normal tissue onto which transplants blend a mass."""

import base64
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augfit.core.transform import is_tensor
from augfit.core.types import Item, JsonObject
from augfit.data.annotated import as_array, get_image
from augfit.image.image_format import DEFAULT_FORMAT, ImageFormat
from augfit.image.pil_images import NUMERIC_MODES, is_pil
from augfit.image.pixels import MAX_SCALAR_CHANNELS, UINT16, Pixels, convert_dtype
from augfit.image.validation import check_item
from augfit.utils.errors import AugfitError


class BackgroundBank:
    """Images of normal tissue.

    Args:
        images: The images, in any format.
        is_saved: Whether a policy file holds them. They are the user's data, so by default it does not.
        is_full_scale: Whether they are uint16 Pixels. Otherwise the policy's `value_range` applies to them.
    """

    def __init__(self, images: Iterable[Item], is_saved: bool = False, *, is_full_scale: bool = False) -> None:
        self.images = [np.array(image) if is_full_scale else _read_values(get_image(image)) for image in images]
        self.is_saved = is_saved
        self.is_full_scale = is_full_scale
        if not self.images:
            raise AugfitError("tissue is empty. Transplants need at least one image of normal tissue.")

    def read_background(self, index: int, value_range: tuple[float, float] | None) -> Pixels:
        """Return one image as uint16. It is read in the items' `value_range` if it lies within that."""
        image = self.images[index]
        if self.is_full_scale:
            return image
        is_in_range = value_range is not None and value_range[0] <= image.min() and image.max() <= value_range[1]
        image_format = ImageFormat("last", value_range if is_in_range else None)
        check_item(image, image_format, "The tissue")
        return convert_dtype(image_format.read(image), UINT16)

    def to_json(self) -> JsonObject | None:
        if not self.is_saved:
            return None
        images = [[image.shape, base64.b64encode(image.tobytes()).decode(), image.dtype.str] for image in self.images]
        return {"images": images, "is_full_scale": self.is_full_scale}

    @classmethod
    def from_json(cls, data: JsonObject) -> BackgroundBank:
        images = [_decode_image(*entry) for entry in data["images"]]
        is_full_scale = bool(data.get("is_full_scale", True))
        if is_full_scale and any(image.dtype != UINT16 for image in images):
            raise AugfitError("The saved tissue needs uint16 values if is_full_scale is set.")
        return cls(images, is_saved=True, is_full_scale=is_full_scale)


def _decode_image(shape: list[int], text: str, dtype: str = "<u2") -> NDArray[Any]:
    image = np.frombuffer(base64.b64decode(text), dtype).reshape(shape)
    if image.ndim != 3 or not image.size or image.dtype.kind not in "iuf":
        raise AugfitError(f"A saved tissue image needs numbers of shape (H, W, C), not {image.dtype} {image.shape}.")
    return image


def _read_values(image: Item) -> NDArray[Any]:
    if is_pil(image) and image.mode not in NUMERIC_MODES:
        return DEFAULT_FORMAT.read(image)
    array = np.atleast_3d(as_array(image))
    if np.ndim(image) not in (2, 3) or not array.size:
        raise AugfitError(f"tissue must be a sequence of images, but one has shape {np.shape(image)}.")
    has_few_planes = array.shape[0] <= MAX_SCALAR_CHANNELS < array.shape[2]
    is_channels_first = has_few_planes or (is_tensor(image) and array.shape[2] > MAX_SCALAR_CHANNELS)
    return np.array(array.transpose(1, 2, 0) if is_channels_first else array, order="C")
