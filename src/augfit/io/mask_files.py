"""Segmentation mask files as one integer for each pixel, and back without loss."""

from pathlib import Path

import numpy as np

from augfit.data.annotated import Annotated
from augfit.image.lazy_jpeg import LazyJpeg
from augfit.io.file_errors import check_regular_file, convert_errors
from augfit.io.image_files import PixelArray, encode_image, get_image_size, open_image, orient_pixels, read_image
from augfit.io.suffixes import TIFF_SUFFIXES, get_stem, get_suffix, remove_suffix
from augfit.utils.errors import UnreadableError

_LOSSLESS_SUFFIXES = {".png", ".bmp", ".pgm", ".ppm", ".webp"} | TIFF_SUFFIXES
_JPEG_NOISE_LEVEL = 24
"""How far JPEG compression moves nearly all the pixels of a black and white mask."""
_MIN_BINARY_FRACTION = 0.9


def attach_mask(image: PixelArray | LazyJpeg, mask_path: Path) -> Annotated:
    """Return `image` with the mask in `mask_path`, which must have the same size."""
    mask = read_mask(mask_path)
    width, height = get_image_size(image)
    if mask.shape != (height, width):
        raise UnreadableError(f"{mask_path} has height and width {mask.shape}, but its image has {height, width}.")
    return Annotated(image, mask=mask)


def read_mask(path: Path) -> PixelArray:
    """Return an (H, W) array of palette indices or gray levels. A color becomes one code: its level, if gray."""
    check_regular_file(path)
    with convert_errors(f"{path} is damaged, or is not a mask", UnreadableError), path.open("rb") as file:
        image = open_image(file)
        if image.mode == "P":
            return orient_pixels(np.asarray(image), image)
        is_jpeg = image.format == "JPEG"
    pixels = read_image(path)
    if is_jpeg:
        return _remove_jpeg_noise(pixels, path)
    if pixels.ndim == 2:
        return pixels
    if pixels.dtype != np.uint8 or pixels.shape[2] > 4:
        raise UnreadableError(f"{path} has {pixels.shape[2]} channels of {pixels.dtype}, which is not a mask.")
    return _pack_colors(pixels)


def encode_mask(mask: PixelArray, suffix: str, source_path: Path) -> bytes:
    """Return `mask` as the content of a file with the palette or the channels of `source_path`."""
    with source_path.open("rb") as file, open_image(file) as source:
        if source.mode == "P":
            return encode_image(mask, suffix, palette=source.getpalette())
        is_color = source.mode in ("LA", "RGB", "RGBA") or source.has_transparency_data
        if not is_color or source.format == "JPEG":
            return encode_image(mask, suffix)
        channel_indices = (
            [0, 3] if source.mode in ("L", "LA") else [0, 1, 2, 3] if source.has_transparency_data else [0, 1, 2]
        )
    return encode_image(unpack_colors(mask)[:, :, channel_indices], suffix)


def get_copy_mask_name(mask_name: str, image_name: str, copy_name: str) -> str:
    """Return the name of a copy's mask: "1_aug1_mask.png" for "1_mask.png", and "mask1_aug1.png" for "mask1.png"."""
    image_stem, copy_stem = get_stem(image_name), get_stem(copy_name)
    directory, separator, mask_stem = remove_suffix(mask_name).rpartition("/")
    if mask_stem.startswith(image_stem):
        stem = copy_stem + mask_stem.removeprefix(image_stem)
    else:
        stem = mask_stem + copy_stem[copy_stem.rindex("_") :]
    suffix = mask_name.removeprefix(remove_suffix(mask_name)) if get_suffix(mask_name) in _LOSSLESS_SUFFIXES else ".png"
    return f"{directory}{separator}{stem}{suffix}"


def _remove_jpeg_noise(pixels: PixelArray, path: Path) -> PixelArray:
    levels = pixels.max(axis=2) if pixels.ndim == 3 else pixels
    is_extreme = (pixels <= _JPEG_NOISE_LEVEL) | (pixels >= 255 - _JPEG_NOISE_LEVEL)
    is_gray = pixels.ndim == 2 or np.ptp(pixels, axis=2).max() <= _JPEG_NOISE_LEVEL
    has_class_indices = 0 < levels.max() <= _JPEG_NOISE_LEVEL
    if is_extreme.mean() < _MIN_BINARY_FRACTION or has_class_indices or not is_gray:
        raise UnreadableError(f"{path} is a JPEG that is not black and white, so compression has mixed its classes.")
    return np.where(levels > 127, 255, 0).astype(np.uint8)


def _pack_colors(pixels: PixelArray) -> PixelArray:
    """Green and blue are stored as differences from red, so that gray masks in any mode get the same values."""
    channels = np.moveaxis(pixels, 2, 0).astype(np.int64)
    red, green, blue = channels[:3] if len(channels) > 2 else channels[[0, 0, 0]]
    transparency = channels[-1] ^ 255 if len(channels) in (2, 4) else 0
    packed: PixelArray = red | (green ^ red) << 8 | (blue ^ red) << 16 | transparency << 24
    return packed.astype(np.uint8) if packed.max() <= 255 else packed


def unpack_colors(mask: PixelArray) -> PixelArray:
    """Return the (H, W, 4) RGBA pixels of a mask of packed colors, as `read_mask` gives them."""
    packed = mask.astype(np.int64)
    red = packed & 255
    return np.dstack([red, packed >> 8 & 255 ^ red, packed >> 16 & 255 ^ red, packed >> 24 ^ 255]).astype(np.uint8)
