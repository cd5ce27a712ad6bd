"""The image keywords of a policy or a call, parsed once."""

from dataclasses import dataclass
from typing import Literal

from augfit.core.modality_registry import check_keywords
from augfit.core.types import Keywords
from augfit.image.coordinate_maps import Border
from augfit.image.image_format import DEFAULT_FORMAT, ImageFormat
from augfit.image.keywords import parse_numbers
from augfit.image.normalization import Normalization
from augfit.image.output_resize import OutputResize
from augfit.utils.errors import AugfitError

DATA_KEYWORDS = ("channels", "value_range", "frames")
POLICY_KEYWORDS = ("size", "crop_area", "normalize", "border", "mask_fill", "min_visibility", "executor")
DEFAULT_MIN_VISIBILITY = 0.25  # Keeps an object that a corner of the image cuts in half along both axes.

type BackendName = Literal["opencv", "torch"]


@dataclass(frozen=True, kw_only=True)
class AnnotationConfig:
    mask_fill: float | None = None
    """The mask value beyond the border. With None, the mask is extended as the image is."""
    min_visibility: float = DEFAULT_MIN_VISIBILITY
    """An object is dropped if less than this fraction of its area stays in view."""

    @classmethod
    def from_keywords(cls, keywords: Keywords) -> AnnotationConfig:
        mask_fill = keywords.get("mask_fill")
        fills = parse_numbers(mask_fill, dtype_kinds="biuf")
        if mask_fill is not None and len(fills) != 1:
            raise AugfitError(f"mask_fill must be a number, such as the ignore index 255, not {mask_fill!r}.")
        min_visibility = keywords.get("min_visibility")
        visibilities = parse_numbers(DEFAULT_MIN_VISIBILITY if min_visibility is None else min_visibility)
        if len(visibilities) != 1 or not 0 <= visibilities[0] <= 1:
            raise AugfitError(f"min_visibility must be a fraction from 0 to 1, not {min_visibility!r}.")
        return cls(mask_fill=fills[0] if fills else None, min_visibility=visibilities[0])


@dataclass(frozen=True, kw_only=True)
class ImageConfig:
    image_format: ImageFormat = DEFAULT_FORMAT
    resize: OutputResize | None = None
    normalization: Normalization | None = None
    border: Border = Border.REPLICATE
    annotations: AnnotationConfig = AnnotationConfig()
    backend_name: BackendName | None = None
    """With None, a tensor that is not on the CPU uses torch, and every other image uses OpenCV."""

    @classmethod
    def from_keywords(cls, keywords: Keywords) -> ImageConfig:
        check_keywords(keywords, DATA_KEYWORDS + POLICY_KEYWORDS, "image")
        backend_name = keywords.get("executor")
        if backend_name not in (None, "opencv", "torch"):
            raise AugfitError(f'executor must be "opencv" or "torch", not {backend_name!r}.')
        border_name = keywords.get("border")
        if border_name not in (None, "replicate", "reflect", "constant"):
            raise AugfitError(f'border must be "replicate", "reflect" or "constant", not {border_name!r}.')
        return cls(
            image_format=ImageFormat.from_keywords(keywords),
            resize=OutputResize.from_keywords(keywords),
            normalization=Normalization.from_keywords(keywords),
            border=Border[(border_name or "replicate").upper()],
            annotations=AnnotationConfig.from_keywords(keywords),
            backend_name=backend_name,
        )
