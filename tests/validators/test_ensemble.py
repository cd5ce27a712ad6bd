import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import balanced_accuracy_score, f1_score, roc_auc_score

from augfit.validators.ensemble import FAST_ENSEMBLE, CalibratedEnsemble
from augfit.validators.separability import Separability
from augfit.validators.thresholds import METRICS, compute_confusion_matrix, tune_offsets


def create_shifted_classes(counts, seed=0):
    """Unit normals whose log-likelihood ratio is 2 * X[:, 0] - 2."""
    labels = np.repeat([0, 1], counts)
    return np.random.default_rng(seed).normal(np.outer(labels, [2, 0])).astype(np.float32), labels


def test_probabilities_match_the_true_balanced_posterior():
    X, y = create_shifted_classes([1500, 300])
    ensemble = CalibratedEnsemble(X, y, np.ones(len(y)), FAST_ENSEMBLE, np.random.default_rng(0))
    X_test, _ = create_shifted_classes([200, 200], seed=1)
    probabilities = np.exp(ensemble.predict_log_probabilities(X_test))[:, 1]
    assert np.abs(probabilities - expit(2 * X_test[:, 0] - 2)).mean() < 0.04


def test_metrics_match_scikit_learn():
    rng = np.random.default_rng(0)
    labels, scores = rng.integers(4, size=100), rng.integers(9, size=(100, 4)).astype(float)
    predictions = scores.argmax(axis=1)
    matrix = compute_confusion_matrix(labels, predictions, 4)
    assert METRICS["balanced_accuracy"](matrix) == pytest.approx(balanced_accuracy_score(labels, predictions))
    assert METRICS["f1_macro"](matrix) == pytest.approx(f1_score(labels, predictions, average="macro"))
    expected = [roc_auc_score(labels == label, scores[:, label]) for label in range(4)]
    assert Separability.from_scores(np.arange(4), labels, scores, 0.9).roc_auc == pytest.approx(expected)


@pytest.mark.parametrize(("shift", "expected"), [(0, "no signal"), (1, "overlapping"), (6, "separable")])
def test_separability_grades_the_overlap(shift, expected):
    labels = np.repeat([0, 1], [300, 40])
    margins = np.random.default_rng(0).normal(shift * (labels - 0.5))
    separability = Separability.from_scores(np.array(["a", "b"]), labels, np.outer(margins, [-1, 1]), 0.9)
    assert separability.statuses.tolist() == [expected] * 2


def test_tuned_offsets_undo_the_prior_for_balanced_accuracy():
    X, y = create_shifted_classes([20_000, 2000])
    log_prior = np.log([10 / 11, 1 / 11])
    offsets = tune_offsets(log_prior - (X[:, :1] - [0, 2]) ** 2 / 2, y, METRICS["balanced_accuracy"], log_prior)
    assert offsets[1] - offsets[0] == pytest.approx(np.log(10), abs=0.4)
