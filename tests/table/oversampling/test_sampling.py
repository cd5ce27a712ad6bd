import pickle
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, balanced_accuracy_score, f1_score, roc_auc_score

from augfit import AugfitError
from augfit.table import Oversampler
from augfit.table.oversampling import row_generator
from augfit.table.oversampling.acceptance_rules import EnsembleRule
from augfit.validators.validation_result import ValidationResult

pytestmark = pytest.mark.filterwarnings("ignore::augfit.table.SeparabilityWarning")
SHIFT = 1.8


def create_shifted_classes(common_count, rare_count, seed=0):
    """Unit normals, of which only the first differs between the classes."""
    labels = np.repeat([0, 1], [common_count, rare_count])
    X = np.random.default_rng(seed).normal(size=(len(labels), 6))
    X[:, 0] += SHIFT * labels
    return X, labels


def fit_boosting(X, y):
    return LGBMClassifier(n_estimators=30, verbose=-1, n_jobs=1).fit(X, y)


def test_a_fitted_sampler_samples_without_refitting(mixed_table, monkeypatch):
    X, y = mixed_table
    sampler = Oversampler(random_state=0).fit(X, y)
    restored = pickle.loads(pickle.dumps(sampler))
    monkeypatch.setattr(row_generator, "CalibratedEnsemble", None)
    expected_dtypes = X.dtypes
    X["income"] = -1.0
    rows, labels = sampler.sample({"rich": 500, "thrifty": 3})
    assert Counter(labels) == {"rich": 500, "thrifty": 3}
    assert rows.dtypes.equals(expected_dtypes)
    assert (rows["income"][labels == "rich"] > 3000).all()
    pd.testing.assert_frame_equal(restored.sample({"rich": 500, "thrifty": 3})[0], rows)
    assert not sampler.sample({"rich": 500, "thrifty": 3})[0].equals(rows)


def test_a_stream_is_lazy_and_meets_its_counts():
    sampler = Oversampler(method="gaussian", random_state=0).fit(*create_shifted_classes(200, 30))
    assert len(next(sampler.stream_samples({1: 10**12}, chunk_size=50))[0]) == 50
    chunks = [labels for _, labels in sampler.stream_samples({0: 70, 1: 205}, chunk_size=100)]
    assert list(map(len, chunks)) == [100, 100, 75]
    assert Counter(np.concatenate(chunks)) == {0: 70, 1: 205}
    assert sampler.summary_["after"].tolist() == [270, 235]


def test_new_rows_balance_the_table_that_the_sample_is_from():
    chunks = Oversampler(random_state=0).new_rows(*create_shifted_classes(100, 30), {0: 900, 1: 30}, 500)
    assert Counter(np.concatenate([labels for _, labels in chunks])) == {1: 870}


@pytest.mark.parametrize(("counts", "message"), [({2: 5}, "2 is not a class"), ({1: -1}, "non-negative"), (5, "map")])
def test_invalid_counts_are_refused(counts, message):
    sampler = Oversampler(method="gaussian").fit(*create_shifted_classes(30, 10))
    with pytest.raises(AugfitError, match=message):
        sampler.sample(counts)


@pytest.mark.parametrize("options", [{}, {"method": "gaussian"}, {"goal": "score"}])
def test_weights_pass_through_and_zero_weight_rows_supply_no_cells(options):
    X, y = create_shifted_classes(150, 40)
    weights = np.arange(len(y)) % 4.0
    sampler = Oversampler(random_state=0, **options)
    resampled, labels = sampler.fit_resample(X, y, sample_weight=weights)
    assert not np.isin(resampled[len(y) :], X[weights == 0]).any()
    np.testing.assert_array_equal(sampler.sample_weight_[: len(y)], weights)
    records = sampler.records_.query("label == source_label")
    np.testing.assert_array_equal(sampler.sample_weight_[records.index], weights[records["source"]])
    np.testing.assert_allclose(np.bincount(labels, sampler.prior_weight_), np.bincount(y, weights))


@pytest.mark.parametrize("options", [{}, {"goal": "score", "metric": "neg_log_loss"}])
def test_prior_weights_give_calibrated_probabilities(options):
    sampler = Oversampler(random_state=0, **options)
    X, y = sampler.fit_resample(*create_shifted_classes(900, 100))
    X_test, _ = create_shifted_classes(900, 100, seed=1)
    expected = expit(SHIFT * X_test[:, 0] - SHIFT**2 / 2 + np.log(1 / 9))
    probabilities = LogisticRegression().fit(X, y, sampler.prior_weight_).predict_proba(X_test)[:, 1]
    assert np.abs(probabilities - expected).mean() < 0.035


def test_synthetic_rows_improve_the_ranking_of_a_scarce_class():
    X_test, y_test = create_shifted_classes(1000, 1000, seed=9)
    scores = []
    for seed in range(2):
        X, y = create_shifted_classes(300, 15, seed)
        samplers = [Oversampler(random_state=0), Oversampler(goal="score", metric="roc_auc", random_state=0)]
        training_sets = [(X, y), *(sampler.fit_resample(X, y) for sampler in samplers)]
        scores.append(
            [roc_auc_score(y_test, fit_boosting(*rows).predict_proba(X_test)[:, 1]) for rows in training_sets]
        )
    unchanged, default, distilled = np.mean(scores, axis=0)
    assert default > unchanged
    assert distilled > unchanged + 0.02


def test_the_average_precision_metric_improves_average_precision():
    X_test, y_test = create_shifted_classes(4000, 200, seed=9)
    gains = []
    for seed in range(2):
        X, y = create_shifted_classes(300, 15, seed)
        resampled = Oversampler(goal="score", metric="average_precision", random_state=0).fit_resample(X, y)
        # The ratio of the classes lies between the real one, 0.05, and the 1 of metric="roc_auc".
        assert 0.1 < np.mean(resampled[1] == 1) / np.mean(resampled[1] == 0) < 0.8
        baseline, distilled = (
            average_precision_score(y_test, fit_boosting(*rows).predict_proba(X_test)[:, 1])
            for rows in [(X, y), resampled]
        )
        gains.append(distilled - baseline)
    assert np.mean(gains) > 0.05


def test_the_score_goal_follows_its_threshold_metric():
    X, y = create_shifted_classes(480, 20)
    X_test, y_test = create_shifted_classes(4800, 200, seed=1)
    balanced, f1 = (
        fit_boosting(*Oversampler(goal="score", metric=metric, random_state=0).fit_resample(X, y)).predict(X_test)
        for metric in ("balanced_accuracy", "f1_macro")
    )
    assert balanced_accuracy_score(y_test, balanced) > 0.76  # The Bayes rate is 0.816.
    assert f1_score(y_test, f1, average="macro") > f1_score(y_test, balanced, average="macro")


@pytest.mark.parametrize("method", ["auto", "gaussian"])
def test_random_labels_are_not_reported_as_validated(method):
    rng = np.random.default_rng(0)
    sampler = Oversampler(method=method, random_state=0)
    sampler.fit_resample(rng.normal(size=(400, 8)), np.arange(400) < 40)
    assert sampler.separability_.statuses.tolist() == ["no signal"] * 2
    assert set(sampler.records_["verdict"]) <= {"unvalidated", "copied"}
    assert "cannot validate" in sampler.describe()


def test_copies_replace_synthetic_rows_that_harm_the_ranking(monkeypatch):
    def validate_by_irrelevant_column(self, features, source_labels, rng):
        return ValidationResult(source_labels, source_labels, features[:, 1] > 0.2, np.ones(len(features)))

    X, y = create_shifted_classes(1300, 60)
    assert Oversampler(random_state=0).fit(X, y).ranking_check_.synthetic_fraction == 1
    monkeypatch.setattr(EnsembleRule, "validate_rows", validate_by_irrelevant_column)
    sampler = Oversampler(random_state=0)
    sampler.fit_resample(X, y)
    check = sampler.ranking_check_
    assert check.synthetic_fraction < 1
    assert (sampler.records_["verdict"] != "copied").mean() <= check.synthetic_fraction
    assert f"{check.roc_auc[0]:.3f} with copies only (a loss" in sampler.describe()
