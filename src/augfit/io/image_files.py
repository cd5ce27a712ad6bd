"""Image files as upright arrays: gray or RGB, perhaps with alpha, in their own dtype."""

import io
from pathlib import Path
from typing import IO, Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError

from augfit.image.lazy_jpeg import LazyJpeg
from augfit.io.file_errors import check_regular_file, convert_errors
from augfit.io.suffixes import TIFF_SUFFIXES
from augfit.utils.errors import UnreadableError

type PixelArray = NDArray[Any]
"""Shape (H, W) or (H, W, C), of any integer or float dtype."""

MAX_PIXEL_COUNT = 120_000_000
_MAX_CHANNEL_COUNT = 4
"""Above this, only TIFF can hold an image."""
_FORMATS = ["JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP"]
"""None of these hands the file to another program."""
_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_SAVE_OPTIONS: dict[str, dict[str, Any]] = {
    "JPEG": {"quality": 95},
    "PNG": {"compress_level": 1},
    "WEBP": {"lossless": True, "exact": True, "method": 0},
}
_UINT16_MAX = 65535


def read_image(path: Path) -> PixelArray:
    """Return the first frame, with its EXIF orientation applied. Palettes and CMYK become RGB."""
    check_regular_file(path)
    with convert_errors(f"{path} is damaged, or is not an image", UnreadableError), path.open("rb") as file:
        if file.read(4) in _TIFF_SIGNATURES and (pixels := _read_deep_tiff(path)) is not None:
            return pixels
        with open_image(file) as image:
            pixels = _decode_deep_color(image, path) if _is_deep_color(image) else _decode_with_pillow(image)
            return orient_pixels(pixels, image)


def open_image(file: IO[bytes]) -> ImageFile.ImageFile:
    """Read the header of an image file. Raise if the image is too large to decode."""
    try:
        image = Image.open(file, formats=_FORMATS)
    except Image.DecompressionBombError:
        raise _create_size_error() from None
    except UnidentifiedImageError:
        raise ValueError("its format is unknown") from None
    check_pixel_count(image.width * image.height)
    return image


def get_image_size(image: PixelArray | LazyJpeg) -> tuple[int, int]:
    """Return the width and height of an array or a LazyJpeg."""
    return (image.shape[1], image.shape[0]) if isinstance(image, np.ndarray) else (image.width, image.height)


def check_pixel_count(pixel_count: int) -> None:
    """Raise if an image of `pixel_count` pixels is too large to decode."""
    if pixel_count > MAX_PIXEL_COUNT:
        raise _create_size_error()


def orient_pixels(pixels: PixelArray, image: Image.Image) -> PixelArray:
    """Return the decoded `pixels` of `image` upright. Pillow has already done so for a TIFF."""
    return _apply_orientation(pixels, image.getexif().get(ExifTags.Base.Orientation, 1))


def encode_image(
    pixels: PixelArray, suffix: str, palette: list[int] | None = None, icc_profile: bytes | None = None
) -> bytes:
    """Return `pixels` as the content of a file of the format that `suffix` names."""
    channel_count = pixels.shape[2] if pixels.ndim == 3 else 1
    is_plain = pixels.dtype == np.uint8 and channel_count <= _MAX_CHANNEL_COUNT
    buffer = io.BytesIO()
    if not is_plain and suffix.lower() in TIFF_SUFFIXES:
        import tifffile

        photometric = "rgb" if channel_count in (3, 4) else "minisblack"
        tifffile.imwrite(buffer, pixels, photometric=photometric, planarconfig="contig" if pixels.ndim == 3 else None)
        return buffer.getvalue()
    if not is_plain:
        if pixels.dtype != np.uint16:
            raise ValueError(f"a {suffix} file cannot hold {channel_count} channel(s) of {pixels.dtype}")
        # Any other suffix was wrong on the source too, since its format holds only 8 bits.
        deep_suffix = {".pgm": ".pnm", ".ppm": ".pnm"}.get(suffix.lower(), ".png")
        return cv2.imencode(deep_suffix, _swap_red_and_blue(pixels))[1].tobytes()
    image = Image.fromarray(pixels)
    if palette:
        image.putpalette(palette)
    image_format = Image.registered_extensions()[suffix.lower()]
    if image.mode in ("LA", "RGBA") and image_format in ("JPEG", "PPM"):
        image_format = "PNG"  # The source was another format under this name, and alpha would be lost.
    image.save(buffer, image_format, icc_profile=icc_profile, **_SAVE_OPTIONS.get(image_format, {}))
    return buffer.getvalue()


def read_icc_profile(path: Path) -> bytes | None:
    """Return the color profile of an RGB image file, without which a wide-gamut photo's copy would change color."""
    try:
        with Image.open(path, formats=_FORMATS) as image:
            return image.info.get("icc_profile") if image.mode in ("RGB", "RGBA") else None
    except UnidentifiedImageError:
        return None  # A TIFF that only tifffile reads.


def _create_size_error() -> ValueError:
    return ValueError(f"it is past the limit of {MAX_PIXEL_COUNT // 10**6} million pixels")


def _read_deep_tiff(path: Path) -> PixelArray | None:
    """Read signed, float, 16-bit and multi-band pixels, which Pillow converts or refuses. None for any other TIFF."""
    import tifffile

    with tifffile.TiffFile(path) as file:
        page = file.pages.first
        has_color_model = page.photometric != tifffile.PHOTOMETRIC.MINISBLACK or page.samplesperpixel == 1
        if page.bitspersample <= 8 and page.sampleformat == tifffile.SAMPLEFORMAT.UINT and has_color_model:
            return None
        check_pixel_count(max(page.imagewidth * page.imagelength, page.size // _MAX_CHANNEL_COUNT))
        is_decodable = page.compression in tifffile.TIFF.DECOMPRESSORS and page.predictor in tifffile.TIFF.UNPREDICTORS
        if not is_decodable:  # tifffile needs another package for LZW. OpenCV applies the orientation itself.
            pixels = _decode_with_opencv(path)
            if pixels.size != page.size:
                raise ValueError(f"reading its {page.samplesperpixel} bands needs the imagecodecs package")
            return pixels
        pixels = np.moveaxis(page.asarray(), 0, -1) if page.axes == "SYX" else page.asarray()
        return _apply_orientation(pixels, page.tags.valueof("Orientation", 1))


def _is_deep_color(image: ImageFile.ImageFile) -> bool:
    """Pillow reduces 16-bit color to 8 bits."""
    if image.mode not in ("RGB", "RGBA"):
        return False
    return _get_ppm_maximum(image) > 255 or (image.format == "PNG" and ";16" in str(image.tile[0].args))


def _get_ppm_maximum(image: ImageFile.ImageFile) -> int:
    arguments = image.tile[0].args if image.format == "PPM" else None
    return int(arguments[-1]) if isinstance(arguments, tuple) and image.tile[0].codec_name != "raw" else 0


def _decode_deep_color(image: ImageFile.ImageFile, path: Path) -> PixelArray:
    pixels = _decode_with_opencv(path)
    maximum = _get_ppm_maximum(image) or _UINT16_MAX
    return pixels if maximum == _UINT16_MAX else np.rint(pixels * (_UINT16_MAX / maximum)).astype(np.uint16)


def _decode_with_opencv(path: Path) -> PixelArray:
    pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise ValueError("its pixels cannot be decoded")
    return _swap_red_and_blue(pixels)


def _decode_with_pillow(image: Image.Image) -> PixelArray:
    if image.mode.startswith("I"):
        levels = np.asarray(image).astype(np.uint16)
        if "transparency" not in image.info:
            return levels
        return np.dstack([levels, np.where(levels == image.info["transparency"], 0, _UINT16_MAX).astype(np.uint16)])
    if image.mode == "F":
        return np.asarray(image)
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    mode += "A" if image.has_transparency_data else ""
    return np.asarray(image if image.mode == mode else image.convert(mode))


def _apply_orientation(pixels: PixelArray, orientation: object) -> PixelArray:
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return np.ascontiguousarray(pixels)


def _swap_red_and_blue(pixels: PixelArray) -> PixelArray:
    """Convert between RGB and OpenCV's BGR. Gray with alpha, which OpenCV cannot encode, becomes four channels."""
    if pixels.ndim == 2:
        return pixels
    order = {2: [0, 0, 0, 1], 3: [2, 1, 0], 4: [2, 1, 0, 3]}[pixels.shape[2]]
    return np.ascontiguousarray(pixels[:, :, order])
