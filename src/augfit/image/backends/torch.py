"""Executes a plan with torch, on the batch's own device.

All images that wait for the same pass type take it together, so the number of kernel launches does not depend on the
batch size. Only the plan's small tables are copied to the device, and nothing is copied back.
"""

import contextlib
import functools
import math
from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from augfit.core.types import FloatArray, IndexArray
from augfit.image.backends.opencv_resize import select_reduction_factors
from augfit.image.backends.plan import NO_WARP, Plan, ResizePass
from augfit.image.coordinate_maps import Border
from augfit.image.image_format import ImageFormat
from augfit.image.normalization import Normalization
from augfit.image.pixels import count_color_channels
from augfit.image.transforms.base import FilterStep, PassType, copy_to_device

_FULL_SCALES = {torch.uint8: 255, torch.uint16: 65535}
_PADDING_MODES = {Border.REPLICATE: "border", Border.REFLECT: "reflection", Border.CONSTANT: "zeros"}


class TorchBackend:
    """Takes a stack of tensors. Every item of a plan has the same border."""

    def __init__(self, image_format: ImageFormat, normalization: Normalization | None) -> None:
        self._format = image_format
        self._normalization = normalization

    def execute_plan(self, plan: Plan, images: Tensor, outputs: Tensor) -> None:
        low, high = 0.0, float(_FULL_SCALES.get(images.dtype, 1))
        if self._format.value_range and images.dtype != torch.uint8:
            low, high = self._format.value_range
        is_clip = self._format.is_clip(images)
        source = self._view_as_clips(images.detach(), is_clip)
        with _disable_autocast(images.device.type):
            clips = source.to(torch.float32, memory_format=torch.contiguous_format, copy=True)
            if (low, high) != (0, 1):
                clips = (clips.sub_(low) if low else clips).div_(high - low)
            if images.is_floating_point():
                clips.clamp_(0, 1)  # Validation admits a slight overshoot, which a gamma curve would turn into NaN.
            clips = _PassRunner(plan).run_passes(clips)
            if self._normalization:
                _normalize_clips(clips, self._normalization, outputs if is_clip else outputs[:, None])
                return
            if (low, high) != (0, 1):
                clips = clips.mul_(high - low).add_(low) if low else clips.mul_(high)
            self._view_as_clips(outputs, is_clip).copy_(clips if outputs.is_floating_point() else clips.round_())

    def _view_as_clips(self, images: Tensor, is_clip: bool) -> Tensor:
        """Return a view of shape (items, frames, C, H, W)."""
        clips = images if is_clip else images[:, None]
        if clips.ndim == 4:
            return clips[:, :, None]
        return clips.permute(0, 1, 4, 2, 3) if self._format.channels == "last" else clips


def _disable_autocast(device_type: str) -> contextlib.AbstractContextManager[object]:
    """Under autocast, convolutions and matrix products would run in 16 bits."""
    if torch.amp.is_autocast_available(device_type):
        return torch.autocast(device_type, enabled=False)
    return contextlib.nullcontext()


def _normalize_clips(clips: Tensor, normalization: Normalization, outputs: Tensor) -> None:
    channels, gains, biases = zip(*normalization.get_channel_terms(clips.shape[2]), strict=True)
    terms = copy_to_device([gains, biases], clips)[:, :, None, None]
    # The channels are a leading slice, or the first one repeated, which broadcasting does.
    torch.addcmul(terms[1], clips[:, :, : max(channels) + 1], terms[0], out=outputs)


def _update_items(clips: Tensor, item_indices: IndexArray, transform: Callable[[Tensor], Tensor]) -> Tensor:
    """Return `clips` with `transform` applied to the sorted `item_indices`. It may modify `clips`."""
    if len(item_indices) == len(clips):
        return transform(clips)
    indices = copy_to_device(item_indices, clips, np.int64)
    return clips.index_copy_(0, indices, transform(clips.index_select(0, indices)))


class _PassRunner:
    """Its tensors are float32 (items, frames, C, H, W) from 0 to 1. `indices` select entries of the plan's tables."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._border = Border(plan.borders[0])

    def run_passes(self, clips: Tensor) -> Tensor:
        plan = self._plan
        if plan.resize:
            clips = self._resize_clips(clips, plan.resize)
        # Each filter class is a pass type of its own, numbered from PassType.FILTER.
        pass_types = plan.pass_types.copy()
        pass_types[pass_types == PassType.FILTER] += plan.filters.type_indices
        next_passes = plan.first_passes.copy()
        while (next_passes < plan.end_passes).any():
            for pass_type in np.unique(pass_types).tolist():
                item_indices = np.flatnonzero(next_passes < plan.end_passes)
                item_indices = item_indices[pass_types[next_passes[item_indices]] == pass_type]
                if len(item_indices):
                    clips = self._run_pass(
                        clips, item_indices, pass_type, plan.table_indices[next_passes[item_indices]]
                    )
                    next_passes[item_indices] += 1
        return clips

    def _run_pass(self, clips: Tensor, item_indices: IndexArray, pass_type: int, indices: IndexArray) -> Tensor:
        def run_geometry(selected: Tensor) -> Tensor:
            identities = np.tile(np.eye(2, 3), (len(indices), 1, 1))
            return self._warp_clips(selected, indices, identities, selected.shape[3:], np.zeros(len(indices), bool))

        def run_photometric(selected: Tensor) -> Tensor:
            color_count = count_color_channels(selected.shape[2])
            colors = selected[:, :, :color_count]
            if pass_type == PassType.COLOR:
                colors = self._apply_colors(colors, indices)
            elif pass_type == PassType.TONE:
                colors = self._apply_tones(colors, indices)
            else:
                colors = self._apply_filters(colors, indices)
            colors.clamp_(0, 1)
            return colors if color_count == selected.shape[2] else torch.cat([colors, selected[:, :, -1:]], 2)

        return _update_items(clips, item_indices, run_geometry if pass_type == PassType.GEOMETRY else run_photometric)

    def _resize_clips(self, clips: Tensor, resize: ResizePass) -> Tensor:
        factors = np.array([select_reduction_factors(*scales) for scales in resize.scales.tolist()])
        outputs = clips.new_empty(*clips.shape[:3], resize.height, resize.width)
        for x_factor, y_factor in np.unique(factors, axis=0).tolist():
            item_indices = np.flatnonzero((factors == (x_factor, y_factor)).all(1))
            indices = copy_to_device(item_indices, clips, np.int64)
            sources = clips if len(item_indices) == len(clips) else clips.index_select(0, indices)
            if x_factor > 1 or y_factor > 1:
                sources = F.avg_pool3d(sources, (1, y_factor, x_factor))
            matrices = resize.crop_matrices[item_indices] / [[x_factor], [y_factor]]
            matrices[:, :, 2] += (1 / x_factor - 1) / 2, (1 / y_factor - 1) / 2
            size = resize.height, resize.width
            warped = self._warp_clips(
                sources, resize.warp_indices[item_indices], matrices, size, resize.is_inside[item_indices]
            )
            outputs.index_copy_(0, indices, warped)
        return outputs

    def _warp_clips(
        self,
        clips: Tensor,
        indices: IndexArray,
        to_source: FloatArray,
        size: tuple[int, ...],
        is_inside: NDArray[np.bool_],
    ) -> Tensor:
        """Apply the warps `indices` (or NO_WARP), whose source points `to_source` (n, 2, 3) maps into `clips`."""
        # Reflection about the outermost pixel centers needs align_corners, which cannot describe a side of 1 pixel.
        align_corners = self._border == Border.REFLECT
        sides = np.array([[clips.shape[4]], [clips.shape[3]]])
        spans = np.maximum(sides - 1, 1) if align_corners else sides
        to_grid = to_source * (2 / spans)
        to_grid[:, :, 2:] -= (sides - 1) / spans
        height, width = size
        grid = self._create_grid(indices, to_grid, height, width, clips)
        if self._border != Border.REPLICATE and is_inside.any():
            # Clamping to the outermost pixel centers replicates the edge for these items only.
            limits = np.where(is_inside[:, None], ((sides - 1) / spans).T, np.inf)[:, None, None]
            grid.clamp_(*copy_to_device([-limits, limits], clips))
        planes = F.grid_sample(clips.flatten(1, 2), grid, "bilinear", _PADDING_MODES[self._border], align_corners)
        return planes.view(*clips.shape[:3], height, width)

    def _create_grid(
        self, indices: IndexArray, to_grid: FloatArray, height: int, width: int, template: Tensor
    ) -> Tensor:
        warps = self._plan.warps
        has_warp = indices != NO_WARP
        matrices = to_grid.copy()
        matrices[has_warp] = to_grid[has_warp, :, :2] @ warps.matrices[indices[has_warp]]
        matrices[has_warp, :, 2] += to_grid[has_warp, :, 2]
        # An affine grid is a term for each column plus a term for each row: one upload and one kernel.
        column_terms = np.arange(width)[:, None] * matrices[:, None, :, 0] + matrices[:, None, :, 2]
        row_terms = np.arange(height)[:, None] * matrices[:, None, :, 1]
        terms = copy_to_device(np.concatenate([column_terms, row_terms], 1), template)
        grid = terms[:, None, :width] + terms[:, width:, None]

        cell_counts = np.zeros(len(indices), np.intp)
        cell_counts[has_warp] = warps.cell_counts[indices[has_warp]]
        for cell_count in np.unique(cell_counts[cell_counts > 0]).tolist():
            rows = np.flatnonzero(cell_counts == cell_count)
            points = warps.compute_control_grids(indices[rows], cell_count)
            points = np.einsum("nij,njyx->niyx", to_grid[rows, :, :2], points) + to_grid[rows, :, 2, None, None]
            cell_height, cell_width = math.ceil(height / cell_count), math.ceil(width / cell_count)
            dense = F.interpolate(
                copy_to_device(points, template), scale_factor=(cell_height, cell_width), mode="bilinear"
            )
            dense = dense[:, :, cell_height : cell_height + height, cell_width : cell_width + width]
            grid.index_copy_(0, copy_to_device(rows, template, np.int64), dense.permute(0, 2, 3, 1))
        return grid

    def _apply_colors(self, clips: Tensor, indices: IndexArray) -> Tensor:
        band_count = 3 if clips.shape[2] == 3 else 1
        matrices = (self._plan.color_matrices if band_count == 3 else self._plan.get_gray_matrices())[indices]
        terms = copy_to_device(matrices, clips)
        channels_first = clips.transpose(1, 2)
        pixels = channels_first.reshape(len(clips), band_count, -1)
        biases = terms[:, :, -1:]
        if matrices[:, :, band_count:-1].any():
            biases = biases.baddbmm(terms[:, :, band_count:-1], pixels.mean(2, keepdim=True))
        return biases.baddbmm(terms[:, :, :band_count], pixels).view(channels_first.shape).transpose(1, 2)

    def _apply_tones(self, clips: Tensor, indices: IndexArray) -> Tensor:
        tones = self._plan.tones
        steps, end_steps = tones.offsets[indices], tones.offsets[indices + 1]
        while len(pending := np.flatnonzero(steps < end_steps)):
            type_index = tones.type_indices[steps[pending[0]]]
            rows = pending[tones.type_indices[steps[pending]] == type_index]
            magnitudes = copy_to_device(tones.magnitudes[steps[rows]].reshape(-1, 1, 1, 1, 1), clips)
            clips = _update_items(
                clips, rows, functools.partial(tones.types[type_index].apply_curve, magnitude=magnitudes)
            )
            steps[rows] += 1
        return clips

    def _apply_filters(self, clips: Tensor, indices: IndexArray) -> Tensor:
        filters = self._plan.filters
        filter_type = filters.types[filters.type_indices.item(indices[0])]
        if filter_type.is_spatial:
            steps = FilterStep(*filters.steps[indices].repeat(clips.shape[1], 0).T)
            return filter_type.apply_to_tensor(clips.flatten(0, 1), steps).reshape(clips.shape)
        channels_first = clips.transpose(1, 2)
        filtered = filter_type.apply_to_tensor(channels_first.flatten(2, 3), FilterStep(*filters.steps[indices].T))
        return filtered.reshape(channels_first.shape).transpose(1, 2)
