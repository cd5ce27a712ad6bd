"""Lists the steps of another library's pipeline, and classifies them by their class names."""

from augfit.core.transform import get_library_name
from augfit.integrations.library_calls import LibraryTransform

CONVERSION_NAMES = frozenset(
    {"ConvertImageDtype", "FromFloat", "MaybePILToTensor", "MaybeToTensor", "Normalize", "PILToTensor", "ToDtype"}
    | {"ToFloat", "ToImage", "ToNumpy", "ToPILImage", "ToPureTensor", "ToTensor", "ToTensorV2"}
)
"""Steps that change the type, dtype or value range of an image."""
BOX_CLEANUP_NAMES = frozenset({"ClampBoundingBoxes", "ConvertBoundingBoxFormat", "SanitizeBoundingBoxes"})
RESIZE_NAMES = frozenset({"LongestMaxSize", "Resize", "SmallestMaxSize"})
PAD_NAMES = frozenset({"Pad", "PadIfNeeded", "PadTo"})
CENTER_CROP_NAMES = frozenset({"CenterCrop", "CenterCropOrPad"})
RANDOM_CROP_NAMES = frozenset({"RandomCrop", "RandomCropOrPad", "CropNonEmptyMaskIfExists"})
_SEQUENCE_NAMES = frozenset({"AugmentationSequential", "Compose", "ImageSequential", "ReplayCompose", "Sequential"})


def get_step_name(step: object) -> str:
    return type(step).__name__


def get_members(pipeline: LibraryTransform) -> list[LibraryTransform] | None:
    """Return the members of a container that applies all of them in order, or None for any other transform."""
    is_random = getattr(pipeline, "shuffle", False) or getattr(pipeline, "random_apply", False)
    if is_random or not _SEQUENCE_NAMES.intersection(base.__name__ for base in type(pipeline).__mro__):
        return None
    members = getattr(pipeline, "transforms", None)
    return list(getattr(pipeline, "children", list)() if members is None else members)


def get_probability(step: object) -> float:
    probability = getattr(step, "p", 1.0)
    return float(probability) if isinstance(probability, int | float) else 1.0


def list_steps(pipeline: LibraryTransform) -> list[LibraryTransform]:
    """Return the steps of `pipeline` in order. A nested pipeline that is applied with a probability is one step."""
    members = get_members(pipeline)
    if members is None:
        return [pipeline]
    return [step for member in members for step in (list_steps(member) if get_probability(member) == 1 else [member])]


def find_library(pipeline: LibraryTransform) -> str:
    """Return the library whose calling convention `pipeline` follows, also for a `torch.nn.Sequential` of its steps."""
    return next(filter(None, map(get_library_name, [pipeline, *list_steps(pipeline)])), "")
