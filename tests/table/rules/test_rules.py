import numpy as np
import pandas as pd
import pytest

import augfit as af
from augfit.table import Oversampler, perturbations

pytestmark = pytest.mark.filterwarnings("ignore::augfit.table.SeparabilityWarning")
COUNTRIES = {"Oslo": "NO", "Bergen": "NO", "Lyon": "FR", "Paris": "FR", "Porto": "PT"}
WEIGHT_COLUMNS = [f"weight_{index}" for index in range(5)]
RULE_TESTS = {
    "ordering": lambda rows: rows["end"] >= rows["start"],
    "product": lambda rows: (rows["total"] - rows["price"] * rows["quantity"] * (1 - rows["discount"])).abs() < 0.01,
    "rate": lambda rows: (rows["charge"] - 0.17 * rows["minutes"]).abs() < 0.006,
    "sum": lambda rows: ~((rows["weight"] - rows[WEIGHT_COLUMNS].sum(axis=1, skipna=False)).abs() > 1e-6),
    "sum with a product": lambda rows: (rows["wage"] - rows["hours"] * rows["rate"] - rows["bonus"]).abs() < 0.01,
    "dependency": lambda rows: rows["country"] == rows["city"].map(COUNTRIES),
    "bins": lambda rows: (rows["band"] == "high") == (rows["score"] > 0.4),
    "calendar field": lambda rows: rows["weekday"] == rows["login"].dt.day_name(),
    "missing together": lambda rows: rows["latitude"].isna() == rows["longitude"].isna(),
    "implication": lambda rows: rows["fee"].isna() == (rows["plan"] == "free"),
}


def create_orders(seed, row_count=500):
    rng, labels = np.random.default_rng(seed), np.arange(row_count) < 40

    def draw_amounts(scale):
        return rng.gamma(3, scale, row_count).round(2)

    def draw_offsets(maximum, unit):
        return pd.to_timedelta(rng.integers(0, maximum, row_count), unit)

    frame = pd.DataFrame({"signal": rng.normal(2.0 * labels), "start": pd.Timestamp("2024") + draw_offsets(700, "D")})
    frame["end"] = frame["start"] + draw_offsets(400, "D")
    frame["price"], frame["quantity"] = draw_amounts(10), rng.integers(1, 9, row_count)
    frame["discount"] = rng.choice([0, 0.05, 0.1, 0.25], row_count)
    frame["total"] = (frame["price"] * frame["quantity"] * (1 - frame["discount"])).round(2)
    frame["minutes"] = draw_amounts(60)
    frame["charge"] = (0.17 * frame["minutes"]).round(2)
    for name in WEIGHT_COLUMNS:
        frame[name] = np.where(rng.random(row_count) < 0.03, np.nan, draw_amounts(5))
    frame["weight"] = frame[WEIGHT_COLUMNS].sum(axis=1, skipna=False)
    frame["hours"], frame["rate"], frame["bonus"] = rng.integers(5, 45, row_count), draw_amounts(8), draw_amounts(90)
    frame["wage"] = (frame["hours"] * frame["rate"] + frame["bonus"]).round(2)
    frame["city"] = rng.choice(list(COUNTRIES), row_count)
    frame["country"] = frame["city"].map(COUNTRIES)
    frame["score"] = rng.normal(size=row_count)
    frame["band"] = np.where(frame["score"] > 0.4, "high", "low")
    frame["login"] = pd.Timestamp("2030") + draw_offsets(10**7, "s")
    frame["weekday"] = frame["login"].dt.day_name()
    frame[["latitude", "longitude"]] = np.where(
        rng.random((row_count, 1)) < 0.2, np.nan, rng.normal(size=(row_count, 2))
    )
    frame["plan"] = rng.choice(["free", "basic", "pro"], row_count)
    frame["fee"] = np.where(frame["plan"] == "free", np.nan, -draw_amounts(3))
    return frame, labels


def list_violated_rules(rows):
    return [name for name, test in RULE_TESTS.items() if not test(rows).all()]


@pytest.mark.parametrize(
    ("seed", "options"), list(enumerate([{}, {"method": "gaussian"}, {"goal": "score", "metric": "roc_auc"}]))
)
def test_new_rows_keep_every_rule(seed, options):
    frame, labels = create_orders(seed)
    resampled, _ = Oversampler(random_state=0, **options).fit_resample(frame, labels)
    assert len(resampled.drop_duplicates()) > len(frame) + 100
    assert list_violated_rules(resampled) == []


def test_every_rule_is_violated_without_inference():
    frame, labels = create_orders(0)
    resampled, _ = Oversampler(method="gaussian", infer_rules=False, random_state=0).fit_resample(frame, labels)
    assert list_violated_rules(resampled) == list(RULE_TESTS)


def test_rules_are_shown_and_can_be_ignored():
    frame, labels = create_orders(3)
    rules = Oversampler(method="gaussian").fit(frame, labels).rules_["rule"].tolist()
    assert {"charge = 0.17 * minutes", "city determines country", "wage = bonus + hours * rate"} <= set(rules)
    assert "total = price * quantity * (1 - discount)" in rules
    sampler = Oversampler(method="gaussian", ignored_rules=["city determines country", ["end", "start"]])
    assert list_violated_rules(sampler.fit_resample(frame, labels)[0]) == ["ordering", "dependency"]


def test_saved_policies_keep_every_rule(tmp_path):
    frame, _ = create_orders(4)
    af.Policy.uniform(perturbations(frame), length=8).save(tmp_path / "policy.json")
    policy = af.load(tmp_path / "policy.json")
    result = policy.apply_batch(frame, seed=0)
    assert list_violated_rules(result) == []
    assert all(not result[name].equals(frame[name]) for name in frame)
    rows = pd.DataFrame([policy(frame.iloc[index], key=(0, 0, index)) for index in range(8)]).astype(frame.dtypes)
    pd.testing.assert_frame_equal(rows, result[:8])


@pytest.mark.parametrize("seed", range(5))
def test_independent_columns_have_no_rules(seed):
    rng, row_count = np.random.default_rng(seed), [40, 100, 300, 1000, 6000][seed]
    generators = [
        rng.normal,
        rng.standard_cauchy,
        lambda size: rng.integers(0, 5, size),
        lambda size: rng.random(size) < 0.3,
    ]
    frame = pd.DataFrame({index: generators[index % 4](size=row_count) for index in range(16)})
    assert Oversampler(method="gaussian").fit(frame, np.arange(row_count) % 2).rules_.empty


def create_sparse_counts():
    """Return rules that only a few rows of the rare class exercise, and one between a flag and a count."""
    rng, labels = np.random.default_rng(0), np.arange(300) < 12
    frame = pd.DataFrame({"signal": rng.normal(2.0 * labels), "open_claims": 0, "claims": 0, "boats": 0, "premium": 0})
    frame.loc[:3, ["open_claims", "claims"]] = [[1, 1], [2, 3], [0, 2], [1, 2]]
    frame.loc[4, ["boats", "premium"]] = [1, 4]
    frame["visits"] = rng.poisson(1, 300) * rng.integers(1, 30, 300)
    frame["has_purchase"] = ((frame["visits"] > 0) & (rng.random(300) < 0.6)).astype(int)
    return frame, labels


@pytest.mark.parametrize("infer_rules", [True, False])
def test_new_rows_keep_rules_of_sparse_counts_and_flags(infer_rules):
    sampler = Oversampler(method="gaussian", infer_rules=infer_rules, random_state=0)
    rows, _ = sampler.fit_resample(*create_sparse_counts())
    assert (rows["open_claims"] <= rows["claims"]).all() == infer_rules
    assert (rows["premium"] == 4 * rows["boats"]).all() == infer_rules
    assert (rows["has_purchase"] <= rows["visits"]).all() == infer_rules
    assert sampler.rules_["rule"].tolist() == (["has_purchase <= visits"] if infer_rules else [])


def test_ignoring_an_implication_drops_the_equivalent_ordering():
    rng, labels = np.random.default_rng(0), np.arange(300) < 30
    frame = pd.DataFrame({"signal": rng.normal(2.0 * labels), "is_member": rng.integers(0, 2, 300)})
    frame["is_premium"] = frame["is_member"] * rng.integers(0, 2, 300)
    sampler = Oversampler(method="gaussian", random_state=0)
    sampler.set_params(ignored_rules=sampler.fit(frame, labels).rules_["rule"].tolist())
    rows, _ = sampler.fit_resample(frame, labels)
    assert (rows["is_premium"] > rows["is_member"]).any()


def test_one_exception_outside_the_sample_refutes_a_rule():
    rng, row_count = np.random.default_rng(0), 20_000
    frame = pd.DataFrame({"low": rng.normal(size=row_count), "other": rng.normal(size=row_count)})
    frame["high"], frame["double"] = frame["low"] + rng.random(row_count), 2 * frame["other"]
    sampler, labels = Oversampler(method="gaussian"), np.arange(row_count) % 2
    assert set(sampler.fit(frame, labels).rules_["rule"]) == {"low < high", "double = 2 * other"}
    frame.loc[10_001, ["high", "double"]] = -9
    assert sampler.fit(frame, labels).rules_.empty


@pytest.mark.parametrize("has_customer_attribute", [False, True])
@pytest.mark.parametrize("options", [{}, {"method": "gaussian"}, {"goal": "score", "metric": "roc_auc"}])
def test_an_identifier_keeps_its_label_and_its_attributes(options, has_customer_attribute):
    rng = np.random.default_rng(0)
    customers = rng.integers(0, 60, 200)
    labels = customers < 10
    frame = pd.DataFrame({"customer_id": customers, "amount": rng.normal(2.0 * labels), "hour": rng.random(200)})
    if has_customer_attribute:
        frame["age"] = rng.integers(18, 80, 60)[customers]
    sampler = Oversampler(random_state=0, **options)
    resampled, resampled_labels = sampler.fit_resample(frame, labels)
    assert (sampler.records_["verdict"] != "copied").sum() > 20
    by_customer = resampled.drop(columns=["amount", "hour"]).assign(label=resampled_labels).groupby("customer_id")
    assert (by_customer.nunique() == 1).all(axis=None)
