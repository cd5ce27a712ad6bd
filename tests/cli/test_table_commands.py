import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import augfit as af


def create_claims(row_count):
    rng = np.random.default_rng(0)
    kind = rng.choice(["plain", "odd", "rare"], row_count, p=[0.8, 0.12, 0.08])
    return pd.DataFrame(
        {
            "amount": rng.normal(8 * (kind == "odd")).round(2),
            "kind": kind,
            "code": rng.choice(["007", "NA"], row_count),
            "age": rng.integers(20, 40, row_count) + 40 * (kind == "rare"),
        }
    )


def test_apply_uses_the_policys_columns_and_keeps_the_csv_as_it_was(augfit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    claims = create_claims(200)
    claims.to_csv("in.csv", index=False, sep=";")
    transforms = af.table.perturbations(af.open_dataset("in.csv", target="kind").X[["amount", "code"]])
    af.Policy.uniform(transforms, 2).with_details(columns={"target": "Kind"}).save("p.json")
    assert "200 rows of 3 feature columns, with 3 classes" in augfit(
        "apply", "p.json", "in.csv", "-o", "out.csv", "--balance"
    )
    assert (tmp_path / "out.csv").read_text().startswith((tmp_path / "in.csv").read_text())
    output = pd.read_csv("out.csv", sep=";", dtype={"code": str}, keep_default_na=False)
    assert output["kind"].value_counts().nunique() == 1
    assert set(output["code"]) == {"007", "NA"}
    assert ((output["age"] >= 60) == (output["kind"] == "rare")).all()
    sources = pd.read_csv("out.csv.augfit-sources.csv")["source_row"]
    assert output["age"].tolist() == claims["age"][sources].tolist()
    assert (output["amount"].to_numpy() != claims["amount"][sources]).any()


def test_a_parquet_file_past_the_memory_limit_is_streamed(augfit, tmp_path, monkeypatch):
    frame = create_claims(70_000)
    frame.to_parquet(tmp_path / "in.parquet", row_group_size=7000)
    with monkeypatch.context() as patch:
        patch.delattr(pq.ParquetFile, "read")
        options = "--target", "kind", "--memory", 16, "--rows", 7000, "--method", "gaussian"
        augfit("balance", tmp_path / "in.parquet", "-o", tmp_path / "out.parquet", *options)
    output = pd.read_parquet(tmp_path / "out.parquet")
    pd.testing.assert_frame_equal(output[: len(frame)], frame)
    assert output["kind"].value_counts().to_dict() == frame["kind"].value_counts().clip(lower=7000).to_dict()
    assert (output["age"][len(frame) :] >= 60).mean() > 0.95


@pytest.mark.parametrize("spelling", ["Plain", " plain", "plain."])
def test_balance_merges_spellings_and_marks_its_rows(augfit, tmp_path, spelling):
    frame = create_claims(100)
    frame.loc[frame["kind"].eq("plain").idxmax(), "kind"] = spelling
    frame.to_csv(tmp_path / "in.csv", index=False)
    options = "--target", "kind", "--method", "gaussian"
    assert repr(spelling) in augfit("balance", tmp_path / "in.csv", "-o", tmp_path / "out.csv", *options)
    dataset = af.open_dataset(tmp_path / "out.csv", target="kind")
    assert (dataset.classes, dataset.real_row_count) == (["odd", "plain", "rare"], 100)
    assert len(set(dataset.groups.tolist())) == 100 < len(dataset)


def test_a_spreadsheet_error_leaves_a_column_numeric(augfit, tmp_path):
    frame = create_claims(100).astype({"amount": str})
    frame.loc[:2, "amount"] = ["#DIV/0!", "inf", "n/a"]
    frame.to_csv(tmp_path / "in.csv", index=False)
    options = "--target", "kind", "--method", "gaussian"
    assert "numeric: amount" in augfit("balance", tmp_path / "in.csv", "-o", tmp_path / "out.csv", *options)
