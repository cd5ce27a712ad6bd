"""Selections of indices that keep every class represented, however small. Labels are non-negative class indices."""

import warnings

import numpy as np

from augfit.core.types import IndexArray

NO_FOLD = -1
"""The fold of an item that is always trained on."""
MAX_OPTIMIZED_GROUP_COUNT = 1000
"""scikit-learn balances groups in a Python loop. With more groups than this, dealing them in turn balances as well."""


def rank_within_class(labels: IndexArray, rng: np.random.Generator) -> IndexArray:
    """Return a number for each item, so that each class is numbered 0, 1, 2... in a random order."""
    ranks = np.empty(len(labels), dtype=np.intp)
    for indices in group_indices_by_class(labels):
        ranks[indices] = rng.permutation(len(indices))
    return ranks


def group_indices_by_class(labels: IndexArray) -> list[IndexArray]:
    return np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])


def subsample_per_class(labels: IndexArray, max_count: int, rng: np.random.Generator) -> IndexArray:
    """Return the sorted indices of at most `max_count` random items of each class."""
    return np.flatnonzero(rank_within_class(labels, rng) < max_count)


def interleave_classes(labels: IndexArray, rng: np.random.Generator) -> IndexArray:
    """Return all indices in a random order that takes from every class in turn, so that any prefix is balanced."""
    return np.lexsort((rng.random(len(labels)), rank_within_class(labels, rng)))


def assign_folds(
    labels: IndexArray, fold_count: int, rng: np.random.Generator, groups: IndexArray | None = None
) -> IndexArray:
    """Return the stratified fold of each item. Items with equal `groups` share a fold.

    A class that lies in a single group, or has a single item, could not be learned while that is held out. The items
    of such a group get NO_FOLD.
    """
    if groups is None or len(np.unique(groups)) == len(groups):
        class_sizes = np.bincount(labels)
        folds = (rank_within_class(labels, rng) + labels) % fold_count
        return np.where(class_sizes[labels] > 1, folds, NO_FOLD)
    group_counts = np.bincount(np.unique(np.stack([labels, groups]), axis=1)[0])
    is_assigned = ~np.isin(groups, groups[group_counts[labels] == 1])
    folds = np.full(len(labels), NO_FOLD)
    if is_assigned.any():
        folds[is_assigned] = _assign_group_folds(labels[is_assigned], groups[is_assigned], fold_count, rng)
    return folds


def _assign_group_folds(
    labels: IndexArray, groups: IndexArray, fold_count: int, rng: np.random.Generator
) -> IndexArray:
    from sklearn.model_selection import StratifiedGroupKFold

    _, group_codes, group_sizes = np.unique(groups, return_inverse=True, return_counts=True)
    class_sizes = np.bincount(labels)
    if fold_count < len(group_sizes) <= MAX_OPTIMIZED_GROUP_COUNT and class_sizes.max() >= fold_count:
        splitter = StratifiedGroupKFold(fold_count, shuffle=True, random_state=int(rng.integers(2**32)))
        folds = np.empty(len(labels), np.intp)
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # About classes smaller than fold_count.
            for fold, (_, test_indices) in enumerate(splitter.split(labels, labels, group_codes)):
                folds[test_indices] = fold
        return folds
    # Deal the groups in turn, sorted by their rarest class and then by size.
    items_by_rarity = np.argsort(class_sizes[labels], kind="stable")
    first_members = np.unique(group_codes[items_by_rarity], return_index=True)[1]
    rarest_labels = labels[items_by_rarity[first_members]]
    dealing_order = np.lexsort((rng.random(len(group_sizes)), group_sizes, rarest_labels))
    group_folds: IndexArray = np.argsort(dealing_order) % fold_count
    return group_folds[group_codes]
