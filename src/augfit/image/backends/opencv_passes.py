"""The OpenCV call for each pass type. The plan's arrays are converted to lists once, since this is the inner loop."""

import functools
import itertools
from collections.abc import Callable, Sequence

import cv2
import numpy as np

from augfit.core.types import FloatArray
from augfit.image.backends.opencv_resize import ResizeSource, resample_source
from augfit.image.backends.opencv_warps import WarpRunner
from augfit.image.backends.plan import Plan
from augfit.image.coordinate_maps import Border
from augfit.image.pixels import FLOAT32, FULL_SCALE, UINT8, PixelDtype, Pixels, count_color_channels
from augfit.image.transforms.base import FilterStep, PassType

type _Curves = tuple[tuple[Callable[[FloatArray, float], FloatArray], float], ...]
"""Each curve's function and magnitude."""

_GEOMETRY = PassType.GEOMETRY.value
_COLOR = PassType.COLOR.value
_TONE = PassType.TONE.value
_FILTER = PassType.FILTER.value


class PassRunner:
    """Runs the passes of one plan on images of any dtype and channel count. Only geometry changes an alpha channel."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._first_passes: list[int] = plan.first_passes.tolist()
        self._end_passes: list[int] = plan.end_passes.tolist()
        self._passes: list[tuple[int, int]] = list(
            zip(plan.pass_types.tolist(), plan.table_indices.tolist(), strict=True)
        )
        self._warp_runner = WarpRunner(plan)
        self._photometric_runners: dict[tuple[PixelDtype, int], _PhotometricRunner] = {}

    def run_stack(self, images: Pixels, outputs: Pixels) -> None:
        """Run every item's passes on `images` (items, H, W, C)."""
        photometric_runner = self._get_photometric_runner(images[0])
        for item, (image, output) in enumerate(zip(images, outputs, strict=True)):
            self._run_passes(item, image, output, photometric_runner)

    def run_passes(self, item: int, image: Pixels, output: Pixels) -> None:
        """Write the result of `item`'s passes after its resize to `output`, which may be `image`."""
        self._run_passes(item, image, output, self._get_photometric_runner(image))

    def resize_image(self, item: int, source: ResizeSource, output: Pixels) -> None:
        resize = self.plan.resize
        assert resize is not None
        x_scale, y_scale = resize.scales[item].tolist()
        border = Border.REPLICATE if resize.is_inside[item] else self.plan.borders.item(item)
        resample_source(source, self.plan.get_resize_map(item), x_scale, y_scale, output, border)

    def run_clip(self, item: int, frames: Sequence[Pixels]) -> Pixels:
        """Return (frames, H, W, C). Means and histograms are those of the whole clip, so that frames do not flicker."""
        resize = self.plan.resize
        if resize is None:
            outputs = np.stack(frames)
        else:
            outputs = np.empty((len(frames), resize.height, resize.width, frames[0].shape[2]), frames[0].dtype)
            for frame, output in zip(frames, outputs, strict=True):
                self.resize_image(item, frame, output)
        photometric_runner = self._get_photometric_runner(frames[0])
        filters = self.plan.filters
        for pass_type, index in self._passes[self._first_passes[item] : self._end_passes[item]]:
            if pass_type == _GEOMETRY:
                for output in outputs:
                    self._warp_runner.run_warp(index, output.copy(), output)
                continue
            is_spatial = pass_type == _FILTER and filters.types[filters.type_indices[index]].is_spatial
            for output in outputs if is_spatial else [outputs.reshape(-1, *outputs.shape[2:])]:
                photometric_runner.run_pass(pass_type, index, output, output)
        return outputs

    def _run_passes(self, item: int, image: Pixels, output: Pixels, photometric_runner: _PhotometricRunner) -> None:
        for pass_type, index in self._passes[self._first_passes[item] : self._end_passes[item]]:
            if pass_type == _GEOMETRY:
                self._warp_runner.run_warp(index, output.copy() if image is output else image, output)
            else:
                photometric_runner.run_pass(pass_type, index, image, output)
            image = output
        if image is not output:
            output[...] = image

    def _get_photometric_runner(self, image: Pixels) -> _PhotometricRunner:
        key = image.dtype, image.shape[2]
        if key not in self._photometric_runners:
            self._photometric_runners[key] = _PhotometricRunner(self.plan, *key)
        return self._photometric_runners[key]


class _PhotometricRunner:
    """Runs color, tone and filter passes on one dtype and channel count. Channels that are not RGB count as gray."""

    def __init__(self, plan: Plan, dtype: PixelDtype, channel_count: int) -> None:
        self._plan = plan
        self._is_float = dtype == FLOAT32
        color_count = count_color_channels(channel_count)
        self._has_alpha = color_count < channel_count
        self._is_rgb = color_count == 3
        self._colors: list[tuple[FloatArray, list[float] | None]] = []
        if len(plan.color_matrices):
            self._prepare_colors(plan.color_matrices if self._is_rgb else plan.get_gray_matrices(), FULL_SCALE[dtype])

    def _prepare_colors(self, matrices: FloatArray, full_scale: float) -> None:
        band_count = matrices.shape[1]
        biases = matrices[:, :, -1:] * np.float32(full_scale)
        pixel_matrices = np.concatenate([matrices[:, :, :band_count], biases], axis=2)
        # A color step maps gray to gray, so the mean adds the same amount to every channel.
        mean_weights = [weights if any(weights) else None for weights in matrices[:, 0, band_count:-1].tolist()]
        self._colors = list(zip(pixel_matrices, mean_weights, strict=True))

    def run_pass(self, pass_type: int, index: int, image: Pixels, output: Pixels) -> None:
        destination = output
        if self._has_alpha:
            output[:, :, -1] = image[:, :, -1]
            image = destination = image[:, :, :-1].copy()
        if pass_type == _COLOR:
            self._apply_color(index, image, destination)
        elif pass_type == _TONE:
            self._apply_tone(index, image, destination)
        else:
            filters = self._plan.filters
            step = FilterStep(*filters.steps[index].tolist())
            filters.types[filters.type_indices.item(index)].apply_to_array(image, destination, step)
        if self._is_float:
            destination.clip(0, 1, out=destination)
        if self._has_alpha:
            output[:, :, :-1] = destination

    def _apply_color(self, index: int, image: Pixels, output: Pixels) -> None:
        matrix, mean_weights = self._colors[index]
        if not self._is_rgb:
            image, output = image.reshape(len(image), -1), output.reshape(len(output), -1)
        # Each pass runs once, so its matrix is updated in place. cv2.sumElems is three times as fast as cv2.mean.
        if mean_weights and self._is_rgb:
            red, green, blue, _ = cv2.sumElems(image)
            weighted_sum = mean_weights[0] * red + mean_weights[1] * green + mean_weights[2] * blue
            matrix[0, 3] = matrix[1, 3] = matrix[2, 3] = matrix.item(0, 3) + weighted_sum * 3 / image.size
        elif mean_weights:
            matrix[0, 1] = matrix.item(0, 1) + mean_weights[0] * cv2.sumElems(image)[0] / image.size
        cv2.transform(image, matrix, output)

    @functools.cached_property
    def _curves(self) -> list[_Curves]:
        tones = self._plan.tones
        functions = [tones.types[index].apply_curve for index in tones.type_indices.tolist()]
        steps = tuple(zip(functions, tones.magnitudes.tolist(), strict=True))
        offsets = tones.offsets.tolist()
        return [steps[start:end] for start, end in itertools.pairwise(offsets)]

    def _apply_tone(self, index: int, image: Pixels, output: Pixels) -> None:
        curves = self._curves[index]
        if self._is_float:
            output[...] = _apply_curves(curves, image.clip(0, 1))
        elif image.dtype == UINT8:
            cv2.LUT(image, _get_8_bit_table(curves), output)
        else:
            _get_16_bit_table(curves).take(image, out=output)


def _apply_curves(curves: _Curves, values: FloatArray) -> FloatArray:
    for apply_curve, magnitude in curves:
        values = apply_curve(values, magnitude).clip(0, 1)
    return values


def _create_lookup_table(curves: _Curves, dtype: PixelDtype) -> Pixels:
    full_scale = FULL_SCALE[dtype]
    levels = np.arange(full_scale + 1) / full_scale
    return np.asarray(np.rint(_apply_curves(curves, levels) * full_scale), dtype)


@functools.lru_cache(4096)
def _get_8_bit_table(curves: _Curves) -> Pixels:
    return _create_lookup_table(curves, UINT8)


@functools.lru_cache(256)  # 32 MB at most.
def _get_16_bit_table(curves: _Curves) -> Pixels:
    return _create_lookup_table(curves, np.dtype(np.uint16))
