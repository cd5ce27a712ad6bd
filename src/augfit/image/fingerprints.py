"""Hashes that recognize an image: exactly, or after resizing and a conversion between gray and RGB."""

import itertools
import zlib

import cv2
import numpy as np

from augfit.image.pixels import (
    FLOAT32,
    FULL_SCALE,
    UINT8,
    Pixels,
    convert_channels,
    convert_dtype,
    count_color_channels,
    resize_by_area,
)

_LEVEL_TOLERANCE = 1e-6  # Of the full scale: float32 rounding, and far below one level of uint16.
_THUMBNAIL_SIDE = 32
# The hash is the signs of the lowest 8 x 8 DCT coefficients, which resizing hardly changes. With 7 x 7, five times as
# many different handwritten digits collide; with 10 x 10, a quarter of halved images are missed.
_FREQUENCY_COUNT = 8
_UNCERTAIN_BIT_COUNT = 2  # Both values of the bits with the smallest coefficients are hashed.
_MIN_THUMBNAIL_DEVIATION = 0.005  # A flatter thumbnail has only noise in its signs.


def compute_fingerprint(pixels: Pixels) -> int:
    """Return a CRC of the values. It is equal for the gray, RGB, opaque RGBA and wider-dtype forms of one image."""
    color_count = count_color_channels(pixels.shape[2])
    if color_count < pixels.shape[2] and pixels[:, :, -1].min() == FULL_SCALE[pixels.dtype]:
        pixels = pixels[:, :, :color_count]
    if pixels.shape[2] == 3 and _is_gray(pixels):
        pixels = pixels[:, :, :1]
    pixels = np.ascontiguousarray(pixels)
    levels = convert_dtype(pixels, UINT8)
    if levels is not pixels:
        values = convert_dtype(pixels, FLOAT32)
        if np.abs(convert_dtype(levels, FLOAT32) - values).max() > _LEVEL_TOLERANCE:
            return zlib.crc32(values.data)
    return zlib.crc32(levels.data)


def compute_signatures(pixels: Pixels) -> list[int]:
    """Return hashes of which at least one is likely to be shared with a resized or converted copy of the image.

    The first three are exact, and the others perceptual. Different images can share a perceptual hash, so
    signatures must not be used to find duplicates.
    """
    # Version 1 policy files hold the CRC of the 8-bit values, as they were stored when the policy was learned.
    levels = convert_dtype(pixels, UINT8)
    other_form = levels
    if levels.shape[2] == 1:
        other_form = convert_channels(levels, 3)
    elif levels.shape[2] == 3 and _is_gray(levels):
        other_form = np.ascontiguousarray(levels[:, :, 0])
    checksum = zlib.crc32(levels.data)
    other_checksum = checksum if other_form is levels else zlib.crc32(other_form.data)
    return [compute_fingerprint(pixels), checksum, other_checksum, *_compute_perceptual_hashes(pixels)]


def _is_gray(rgb: Pixels) -> bool:
    # The middle row rules out most color images at little cost.
    return all((part[..., 1:] == part[..., :1]).all() for part in (rgb[len(rgb) // 2], rgb))


def _compute_perceptual_hashes(pixels: Pixels) -> list[int]:
    gray = convert_dtype(convert_channels(pixels, 1), FLOAT32)
    thumbnail = resize_by_area(gray, _THUMBNAIL_SIDE, _THUMBNAIL_SIDE)[:, :, 0]
    coefficients = cv2.dct(thumbnail)[:_FREQUENCY_COUNT, :_FREQUENCY_COUNT].ravel()[1:]
    if np.linalg.norm(coefficients) < _MIN_THUMBNAIL_DEVIATION * _THUMBNAIL_SIDE:
        return []
    bits = coefficients > 0
    uncertain_indices = np.abs(coefficients).argsort()[:_UNCERTAIN_BIT_COUNT]
    hashes = []
    for values in itertools.product([False, True], repeat=_UNCERTAIN_BIT_COUNT):
        bits[uncertain_indices] = values
        hashes.append(zlib.crc32(bits.tobytes()))
    return hashes
