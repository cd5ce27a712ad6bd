"""Checks that users' images agree with their ImageFormat."""

import numpy as np
from PIL import Image

from augfit.core.transform import is_tensor
from augfit.core.types import Item, Items
from augfit.data.annotated import Annotated
from augfit.image.annotations.validation import check_annotations
from augfit.image.clips import is_video
from augfit.image.image_format import ImageFormat
from augfit.image.lazy_jpeg import LazyJpeg
from augfit.image.pil_images import NUMERIC_MODES
from augfit.image.pixels import MAX_CHANNELS, MAX_SIDE, UINT8
from augfit.utils.errors import AugfitError

_RANGE_TOLERANCE = 1e-3  # As a fraction of the range. It admits the overshoot of a user's own float arithmetic.
_MIN_COLOR_IMAGE_SIDE = 17  # An (H, W, 3) array with larger sides is not taken for a batch of 3 px wide images.
_USUAL_CHANNEL_COUNTS = (1, 3, 4)


def is_stack(X: Items) -> bool:
    return is_tensor(X) or (isinstance(X, np.ndarray) and X.dtype != object)


def check_batch(X: Items, image_format: ImageFormat) -> None:
    """Raise AugfitError if an item of `X` cannot be read in `image_format`."""
    if not is_stack(X):
        for index, item in enumerate(X):
            check_item(item, image_format, f"Item {index}")
    elif is_video(X) and X.ndim == 4:
        _check_array(X, image_format, "X", ("T",))
    else:
        _check_array(X, image_format, "X", ("N", "T") if image_format.is_clip(X) else ("N",))


def check_item(item: Item, image_format: ImageFormat, name: str) -> None:
    if isinstance(item, (Image.Image, LazyJpeg)) and not image_format.frames:
        _check_shape(1, item.height, item.width, name)
        if item.mode in NUMERIC_MODES:
            _check_values(np.asarray(item), image_format, name)
    elif image_format.is_pixel_array(item) and item.shape[2] in _USUAL_CHANNEL_COUNTS:
        _check_shape(item.shape[2], item.shape[0], item.shape[1], name)
    elif isinstance(item, Annotated):
        check_item(item.image, image_format, name)
        check_annotations(item, *image_format.get_size(item.image), name)
    elif isinstance(item, np.ndarray) or is_tensor(item):
        _check_array(item, image_format, name, ("T",) if image_format.is_clip(item) else ())
    elif image_format.frames:
        _check_frame_list(item, ImageFormat(image_format.channels, image_format.value_range), name)
    else:
        raise AugfitError(f"{name} is a {type(item).__name__}, not an array, a tensor or a PIL image.")


def _check_frame_list(frames: Item, frame_format: ImageFormat, name: str) -> None:
    if not isinstance(frames, list | tuple) or not frames:
        raise AugfitError(f"With frames=True, {name} must be an array, a tensor or a non-empty list of frames.")
    descriptions = set()
    for index, frame in enumerate(frames):
        check_item(frame, frame_format, f"{name}, frame {index},")
        has_mode = isinstance(frame, Image.Image | LazyJpeg)
        descriptions.add((frame.mode, frame.height, frame.width) if has_mode else (frame.dtype, *frame.shape))
    if len(descriptions) > 1:
        raise AugfitError(f"{name} has frames of different sizes, channel counts or dtypes.")


def _check_array(array: Items, image_format: ImageFormat, name: str, leading_axes: tuple[str, ...]) -> None:
    shape = tuple(array.shape)
    image_shape = shape[len(leading_axes) :]
    is_first = image_format.is_channels_first(array)
    if len(image_shape) not in (2, 3):
        prefix = "".join(f"{axis}, " for axis in leading_axes)
        color_axes = "C, H, W" if is_first else "H, W, C"
        hint = " For a clip or a volume, pass frames=True." if len(image_shape) == 4 and "T" not in leading_axes else ""
        raise AugfitError(f"{name} has shape {shape}, but needs ({prefix}H, W) or ({prefix}{color_axes}).{hint}")
    if len(shape) == 3 and leading_axes and shape[2] == 3 and min(shape[:2]) >= _MIN_COLOR_IMAGE_SIDE:
        raise AugfitError(f"{name} has shape {shape}: one color image, not a batch or a clip of images.")
    if "T" in leading_axes and not shape[len(leading_axes) - 1]:
        raise AugfitError(f"{name} has shape {shape}, with no frames.")
    if len(image_shape) == 2:
        _check_shape(1, image_shape[0], image_shape[1], name)
    else:
        channel_count, middle_side, far_side = image_shape if is_first else image_shape[::-1]
        if image_format.channels is None and min(channel_count, middle_side) > 4 and far_side in _USUAL_CHANNEL_COUNTS:
            other = "last" if is_first else "first"
            raise AugfitError(
                f"{name} has image shape {image_shape}, which looks channels-{other}. Arrays are read as channels-last "
                f'and tensors as channels-first: pass channels="{other}".'
            )
        height, width = image_shape[1:] if is_first else image_shape[:2]
        _check_shape(channel_count, height, width, name)
    if array.dtype is not UINT8 and len(array):  # Reading a dtype's name costs as much as a small warp.
        _check_values(array, image_format, name, is_batch="N" in leading_axes)


def _check_shape(channel_count: int, height: int, width: int, name: str) -> None:
    if not (1 <= height <= MAX_SIDE and 1 <= width <= MAX_SIDE and 1 <= channel_count <= MAX_CHANNELS):
        raise AugfitError(
            f"{name} has {height} x {width} pixels and {channel_count} channels. "
            f"Sides must be 1 to {MAX_SIDE} pixels, and channels 1 to {MAX_CHANNELS}."
        )


def _check_values(array: Items, image_format: ImageFormat, name: str, is_batch: bool = False) -> None:
    dtype_name = array.dtype.name if isinstance(array, np.ndarray) else str(array.dtype).removeprefix("torch.")
    if dtype_name == "uint8" or (dtype_name == "uint16" and image_format.value_range is None):
        return
    if "float" not in dtype_name and "int" not in dtype_name:
        raise AugfitError(f"{name} has dtype {dtype_name}. Images need integers or floats.")
    if "int" in dtype_name and image_format.value_range is None:
        raise AugfitError(f"{name} has dtype {dtype_name}. Convert it to uint8, or pass value_range=(low, high).")
    lowest, highest = _find_extrema(array)
    if not np.isfinite([lowest, highest]).all():
        for index, image in enumerate(array if is_batch else ()):
            _check_values(image, image_format, f"Item {index}")
        raise AugfitError(f"{name} has NaN or infinite pixels.")
    low, high = image_format.value_range or (0, 1)
    if max(low - lowest, highest - high) > _RANGE_TOLERANCE * (high - low):
        raise AugfitError(
            f"{name} has values from {lowest:.4g} to {highest:.4g}, outside {low:g} to {high:g}. "
            "Pass value_range=(low, high), or normalize after augmenting, with normalize=(mean, std)."
        )


def _find_extrema(array: Items) -> tuple[float, float]:
    if isinstance(array, np.ndarray):
        return float(array.min()), float(array.max())
    import torch

    # One transfer from the device for both numbers.
    lowest, highest = torch.stack(array.detach().float().aminmax()).tolist()
    return lowest, highest
