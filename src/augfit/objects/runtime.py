"""Runs users' functions, and validates what they return."""

from collections.abc import Hashable, Sequence

import numpy as np

from augfit.core.executor import Executor
from augfit.core.step_batch import StepBatch
from augfit.core.transform import FunctionTransform, Transform, is_tensor
from augfit.core.types import Item, Items
from augfit.utils.errors import AugfitError


class _IdentityExecutor(Executor):
    def apply(self, X: Items, draw: StepBatch) -> Items:
        return X


class FunctionRuntime:
    """The TransformRuntime of a modality without built-in transforms."""

    def create_executor(self, transforms: Sequence[Transform]) -> Executor:
        return _IdentityExecutor(transforms)

    def run_function(self, transform: FunctionTransform, item: Item, key: int, label: Hashable) -> Item | None:
        return transform.run(item, key, label)

    def validate_output(self, output: Item, item: Item) -> Item:
        return validate_array_output(output, item)


def validate_array_output(output: Item, item: Item) -> Item:
    """If `item` is an array or a tensor, return `output` in its dtype, or raise AugfitError naming the difference."""
    if not isinstance(item, np.ndarray) and not is_tensor(item):
        return output
    if not (is_tensor(output) if is_tensor(item) else isinstance(output, np.ndarray)):
        raise AugfitError(f"{type(output).__name__} in place of {type(item).__name__}")
    if output.shape != item.shape:
        raise AugfitError(f"shape {tuple(output.shape)} in place of {tuple(item.shape)}")
    if not _is_finite(output) and _is_finite(item):
        raise AugfitError("NaN or infinite values")
    if output.dtype == item.dtype:
        return output
    converted = output.to(item.dtype) if is_tensor(item) else output.astype(item.dtype)
    # Floats in place of integers may range from 0 to 1 or from 0 to 255, so no cast of them is safe.
    is_same_kind = is_floating_point(output) == is_floating_point(item)
    if not is_same_kind or not (is_floating_point(item) or (converted == output).all()):
        raise AugfitError(f"dtype {output.dtype} in place of {item.dtype} (convert it back in the function)")
    return converted


def is_floating_point(array: Item) -> bool:
    return bool(array.is_floating_point() if is_tensor(array) else array.dtype.kind == "f")


def _is_finite(array: Item) -> bool:
    if not is_floating_point(array):
        return True
    return bool((array.isfinite() if is_tensor(array) else np.isfinite(array)).all())
