"""The deterministic preprocessing that matches a training pipeline. Except for users' own steps, it is JSON data."""

from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np

from augfit.core.types import Item, Items, JsonObject, Keywords
from augfit.data.annotated import Annotated, as_array, get_image
from augfit.image.image_format import ImageFormat
from augfit.image.pixels import MAX_SCALAR_CHANNELS, MAX_SIDE, convert_channels, convert_dtype
from augfit.integrations.image_forms import Container, Values, convert_to_pixels, read_values, wrap_values
from augfit.integrations.library_calls import LibraryTransform, call_transform
from augfit.utils.errors import AugfitError

_SIZE_DECIMALS = 6  # Removes the floating-point error of a side that is scaled to a whole number.


class Operation(Protocol):
    def apply(self, values: Values, *, is_mask: bool) -> Values: ...


@dataclass(frozen=True)
class Resize:
    height: int
    width: int

    def apply(self, values: Values, *, is_mask: bool) -> Values:
        return resize_values(values, (self.height, self.width), is_mask=is_mask)


@dataclass(frozen=True)
class ResizeToCover:
    """Resize, preserving the aspect ratio, until the image covers (height, width), or with `is_inside` fits in it."""

    height: int
    width: int
    is_inside: bool = False

    def apply(self, values: Values, *, is_mask: bool) -> Values:
        scales = self.height / values.shape[0], self.width / values.shape[1]
        scale = min(scales) if self.is_inside else max(scales)
        # The other side is truncated, as in torchvision.
        height, width = (max(1, int(round(side * scale, _SIZE_DECIMALS))) for side in values.shape[:2])
        return resize_values(values, (height, width), is_mask=is_mask)


@dataclass(frozen=True)
class CenterCrop:
    """A side that is too short is padded with zeros."""

    height: int
    width: int

    def apply(self, values: Values, *, is_mask: bool) -> Values:
        excesses = values.shape[0] - self.height, values.shape[1] - self.width
        top, left = (max(0, round(excess / 2)) for excess in excesses)
        paddings = [(max(0, -excess) // 2, max(0, 1 - excess) // 2) for excess in excesses]
        return np.pad(values[top : top + self.height, left : left + self.width], [*paddings, (0, 0)])


@dataclass(frozen=True)
class ConvertPixels:
    dtype: str
    channel_count: int

    def apply(self, values: Values, *, is_mask: bool) -> Values:
        if is_mask:
            return values
        return convert_channels(convert_dtype(convert_to_pixels(values), np.dtype(self.dtype)), self.channel_count)


@dataclass(frozen=True)
class ScaleValues:
    """`values * scale + offset` for each channel, as ToTensor and Normalize compute it."""

    scale: list[float]
    offset: list[float]
    dtype: str = "float32"

    def apply(self, values: Values, *, is_mask: bool) -> Values:
        if is_mask:
            return values
        scaled = values * np.array(self.scale, np.float32) + np.array(self.offset, np.float32)
        return np.asarray(scaled if np.dtype(self.dtype).kind == "f" else np.rint(scaled), self.dtype)


@dataclass(frozen=True)
class CallStep:
    """A deterministic step that no other operation describes. It is code, so it cannot be saved."""

    step: LibraryTransform
    library: str
    container: Container

    def apply(self, values: Values, *, is_mask: bool) -> Values:
        if is_mask:
            return values
        return read_values(call_transform(self.step, self.library, wrap_values(values, self.container), None, 0)[0])


_OPERATION_TYPES = {type_.__name__: type_ for type_ in (Resize, ResizeToCover, CenterCrop, ConvertPixels, ScaleValues)}


@dataclass(frozen=True)
class Preprocessing:
    operations: tuple[Operation, ...]
    is_normalized: bool
    """Whether its outputs are float32 (C, H, W) arrays for a network, and not images in the format of its inputs."""
    keywords: Keywords

    def preprocess_items(self, items: Items) -> list[Item]:
        return [self._preprocess_item(item) for item in items] if self.operations else list(items)

    def write_output(self, values: Values, template: Item) -> Item:
        """Return a pipeline's output for the image `template`."""
        if self.is_normalized:
            return np.ascontiguousarray(values.transpose(2, 0, 1), np.float32)
        image_format = ImageFormat.from_keywords(self.keywords)
        source = image_format.read(template)
        pixels = ConvertPixels(source.dtype.name, source.shape[2]).apply(values, is_mask=False)
        return image_format.write(pixels, template)

    def without_cropping(self) -> Preprocessing:
        """Return a preprocessing whose output shows the whole image, as a predicted mask needs it."""
        operations = tuple(operation for operation in self.operations if not isinstance(operation, CenterCrop))
        return Preprocessing(operations, self.is_normalized, self.keywords)

    def to_json(self) -> JsonObject | None:
        """Return the argument of `load_preprocessing`, or None if items pass unchanged."""
        operations = []
        for operation in self.operations:
            if isinstance(operation, CallStep):
                raise AugfitError(
                    f"The pipeline's preprocessing step {operation.step!r} is code, so it cannot be saved with a "
                    "model. Apply that step to the data, and remove it from the pipeline."
                )
            operations.append({"type": type(operation).__name__, **vars(operation)})
        return {"operations": operations, "is_normalized": self.is_normalized} if operations else None

    def _preprocess_item(self, item: Item) -> Item:
        image = get_image(item)
        output = self.write_output(
            self._apply_operations(ImageFormat.from_keywords(self.keywords).read(image), False), image
        )
        if not isinstance(item, Annotated) or item.mask is None:
            return output
        mask = as_array(item.mask)
        planes = self._apply_operations(mask.reshape(-1, *mask.shape[-2:]).transpose(1, 2, 0), True).transpose(2, 0, 1)
        return Annotated(output, planes.reshape(*mask.shape[:-2], *planes.shape[1:]))

    def _apply_operations(self, values: Values, is_mask: bool) -> Values:
        for operation in self.operations:
            values = operation.apply(values, is_mask=is_mask)
        return values


def load_preprocessing(state: JsonObject, keywords: Keywords) -> Preprocessing:
    """Return the preprocessing that `Preprocessing.to_json` saved, for items that `keywords` describe."""
    try:
        operations = []
        for entry in state["operations"]:
            parameters = {name: value for name, value in entry.items() if name != "type"}
            if not all(1 <= parameters.get(name, 1) <= MAX_SIDE for name in ("height", "width", "channel_count")):
                raise ValueError(f"a size in {parameters} is not from 1 to {MAX_SIDE}")
            if np.dtype(parameters.get("dtype", "uint8")).kind not in "iuf":
                raise ValueError(f"the dtype in {parameters} is not numeric")
            operations.append(_OPERATION_TYPES[entry["type"]](**parameters))
        return Preprocessing(tuple(operations), bool(state["is_normalized"]), keywords)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise AugfitError(f"The saved preprocessing is invalid: {type(error).__name__}: {error}") from error


def resize_values(values: Values, size: tuple[int, int], *, is_mask: bool = False) -> Values:
    """Resize to (height, width): a mask by nearest neighbors, an image by area or, to enlarge it, bilinearly."""
    if values.shape[:2] == size:
        return values
    if is_mask:
        rows, columns = (
            ((np.arange(new) + 0.5) * old / new).astype(np.intp)
            for new, old in zip(size, values.shape[:2], strict=True)
        )
        return values[np.ix_(rows, columns)]
    is_reduced = size[0] * size[1] < values.shape[0] * values.shape[1]
    interpolation = cv2.INTER_AREA if is_reduced else cv2.INTER_LINEAR
    starts = range(0, values.shape[2], MAX_SCALAR_CHANNELS)
    groups = (values[:, :, start : start + MAX_SCALAR_CHANNELS] for start in starts)
    return np.dstack([cv2.resize(group, size[::-1], interpolation=interpolation) for group in groups])
