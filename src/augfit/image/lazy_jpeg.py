"""A JPEG file that is decoded only after its crop is drawn, at the smallest scale that the crop needs."""

import io
import os
import re
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np
from PIL import ExifTags, Image

from augfit.core.types import FloatArray
from augfit.image.pixels import Pixels
from augfit.utils.errors import UnreadableError

_REDUCTIONS = (8, 4, 2, 1)  # The scales of libjpeg's inverse DCT that Pillow offers.
# For each EXIF orientation: whether the upright image is transposed, and whether the stored x and y axes are reversed.
_ORIENTATIONS = {
    1: (False, False, False),
    2: (False, True, False),
    3: (False, True, True),
    4: (False, False, True),
    5: (True, False, False),
    6: (True, False, True),
    7: (True, True, True),
    8: (True, True, False),
}
_FRAME_HEADER_PREFIX = rb"\xff[\xc0-\xc2]..\x08"  # A start-of-frame marker, its length, and a precision of 8 bits.
_DECODING_ERRORS = (OSError, ValueError, SyntaxError, Image.DecompressionBombError)


@dataclass(frozen=True, eq=False)
class LazyJpeg:
    """An item that stands for the upright uint8 array of a JPEG file, or for a PIL image if `as_pil` is set."""

    is_lazy_image: ClassVar[bool] = True

    path: Path
    stored_size: tuple[int, int]
    """(width, height), before the EXIF orientation is applied."""
    mode: str
    """The mode of the decoded image: "L" or "RGB"."""
    orientation: int = 1
    as_pil: bool = False
    size_offset: int | None = None
    """The position of the height and width in the file's frame header."""

    @classmethod
    def open(cls, path: str | os.PathLike[str], as_pil: bool = False) -> LazyJpeg | None:
        """Read the header of `path`. Return None unless it is that of a gray or RGB JPEG.

        With `as_pil`, the image is RGB and its EXIF orientation is ignored, as in torchvision's ImageFolder.
        """
        try:
            with Path(path).open("rb") as stream, Image.open(stream, formats=["JPEG"]) as image:
                if image.mode not in ("L", "RGB"):
                    return None
                header_length = stream.tell()
                stream.seek(0)
                size_offset = _find_size_offset(stream.read(header_length), image.size)
                orientation = 1 if as_pil else image.getexif().get(ExifTags.Base.Orientation, 1)
                orientation = orientation if orientation in _ORIENTATIONS else 1
                return cls(Path(path), image.size, "RGB" if as_pil else image.mode, orientation, as_pil, size_offset)
        except _DECODING_ERRORS:
            return None

    @property
    def is_transposed(self) -> bool:
        return _ORIENTATIONS[self.orientation][0]

    @property
    def width(self) -> int:
        return self.stored_size[1] if self.is_transposed else self.stored_size[0]

    @property
    def height(self) -> int:
        return self.stored_size[0] if self.is_transposed else self.stored_size[1]

    @property
    def channel_count(self) -> int:
        return len(self.mode)

    def select_reduction(self, scale: float) -> int:
        """Return the largest reduction that keeps a decoded pixel for each output pixel, at `scale` source pixels."""
        return next(reduction for reduction in _REDUCTIONS if reduction <= max(1, min(scale, *self.stored_size)))

    def get_pixel_matrix(self, reduction: int) -> FloatArray:
        """Return the (2, 3) map from a pixel of the upright image to the pixels that `decode(reduction)` returns."""
        is_transposed, *is_reversed = _ORIENTATIONS[self.orientation]
        matrix = np.eye(2, 3)[::-1] if is_transposed else np.eye(2, 3)
        for axis in np.flatnonzero(is_reversed):
            matrix[axis] *= -1
            matrix[axis, 2] = self.stored_size[axis] - 1
        matrix = matrix / reduction
        matrix[:, 2] += (1 / reduction - 1) / 2
        return matrix

    def decode(self, reduction: int, row_count: int | None = None) -> Pixels:
        """Return the stored pixels, reduced and not rotated. Rows after the first `row_count` may be omitted."""
        width, height = self.stored_size
        try:
            data = bytearray(self.path.read_bytes())
            offset = self.size_offset
            is_header_unchanged = offset is not None and data.startswith(_pack_size(width, height), offset)
            if offset and is_header_unchanged and row_count is not None and reduction * row_count < height:
                # Entropy decoding takes most of the time at any scale. It cannot skip the rows above a crop, but with
                # a lower height in the header it stops below it. Pillow has no parameter for that.
                height = reduction * max(1, row_count)
                struct.pack_into(">H", data, offset, height)
            with Image.open(io.BytesIO(data), formats=["JPEG"]) as image:
                if image.width != width or image.height < height:
                    raise ValueError("the file changed after it was opened")
                image.draft(None, (width // reduction, image.height // reduction))
                converted = image if image.mode == self.mode else image.convert(self.mode)
                return np.ndarray((image.height, image.width, self.channel_count), np.uint8, converted.tobytes())
        except _DECODING_ERRORS as error:
            raise UnreadableError(f"{self.path} is damaged, or is not an image ({error}).") from error

    def read(self) -> Pixels:
        """Return the upright pixels at full size."""
        is_transposed, reverses_x, reverses_y = _ORIENTATIONS[self.orientation]
        pixels = self.decode(1)[:: -1 if reverses_y else 1, :: -1 if reverses_x else 1]
        return np.ascontiguousarray(pixels.transpose(1, 0, 2) if is_transposed else pixels)


def _pack_size(width: int, height: int) -> bytes:
    return struct.pack(">HH", height, width)


def _find_size_offset(header: bytes, size: tuple[int, int]) -> int | None:
    packed_size = _pack_size(*size)
    # An embedded thumbnail has a frame header too, but it comes earlier.
    for match in reversed(list(re.finditer(_FRAME_HEADER_PREFIX, header, re.DOTALL))):
        if header.startswith(packed_size, match.end()):
            return match.end()
    return None
