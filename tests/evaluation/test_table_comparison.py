import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import RandomOverSampler
from imblearn.under_sampling import TomekLinks
from scipy import stats
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.model_selection import StratifiedKFold, TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

import augfit as af
from augfit.evaluation.time_splits import TimeColumnSplit
from augfit.table.baselines import resample_with_smote

TOMEK = {"tomek": TomekLinks()}
UNCHANGED = {"unchanged": RandomOverSampler(sampling_strategy={})}


def create_table(row_count=300, seed=0):
    """The classes are unit normals that lie 1.5 apart in `amount`."""
    rng = np.random.default_rng(seed)
    y = (rng.random(row_count) < 0.15).astype(int)
    return pd.DataFrame({"amount": rng.normal(1.5 * y), "region": rng.choice(list("xyz"), row_count)}), y


def create_pipeline(estimator):
    encoder = make_column_transformer((StandardScaler(), ["amount"]), (OneHotEncoder(), ["region"]))
    return make_pipeline(encoder, estimator)


def score_by_amount(estimator, X, y):
    return float(np.average(estimator.predict(X) == y, weights=X["amount"].abs()))


@pytest.mark.parametrize(
    ("metric", "splitter", "estimator"),
    [
        ("roc_auc", TimeSeriesSplit(3), LogisticRegression()),
        ("average_precision", StratifiedKFold(2), LinearSVC()),
        ("neg_log_loss", StratifiedKFold(2), LogisticRegression()),
        (make_scorer(fbeta_score, beta=2), StratifiedKFold(2), LogisticRegression()),
        (score_by_amount, StratifiedKFold(2), LogisticRegression()),
    ],
)
def test_scores_equal_those_of_cross_val_score(metric, splitter, estimator):
    frame, y = create_table()
    model = create_pipeline(estimator)
    result = af.compare(frame, y, UNCHANGED, model=model, metric=metric, folds=splitter, baselines=[])
    expected_scores = cross_val_score(model, frame, y, scoring=metric, cv=splitter)
    assert result.rows["none"].runs == pytest.approx(expected_scores)
    assert result.rows["none"].score.mean == pytest.approx(expected_scores.mean())


def test_a_sampler_that_changes_little_loses_to_the_baselines():
    frame, y = create_table(1500)
    result = af.compare(frame[["amount"]], y, TOMEK, model=LogisticRegression())
    baseline_names = {"SMOTE", "random oversampling", "class weights", "regularized with class weights"}
    assert set(result.rows) == {"tomek", "none", "tuned thresholds", *baseline_names}
    assert result.verdict.startswith(f"Use {result.best_baseline} instead")
    best_balanced_accuracy = stats.norm.cdf(0.75)
    for name in (*baseline_names, "tuned thresholds"):
        assert result.rows[name].score.mean == pytest.approx(best_balanced_accuracy, abs=0.04), name


def test_calibration_curves_show_that_class_weights_inflate_probabilities():
    frame, y = create_table(1500)
    result = af.compare(frame, y, UNCHANGED, model=create_pipeline(LogisticRegression()), baselines=["class weights"])
    plain, weighted = result.rows["none"].curves, result.rows["class weights"].curves
    np.testing.assert_allclose(plain.predicted_probabilities, plain.observed_frequencies, atol=0.07)
    assert np.mean(weighted.predicted_probabilities) > np.mean(weighted.observed_frequencies) + 0.15
    assert plain.precisions[-1] == pytest.approx(y.mean(), abs=0.05)
    assert "Precision-recall and calibration curves" in result.report().html()


def test_a_pipeline_that_only_scales_gets_encoded_columns():
    frame, y = create_table()
    model = make_pipeline(StandardScaler(), LogisticRegression())
    result = af.compare(frame, y, UNCHANGED, model=model, metric="roc_auc", baselines=["SMOTE"])
    assert result.rows["SMOTE"].score.mean == pytest.approx(stats.norm.cdf(1.5 / np.sqrt(2)), abs=0.06)


@pytest.mark.parametrize("format_dates", [lambda dates: dates, lambda dates: dates.strftime("%Y-%m-%d")])
def test_dates_are_features(format_dates):
    rng = np.random.default_rng(0)
    days = rng.integers(0, 1000, 300)
    dates = format_dates(pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D"))
    frame = pd.DataFrame({0: rng.normal(size=300), 1: dates})
    assert af.compare(frame, days > 700, UNCHANGED, baselines=[]).rows["none"].score.mean > 0.95


def test_rows_that_differ_only_in_their_identifier_stay_in_one_fold():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(np.tile(rng.normal(size=(100, 6)), (4, 1)), columns=list("abcdef")).assign(
        id=[f"row{index}" for index in range(400)]
    )
    y = np.tile(rng.random(100) < 0.4, 4)
    assert af.compare(frame, y, UNCHANGED, baselines=[]).rows["none"].score.mean < 0.65


def test_common_combinations_of_categories_are_not_duplicates():
    first, second = np.random.default_rng(0).integers(0, 2, (2, 300))
    frame = pd.DataFrame({"first": first, "second": second})
    assert af.compare(frame, first | second, UNCHANGED, baselines=[]).rows["none"].score.mean == 1


def test_regression_on_a_table():
    frame, _ = create_table()
    y = 1000 + 3 * frame["amount"]
    result = af.compare(
        frame, y, {"unchanged": lambda row: row}, model=LinearRegression(), metric="neg_mean_absolute_error"
    )
    assert set(result.rows) == {"unchanged", "none"}
    assert result.rows["none"].score == pytest.approx((0, 0, 0), abs=1e-9)
    with pytest.raises(af.AugfitError, match="one class label"):
        af.compare(frame, y, TOMEK)


def test_smote_keeps_real_rows_and_dtypes():
    frame, y = create_table(80)
    frame = frame.assign(count=np.arange(80) % 7, region=frame["region"].astype("category"))
    frame.loc[0, "amount"] = np.nan
    rows, labels = resample_with_smote(frame, y, seed=0)
    pd.testing.assert_frame_equal(rows[:80], frame)
    assert np.bincount(labels).tolist() == [(y == 0).sum()] * 2
    assert rows["amount"][80:].between(frame["amount"][y == 1].min(), frame["amount"].max()).all()


def test_a_time_column_orders_the_folds_and_keeps_equal_times_together():
    days = np.random.default_rng(0).integers(0, 40, 200)
    frame = pd.DataFrame({"when": (pd.Timestamp("2023-12-10") + pd.to_timedelta(days, "D")).strftime("%d/%m/%Y")})
    splits = list(TimeColumnSplit("when", 3).split(frame))
    assert len(splits) == 3
    assert all(days[train].max() < days[test].min() for train, test in splits)


def test_the_command_says_whether_to_resample(augfit, tmp_path):
    frame, y = create_table(400)
    frame.assign(day=np.arange(400)[::-1] // 3, fraud=np.where(y, "yes", "no")).to_csv(tmp_path / "t.csv", index=False)
    arguments = ["--target", "fraud", "--metric", "roc_auc", "--time", "day", "--folds", 2]
    output = augfit("compare", tmp_path / "t.csv", *arguments, "--report", tmp_path / "report.html")
    assert "Do not resample" in output or "No measurable gain from resampling" in output
    assert "probabilities of the class yes" in (tmp_path / "report.html").read_text()
    assert "--target" in augfit("compare", tmp_path / "t.csv", fails=True)


def test_the_command_never_scores_rows_that_balance_added(augfit, tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(200, 4)).round(3), columns=list("abcd")).assign(y=np.arange(200) % 8 == 0)
    frame.to_csv(tmp_path / "real.csv", index=False)
    augfit("balance", tmp_path / "real.csv", "--target", "y", "-o", tmp_path / "balanced.csv")
    output = augfit("compare", tmp_path / "balanced.csv", "--target", "y", "--baseline", "none", "--folds", 2)
    assert "150 rows that `augfit balance` added were left out. 200 items were held out" in output
    assert "no better than chance" in output
