import datetime
import json
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import augfit as af
from augfit.core.modality_registry import create_modality


def increment_age(row):
    row["age"] += 1
    return row


def test_perturbations_keep_the_frame_valid_and_survive_saving(mixed_table, tmp_path):
    X = mixed_table[0].set_axis(np.arange(300) // 2)
    policy = af.Policy.uniform(af.table.perturbations(X, frozen=["member"]), length=4)
    before, result = X.copy(), policy.apply_batch(X, seed=0)
    pd.testing.assert_frame_equal(X, before)
    assert result.dtypes.equals(X.dtypes)
    assert result.index.equals(X.index)
    assert all(result[name].dropna().isin(X[name]).all() for name in X)
    assert {name for name in X if result[name].equals(X[name])} == {
        "id",
        "email",
        "member",
        "measured",
        "country",
        "empty",
    }
    assert (result["level"].isna() == (result["measured"] == "no")).all()
    policy.save(tmp_path / "policy.json")
    pd.testing.assert_frame_equal(af.load(tmp_path / "policy.json").apply_batch(X, seed=0), result)


def test_a_nudge_is_small_and_a_swap_keeps_the_distribution(mixed_table):
    X = mixed_table[0]
    transforms = {transform.name: transform for transform in af.table.perturbations(X)}
    nudged, swapped = (
        af.Policy.uniform([transforms[name]], length=1).apply_batch(X, seed=0)["income"]
        for name in ("nudge income", "swap income")
    )
    percentiles = np.searchsorted(np.sort(X["income"]), [X["income"], nudged]) / len(X)
    assert 0.03 < np.abs(percentiles[1] - percentiles[0]).max() < 0.06
    assert abs(swapped.corr(X["income"])) < 0.2
    assert swapped.mean() == pytest.approx(X["income"].mean(), rel=0.1)


@pytest.mark.parametrize("functions", [[], [increment_age]])
def test_frames_polars_and_single_rows_agree(mixed_table, functions):
    X = mixed_table[0][:60]
    policy = af.Policy.uniform([*af.table.perturbations(X), *functions], length=5)
    expected = policy.apply_batch(X, seed=2)
    assert policy.apply_batch(pl.from_pandas(X), seed=2).equals(pl.from_pandas(expected))
    for row in range(0, 60, 10):
        single_row = policy(X.iloc[row], key=(2, 0, row))
        assert single_row.dropna().to_dict() == expected.iloc[row].dropna().to_dict()


def test_a_row_function_changes_only_what_it_touches(mixed_table):
    X = mixed_table[0]
    result = af.Policy.uniform([increment_age], length=2).apply_batch(X, seed=0)
    pd.testing.assert_frame_equal(result, X.assign(age=X["age"] + 2))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda row: {**row, "age": 30.5}, "integer column 'age'"),
        (lambda row: {**row, "region": "west"}, "not one of its categories"),
        (lambda row: row.drop("age"), "dropped 'age'"),
        (lambda row: 3, "in place of a row"),
    ],
)
def test_a_row_function_cannot_corrupt_the_frame(mixed_table, function, message):
    with pytest.raises(af.AugfitError, match=message):
        af.Policy.uniform([function], length=1).apply_batch(mixed_table[0], seed=0)


def create_columns_of_every_dtype():
    numbers = np.random.default_rng(0).integers(0, 50, 80)
    arrow_columns = {
        "binary": pa.array([bytes([200 + number % 3]) for number in numbers]),
        "half": pa.array(numbers.astype(np.float16) / 4),
        "decimal": pa.array([Decimal(int(number)) / 4 for number in numbers], pa.decimal128(6, 2)),
        "date": pa.array([datetime.date(1950 + 160 * number, 1, 1) for number in numbers]),
        "time": pa.array([datetime.time(number % 5) for number in numbers]),
        "duration": pa.array(numbers, pa.duration("ms")),
        "dictionary": pa.array([None if number < 5 else "abc"[number % 3] for number in numbers]).dictionary_encode(),
        "large integer": pa.array([None if number < 5 else 2**60 + number % 3 for number in numbers.tolist()]),
        "struct": pa.array([{"values": [None, number]} for number in numbers.tolist()]),
        "null": pa.nulls(80),
    }
    return {
        **{f"Arrow {name}": pd.arrays.ArrowExtensionArray(array) for name, array in arrow_columns.items()},
        "interval": pd.cut(numbers, 3),
        "period": pd.period_range("2020", periods=50, freq="M")[numbers],
        "timedelta": pd.to_timedelta(numbers, "s"),
        "float16": numbers.astype(np.float16),
        "nullable boolean": pd.array([None if number < 5 else number > 25 for number in numbers.tolist()]),
        "sparse": pd.arrays.SparseArray(numbers % 3),
    }


@pytest.mark.parametrize("name", create_columns_of_every_dtype())
def test_every_dtype_survives_saved_policies_functions_and_oversampling(name, tmp_path):
    frame = pd.DataFrame({"feature": np.linspace(0, 1, 80), "other": create_columns_of_every_dtype()[name]})
    policy = af.Policy.uniform(af.table.perturbations(frame), length=4)
    policy.save(tmp_path / "policy.json")
    result = af.load(tmp_path / "policy.json").apply_batch(frame, seed=0)
    pd.testing.assert_frame_equal(result, policy.apply_batch(frame, seed=0))
    assert result["other"].equals(frame["other"]) == (name in ("Arrow struct", "Arrow null"))
    unchanged = af.Policy.uniform([af.transform(lambda row: row, name="identity")], length=1).apply_batch(frame)
    assert unchanged["other"].tolist() == frame["other"].tolist() or unchanged.equals(frame)
    resampled, _ = af.table.Oversampler(method="gaussian", min_accuracy=0).fit_resample(frame, np.arange(80) < 20)
    for output in (result, unchanged, resampled):
        assert output.dtypes.equals(frame.dtypes)


def test_a_row_function_keeps_nan_distinct_from_null():
    frame = pl.DataFrame(
        {"value": [1.0, float("nan"), None], "level": pl.Series(list("aba"), dtype=pl.Enum(["b", "a"]))}
    )
    result = af.Policy.uniform([af.transform(lambda row: row, name="identity")], length=1).apply_batch(frame)
    assert result.schema == frame.schema
    assert result["value"].is_null().to_list() == [False, False, True]


def test_a_policy_for_text_cells_applies_to_typed_cells_and_the_reverse():
    rng = np.random.default_rng(0)
    typed = pd.DataFrame(
        {"flag": rng.random(99) < 0.3, "count": rng.integers(0, 50, 99), "ratio": rng.random(99).round(3)}
    )
    text = typed.astype(str)
    for source, target in ((text, typed), (typed, text)):
        policy = af.Policy.uniform(af.table.perturbations(source), length=4)
        expected = policy.apply_batch(source, seed=0).astype(str)
        pd.testing.assert_frame_equal(policy.apply_batch(target, seed=0).astype(str), expected)
        row = policy(target.to_dict("records")[0], key=(0, 0, 0))
        assert list(map(type, row.values())) == list(map(type, target.to_dict("records")[0].values()))


def test_equal_rows_have_one_fingerprint_in_any_container():
    modality = create_modality("table")
    frame = pd.DataFrame({"count": [1, 2], "ratio": [0.1, np.nan], "flag": [True, False]})
    frame["day"] = pd.to_datetime(["2024-01-05", None])
    variants = [
        frame,
        frame.astype({"count": float, "ratio": np.float32, "flag": int}),
        frame.convert_dtypes().iloc[:, ::-1],
        frame.astype(str),
        pl.from_pandas(frame),
        pa.table(frame),
        frame.to_dict("records"),
    ]
    rows = map(modality.items.split_batch, variants)
    [(first, second)] = {tuple(map(modality.features.compute_fingerprint, part)) for part in rows}
    assert first != second


@pytest.mark.parametrize("convert_frame", [pd.DataFrame, pl.from_pandas])
def test_signatures_include_the_version_1_checksum(convert_frame):
    modality = create_modality("table")
    frame = pd.DataFrame({"count": [1, 2], "ratio": np.float32([0.1, np.nan]), "flag": [True, False]})
    frame["city"], frame["day"] = ["Oslo", None], pd.to_datetime(["2024-01-05", None])
    expected_checksums = [1518298561, 347378197]  # Computed by augfit 0.1.0.
    for row, checksum in zip(modality.items.split_batch(convert_frame(frame)), expected_checksums, strict=True):
        assert modality.features.compute_signatures(row) == [modality.features.compute_fingerprint(row), checksum]


def test_a_saved_encoder_finds_its_columns_by_name(mixed_table):
    frame, features = mixed_table[0], create_modality("table").features
    encoder = features.create_encoder(frame)
    restored = features.load_encoder(json.loads(json.dumps(encoder.to_json(), allow_nan=False)))
    np.testing.assert_array_equal(restored(frame.drop(columns="id").iloc[:, ::-1].assign(extra=1)), encoder(frame))
    np.testing.assert_allclose(restored(frame.astype(str)), encoder(frame), atol=1e-5)
    with pytest.raises(af.AugfitError, match="no column 'income'"):
        restored(frame.drop(columns="income"))


def test_a_reset_policy_takes_its_values_from_the_training_rows(mixed_table):
    frame = mixed_table[0]
    policy = af.Policy.uniform(af.table.perturbations(frame), length=6).reset_state().fitted_to(frame[:100])
    result = policy.apply_batch(frame[:100], seed=0)
    assert not result.equals(frame[:100])
    assert all(result[name].dropna().isin(frame[name][:100]).all() for name in frame)


def test_scale_magnitude_scales_a_nudge_and_is_saved(tmp_path):
    frame = pd.DataFrame({"value": np.linspace(0, 1, 1000)})
    af.Policy.uniform(af.table.perturbations(frame)[1:], length=1).scale_magnitude(4).save(tmp_path / "policy.json")
    offsets = af.load(tmp_path / "policy.json").apply_batch(frame, seed=0)["value"] - frame["value"]
    assert offsets.abs().max() == pytest.approx(0.2, abs=0.01)
