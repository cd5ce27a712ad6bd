import numpy as np
import pytest
from sklearn.model_selection import KFold, TimeSeriesSplit

from augfit import AugfitError
from augfit.data.groups import merge_groupings
from augfit.data.splits import create_cross_validation_splits, create_splits


@pytest.mark.parametrize(("item_count", "group_count"), [(90, 10**9), (300, 60), (6000, 3000)])
def test_folds_are_stratified_disjoint_and_keep_groups_whole(item_count, group_count):
    rng = np.random.default_rng(0)
    groups = np.unique(rng.integers(0, group_count, item_count), return_inverse=True)[1]
    labels = (groups % 5 == 0).astype(int)
    splits = create_cross_validation_splits(labels, groups, None, 3, seed=0)
    assert sorted(np.concatenate([split.test_indices for split in splits])) == list(range(item_count))
    for train, test, _ in splits:
        assert len(train) + len(test) == item_count
        assert set(groups[train]).isdisjoint(groups[test])
        assert labels[test].mean() == pytest.approx(labels.mean(), abs=0.03)


def test_a_class_in_one_group_and_untestable_groups_are_only_trained_on():
    groups = np.arange(40) // 2
    labels = np.where(groups == 0, 2, groups % 2)
    splits = create_cross_validation_splits(labels, groups, np.arange(40) != 2, 2, seed=0)
    assert sorted(np.concatenate([split.test_indices for split in splits])) == list(range(4, 40))


def test_too_few_groups_are_refused():
    with pytest.raises(AugfitError, match="40 items in 2 groups"):
        create_cross_validation_splits(np.arange(40) % 2, np.arange(40) // 20, None, 3, seed=0)


def test_a_splitter_is_followed_exactly_if_no_group_is_divided():
    indices = np.arange(30)
    splits = create_splits(KFold(3), indices, indices % 2, indices, seed=0)
    assert [split.test_indices.tolist() for split in splits] == [test.tolist() for _, test in KFold(3).split(indices)]


def test_a_splitter_cannot_divide_a_group():
    groups = np.arange(90) % 30
    splits = create_splits(KFold(3), groups, groups % 2, groups, seed=0)
    assert sorted(np.concatenate([split.test_indices for split in splits])) == list(range(90))
    assert all(set(groups[train]).isdisjoint(groups[test]) for train, test, _ in splits)


def test_time_ordered_splits_never_train_on_the_future():
    groups = np.arange(40)
    groups[35] = 0
    splits = create_splits(TimeSeriesSplit(3), groups, groups % 2, groups, seed=0)
    assert [split.train_indices.max() for split in splits] == [9, 19, 29]
    assert splits[-1].test_indices.tolist() == [30, 31, 32, 33, 34, 36, 37, 38, 39]


def test_groupings_merge_through_chains():
    codes = merge_groupings([np.array([7, 7, 8, 8, 9]), np.array([0, 1, 1, 2, 3])])
    assert len(set(codes[:4])) == 1
    assert codes[4] != codes[0]
