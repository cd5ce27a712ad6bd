"""Derives a pipeline's evaluation preprocessing by running its steps on test images."""

import copy
import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from augfit.core.global_rng import fork_global_rng
from augfit.core.transform import get_library_name
from augfit.core.types import Item
from augfit.image.pixels import FULL_SCALE, Pixels
from augfit.integrations import pipeline_steps
from augfit.integrations.image_forms import Values, get_container, read_values, wrap_values
from augfit.integrations.library_calls import LibraryTransform, call_transform
from augfit.integrations.pipeline_steps import get_step_name
from augfit.integrations.preprocessing import (
    CallStep,
    CenterCrop,
    Operation,
    Resize,
    ResizeToCover,
    ScaleValues,
)
from augfit.utils.errors import AugfitError

_DETERMINISM_TRIAL_COUNT = 12  # A step that is applied half of the time passes all trials once in 4,000 cases.
_NORMALIZATION_TRIAL_COUNT = 24
_MIN_CROP_FRACTION = 0.875  # The customary evaluation crop after a random resized crop: 224 of 256 pixels.
_RELATIVE_TOLERANCE = 1e-3
_MAX_FIT_PIXEL_COUNT = 4096
# Library steps that are preprocessing if they are always applied. Every other library step is augmentation.
_DETERMINISTIC_NAMES = pipeline_steps.CONVERSION_NAMES | {"Grayscale", "Lambda", "RGB", "ToGray", "ToRGB"}


def derive_operations(steps: Sequence[LibraryTransform], library: str, image: Item) -> Iterator[Operation]:
    """Yield what the `steps` do to `image` deterministically, with a center crop in place of each random one."""
    for step in steps:
        output = _call_step(step, library, image, seed=0)
        size_operations = _derive_size_operations(step, read_values(output))
        yield from size_operations or _derive_other_operations(step, library, image, output)
        # An augmentation may flatten the test image, and no later step could then be measured on it.
        is_same_format = read_values(output).shape == read_values(image).shape and type(output) is type(image)
        if not (is_same_format and _is_augmentation(step)):
            image = output


def estimate_normalization(run_pipeline: Callable[[Pixels, int], Values], example: Pixels) -> ScaleValues:
    """Return the normalization inside an opaque pipeline, from its most extreme outputs for black and white."""
    full_scale = FULL_SCALE[example.dtype]
    levels = []
    for level, select_extreme in ((0, np.min), (full_scale, np.max)):
        outputs = (run_pipeline(np.full_like(example, level), seed) for seed in range(_NORMALIZATION_TRIAL_COUNT))
        medians = np.array([np.median(output, (0, 1)) for output in outputs])
        extremes = select_extreme(medians, axis=0)
        # An extreme that occurs only once is a random value, and not the level of black or white.
        is_repeated = (np.isclose(medians, extremes).sum(0) > 1).all()
        levels.append(extremes if is_repeated else np.full_like(extremes, np.nan))
    black, white = levels
    if not (white > black).all():
        raise AugfitError(
            "The pipeline normalizes its output in a way that cannot be repeated for evaluation. "
            "Pass the Compose itself, and not a function that calls it."
        )
    return ScaleValues(((white - black) / full_scale).tolist(), black.tolist())


def _call_step(step: LibraryTransform, library: str, image: Item, seed: int) -> Item:
    with fork_global_rng() as seed_generators:
        seed_generators(seed)
        return call_transform(step, library, copy.deepcopy(image), None, seed)[0]


def _is_augmentation(step: LibraryTransform) -> bool:
    is_library_step = bool(get_library_name(step)) or type(step).__module__.startswith("timm.")
    is_deterministic = not is_library_step or get_step_name(step) in _DETERMINISTIC_NAMES
    return not is_deterministic or pipeline_steps.get_probability(step) < 1


def _derive_size_operations(step: LibraryTransform, output: Values) -> list[Operation]:
    name = get_step_name(step)
    height, width = output.shape[:2]
    if name in pipeline_steps.RANDOM_CROP_NAMES | pipeline_steps.CENTER_CROP_NAMES:
        return [CenterCrop(height, width)]
    if name.startswith("RandomResizedCrop"):
        mean_area = float(np.mean(getattr(step, "scale", 0.0)))  # Kornia's has no such attribute.
        crop_fraction = min(1.0, max(_MIN_CROP_FRACTION, math.sqrt(mean_area)))
        return [ResizeToCover(round(height / crop_fraction), round(width / crop_fraction)), CenterCrop(height, width)]
    if name == "LongestMaxSize":
        return [ResizeToCover(max(height, width), max(height, width), is_inside=True)]
    size = getattr(step, "flags", {}).get("size", getattr(step, "size", None))
    if name == "SmallestMaxSize" or (name == "Resize" and size is not None and np.size(size) == 1):
        return [ResizeToCover(min(height, width), min(height, width))]
    return [Resize(height, width)] if name == "Resize" else []


def _derive_other_operations(step: LibraryTransform, library: str, image: Item, output: Item) -> list[Operation]:
    name = get_step_name(step)
    values, new_values = read_values(image), read_values(output)
    if name in pipeline_steps.PAD_NAMES:
        return [CenterCrop(*new_values.shape[:2])] if name != "Pad" and values.shape != new_values.shape else []
    if _is_augmentation(step):
        return []
    # A user's step may be random, which shows only in its outputs.
    seeds = range(1, _DETERMINISM_TRIAL_COUNT) if name not in pipeline_steps.CONVERSION_NAMES else ()
    if not all(np.array_equal(read_values(_call_step(step, library, image, seed)), new_values) for seed in seeds):
        return []
    if values.dtype == new_values.dtype and np.array_equal(values, new_values):
        return []
    is_per_image = getattr(step, "normalization", "standard") != "standard"  # Albumentations' Normalize.
    scaling = None if is_per_image else _fit_scaling(values, new_values)
    if scaling is not None and name not in pipeline_steps.CONVERSION_NAMES:
        # A function that standardizes each image is linear too, but with other coefficients for another image.
        darker = wrap_values((values / 2).astype(values.dtype), get_container(image))
        expected = scaling.apply(read_values(darker), is_mask=False)
        scaling = scaling if _are_close(read_values(_call_step(step, library, darker, 0)), expected) else None
    return [scaling or CallStep(step, library, get_container(image))]


def _fit_scaling(values: Values, new_values: Values) -> ScaleValues | None:
    """Return the linear map of each channel from `values` to `new_values`, or None if there is none."""
    if values.shape[:2] != new_values.shape[:2] or values.shape[2] not in (1, new_values.shape[2]):
        return None
    stride = math.ceil(values.shape[0] * values.shape[1] / _MAX_FIT_PIXEL_COUNT)
    inputs = np.broadcast_to(values, new_values.shape).reshape(-1, new_values.shape[2])[::stride].astype(np.float64)
    outputs = new_values.reshape(-1, new_values.shape[2])[::stride].astype(np.float64)
    deviations = inputs - inputs.mean(0)
    scales = (deviations * outputs).sum(0) / np.maximum((deviations**2).sum(0), np.finfo(np.float64).tiny)
    offsets = outputs.mean(0) - scales * inputs.mean(0)
    scaling = ScaleValues(scales.tolist(), offsets.tolist(), new_values.dtype.name)
    is_quantized = new_values.dtype.kind != "f" and values.dtype.kind == "f"
    return scaling if is_quantized or _are_close(new_values, scaling.apply(values, is_mask=False)) else None


def _are_close(values: Values, expected: Values) -> bool:
    return bool(np.allclose(values, expected, atol=_RELATIVE_TOLERANCE * float(np.abs(expected).max())))
