"""Applies a draw. Segments of built-in steps go to the modality's executor, and function transforms run between."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from augfit.core.global_rng import fork_global_rng
from augfit.core.labels import to_python_scalar
from augfit.core.modality import Modality
from augfit.core.step_batch import SKIP, StepBatch
from augfit.core.transform import FunctionTransform, Seed, Transform
from augfit.core.types import Item, Items
from augfit.utils.errors import AugfitError, TransformError

type ItemNames = Sequence[object] | NDArray[np.integer]
"""What an error message calls each item."""
type SeedFunction = Callable[[int], None]

_ITEM_CHUNK_SIZE = 256  # Bounds the memory of intermediate results, and the length of a batched call.


@dataclass(slots=True)
class _Call:
    """One step of a function transform on one item."""

    item: Item
    key: int
    label: Hashable
    item_name: object


class _FunctionStub(FunctionTransform):
    """Records the argument that a modality passes to a function, and returns a result that was computed elsewhere."""

    def __init__(self, original: FunctionTransform, result: Item = None) -> None:
        self.name = original.name
        self.keeps_geometry = original.keeps_geometry
        self.argument: Item = None
        self._result = result

    def run(self, item: Item, seed: Seed, label: Hashable = None) -> Item:
        self.argument = item
        return self._result


class TransformDispatcher:
    def __init__(self, transforms: Sequence[Transform], modality: Modality) -> None:
        self.transforms = transforms
        self.modality = modality
        self.executor = modality.runtime.create_executor(transforms)
        self._opening_executor = self.executor.get_opening_executor()
        self._continuation_executor = self.executor.get_continuation_executor()
        self._functions = {
            index: transform.with_data_format(modality.keywords)
            for index, transform in enumerate(transforms)
            if isinstance(transform, FunctionTransform)
        }
        self.has_function_transforms = bool(self._functions)
        self._has_builtins = len(self._functions) < len(transforms)
        # SKIP (-1) reads the extra last entry of each table.
        indices = np.arange(len(transforms) + 1)
        self._is_function = np.isin(indices, list(self._functions))
        self._is_cached = np.isin(indices, [index for index, function in self._functions.items() if function.variants])
        self._has_cached_transforms = bool(self._is_cached.any())

    def apply(self, X: Items, draw: StepBatch, item_names: ItemNames | None = None) -> Items:
        """Return the batch `X` after all of its steps."""
        if self._has_builtins and not (self.has_function_transforms and self._is_function[draw.steps].any()):
            return self.executor.apply(X, draw)
        handler = self.modality.items
        originals = handler.split_batch(X)
        item_names = range(len(originals)) if item_names is None else item_names
        items: list[Item] = []
        with fork_global_rng() as seed_generators:
            for start in range(0, len(originals), _ITEM_CHUNK_SIZE):
                chunk = slice(start, start + _ITEM_CHUNK_SIZE)
                items += self._apply_chunk(originals[chunk], draw[chunk], item_names[chunk], seed_generators)
        for index, original in enumerate(originals):
            if items[index] is original:
                items[index] = handler.copy_item(original)
        return self.executor.finish_batch(handler.join_items(items, X))

    def _apply_chunk(
        self, items: list[Item], draw: StepBatch, item_names: ItemNames, seed_generators: SeedFunction
    ) -> list[Item]:
        if self._has_cached_transforms:
            # They run first, once each. After a random step their input would never repeat.
            is_cached = self._is_cached[draw.steps]
            for transform_index in np.unique(draw.steps[is_cached]).tolist():
                is_match = draw.steps == transform_index
                is_first_match = is_match & (is_match.cumsum(1) == 1)
                items = self._apply_functions(items, draw, is_first_match, item_names, seed_generators)
            draw = draw.mask_steps(~is_cached)

        # A segment is a run of built-in steps and the function step that follows it.
        is_function = self._is_function[draw.steps]
        segment_indices = is_function.cumsum(1) - is_function.astype(np.intp)
        for segment_index in range(segment_indices.max(initial=0) + 1):
            is_in_segment = segment_indices == segment_index
            if segment_index == 0 and self._continuation_executor is not self._opening_executor:
                items = self._opening_executor.apply(items, draw.mask_steps(is_in_segment & ~is_function))
            elif self._has_builtins:
                items = self._apply_builtins(items, draw.mask_steps(is_in_segment & ~is_function))
            items = self._apply_functions(items, draw, is_in_segment & is_function, item_names, seed_generators)
        return items

    def iterate_prefixes(self, X: Items, draw: StepBatch, item_names: ItemNames | None = None) -> Iterator[Items]:
        """Yield what `apply` returns for the first 1, 2, ... steps, without repeating a function call."""
        is_function = self._is_function[draw.steps]
        step_indices = np.arange(draw.steps.shape[1])
        if not is_function.any() or self._is_cached[draw.steps].any():
            for step_index in step_indices.tolist():
                yield self.apply(X, draw.mask_steps(step_indices <= step_index), item_names)
            return
        item_names = range(len(draw)) if item_names is None else item_names
        segment_inputs = self.modality.items.split_batch(X)  # Each item after its latest function step.
        items = list(segment_inputs)
        is_pending = np.zeros_like(is_function)
        for step_index in step_indices.tolist():
            is_selected = is_function & (step_indices == step_index)
            with fork_global_rng() as seed_generators:
                items = self._apply_functions(items, draw, is_selected, item_names, seed_generators)
            is_pending[:, step_index] = True
            for index in np.flatnonzero(is_function[:, step_index]).tolist():
                segment_inputs[index] = items[index]
                is_pending[index] = False
            items = self._apply_builtins(segment_inputs, draw.mask_steps(is_pending))
            yield self.modality.items.join_items(list(items), X)

    def _apply_builtins(self, items: list[Item], draw: StepBatch) -> list[Item]:
        items = list(items)
        indices = np.flatnonzero((draw.steps != SKIP).any(1))
        if len(indices):
            results = self._continuation_executor.apply([items[index] for index in indices], draw[indices])
            for index, result in zip(indices.tolist(), results, strict=True):
                items[index] = result
        return items

    def _apply_functions(
        self,
        items: list[Item],
        draw: StepBatch,
        is_selected: NDArray[np.bool_],
        item_names: ItemNames,
        seed_generators: SeedFunction,
    ) -> list[Item]:
        """Apply the selected function steps, of which each item has at most one."""
        calls_by_transform: dict[int, dict[int, _Call]] = {}
        indices = is_selected.nonzero()[0].tolist()
        steps = zip(indices, draw.steps[is_selected].tolist(), draw.keys[is_selected].tolist(), strict=True)
        for index, transform_index, key in steps:
            label = None if draw.labels is None else to_python_scalar(draw.labels[index])
            call = _Call(items[index], key, label, item_names[index])
            calls_by_transform.setdefault(transform_index, {})[index] = call
        items = list(items)
        for transform_index, calls in calls_by_transform.items():
            results = self._run_calls(self._functions[transform_index], list(calls.values()), seed_generators)
            for index, result in zip(calls, results, strict=True):
                items[index] = result
        return items

    def _run_calls(self, function: FunctionTransform, calls: list[_Call], seed_generators: SeedFunction) -> list[Item]:
        if function.variants is None:
            return self._compute_results(function, calls, seed_generators)
        seeds = [function.get_variant_seed(call.item, call.key, call.label) for call in calls]
        variant_calls = [
            _Call(call.item, seed, call.label, call.item_name) for call, seed in zip(calls, seeds, strict=True)
        ]
        return function.variant_cache.get_or_compute_many(
            seeds,
            lambda indices: self._compute_results(
                function, [variant_calls[index] for index in indices], seed_generators
            ),
        )

    def _compute_results(
        self, function: FunctionTransform, calls: list[_Call], seed_generators: SeedFunction
    ) -> list[Item]:
        if not function.batched:
            results = []
            for call in calls:
                seed_generators(call.key)
                results.append(self._run_function(function, call))
            return results
        # The modality converts an item before a call and the result after it, so both conversions run on a stub.
        recorders = [_FunctionStub(function) for _ in calls]
        for recorder, call in zip(recorders, calls, strict=True):
            self._run_function(recorder, call)
        batch_key = int(np.bitwise_xor.reduce(np.array([call.key for call in calls], np.uint64)))
        seed_generators(batch_key)
        arguments = [recorder.argument for recorder in recorders]
        try:
            outputs = function.run_batch(arguments, batch_key, [call.label for call in calls])
        except Exception as error:
            raise _create_error(function, f"the batch that starts with item {calls[0].item_name}", error) from error
        stubs = [_FunctionStub(function, output) for output in outputs]
        return [self._run_function(stub, call) for stub, call in zip(stubs, calls, strict=True)]

    def _run_function(self, function: FunctionTransform, call: _Call) -> Item:
        runtime = self.modality.runtime
        try:
            result = runtime.run_function(function, call.item, call.key, call.label)
        except Exception as error:
            raise _create_error(function, f"item {call.item_name}", error) from error
        try:
            return call.item if result is None else runtime.validate_output(result, call.item)
        except AugfitError as error:
            message = f"The transform '{function.name}', on item {call.item_name}, returned {error}."
            raise TransformError(message) from None


def _create_error(function: FunctionTransform, subject: str, error: Exception) -> TransformError:
    cause = error if isinstance(error, AugfitError) else f"{type(error).__name__}: {error}"
    return TransformError(f"The transform '{function.name}' failed on {subject}: {cause}")
