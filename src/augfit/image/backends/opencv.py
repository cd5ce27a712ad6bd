"""Executes a plan with OpenCV, one image at a time, so that each image stays in the cache through its passes."""

import numpy as np
from PIL import Image

from augfit.core.types import Item, Items
from augfit.image.backends.opencv_passes import PassRunner
from augfit.image.backends.opencv_resize import REDUCIBLE_PIL_MODES
from augfit.image.backends.plan import Plan
from augfit.image.clips import join_frames
from augfit.image.coordinate_maps import AffineMap, Border, resample_planes
from augfit.image.image_format import ImageFormat
from augfit.image.lazy_jpeg import LazyJpeg
from augfit.image.normalization import Normalization
from augfit.image.pil_images import NATIVE_CHANNEL_COUNTS, read_8_bit_image, write_8_bit_image
from augfit.image.pixels import UINT8, Pixels
from augfit.image.transforms.base import PassType


def _run_on_pixels(runner: PassRunner, index: int, pixels: Pixels) -> Pixels:
    output = np.empty(pixels.shape, pixels.dtype)
    runner.run_passes(index, pixels, output)
    return output


class OpenCVBackend:
    def __init__(self, image_format: ImageFormat, normalization: Normalization | None) -> None:
        self._format = image_format
        self._normalization = normalization

    def execute_plan(self, plan: Plan, images: Items, outputs: Items) -> None:
        runner = PassRunner(plan)
        if self._normalization is None and plan.resize is None and self._format.is_pixel_stack(images):
            shape = (*images.shape[:3], -1)
            runner.run_stack(images.reshape(shape), outputs.reshape(shape))
            return
        for index, image in enumerate(images):
            outputs[index] = self.transform_image(runner, index, image)

    def transform_image(self, runner: PassRunner, index: int, image: Item) -> Item:
        """Return the result of the plan's item `index` for one image or clip."""
        if self._normalization is None and runner.plan.resize is None:
            # On small images, the general conversions would cost as much as the passes.
            if self._format.is_pixel_array(image):
                return _run_on_pixels(runner, index, image)
            if isinstance(image, Image.Image) and image.mode in NATIVE_CHANNEL_COUNTS:
                return write_8_bit_image(_run_on_pixels(runner, index, read_8_bit_image(image)), image)
        if self._format.is_clip(image):
            return self._transform_clip(runner, index, image)
        if self._is_rearrangement(runner.plan, index, image):
            return self._rearrange_image(runner.plan, index, image)
        resize = runner.plan.resize
        if resize is None:
            output = _run_on_pixels(runner, index, self._format.read(image))
            return self._format.write(output, image, self._normalization)
        if isinstance(image, (Image.Image, LazyJpeg)) and image.mode in REDUCIBLE_PIL_MODES:
            output = np.empty((resize.height, resize.width, len(image.mode)), UINT8)
            runner.resize_image(index, image, output)
        else:
            source = self._format.read(image)
            output = np.empty((resize.height, resize.width, source.shape[2]), source.dtype)
            runner.resize_image(index, source, output)
        runner.run_passes(index, output, output)
        return self._format.write(output, image, self._normalization)

    def _transform_clip(self, runner: PassRunner, index: int, clip: Item) -> Item:
        frames = list(clip)
        if self._is_rearrangement(runner.plan, index, frames[0]):
            return join_frames([self._rearrange_image(runner.plan, index, frame) for frame in frames], clip)
        outputs = runner.run_clip(index, [self._format.read(frame) for frame in frames])
        pairs = zip(outputs, frames, strict=True)
        return join_frames([self._format.write(output, frame, self._normalization) for output, frame in pairs], clip)

    def _is_rearrangement(self, plan: Plan, index: int, image: Item) -> bool:
        """Return whether the item only moves whole pixels, and the conversion to OpenCV's format would change them."""
        if self._format.is_lossless(image) or plan.resize or self._normalization:
            return False
        pass_types = plan.pass_types[plan.first_passes[index] : plan.end_passes[index]]
        if (pass_types != PassType.GEOMETRY.value).any():
            return False
        for coordinate_map in plan.get_maps(index):
            if not isinstance(coordinate_map, AffineMap) or (coordinate_map.matrix % 1).any():
                return False
            image_bounds = 0, 0, coordinate_map.width - 1, coordinate_map.height - 1
            if plan.borders[index] == Border.CONSTANT and coordinate_map.compute_bounds() != image_bounds:
                return False
        return True

    def _rearrange_image(self, plan: Plan, index: int, image: Item) -> Item:
        planes = self._format.read_raw_planes(image)
        for coordinate_map in plan.get_maps(index):
            planes = resample_planes(planes, coordinate_map, plan.borders.item(index))
        return self._format.write_raw_planes(planes, image)
