"""Reduces images to one small shape, for searching and for networks."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augfit.core.modality import Encoder
from augfit.core.types import Item, Items, JsonObject
from augfit.data.annotated import Annotated, get_image
from augfit.image import fingerprints
from augfit.image.annotations.mapper import map_annotations
from augfit.image.config import AnnotationConfig
from augfit.image.coordinate_maps import AffineMap, Border
from augfit.image.image_format import ImageFormat
from augfit.image.output_resize import OutputResize
from augfit.image.pixels import (
    FLOAT32,
    FULL_SCALE,
    MAX_CHANNELS,
    MAX_SIDE,
    PixelDtype,
    Pixels,
    convert_channels,
    convert_dtype,
    resize_by_area,
)
from augfit.image.transforms.base import REFERENCE_SIDE
from augfit.utils.errors import AugfitError

_SHAPE_SAMPLE_COUNT = 64  # Images from which the typical shape is estimated.
_MAX_RELATIVE_AREA = 3  # A reduced image has at most this many times side^2 pixels, however wide it is.
_MAX_ENCODED_FRAMES = 8  # A network sees this many evenly spaced frames of a clip, as channels.
_CLUSTER_THUMBNAIL_SIDE = 8
_LARGE_ITEM_SIDE = 256  # An image over twice this is reduced to it, where users' functions need their own format.


@dataclass(frozen=True)
class ImageEncoder:
    """Converts any images to float32 (N, C, H, W) from 0 to 1. The frames of a clip are concatenated as channels."""

    image_format: ImageFormat
    height: int
    width: int
    channel_count: int
    frame_count: int = 1

    @classmethod
    def fit(cls, X: Items, image_format: ImageFormat, side: int) -> ImageEncoder:
        """Return an encoder for the median shape of `X`, with the shorter side reduced to `side`."""
        images = _sample_images(X)
        frame_count = min(len(images[0]), _MAX_ENCODED_FRAMES) if image_format.is_clip(images[0]) else 1
        shapes = np.array([image_format.read(_select_frames(image, image_format, 1)[0]).shape for image in images])
        median_height, median_width, _ = np.median(shapes, axis=0)
        height, width = _compute_reduced_size(median_height, median_width, side)
        return cls(image_format, height, width, int(shapes[:, 2].max()), frame_count)

    def __call__(self, batch: Items) -> NDArray[np.float32]:
        pixels = self.stack_images(batch)
        scaled: NDArray[np.float32] = np.multiply(pixels, np.float32(1 / FULL_SCALE[pixels.dtype]), dtype=np.float32)
        return scaled.transpose(0, 3, 1, 2)

    def stack_images(self, batch: Items) -> Pixels:
        """Return (N, H, W, C), in the dtype that the images share or else in float32."""
        shape = self.height, self.width, self.channel_count * self.frame_count
        if not len(batch):
            return np.empty((0, *shape), FLOAT32)
        if self.frame_count == 1 and self.image_format.is_pixel_stack(batch):
            stack: Pixels = batch.reshape(*batch.shape[:3], -1)
            if stack.shape[1:] == shape:
                return stack
        images = [self._reduce_image(get_image(item)) for item in batch]
        if len({image.dtype for image in images}) > 1:
            images = [convert_dtype(image, FLOAT32) for image in images]
        return np.stack(images)

    def to_json(self) -> JsonObject:
        return {"height": self.height, "width": self.width, "channels": self.channel_count, "frames": self.frame_count}

    def _reduce_image(self, image: Item) -> Pixels:
        frames = [
            convert_channels(resize_by_area(self.image_format.read(frame), self.height, self.width), self.channel_count)
            for frame in _select_frames(image, self.image_format, self.frame_count)
        ]
        return frames[0] if len(frames) == 1 else np.dstack(frames)


@dataclass(frozen=True)
class _BatchDownsampler:
    """Returns a stack of one dtype, or an object array if the items are Annotated."""

    encoder: ImageEncoder
    dtype: PixelDtype

    def __call__(self, batch: Items) -> NDArray[Any]:
        stack = self.encoder.stack_images(batch)
        if stack.dtype != self.dtype:
            stack = np.stack([convert_dtype(image, self.dtype) for image in stack])
        if not len(batch) or not isinstance(batch[0], Annotated):
            return stack
        image_format = self.encoder.image_format
        items = (
            _resize_annotations(item, image_format.get_size(item), image, *image.shape[:2])
            for item, image in zip(batch, stack, strict=True)
        )
        return np.fromiter(items, object, len(stack))


@dataclass(frozen=True)
class ImageDownsampler:
    image_format: ImageFormat

    def create_downsampler(self, X: Items, size: int | None = None) -> Callable[[Items], NDArray[Any]]:
        images = _sample_images(X)
        if self.image_format.is_clip(images[0]):
            raise AugfitError("To learn or train on Video tensors, pass frames=True.")
        encoder = ImageEncoder.fit(images, self.image_format, size or REFERENCE_SIDE)
        return _BatchDownsampler(encoder, encoder.stack_images(images).dtype)

    def downsample_large_item(self, item: Item) -> Item:
        image = get_image(item)
        size = self.image_format.get_size(image)
        if min(size) <= 2 * _LARGE_ITEM_SIDE or self.image_format.is_clip(image):
            return item
        height, width = _compute_reduced_size(*size, _LARGE_ITEM_SIDE)
        reduced = self.image_format.write(resize_by_area(self.image_format.read(image), height, width), image)
        return _resize_annotations(item, size, reduced, height, width)


@dataclass(frozen=True)
class ImageFeatures:
    image_format: ImageFormat

    def create_encoder(self, X: Items, size: int | None = None) -> Encoder:
        return ImageEncoder.fit(X, self.image_format, size or REFERENCE_SIDE)

    def load_encoder(self, state: JsonObject) -> Encoder:
        limits = {"height": MAX_SIDE, "width": MAX_SIDE, "channels": MAX_CHANNELS, "frames": _MAX_ENCODED_FRAMES}
        for name, limit in limits.items():
            if not isinstance(state[name], int) or not 1 <= state[name] <= limit:
                raise AugfitError(f"The image encoder needs {name} from 1 to {limit}, not {state[name]!r}.")
        return ImageEncoder(self.image_format, *(state[name] for name in limits))

    def compute_fingerprint(self, item: Item) -> int:
        return fingerprints.compute_fingerprint(self._read_all_frames(get_image(item)))

    def compute_signatures(self, item: Item) -> list[int]:
        return fingerprints.compute_signatures(self._read_all_frames(get_image(item)))

    def extract_cluster_features(self, X: Items) -> NDArray[Any]:
        side = _CLUSTER_THUMBNAIL_SIDE
        thumbnails = [resize_by_area(self._read_all_frames(get_image(item)), side, side) for item in X]
        return np.array([convert_channels(pixels, 3).ravel() / FULL_SCALE[pixels.dtype] for pixels in thumbnails])

    def _read_all_frames(self, image: Item) -> Pixels:
        if self.image_format.is_clip(image):
            return np.concatenate([self.image_format.read(frame) for frame in image])
        return self.image_format.read(image)


def _sample_images(X: Items) -> list[Item]:
    return [get_image(X[index]) for index in range(0, len(X), math.ceil(len(X) / _SHAPE_SAMPLE_COUNT))]


def _select_frames(image: Item, image_format: ImageFormat, frame_count: int) -> list[Item]:
    if not image_format.is_clip(image):
        return [image] * frame_count
    return [image[int((index + 0.5) * len(image) / frame_count)] for index in range(frame_count)]


def _compute_reduced_size(height: float, width: float, side: int) -> tuple[int, int]:
    max_area = _MAX_RELATIVE_AREA * side**2
    scale = min(1, side / min(height, width), math.sqrt(max_area / (height * width)))
    reduced_height, reduced_width = (min(max_area, max(1, round(length * scale))) for length in (height, width))
    return reduced_height, reduced_width


def _resize_annotations(item: Item, size: tuple[int, int], image: Item, height: int, width: int) -> Item:
    """Return `image`, which is `item` resized from `size`, with the annotations of `item` resized too."""
    if not isinstance(item, Annotated):
        return image
    (matrix,) = OutputResize(height, width).compute_crop_matrices(None, np.array([size[::-1]], float))
    maps = [] if size == (height, width) else [AffineMap(matrix, height, width)]
    config = AnnotationConfig(min_visibility=0)
    return replace(map_annotations(item, size, maps, Border.REPLICATE, config, is_clip=False), image=image)
