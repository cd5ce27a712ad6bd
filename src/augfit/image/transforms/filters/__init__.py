"""Transforms that read neighboring pixels, a histogram or fixed positions. Each holds its kernel for both backends."""

from augfit.image.transforms.filters.convolution import Blur, Sharpen
from augfit.image.transforms.filters.corruption import Cutout, Noise
from augfit.image.transforms.filters.histogram import Autocontrast, Equalize
from augfit.image.transforms.filters.morphology import Dilate, Erode
from augfit.image.transforms.filters.shading import Shading

__all__ = ["Autocontrast", "Blur", "Cutout", "Dilate", "Equalize", "Erode", "Noise", "Shading", "Sharpen"]
