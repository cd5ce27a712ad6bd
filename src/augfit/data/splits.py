"""Which items to train on and which to test on."""

import itertools
import warnings
from collections.abc import Iterable
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from augfit.core.types import IndexArray, Items
from augfit.data.stratification import NO_FOLD, assign_folds
from augfit.utils.errors import AugfitError


class Splitter(Protocol):
    """A scikit-learn cross-validator."""

    def split(
        self, X: Items, y: ArrayLike | None, groups: ArrayLike | None
    ) -> Iterable[tuple[ArrayLike, ArrayLike]]: ...


type FoldSpec = int | Splitter | Iterable[tuple[ArrayLike, ArrayLike]]
"""A number of stratified folds, a scikit-learn splitter, or (train, test) index pairs."""


class Split(NamedTuple):
    train_indices: IndexArray
    test_indices: IndexArray
    seed: int
    """Seeds every training on this split, so that results are paired."""


def create_cross_validation_splits(
    strata: IndexArray, groups: IndexArray, is_testable: NDArray[np.bool_] | None, folds: int, seed: int
) -> list[Split]:
    """Return stratified folds that never divide a group.

    Args:
        strata: a class index, or `Task.get_strata`, for each item.
        groups: a group code for each item.
        is_testable: False for items that are only trained on, with the rest of their groups. None tests all items.
        folds: the number of folds.
        seed: seeds the assignment. Split i gets the seed `seed + i`.
    """
    if not isinstance(folds, int | np.integer) or folds < 2:
        raise AugfitError(f"folds must be an integer of at least 2, or a scikit-learn splitter, not {folds!r}.")
    candidates = np.arange(len(strata))
    if is_testable is not None:
        candidates = candidates[~np.isin(groups, groups[~is_testable])]
    assigned_folds = np.full(len(strata), NO_FOLD)
    if len(candidates):
        rng = np.random.default_rng(seed % 2**64)
        assigned_folds[candidates] = assign_folds(strata[candidates], folds, rng, groups[candidates])
    used_folds = np.unique(assigned_folds[assigned_folds != NO_FOLD]).tolist()
    if len(used_folds) < 2 or len(np.unique(groups[assigned_folds != NO_FOLD])) < folds:
        raise AugfitError(
            f"There are too few distinct items, or groups, in each class for {folds} folds: "
            f"{len(candidates)} items in {len(np.unique(groups[candidates]))} groups."
        )
    return [
        Split(np.flatnonzero(assigned_folds != fold), np.flatnonzero(assigned_folds == fold), seed + fold)
        for fold in used_folds
    ]


def create_splits(
    folds: FoldSpec,
    X: Items,
    strata: IndexArray,
    groups: IndexArray,
    seed: int,
    is_testable: NDArray[np.bool_] | None = None,
) -> list[Split]:
    """Return the splits that `folds` describes. No split has a group on both sides, whatever the splitter does.

    If the splits are ordered in time, or there is only one, a divided group leaves the test side, since moving it
    could train on the future. Otherwise the whole group follows one of its members.
    """
    if isinstance(folds, str) or not (hasattr(folds, "split") or isinstance(folds, Iterable)):
        return create_cross_validation_splits(strata, groups, is_testable, folds, seed)
    pairs = _list_index_pairs(folds, X, strata, groups)
    is_time_ordered = _is_time_ordered(pairs)
    priorities = np.random.default_rng(seed).random(len(groups))
    splits = []
    for index, (train, test) in enumerate(pairs):
        if is_time_ordered:
            test = test[~np.isin(groups[test], groups[train])]
        else:
            train, test = _unite_groups(train, test, groups, priorities)
        if is_testable is not None:
            test = test[is_testable[test]]
        if len(train) and len(test):
            splits.append(Split(train, test, seed + index))
    if not splits:
        raise AugfitError("No split of folds= has a test item whose group, or identical item, is absent from training.")
    return splits


def _list_index_pairs(
    folds: Any, X: Items, strata: IndexArray, groups: IndexArray
) -> list[tuple[IndexArray, IndexArray]]:
    all_indices = np.arange(len(strata))
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The groups parameter is ignored")
            given_pairs = folds.split(X, strata, groups) if hasattr(folds, "split") else folds
            pairs = [(all_indices[np.asarray(train)], all_indices[np.asarray(test)]) for train, test in given_pairs]
    except AugfitError:
        raise
    except (ValueError, TypeError, IndexError) as error:
        raise AugfitError(f"folds= cannot split these {len(strata)} items: {error}") from error
    for train, test in pairs:
        if not len(train) or not len(test) or len(np.intersect1d(train, test)):
            raise AugfitError("Each split of folds= needs training items and test items, and none in common.")
    return pairs


def _is_time_ordered(pairs: list[tuple[IndexArray, IndexArray]]) -> bool:
    """Return whether each split trains on earlier rows than it tests, or on all rows of the previous split."""
    is_sorted = all(train.max() < test.min() for train, test in pairs)
    is_expanding = all(np.isin(np.append(*earlier), later[0]).all() for earlier, later in itertools.pairwise(pairs))
    return is_sorted or is_expanding


def _unite_groups(
    train: IndexArray, test: IndexArray, groups: IndexArray, priorities: NDArray[np.float64]
) -> tuple[IndexArray, IndexArray]:
    """Move each group to the side of its member of lowest priority, which keeps K-fold test sets disjoint."""
    indices = np.append(train, test)
    by_priority = indices[np.argsort(priorities[indices])]
    representatives = by_priority[np.unique(groups[by_priority], return_index=True)[1]]
    is_test = np.isin(groups[indices], groups[np.intersect1d(representatives, test)])
    return indices[~is_test], indices[is_test]
