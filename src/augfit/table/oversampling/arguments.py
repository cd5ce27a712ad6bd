"""Parse the oversampler's row counts and weights."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
from imblearn.utils import check_sampling_strategy
from numpy.typing import ArrayLike, NDArray

from augfit.core.types import FloatArray, IndexArray
from augfit.table.encoded_table import MAX_NAMES_IN_ERRORS
from augfit.table.target import Target
from augfit.utils.errors import AugfitError


def parse_counts(counts: Mapping[Any, int], classes: NDArray[Any]) -> IndexArray:
    """Return {class: row count} as an array in the order of `classes`."""
    names = classes.tolist()
    if not isinstance(counts, Mapping):
        raise AugfitError(
            f"counts must map classes to numbers of rows, such as {{{names[-1]!r}: 500}}, not {counts!r}."
        )
    for name, count in counts.items():
        if name not in names:
            raise AugfitError(f"{name!r} is not a class. The classes: {names[:MAX_NAMES_IN_ERRORS]}.")
        if not isinstance(count, Integral) or count < 0:
            raise AugfitError(f"The number of rows for class {name!r} must be a non-negative integer, not {count!r}.")
    return np.array([counts.get(name, 0) for name in names], dtype=np.intp)


def parse_sampling_strategy(strategy: object, target: Target, class_counts: IndexArray) -> dict[Any, int]:
    """Return {class: rows to add}, for data with `class_counts`, of which `target` may be a sample."""
    names = target.classes.tolist()
    if callable(strategy):
        strategy = strategy(target.classes[target.class_indices])
    if not isinstance(strategy, Mapping):
        # imbalanced-learn sorts the labels that it is given, which is slow for a million strings.
        labels = np.repeat(np.arange(len(names), dtype=np.uint16), class_counts)
        counts_by_index = check_sampling_strategy(strategy, labels, "over-sampling")
        return {names[index]: int(count) for index, count in counts_by_index.items()}
    added_counts = parse_counts(strategy, target.classes) - class_counts
    for name, before, added in zip(names, class_counts.tolist(), added_counts.tolist(), strict=True):
        if name in strategy and added < 0:
            raise AugfitError(
                f"Class {name!r} has {before:,} rows, and oversampling cannot leave it {before + added:,}."
            )
    return {name: added for name, added in zip(names, added_counts.tolist(), strict=True) if name in strategy}


def parse_weights(sample_weight: ArrayLike | None, target: Target) -> FloatArray:
    row_count = len(target.class_indices)
    if sample_weight is None:
        return np.broadcast_to(1.0, row_count)
    weights = np.array(sample_weight, dtype=np.float64)
    if weights.shape != (row_count,):
        raise AugfitError(f"sample_weight must have shape ({row_count},), not {weights.shape}.")
    if not np.isfinite(weights).all() or (weights < 0).any():
        raise AugfitError("sample_weight must be finite and non-negative.")
    if not (totals := np.bincount(target.class_indices, weights)).all():
        raise AugfitError(f"sample_weight is 0 in every row of class {target.classes.tolist()[totals.argmin()]!r}.")
    return weights


def apportion_counts(counts: IndexArray, max_total: int) -> IndexArray:
    """Return counts in proportion to `counts`, whose sum is at most `max_total`."""
    total = int(counts.sum())
    if total <= max_total:
        return counts
    # Python integers, because the products can exceed 64 bits.
    boundaries = [boundary * max_total // total for boundary in counts.cumsum().tolist()]
    return np.diff(boundaries, prepend=0)
