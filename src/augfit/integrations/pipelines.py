"""Runs a user's own augmentation pipeline exactly as written, for `compare` and `train`."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from augfit.core import keyed_rng
from augfit.core.global_rng import fork_global_rng
from augfit.core.modality_registry import infer_modality_name
from augfit.core.policy import Policy
from augfit.core.transform import create_private_copy, is_tensor, transform
from augfit.core.types import Item, Items, Keywords
from augfit.data.annotated import Annotated, get_image
from augfit.image.image_format import DEFAULT_FORMAT, ImageFormat
from augfit.image.pixels import FLOAT32, UINT8, Pixels, convert_dtype
from augfit.integrations import pipeline_analysis, pipeline_steps
from augfit.integrations.image_forms import Container, ImageForm, Values, get_container, read_values
from augfit.integrations.library_calls import AnnotatedPacking, Geometry, LibraryTransform, call_transform
from augfit.integrations.preprocessing import (
    ConvertPixels,
    Operation,
    Preprocessing,
    Resize,
    resize_values,
)
from augfit.utils.errors import AugfitError

_TRIAL_COUNT = 4  # A step that is applied half of the time runs in at least one trial with probability 15/16.
_OVERSHOOT_TOLERANCE = 0.3  # Noise and bicubic resizing leave 0 to 1 by less than this, and normalization by more.
_CONTAINERS_BY_LIBRARY: dict[str, tuple[Container, ...]] = {"albumentations": ("array",), "kornia": ("batch",)}


@dataclass(frozen=True)
class _ImageCall:
    """A pipeline, and the form in which it takes an image."""

    pipeline: LibraryTransform
    library: str
    image_format: ImageFormat
    form: ImageForm | None
    """None if it takes the user's images as they are."""

    def run(self, image: Item, geometry: Geometry | None, seed: int) -> tuple[Values, Geometry | None]:
        given = (
            create_private_copy(image) if self.form is None else self.form.create_image(self.image_format.read(image))
        )
        with fork_global_rng() as seed_generators:
            seed_generators(seed)
            output, geometry = call_transform(self.pipeline, self.library, given, geometry, seed)
        if self.form is None and get_container(output) == get_container(image) and self.image_format != DEFAULT_FORMAT:
            return self.image_format.read(output), geometry
        return read_values(output), geometry


@dataclass(frozen=True)
class PipelineRunner:
    """Applies a pipeline to training items, and its deterministic part to evaluation items."""

    pipeline: _ImageCall | Policy
    preprocessing: Preprocessing
    output_size: tuple[int, int] | None
    """The (height, width) of every output, or None if it depends on the item."""

    @property
    def is_normalized(self) -> bool:
        """Whether outputs are float32 (C, H, W) arrays for a network, and not images in the items' own format."""
        return self.preprocessing.is_normalized

    def augment_items(self, items: Items, seed: int) -> list[Item]:
        if isinstance(self.pipeline, Policy):
            return list(self.pipeline.apply_batch(list(items), seed=seed))
        seeds = keyed_rng.item_keys(seed, 0, np.arange(len(items))).tolist()
        return [self._augment_image(self.pipeline, item, seed) for item, seed in zip(items, seeds, strict=True)]

    def preprocess_items(self, items: Items) -> list[Item]:
        return self.preprocessing.preprocess_items(items)

    def _augment_image(self, call: _ImageCall, item: Item, seed: int) -> Item:
        image = get_image(item)
        output_format = ImageFormat("first") if self.is_normalized else call.image_format
        packing = AnnotatedPacking(item, call.image_format, output_format) if isinstance(item, Annotated) else None
        try:
            values, geometry = call.run(image, packing.geometry if packing else None, seed)
        except Exception as error:
            raise AugfitError(f"The pipeline failed: {type(error).__name__}: {error}") from error
        output = self.preprocessing.write_output(values, image)
        if packing is None or geometry is None:
            return output
        return packing.unpack(output, geometry, values.shape[:2])


def create_pipeline_runner(pipeline: LibraryTransform, example_item: Item, keywords: Keywords) -> PipelineRunner:
    """Return a runner for any callable `pipeline`, on items like `example_item` that `keywords` describe."""
    library = pipeline_steps.find_library(pipeline)
    is_image_library = library in ("albumentations", "kornia", "torchvision")
    if not is_image_library and infer_modality_name([example_item]) != "image":
        policy = Policy.uniform([transform(pipeline, name="pipeline")], length=1, **keywords)
        return PipelineRunner(policy, Preprocessing((), False, keywords), None)
    image_format = ImageFormat.from_keywords(keywords)
    example = get_image(example_item)
    source = image_format.read(example)
    # Random pixels, so that every channel spans the value range.
    noise = convert_dtype(np.random.default_rng(0).integers(0, 256, source.shape, np.uint8), source.dtype)
    test_image = image_format.write(noise, example)
    # Albumentations' transforms hold a generator, which each call seeds.
    pipeline = copy.deepcopy(pipeline) if library == "albumentations" else pipeline
    call, outputs = _find_working_call(pipeline, library, image_format, test_image)
    steps = pipeline_steps.list_steps(pipeline)
    is_normalized = any(pipeline_steps.get_step_name(step) == "Normalize" for step in steps) or any(
        map(_exceeds_pixel_range, outputs)
    )
    output_size = _find_output_size(call, test_image, outputs)
    operations: list[Operation] = []
    if call.form is not None:
        operations.append(ConvertPixels(call.form.dtype, call.form.channel_count))
    if call.form is not None and (library or len(steps) > 1):
        operations += pipeline_analysis.derive_operations(steps, library, call.form.create_image(noise))
    elif is_normalized:

        def run_pipeline(pixels: Pixels, seed: int) -> Values:
            return call.run(image_format.write(pixels, example), None, seed)[0]

        operations = [ConvertPixels(source.dtype.name, outputs[0].shape[2])]
        operations.append(pipeline_analysis.estimate_normalization(run_pipeline, source))
    if output_size is not None:
        operations.append(Resize(*output_size))
    if not is_normalized and all(isinstance(operation, ConvertPixels) for operation in operations):
        operations = []
    return PipelineRunner(call, Preprocessing(tuple(operations), is_normalized, keywords), output_size)


def _find_working_call(
    pipeline: LibraryTransform, library: str, image_format: ImageFormat, image: Item
) -> tuple[_ImageCall, list[Values]]:
    """Return the call with the first form that `pipeline` accepts, and some of its outputs."""
    errors = []
    for form in _list_forms(library, image_format, image):
        call = _ImageCall(pipeline, library, image_format, form)
        try:
            return call, [call.run(image, None, seed)[0] for seed in range(_TRIAL_COUNT)]
        except Exception as error:
            errors.append(error)
    raise AugfitError(f"The pipeline fails on the items: {type(errors[0]).__name__}: {errors[0]}") from errors[0]


def _list_forms(library: str, image_format: ImageFormat, image: Item) -> Iterator[ImageForm | None]:
    """Yield the forms to try, from the least conversion to the most."""
    if not library:
        yield None
    pixels = image_format.read(image)
    dtypes = (UINT8, FLOAT32) if pixels.dtype == UINT8 else (FLOAT32, UINT8)
    default_containers: tuple[Container, ...] = ("tensor", "pil") if is_tensor(image) else ("pil", "tensor")
    containers = _CONTAINERS_BY_LIBRARY.get(library, (*default_containers, "array"))
    # A pipeline that normalizes three channels needs gray images as RGB.
    for channel_count in dict.fromkeys([pixels.shape[2], 3] if pixels.shape[2] <= 4 else [pixels.shape[2]]):
        for dtype in dtypes:
            for container in containers:
                if (container, dtype) not in (("pil", FLOAT32), ("batch", UINT8)):
                    yield ImageForm(container, dtype.name, channel_count)


def _exceeds_pixel_range(values: Values) -> bool:
    if values.dtype.kind != "f":
        return False
    return bool(values.min() < -_OVERSHOOT_TOLERANCE or values.max() > 1 + _OVERSHOOT_TOLERANCE)


def _find_output_size(call: _ImageCall, image: Item, outputs: list[Values]) -> tuple[int, int] | None:
    """Return the size of the outputs if it is the same for an image of another size and aspect ratio."""
    pixels = call.image_format.read(image)
    larger_size = pixels.shape[0] * 5 // 4 + 1, pixels.shape[1] * 3 // 2 + 2
    try:
        larger_output, _ = call.run(call.image_format.write(resize_values(pixels, larger_size), image), None, 0)
    except Exception:  # A function may be written for one size.
        return None
    sizes = {(output.shape[0], output.shape[1]) for output in (*outputs, larger_output)}
    return sizes.pop() if len(sizes) == 1 else None
