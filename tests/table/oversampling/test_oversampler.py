import pickle
from collections import Counter
from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from imblearn.pipeline import make_pipeline
from imblearn.utils.estimator_checks import estimator_checks_generator
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

from augfit import AugfitError
from augfit.table import Oversampler, SeparabilityWarning

pytestmark = pytest.mark.filterwarnings("ignore::augfit.table.SeparabilityWarning")
MODES = {"auto": {}, "gaussian": {"method": "gaussian"}, "score": {"goal": "score"}}
parametrize_modes = pytest.mark.parametrize("mode", MODES.values(), ids=MODES)
parametrize_methods = pytest.mark.parametrize("method", ["auto", "gaussian"])


@parametrize_methods
def test_imbalanced_learn_checks(method):
    checks = list(estimator_checks_generator(Oversampler(method=method, random_state=0)))
    assert len(checks) > 10
    for sampler, check in checks:
        check(sampler)


def test_grid_search_over_a_pipeline():
    X, y = make_classification(300, 6, weights=[0.9], random_state=0)
    pipeline = make_pipeline(Oversampler(random_state=0), LogisticRegression())
    grid = {"oversampler__method": ["auto", "gaussian"], "oversampler__sampling_strategy": [0.5]}
    search = GridSearchCV(pipeline, grid, cv=2, scoring="balanced_accuracy", error_score="raise").fit(X, y)
    assert search.best_score_ > 0.7
    assert pickle.loads(pickle.dumps(search)).predict(X).shape == y.shape


@parametrize_modes
def test_dtypes_and_real_rows_are_kept_and_new_rows_are_recorded(mixed_table, mode):
    X, y = mixed_table
    X.index = y.index = [f"row{i // 2}" for i in range(len(X))]
    original = X.copy()
    sampler = Oversampler(random_state=0, frozen=["age"], **mode)
    resampled, resampled_labels = sampler.fit_resample(X, y)

    pd.testing.assert_frame_equal(X, original)
    pd.testing.assert_frame_equal(resampled[: len(X)], X.reset_index(drop=True))
    pd.testing.assert_series_equal(resampled_labels[: len(X)], y.reset_index(drop=True))
    assert all(resampled[name].dropna().isin(X[name]).all() for name in X)
    assert (resampled["level"].isna() == (resampled["measured"] == "no")).all()

    records, new = sampler.records_, resampled[len(X) :]
    assert records.index.equals(new.index)
    assert records["label"].tolist() == resampled_labels[len(X) :].tolist()
    assert records["source_label"].tolist() == y.iloc[records["source"]].tolist()
    assert np.isfinite(records["score"]).all()
    for name in ("id", "email", "age"):
        assert new[name].tolist() == X[name].iloc[records["source"]].tolist()
    synthetic = records["verdict"] != "copied"
    assert synthetic.sum() > 50
    assert resampled.drop(columns=["id", "email"]).assign(y=resampled_labels).duplicated()[len(X) :][~synthetic].all()
    assert ((records["verdict"] == "relabelled") == (records["label"] != records["source_label"]))[synthetic].all()

    assert sampler.summary_["after"].to_dict() == Counter(resampled_labels)
    assert min(Counter(resampled_labels).values()) >= max(Counter(y).values())
    assert len(set(Counter(resampled_labels).values())) == 1 or "may be wrong" in sampler.describe()


def test_kinds_are_inferred_and_can_be_overridden(mixed_table):
    assert Oversampler().fit(*mixed_table).columns_["kind"].to_dict() == {
        **dict.fromkeys(["id", "email"], "identifier"),
        **dict.fromkeys(["income", "age", "level"], "numeric"),
        **dict.fromkeys(["region", "postcode", "member", "measured"], "categorical"),
        **dict.fromkeys(["country", "empty"], "constant"),
        "children": "ordinal",
        "joined": "date",
    }
    kinds = {"age": "categorical", "id": "numeric", "postcode": "identifier"}
    assert Oversampler(kinds=kinds).fit(*mixed_table).columns_["kind"][list(kinds)].to_dict() == kinds


@parametrize_methods
def test_seed_fixes_the_result_and_polars_agrees_with_pandas(mixed_table, method):
    X, y = mixed_table
    frame = pl.from_pandas(X)
    resampled, resampled_labels = Oversampler(random_state=3, method=method).fit_resample(frame, pl.from_pandas(y))
    expected, labels = Oversampler(random_state=3, method=method).fit_resample(X, y)
    assert resampled.schema == frame.schema
    assert resampled.equals(pl.from_pandas(expected))
    assert resampled_labels.to_list() == labels.tolist()
    table, _ = Oversampler(random_state=3, method=method).fit_resample(pa.table(X), pa.chunked_array([y]))
    assert table.equals(pa.table(expected))


@pytest.mark.parametrize(("seed", "drop"), list(product(range(2), [False, True])))
def test_one_hot_groups_stay_valid(seed, drop):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(2, 7, size=5)
    codes = [rng.choice(size, 150, p=rng.dirichlet(np.full(size, 0.6))) for size in sizes]
    groups = [np.eye(size, dtype=np.int8)[column, int(drop) :] for size, column in zip(sizes, codes, strict=True)]
    X = sparse.csr_array(np.hstack(groups))
    sampler = Oversampler(method=["auto", "gaussian"][seed % 2], random_state=0)
    totals = codes[0] + codes[1]
    resampled, _ = sampler.fit_resample(X, totals + rng.random(150) > np.quantile(totals, 0.8) + 0.5)
    assert (type(resampled), resampled.dtype) == (sparse.csr_array, np.int8)
    assert (sampler.records_["verdict"] != "copied").any()
    for group in np.split(resampled.toarray(), np.cumsum(sizes - drop)[:-1], axis=1):
        assert set(group.sum(1)) <= ({0, 1} if drop else {1})


def test_default_labels_are_true_where_random_perturbation_would_flip_them():
    rng, row_count = np.random.default_rng(1), 800
    X = pd.DataFrame(
        {
            "sport": rng.choice(["run", "swim"], row_count, p=[0.6, 0.4]),
            "sex": rng.choice(["f", "m"], row_count, p=[0.3, 0.7]),
            "city": rng.choice(list("abcde"), row_count),
            "age": rng.integers(18, 70, row_count),
        }
    )

    def get_true_labels(rows):
        return np.select([rows["sport"] == "run", rows["sex"] == "f"], ["shoes", "suit"], "trunks")

    sampler = Oversampler(random_state=0)
    resampled, resampled_labels = sampler.fit_resample(X, get_true_labels(X))
    assert (resampled_labels == get_true_labels(resampled)).all()
    assert sampler.summary_["relabelled"].sum() > 10
    assert sampler.separability_.passed


def test_gaussian_draws_keep_the_moments_of_their_class_and_perturbed_copies_stay_close():
    y = np.repeat([0, 1], [3000, 300])
    X = np.random.default_rng(0).normal(np.where(y, 9, 0)[:, None], [1, 2], (len(y), 2))
    for perturbation in (1.0, 0.2):
        sampler = Oversampler(method="gaussian", perturbation=perturbation, random_state=0)
        new = sampler.fit_resample(X, y)[0][len(y) :]
        np.testing.assert_allclose(new.mean(0), X[y == 1].mean(0), atol=0.15)
        np.testing.assert_allclose(new.std(0), X[y == 1].std(0), rtol=0.1)
        correlation = np.corrcoef(new[:, 0], X[sampler.records_["source"], 0])[0, 1]
        assert correlation == pytest.approx(np.sqrt(1 - perturbation**2), abs=0.06)
    assert sampler.distances_.to_numpy().argmin(1).tolist() == [0, 1]


def test_gaussian_warns_of_confused_classes():
    X = np.random.default_rng(0).normal(size=(200, 3))
    with pytest.warns(SeparabilityWarning, match="confused with 'a'"):
        Oversampler(method="gaussian", random_state=0).fit_resample(X, ["a"] * 150 + ["b"] * 50)


@parametrize_methods
def test_constraint_ties_and_requested_counts_hold(mixed_table, method):
    X, y = mixed_table
    sampler = Oversampler(
        method=method,
        sampling_strategy={"rich": 150},
        constraint=lambda rows: (rows["age"] > 40) & (rows["children"] < 3),
        tied=[["postcode", "joined"]],
        random_state=0,
    )
    resampled, resampled_labels = sampler.fit_resample(X, y)
    new = resampled[len(X) :]
    assert Counter(resampled_labels) == {**Counter(y), "rich": 150}
    assert ((new["age"] > 40) & (new["children"] < 3)).fillna(False).all()
    assert len(resampled[["postcode", "joined"]].drop_duplicates()) == len(X[["postcode", "joined"]].drop_duplicates())


@parametrize_methods
def test_copies_fill_in_when_no_new_row_exists(method):
    X = pd.DataFrame({"a": ["x"] * 40 + ["y"] * 5})
    sampler = Oversampler(method=method, random_state=0)
    resampled, _ = sampler.fit_resample(X, X["a"])
    assert Counter(resampled["a"]) == {"x": 40, "y": 40}
    assert "35 copies" in sampler.describe()


@parametrize_modes
@pytest.mark.parametrize(
    ("X", "y"),
    [
        ([[1.5, "a"], [2.5, "b"]], [0, 1]),
        ([[1.5, "a"], [2.5, "b"], [np.inf, None]], [0, 0, 1]),
        (np.ones((12, 2)), [0] * 9 + [1] * 3),
        (np.random.default_rng(0).normal(size=(41, 330)), [0] * 30 + [1] * 10 + [2]),
        (pd.DataFrame([[i % 3, [i], i % 5] for i in range(30)], columns=["a", "b", "a"]), [True] * 25 + [False] * 5),
    ],
    ids=["two rows", "a class of one row", "constant", "wide", "nested cells and repeated names"],
)
def test_degenerate_tables_are_balanced(X, y, mode):
    resampled, resampled_labels = Oversampler(random_state=0, **mode).fit_resample(X, y)
    assert type(resampled) is type(X)
    assert len(resampled) == len(resampled_labels)
    assert min(Counter(resampled_labels).values()) >= max(Counter(y).values())


@pytest.mark.parametrize(
    ("options", "y", "message"),
    [
        ({}, np.linspace(0, 1, 300), "continuous"),
        ({}, np.arange(300), "identifier"),
        ({}, ["a"] * 300, "only one class"),
        ({}, ["a", None] * 150, "missing in 150 rows"),
        ({}, ["a", 1] * 150, "mixes"),
        ({}, [0, 1], "300 rows"),
        ({"frozen": ["agee"]}, None, "'agee'"),
        ({"tied": ["age", "income"]}, None, "groups"),
        ({"kinds": {"age": "number"}}, None, "must be one of"),
        ({"kinds": {"region": "numeric"}}, None, "cannot be read as numeric"),
        ({"sampling_strategy": {"poor": 9}}, None, "'poor'"),
        ({"sampling_strategy": {"rich": 1}}, None, "cannot leave"),
        ({"sampling_strategy": {"rich": 10**9}}, None, "limit"),
        ({"method": "gaussian", "goal": "score"}, None, "needs method"),
        ({"ignored_rules": ["age < id"]}, None, "not a rule"),
        ({"goal": "score", "metric": "neg_log_loss", "sampling_strategy": "all"}, None, "omit sampling_strategy"),
        ({"metric": "f1_macro"}, None, "no effect"),
        ({"method": "gaussian", "constraint": lambda rows: True}, None, "one True or False for each"),
        ({"method": "gaussian", "constraint": lambda rows: rows["age"] < 0}, None, "refuses all"),
    ],
)
def test_bad_input_is_refused_with_its_cause(mixed_table, options, y, message):
    with pytest.raises(AugfitError, match=message):
        Oversampler(**options).fit_resample(mixed_table[0], mixed_table[1] if y is None else y)
