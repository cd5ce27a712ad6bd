import numpy as np
import pytest
from scipy.spatial.distance import cdist

from augfit import AugfitError
from augfit.validators.gaussian import GaussianValidator


def create_blobs(centroids, row_count=200, seed=0):
    labels = np.repeat(np.arange(len(centroids)), row_count)
    centroids = np.asarray(centroids, float)
    return centroids[labels] + np.random.default_rng(seed).normal(size=(len(labels), centroids.shape[1])), labels


@pytest.mark.parametrize("seed", range(5))
def test_distances_match_scipy_at_any_scale(seed):
    rng = np.random.default_rng(seed)
    X, y = create_blobs(rng.normal(size=(3, 4)), seed=seed)
    X = X @ (np.eye(4) + 0.3 * rng.normal(size=(4, 4))) * [1e-4, 1, 1e6, 10] + [0, 1e7, 0, 0]
    validator = GaussianValidator(shrinkage=0, ridge=1e-9).fit(X, y)
    for label in range(3):
        members = X[y == label]
        expected = cdist(X, members.mean(0)[None], "mahalanobis", VI=np.linalg.inv(np.cov(members.T, bias=True)))[:, 0]
        np.testing.assert_allclose(validator.distances(X)[:, label], expected, rtol=5e-3)
        assert validator.mean_distances_[label] == pytest.approx(expected[y == label].mean(), rel=1e-3)


def test_rows_are_kept_relabelled_or_discarded():
    X, y = create_blobs([[0, 0], [10, 0]])
    validator = GaussianValidator(random_state=0).fit(X, np.array(["a", "b"])[y])
    verdicts = validator.verdicts([[0, 0], [-6, 0], [10, 0.2], [10, 4]], ["a"] * 4)
    assert verdicts.names.tolist() == ["kept", "kept", "relabelled", "discarded"]
    assert verdicts.labels[:3].tolist() == ["a", "a", "b"]
    with pytest.raises(AugfitError, match="'c'"):
        validator.verdicts([[0, 0]], ["c"])


def test_singular_one_hot_features_are_handled():
    class_indices = np.random.default_rng(0).integers(4, size=(300, 3))
    X, y = np.eye(4)[class_indices].reshape(300, -1), class_indices[:, 0] == 2
    validator = GaussianValidator(random_state=0).fit(X, y)
    assert validator.separability_.passed
    assert (validator.predict(X) == y).all()


def test_check_is_per_class_and_names_the_confused_classes():
    X, y = create_blobs([[0, 0], [20, 0], [20.5, 0]], 2000)
    rows = np.r_[:2040, 4000:4040]
    check = GaussianValidator(random_state=0).fit(X[rows], np.array(["big", "x", "y"])[y[rows]]).separability_
    assert not check.passed
    assert "confused with 'y'" in check.describe()
    assert "'big'" not in check.describe()


def test_check_uses_held_out_rows():
    X, y = create_blobs(np.zeros((2, 60)), 30)
    validator = GaussianValidator(shrinkage=0, random_state=0).fit(X, y)
    assert (validator.predict(X) == y).all()
    assert validator.separability_.accuracies.mean() < 0.7


def test_several_components_follow_a_class_in_two_clusters():
    X, y = create_blobs([[-8, 0], [0, 0], [8, 0]])
    one, two = (GaussianValidator(count, random_state=0).fit(X, y == 1).separability_ for count in (1, 2))
    assert two.passed
    assert not one.passed
