"""Images: built-in transforms and presets of them."""

from augfit.data.annotated import Annotated
from augfit.image.presets import mammography, preset
from augfit.image.transforms.color import Brightness, Contrast, Gamma, Hue, Invert, Posterize, Saturation, Solarize
from augfit.image.transforms.filters import Autocontrast, Blur, Cutout, Dilate, Equalize, Erode, Noise, Shading, Sharpen
from augfit.image.transforms.geometry import (
    Bend,
    Crop,
    Elastic,
    FlipHorizontal,
    FlipVertical,
    ResizedCrop,
    Rotate,
    Shear,
    ShearY,
    ShiftX,
    ShiftY,
    Stretch,
    Swirl,
    Zoom,
)

__all__ = [
    "Annotated", "Autocontrast", "Bend", "Blur", "Brightness", "Contrast", "Crop", "Cutout", "Dilate", "Elastic",
    "Equalize", "Erode", "FlipHorizontal", "FlipVertical", "Gamma", "Hue", "Invert", "Noise", "Posterize",
    "ResizedCrop", "Rotate", "Saturation", "Shading", "Sharpen", "Shear", "ShearY", "ShiftX", "ShiftY",
    "Solarize", "Stretch", "Swirl", "Zoom", "mammography", "preset",
]  # fmt: skip
