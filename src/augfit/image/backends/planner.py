"""Fuses drawn steps into as few passes over the pixels as their order allows, for a whole batch at once.

Filters split a sequence into segments. In a segment, all geometry becomes one warp, which comes first. Then each run
of color steps becomes one matrix, and each run of tone steps one curve.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from augfit.core import keyed_rng
from augfit.core.keyed_rng import KeyArray
from augfit.core.step_batch import SKIP, StepBatch
from augfit.core.transform import Transform
from augfit.core.types import FloatArray, IndexArray
from augfit.image.backends.plan import NO_WARP, FilterTable, Plan, ResizePass, ToneTable
from augfit.image.backends.warps import NO_FIELD, Warps, WarpSegments
from augfit.image.output_resize import OutputResize
from augfit.image.transforms.base import (
    ColorMatrix,
    DisplacementField,
    Filter,
    ImageTransform,
    LinearMap,
    PassType,
    PerImageAffine,
    ToneCurve,
)

type BoolArray = NDArray[np.bool_]

# A (low, high) range is drawn from this many evenly spaced magnitudes, so that their matrices are computed only once.
# A key's lowest 8 bits select one. Samplers read only its highest 53 bits.
MAGNITUDE_LEVEL_COUNT = 256


class _Variants(NamedTuple):
    """A variant is a transform at one magnitude."""

    magnitudes: FloatArray
    affine_matrices: FloatArray
    color_matrices: FloatArray


class _Steps(NamedTuple):
    """The drawn steps of one pass type, in order of execution."""

    items: IndexArray
    transforms: IndexArray
    variants: IndexArray
    keys: KeyArray
    starts_pass: BoolArray


_NO_INDICES = np.zeros(0, np.intp)
_NO_STEPS = _Steps(_NO_INDICES, _NO_INDICES, _NO_INDICES, np.zeros(0, np.uint64), np.zeros(0, bool))


class _TypeIndex[Base]:
    """The distinct subclasses of `base` among transforms, and the index of each transform's class, or -1."""

    def __init__(self, transforms: Sequence[Transform], base: type[Base]) -> None:
        self.types = list(dict.fromkeys(type(transform) for transform in transforms if isinstance(transform, base)))
        indices = [self.types.index(type(each)) if isinstance(each, base) else NO_FIELD for each in transforms]
        self.indices = np.array(indices, np.intp)


class Planner:
    def __init__(self, transforms: Sequence[Transform], resize: OutputResize | None) -> None:
        self._resize = resize
        # Function transforms never reach a plan, so their pass type is arbitrary.
        self._pass_types = np.array([getattr(each, "pass_type", PassType.FILTER) for each in transforms], np.intp)
        self._affines = _TypeIndex(transforms, PerImageAffine)
        self._fields = _TypeIndex(transforms, DisplacementField)
        self._curves = _TypeIndex(transforms, ToneCurve)
        self._filters = _TypeIndex(transforms, Filter)
        tables = [_get_variants(transform) for transform in transforms]
        self._level_counts = np.array([len(table.magnitudes) for table in tables], np.uint64)
        self._first_variants = (self._level_counts.cumsum() - self._level_counts).astype(np.intp)
        self._variants = _Variants(*map(np.concatenate, zip(*tables, _create_identity_variants(1), strict=True)))

    def create_plan(self, draw: StepBatch, source_sizes: FloatArray, borders: NDArray[np.intp]) -> Plan:
        """Return the plan of `draw` for images of `source_sizes` (items, 2: width, height)."""
        is_drawn = draw.steps != SKIP
        items, transforms, keys = is_drawn.nonzero()[0], draw.steps[is_drawn], draw.keys[is_drawn]
        step_types = self._pass_types[transforms]
        starts_segment = _find_changes(items)
        starts_segment[1:] |= step_types[:-1] == PassType.FILTER.value
        sort_keys = 2 * starts_segment.cumsum()
        sort_keys[step_types != PassType.GEOMETRY.value] += 1
        order = sort_keys.argsort(kind="stable")
        transforms, keys, step_types = transforms[order], keys[order], step_types[order]
        variants = self._first_variants[transforms] + (keys % self._level_counts[transforms]).astype(np.intp)
        starts_pass = starts_segment | _find_changes(step_types)

        pass_types = step_types[starts_pass]
        table_indices = np.empty(len(pass_types), np.intp)
        steps_by_type = []
        for pass_type in range(len(PassType)):
            passes = (pass_types == pass_type).nonzero()[0]
            if not len(passes):
                steps_by_type.append(_NO_STEPS)
                continue
            table_indices[passes] = np.arange(len(passes))
            steps = (step_types == pass_type).nonzero()[0]
            steps_by_type.append(
                _Steps(items[steps], transforms[steps], variants[steps], keys[steps], starts_pass[steps])
            )
        geometry, color, tone, filtering = steps_by_type

        pass_offsets = items[starts_pass].searchsorted(np.arange(len(draw) + 1))
        first_passes, end_passes = pass_offsets[:-1].copy(), pass_offsets[1:]
        sizes = source_sizes
        if self._resize:
            sizes = np.full_like(source_sizes, (self._resize.width, self._resize.height))
        warps, crop_scales = self._create_warps(geometry, sizes[geometry.items])
        resize_pass = None
        if self._resize:
            # An item's first pass moves into its resize if it is a warp.
            fused_items = (first_passes < end_passes).nonzero()[0]
            fused_items = fused_items[pass_types[first_passes[fused_items]] == PassType.GEOMETRY.value]
            warp_indices = np.full(len(draw), NO_WARP)
            warp_indices[fused_items] = table_indices[first_passes[fused_items]]
            first_passes[fused_items] += 1
            resize_pass = _create_resize_pass(
                self._resize, draw.item_keys, source_sizes, warps, warp_indices, crop_scales
            )

        color_matrices = _multiply_runs(self._variants.color_matrices, color.variants, color.starts_pass)
        return Plan(
            first_passes=first_passes,
            end_passes=end_passes,
            pass_types=pass_types,
            table_indices=table_indices,
            borders=borders,
            resize=resize_pass,
            warps=warps,
            color_matrices=color_matrices.transpose(0, 2, 1)[:, :3],
            tones=self._create_tone_table(tone),
            filters=self._create_filter_table(filtering),
        )

    def _create_warps(self, steps: _Steps, sizes: FloatArray) -> tuple[Warps, FloatArray]:
        """Return the warps, and for each the side of its random crops as a fraction of the image's side."""
        matrices = self._variants.affine_matrices[steps.variants]
        magnitudes = self._variants.magnitudes[steps.variants]
        type_indices = self._affines.indices[steps.transforms]
        for type_index, affine_type in enumerate(self._affines.types):
            step_indices = (type_indices == type_index).nonzero()[0]
            if len(step_indices):
                matrices[step_indices, :2] = affine_type.compute_matrices(
                    magnitudes[step_indices], steps.keys[step_indices], sizes[step_indices]
                )
        crop_scales = np.ones(0)
        if self._resize and len(matrices):
            areas = np.where(type_indices >= 0, np.abs(np.linalg.det(matrices)), 1)
            crop_scales = np.sqrt(np.multiply.reduceat(areas, steps.starts_pass.nonzero()[0]))
        field_indices = self._fields.indices[steps.transforms]
        starts_segment = steps.starts_pass | (field_indices != NO_FIELD)
        segments = WarpSegments(
            matrices=_multiply_runs(matrices, np.arange(len(matrices)), starts_segment),
            field_indices=field_indices[starts_segment],
            magnitudes=magnitudes[starts_segment].astype(np.float32),
            keys=steps.keys[starts_segment],
            field_types=self._fields.types,
        )
        return Warps(segments, steps.starts_pass[starts_segment].nonzero()[0], sizes[steps.starts_pass]), crop_scales

    def _create_tone_table(self, steps: _Steps) -> ToneTable:
        offsets = np.concatenate([steps.starts_pass.nonzero()[0], [len(steps.keys)]])
        magnitudes = self._variants.magnitudes[steps.variants]
        return ToneTable(offsets, self._curves.indices[steps.transforms], magnitudes, self._curves.types)

    def _create_filter_table(self, steps: _Steps) -> FilterTable:
        parameters = np.empty((len(steps.keys), 3))
        if len(parameters):
            parameters[:, 0] = self._variants.magnitudes[steps.variants]
            parameters[:, 1:] = keyed_rng.uniform(steps.keys, 2)
        return FilterTable(self._filters.indices[steps.transforms], parameters, self._filters.types)


def _create_resize_pass(
    resize: OutputResize,
    item_keys: KeyArray | None,
    source_sizes: FloatArray,
    warps: Warps,
    warp_indices: IndexArray,
    crop_scales: FloatArray,
) -> ResizePass:
    crop_matrices = resize.compute_crop_matrices(item_keys, source_sizes)
    scales = crop_matrices[:, (0, 1), (0, 1)]
    is_inside = np.ones(len(warp_indices), bool)
    items = (warp_indices != NO_WARP).nonzero()[0]
    if len(items):
        fused_warps = warp_indices[items]
        corners = [[0, resize.width - 1] * 2, [0, 0, resize.height - 1, resize.height - 1], [1] * 4]
        points = scales[items, :, None] * (warps.matrices[fused_warps] @ corners) + crop_matrices[items, :, 2:]
        are_corners_inside = ((points >= -0.5) & (points <= source_sizes[items, :, None] - 0.5)).all((1, 2))
        is_inside[items] = are_corners_inside & (warps.cell_counts[fused_warps] == 0)
        scales[items] *= crop_scales[fused_warps, None]
    return ResizePass(resize.height, resize.width, crop_matrices, warp_indices, scales, is_inside)


def _get_variants(transform: Transform) -> _Variants:
    return _create_variants(transform) if isinstance(transform, ImageTransform) else _create_identity_variants(1)


def _create_identity_variants(count: int) -> _Variants:
    color_matrices = np.tile(np.eye(7, dtype=np.float32), (count, 1, 1))
    return _Variants(np.zeros(count), np.tile(np.eye(3), (count, 1, 1)), color_matrices)


@functools.lru_cache(256)  # A search builds many policies from the same transforms.
def _create_variants(transform: ImageTransform) -> _Variants:
    variants = _create_identity_variants(MAGNITUDE_LEVEL_COUNT if transform.has_random_magnitude else 1)
    variants.magnitudes[:] = transform.magnitude
    if transform.has_random_magnitude:
        fractions = (np.arange(MAGNITUDE_LEVEL_COUNT) + 0.5) / MAGNITUDE_LEVEL_COUNT
        variants.magnitudes[:] = transform.interpolate_magnitude(fractions)
    magnitudes = variants.magnitudes.tolist()
    if isinstance(transform, LinearMap):
        variants.affine_matrices[:, :2, :2] = [transform.get_matrix(magnitude) for magnitude in magnitudes]
    elif isinstance(transform, ColorMatrix):
        # Transposed, so that they multiply in drawn order, as the maps from output to source do.
        variants.color_matrices[:] = [transform.get_matrix(magnitude).T for magnitude in magnitudes]
    return variants


def _find_changes(values: IndexArray) -> BoolArray:
    """Return whether each value differs from the one before. The first always does."""
    changes = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=changes[1:])
    return changes


def _multiply_runs(table: FloatArray, entries: IndexArray, starts_run: BoolArray) -> FloatArray:
    """Return the product of the matrices `table[entries]` over each run."""
    starts = starts_run.nonzero()[0]
    if len(starts) == len(entries):
        return table.take(entries, axis=0)
    lengths = np.concatenate([starts[1:], [len(entries)]]) - starts
    # With the longest runs first, those that reach each depth are a leading slice.
    order = (-lengths).argsort()
    starts = starts[order]
    active_counts = len(lengths) - np.bincount(lengths).cumsum()
    products: FloatArray = table[entries[starts]]
    for depth, count in enumerate(active_counts[1:-1].tolist(), start=1):
        products[:count] = products[:count] @ table[entries[starts[:count] + depth]]
    products_in_run_order: FloatArray = products[order.argsort()]
    return products_in_run_order
