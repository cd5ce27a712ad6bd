"""Selects the type and dtype in which one step of another library receives an image."""

from collections.abc import Sequence
from numbers import Real
from typing import Literal

import numpy as np

from augfit.image.pixels import FLOAT32, FULL_SCALE, MAX_SCALAR_CHANNELS, UINT8, PixelDtype, Pixels
from augfit.integrations.image_forms import ImageForm
from augfit.integrations.library_calls import LibraryTransform
from augfit.integrations.pipeline_steps import get_step_name

type StepInput = Literal["pil", "float"]
"""What a step receives in its own pipeline, where the other steps show it."""

_TO_FLOAT_NAMES = frozenset({"ConvertImageDtype", "MaybeToTensor", "ToDtype", "ToFloat", "ToTensor"})
_FROM_PIL_NAMES = frozenset({"MaybePILToTensor", "MaybeToTensor", "PILToTensor", "ToTensor"})
_REQUIRED_DTYPES = {"GaussianNoise": FLOAT32, "JPEG": UINT8, "ImageCompression": UINT8}
_PIXEL_VALUE_PARAMETERS = ("fill", "threshold", "value")


def find_step_input(steps: Sequence[LibraryTransform], step: LibraryTransform) -> StepInput | None:
    names = [get_step_name(member) for member in steps]
    index = next(index for index, member in enumerate(steps) if member is step)
    if _TO_FLOAT_NAMES.intersection(names[:index]) and "ToPILImage" not in names[1:index]:
        return "float"
    return "pil" if _FROM_PIL_NAMES.intersection(names[index:]) else None


def select_form(step: LibraryTransform, library: str, pixels: Pixels, step_input: StepInput | None) -> ImageForm:
    channel_count = pixels.shape[2]
    name = get_step_name(step)
    if library == "kornia":
        return ImageForm("batch", FLOAT32.name, channel_count)
    if type(step).__module__.startswith("timm.") and name != "RandomErasing":
        return ImageForm("pil", UINT8.name, 3)
    # torchvision's own steps also take tensors, which hold any bit depth. A user's function may not.
    if step_input == "pil" and name == "Lambda" and channel_count <= MAX_SCALAR_CHANNELS:
        return ImageForm("pil", UINT8.name, channel_count)
    # No library supports uint16 throughout.
    default_dtype = UINT8 if pixels.dtype == UINT8 and step_input != "float" else FLOAT32
    dtype = _infer_dtype(step)
    container: Literal["array", "tensor"] = "array" if library == "albumentations" else "tensor"
    return ImageForm(container, (default_dtype if dtype is None else dtype).name, channel_count)


def _infer_dtype(step: LibraryTransform) -> PixelDtype | None:
    """Return the dtype that the step needs, or that the pixel values among its parameters assume."""
    for member in getattr(step, "transforms", ()):
        if (dtype := _infer_dtype(member)) is not None:
            return dtype
    if get_step_name(step) in _REQUIRED_DTYPES:
        return _REQUIRED_DTYPES[get_step_name(step)]
    parameters = (getattr(step, name, ()) for name in _PIXEL_VALUE_PARAMETERS)
    values = [float(value) for parameter in parameters for value in np.ravel(parameter) if isinstance(value, Real)]
    if any(1 < value <= FULL_SCALE[UINT8] for value in values):
        return UINT8
    is_random_erasing = get_step_name(step) == "RandomErasing" and not values  # It fills with normal noise.
    return FLOAT32 if is_random_erasing or any(0 < value < 1 for value in values) else None
