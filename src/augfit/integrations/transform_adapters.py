"""Other libraries' transforms as function transforms. Each receives its library's type, and returns the user's."""

import copy
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from augfit.core.transform import FunctionTransform, Transform, get_library_name
from augfit.core.types import Item, Keywords
from augfit.data.annotated import Annotated, get_image
from augfit.data.sample_structure import is_image
from augfit.image.image_format import ImageFormat
from augfit.image.pixels import Pixels, convert_channels, convert_dtype, count_color_channels
from augfit.integrations import pipeline_steps
from augfit.integrations.image_forms import convert_to_pixels, read_values
from augfit.integrations.library_calls import AnnotatedPacking, Geometry, LibraryTransform, call_transform
from augfit.integrations.pipeline_steps import get_step_name
from augfit.integrations.preprocessing import resize_values
from augfit.integrations.step_forms import StepInput, find_step_input, select_form
from augfit.signal.audio import parse_sample_rate
from augfit.signal.signal_format import SignalFormat
from augfit.utils.errors import AugfitError

DEFAULT_SAMPLE_RATE = 16_000
"""The rate that audiomentations is told for an array that has none: that of most speech models."""
_PHOTOMETRIC_BASE_NAMES = frozenset({"ImageOnlyTransform", "IntensityAugmentationBase2D"})
_TORCHVISION_PHOTOMETRIC_NAMES = frozenset(
    {"ColorJitter", "GaussianBlur", "GaussianNoise", "Grayscale", "JPEG", "RandomAdjustSharpness", "RandomEqualize"}
    | {"RandomAutocontrast", "RandomChannelPermutation", "RandomErasing", "RandomGrayscale", "RandomInvert"}
    | {"RandomPhotometricDistort", "RandomPosterize", "RandomSolarize"}
)
_MAX_FLOAT_VALUE = 4  # Noise stays below this. Larger floats are on another scale, such as 0 to 255.


def adapt_transform(transform: LibraryTransform) -> Transform:
    """Return an object of a supported library as a transform that is named for its class."""
    library = get_library_name(transform)
    if library == "snorkel":
        return FunctionTransform(transform, str(getattr(transform, "name", get_step_name(transform))))
    return _create_transform([transform], library, get_step_name(transform))


def flatten_pipeline(pipeline: LibraryTransform) -> list[LibraryTransform]:
    """Return the augmenting steps of `pipeline` in order, as transforms with distinct names."""
    library = get_library_name(pipeline)
    steps = pipeline_steps.list_steps(pipeline)
    if not steps:
        raise AugfitError(f"transforms must be a list of transforms or a Compose with steps, not {pipeline!r}.")
    probability = 1.0 if steps == [pipeline] else pipeline_steps.get_probability(pipeline)
    groups = [[step] for step in steps] if library == "audiomentations" else _group_steps(steps)
    name_counts: Counter[str] = Counter()
    transforms: list[LibraryTransform] = []
    for group in groups:
        is_library_step = get_library_name(group[-1]) or type(group[-1]).__module__.startswith("timm.")
        if not is_library_step:  # The user's own function receives items as the user gave them.
            transforms.extend(group)
            continue
        name = get_step_name(group[-1])
        name_counts[name] += 1
        numbered_name = name if name_counts[name] == 1 else f"{name} {name_counts[name]}"
        step_input = find_step_input(steps, group[-1])
        transforms.append(_create_transform(group, library, numbered_name, probability, step_input))
    return transforms


def from_audiomentations(function: LibraryTransform, sample_rate: int | None = None) -> Transform:
    """Return an audiomentations transform for signals of a known sample rate.

    Args:
        function: A transform or a Compose of audiomentations.
        sample_rate: The rate of plain arrays and tensors. An `af.signal.Audio` has its own. Without either, the
            policy's `sample_rate` keyword applies, and then 16,000.

    Returns:
        A transform that is named for the class of `function`.

    Example:
        `af.integrations.from_audiomentations(audiomentations.PitchShift(p=1), sample_rate=44_100)`
    """
    if get_library_name(function) != "audiomentations":
        raise AugfitError(f"function must be a transform of audiomentations, not {function!r}.")
    rate = None if sample_rate is None else parse_sample_rate(sample_rate)
    return FunctionTransform(_SignalFunction(copy.deepcopy(function), rate, 1.0), get_step_name(function))


def _group_steps(steps: Sequence[LibraryTransform]) -> list[list[LibraryTransform]]:
    """Join each crop with the steps that make room for it, and omit the steps that only change the format."""
    crop_names = pipeline_steps.RANDOM_CROP_NAMES | pipeline_steps.CENTER_CROP_NAMES
    omitted_names = pipeline_steps.CONVERSION_NAMES | pipeline_steps.BOX_CLEANUP_NAMES
    remaining = [step for step in steps if get_step_name(step) not in omitted_names]
    groups: list[list[LibraryTransform]] = []
    sizing_steps: list[LibraryTransform] = []
    while remaining:
        names = [get_step_name(step) for step in remaining]
        crop_index = next((index for index, name in enumerate(names) if name in crop_names), None)
        # The steps between a pad and its crop work on the padding, so they cannot be drawn separately.
        length = crop_index + 1 if names[0] in pipeline_steps.PAD_NAMES and crop_index else 1
        group, remaining = remaining[:length], remaining[length:]
        sizing_names = pipeline_steps.RESIZE_NAMES | pipeline_steps.PAD_NAMES | pipeline_steps.CENTER_CROP_NAMES
        if sizing_names.issuperset(names[:length]):
            sizing_steps += group
        else:
            groups.append([*sizing_steps, *group] if names[length - 1] in crop_names else group)
    return groups


def _create_transform(
    steps: Sequence[LibraryTransform],
    library: str,
    name: str,
    probability: float = 1.0,
    step_input: StepInput | None = None,
) -> Transform:
    steps = copy.deepcopy(steps)  # Some hold a generator, which is seeded for each call.
    if library == "audiomentations":
        return FunctionTransform(_SignalFunction(steps[0], None, probability), name)
    if any(get_step_name(member) == "Normalize" for step in steps for member in pipeline_steps.list_steps(step)):
        raise AugfitError(f"The transform {name!r} normalizes the image. Apply Normalize after the policy.")
    keeps_geometry = all(map(_keeps_geometry, steps))
    return FunctionTransform(
        _ImageFunction(steps, library, probability, step_input), name, keeps_geometry=keeps_geometry
    )


def _keeps_geometry(step: LibraryTransform) -> bool:
    if members := getattr(step, "transforms", None):
        return all(map(_keeps_geometry, members))
    if get_library_name(step) == "torchvision" and get_step_name(step) in _TORCHVISION_PHOTOMETRIC_NAMES:
        return True
    return bool(_PHOTOMETRIC_BASE_NAMES.intersection(base.__name__ for base in type(step).__mro__))


@dataclass(frozen=True, eq=False)
class _SignalFunction:
    transform: LibraryTransform
    sample_rate: int | None
    probability: float

    def __call__(self, signal: Item, rng: np.random.Generator, data_format: Keywords) -> Item | None:
        if self.probability < 1 and rng.random() >= self.probability:
            return None
        rate = self.sample_rate or data_format.get("sample_rate") or DEFAULT_SAMPLE_RATE
        signal_format = SignalFormat(data_format.get("channels"), rate)
        signal_format.check_signal(signal, "its input")
        return signal_format.apply_channels_first(self.transform, signal)


@dataclass(frozen=True, eq=False)
class _ImageFunction:
    steps: Sequence[LibraryTransform]
    library: str
    probability: float
    step_input: StepInput | None

    def __call__(self, item: Item, rng: np.random.Generator, data_format: Keywords) -> Item | None:
        if self.probability < 1 and rng.random() >= self.probability:
            return None
        image_format = ImageFormat.from_keywords(data_format)
        image = get_image(item)
        if not is_image(image):
            raise AugfitError(f"it takes an image, not a {type(image).__name__}")
        if isinstance(item, Annotated) and image_format.is_clip(image):
            raise AugfitError("it cannot move the annotations of a clip. Use a built-in transform")
        source = image_format.read(image)
        packing = AnnotatedPacking(item, image_format, image_format) if isinstance(item, Annotated) else None
        pixels, geometry = self._apply_steps(source, packing.geometry if packing else None, rng)
        # Every step of a policy preserves the item's shape, so a crop is resized to it.
        size = source.shape[0], source.shape[1]
        resized = convert_channels(convert_dtype(resize_values(pixels, size), source.dtype), source.shape[2])
        output = image_format.write(resized, image)
        if packing is None or geometry is None:
            return output
        return packing.unpack(output, _resize_geometry(geometry, pixels.shape[:2], size), size)

    def _apply_steps(
        self, pixels: Pixels, geometry: Geometry | None, rng: np.random.Generator
    ) -> tuple[Pixels, Geometry | None]:
        for step in self.steps:
            # As in built-in transforms, only geometry changes an alpha channel.
            color_count = count_color_channels(pixels.shape[2]) if _keeps_geometry(step) else pixels.shape[2]
            color, alpha = pixels[:, :, :color_count], pixels[:, :, color_count:]
            image = select_form(step, self.library, color, self.step_input).create_image(color)
            step_geometry = None if _keeps_geometry(step) else geometry
            output, moved = call_transform(step, self.library, image, step_geometry, int(rng.integers(2**32)))
            values = read_values(output)
            if values.dtype.kind == "f" and values.max() > _MAX_FLOAT_VALUE:
                raise AugfitError(f"it returns floats up to {values.max():.3g}, not 0 to 1. Apply it after the policy")
            pixels = convert_to_pixels(values)
            geometry = moved or geometry
            if alpha.size:
                pixels = np.dstack([convert_channels(convert_dtype(pixels, alpha.dtype), color_count), alpha])
        return pixels, geometry


def _resize_geometry(geometry: Geometry, size: tuple[int, ...], new_size: tuple[int, int]) -> Geometry:
    scales = np.divide(new_size, size)[::-1]
    planes = geometry.planes
    if len(planes):
        planes = resize_values(planes.transpose(1, 2, 0), new_size, is_mask=True).transpose(2, 0, 1)
    return Geometry(planes, geometry.boxes * np.tile(scales, 2), geometry.points * scales)
