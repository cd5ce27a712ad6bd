"""PIL images of every mode, to and from arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from augfit.image.pixels import UINT8, Pixels

NATIVE_CHANNEL_COUNTS = {"L": 1, "LA": 2, "RGB": 3, "RGBA": 4}
"""The modes whose bytes are already Pixels."""
NUMERIC_MODES = ("I;16", "I;16L", "I;16B", "I;16N", "I", "F")
"""The modes with one channel of more than 8 bits. They are read as arrays are."""


def is_pil(value: object) -> bool:
    return isinstance(value, Image.Image)


def read_8_bit_image(image: Image.Image) -> Pixels:
    """Return the pixels of `image` as gray or RGB, with alpha if it has any."""
    channel_count = NATIVE_CHANNEL_COUNTS.get(image.mode)
    if channel_count is None:
        return read_8_bit_image(image.convert(_select_working_mode(image)))
    width, height = image.size
    return np.ndarray((height, width, channel_count), UINT8, image.tobytes())


def write_8_bit_image(pixels: Pixels, template: Image.Image) -> Image.Image:
    """Return `pixels`, as `read_8_bit_image` gave them, in the mode of `template`."""
    size = pixels.shape[1], pixels.shape[0]
    if (mode := template.mode) in NATIVE_CHANNEL_COUNTS:
        return Image.frombytes(mode, size, pixels.data)
    image = Image.frombytes(_select_working_mode(template), size, pixels.data)
    # New colors need a new palette. A conversion would use a fixed one.
    if template.mode == "P":
        return image.quantize()
    if template.mode == "PA":
        result = image.convert("RGB").quantize().convert("PA")
        result.putalpha(image.getchannel("A"))
        return result
    return image.convert(template.mode, dither=Image.Dither.NONE)


def write_raw_image(values: NDArray[Any], template: Image.Image) -> Image.Image:
    """Return `values`, as `np.asarray` gives them for this mode, with the mode and palette of `template`."""
    size = values.shape[1], values.shape[0]
    image = Image.frombytes(
        template.mode, size, values.tobytes(), "raw", "1;8" if template.mode == "1" else template.mode
    )
    if template.palette is not None and (palette := template.getpalette(template.palette.mode)):
        image.putpalette(palette, template.palette.mode)
    if "transparency" in template.info:
        image.info["transparency"] = template.info["transparency"]
    return image


def _select_working_mode(image: Image.Image) -> str:
    if image.mode in ("1", "La"):
        return "L" if image.mode == "1" else "LA"
    return "RGBA" if image.has_transparency_data else "RGB"
