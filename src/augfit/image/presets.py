"""Ready-made sets of image transforms."""

from collections.abc import Callable, Iterable

from augfit.core.transform import Transform
from augfit.core.types import Item
from augfit.image.transforms import color, filters, geometry
from augfit.image.transforms.background_bank import BackgroundBank
from augfit.image.transforms.base import ImageTransform
from augfit.image.transforms.transplant import Transplant
from augfit.utils.errors import AugfitError


def preset(name: str = "wide") -> list[Transform]:
    """Return a ready-made list of image transforms.

    Args:
        name: "wide" is the default of `af.learn`. It holds transforms that suit some data and ruin other data, so
            learn a policy over it before use. "mnist", "cifar" and "mammography" are TANDA's sets, and "basic" is
            its pad-and-crop.

    Example:
        >>> policy = af.Policy.uniform(af.image.preset("cifar"), length=3)
    """
    if name not in _PRESETS:
        raise AugfitError(f"There is no image preset {name!r}. Choose from {', '.join(_PRESETS)}.")
    return _PRESETS[name]()


def mammography(tissue: Iterable[Item] | None = None, *, save_tissue: bool = False) -> list[Transform]:
    """Return TANDA's 17 transforms for masses: 8 plain ones, then 9 transplants onto images of normal tissue.

    Args:
        tissue: Images of normal tissue. Without it, `af.learn` finds some in its data.
        save_tissue: Whether a policy file holds those images.

    Example:
        >>> policy = af.Policy.uniform(af.image.mammography(tissue=normal_scans), length=7)
    """
    if save_tissue and tissue is None:
        raise AugfitError("save_tissue needs tissue=, the images to save.")
    backgrounds = None if tissue is None else BackgroundBank(tissue, save_tissue)
    return [
        *_create_signed(geometry.Rotate, 2.5, 5),
        *_create_each(geometry.Zoom, 0.98, 1.02),
        *_create_each(color.Contrast, 0.95, 1.05),
        *(Transplant(shift, tissue=backgrounds) for shift in ((0, 0), (-3, 0), (3, 0), (0, -3), (0, 3))),
        *(Transplant(degrees=degrees, tissue=backgrounds) for degrees in (-5, -2.5, 2.5, 5)),
    ]


def _create_each(transform_type: type[ImageTransform], *magnitudes: float) -> list[Transform]:
    return [transform_type(magnitude) for magnitude in magnitudes]


def _create_signed(transform_type: type[ImageTransform], *magnitudes: float) -> list[Transform]:
    return [transform_type(sign * magnitude) for magnitude in magnitudes for sign in (1, -1)]


def _create_enhancements() -> list[Transform]:
    transform_types = color.Contrast, color.Brightness, color.Saturation
    return [transform_type(factor) for transform_type in transform_types for factor in (0.5, 0.75, 1.25, 1.5)]


def _create_mnist_preset() -> list[Transform]:
    return [
        *_create_signed(geometry.Rotate, 2.5, 5, 10),
        *_create_each(geometry.Zoom, 0.9, 1.1),
        *_create_signed(geometry.Shear, 0.1, 0.2, 0.4),
        *_create_signed(geometry.Swirl, 0.1, 0.2, 0.4),
        *_create_each(geometry.Elastic, 1, 1.25, 1.5),
        filters.Erode(),
        filters.Dilate(),
    ]


def _create_cifar_preset() -> list[Transform]:
    return [
        *_create_signed(geometry.Rotate, 2.5, 5),
        *_create_each(geometry.Zoom, 0.75, 0.9, 1.1, 1.25),
        *_create_signed(geometry.Shear, 0.1, 0.25),
        *_create_signed(geometry.Swirl, 0.1, 0.25),
        *_create_signed(color.Hue, 0.1, 0.25),
        *_create_enhancements(),
        geometry.FlipHorizontal(),
    ]


def _create_wide_preset() -> list[Transform]:
    """In the order that fuses best: geometry, color matrices, curves, then filters."""
    return [
        *_create_each(geometry.Crop, 2, 4),
        *_create_each(geometry.ResizedCrop, 0.35, 0.7),
        *_create_signed(geometry.Rotate, 5, 15, 30, 90),
        geometry.Rotate(180),
        geometry.FlipHorizontal(),
        geometry.FlipVertical(),
        *_create_each(geometry.Zoom, 0.75, 0.9, 1.1, 1.25, 1.5),
        *_create_each(geometry.Stretch, 0.75, 1.33),
        *_create_signed(geometry.Shear, 0.1, 0.25),
        *_create_signed(geometry.ShearY, 0.1, 0.25),
        *_create_signed(geometry.ShiftX, 0.1, 0.25),
        *_create_signed(geometry.ShiftY, 0.1, 0.25),
        *_create_signed(geometry.Swirl, 0.25, 0.6),
        geometry.Elastic(1.5),
        *_create_each(geometry.Bend, 0.5, 1, 1.5),
        *_create_signed(color.Hue, 0.03, 0.1, 0.25),
        *_create_enhancements(),
        color.Contrast(2.2),
        color.Brightness(2.2),
        color.Saturation(0),
        color.Invert(),
        *_create_each(color.Gamma, 0.45, 0.6, 0.8, 1.25, 1.6, 2.2),
        *_create_each(color.Solarize, 0.5, 0.8),
        *_create_each(color.Posterize, 3, 5),
        filters.Autocontrast(),
        *_create_each(filters.Shading, 0.15, 0.35, 0.55),
        filters.Equalize(),
        filters.Erode(),
        filters.Dilate(),
        *_create_each(filters.Blur, 0.5, 1),
        *_create_each(filters.Sharpen, 0.5, 1.5),
        *_create_each(filters.Noise, 0.03, 0.08),
        *_create_each(filters.Cutout, 0.25, 0.4, 0.55),
    ]


_PRESETS: dict[str, Callable[[], list[Transform]]] = {
    "wide": _create_wide_preset,
    "mnist": _create_mnist_preset,
    "cifar": _create_cifar_preset,
    "mammography": mammography,
    "basic": lambda: [geometry.Crop(4)],
}
