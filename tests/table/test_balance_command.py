import csv
import datetime
import re
from collections import Counter
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import typer
from typer.testing import CliRunner

from augfit import AugfitError
from augfit.cli.balance import balance
from augfit.table.manifest import load_manifest

HEADER = ["code", "class", "country", "price", "note"]
ROWS = [
    [
        f"{i % 7:03d}",
        "[red]rare" if i % 6 == 0 else "NA",
        ["NA", "None", "SE"][i % 3],
        f"{i % 17 + 20 * (i % 6 == 0)}.50",
        ["", 'a, "b"', "two\nlines", "blå;"][i % 4],
    ]
    for i in range(60)
]


def run_balance(*arguments):
    app = typer.Typer()
    app.command()(balance)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output


def write_csv(path, rows, separator=",", encoding="utf-8"):
    with path.open("w", newline="", encoding=encoding) as file:
        csv.writer(file, delimiter=separator).writerows(rows)
    return path


def read_csv(path, separator=","):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file, delimiter=separator))


def test_csv_is_balanced_and_keeps_its_formats(tmp_path):
    source, output, records = (
        write_csv(tmp_path / "in.csv", [HEADER, *ROWS], ";"),
        tmp_path / "out.csv",
        tmp_path / "r.csv",
    )
    printed = run_balance(source, "--target", "Class", "-o", output, "--records", records, "--freeze", "code")
    header, *rows = read_csv(output, ";")
    assert [header, *rows[:60]] == [HEADER, *ROWS]
    assert Counter(row[1] for row in rows) == {"NA": 50, "[red]rare": 50}
    assert all({row[column] for row in rows} == {row[column] for row in ROWS} for column in range(5))
    assert all(rows[int(row)][0] == ROWS[int(source_row)][0] for row, source_row, *_ in read_csv(records)[1:])
    assert ["[red]rare", "10", "50"] in [line.split()[:3] for line in printed.splitlines()]
    assert "numeric: price" in printed


def test_parquet_keeps_its_schema(tmp_path):
    table = pa.table(
        {
            "big": pa.array([None if i % 5 == 0 else 2**60 + i % 3 for i in range(60)], pa.int64()),
            "day": [datetime.date(2024, 1, 1 + i % 28) for i in range(60)],
            "price": pa.array([Decimal(row[3]) for row in ROWS], pa.decimal128(6, 2)),
            "tags": [[i] for i in range(60)],
            "class": [int(i % 6 == 0) for i in range(60)],
        }
    )
    pq.write_table(table, tmp_path / "in.parquet")
    run_balance(tmp_path / "in.parquet", "--target", "class", "-o", tmp_path / "out.parquet", "--rows", 30)
    result = pq.read_table(tmp_path / "out.parquet")
    assert result[:60].equals(table)
    assert Counter(result["class"].to_pylist()) == {0: 50, 1: 30}


@pytest.mark.parametrize(
    ("rows", "target", "output", "message"),
    [
        ([HEADER, *ROWS], "label", "out.csv", "no column called 'label'.*'class'"),
        ([HEADER, *ROWS], "price", "out.csv", "continuous"),
        ([HEADER, *ROWS[1:5]], "class", "out.csv", "only one class"),
        ([HEADER], "class", "out.csv", "no rows"),
        ([HEADER, *ROWS], "class", "in.csv", "overwrite the input"),
        ([HEADER, *ROWS], "class", "out.doc", "must end in"),
    ],
)
def test_bad_requests_name_the_cause_and_write_nothing(tmp_path, rows, target, output, message):
    source = write_csv(tmp_path / "in.csv", rows)
    with pytest.raises(AugfitError, match=message):
        run_balance(source, "--target", target, "-o", tmp_path / output)
    assert list(tmp_path.iterdir()) == [source]
    assert read_csv(source) == rows


def test_unlabeled_rows_pass_through_and_the_manifest_marks_new_rows(tmp_path):
    rows = [[row[0], "" if index in (3, 20) else row[1], *row[2:]] for index, row in enumerate(ROWS)]
    source, output = write_csv(tmp_path / "in.csv", [HEADER, *rows]), tmp_path / "out.csv"
    run_balance(source, "--target", "class", "-o", output, "--freeze", "code", "--freeze", "price")
    result, manifest = read_csv(output)[1:], load_manifest(output)
    assert result[: manifest.real_row_count] == rows
    assert Counter(row[1] for row in result) == {"NA": 48, "[red]rare": 48, "": 2}
    assert [row[::3] for row in result[60:]] == [rows[index][::3] for index in manifest.source_rows]

    run_balance(output, "--target", "class", "-o", tmp_path / "again.csv")
    assert load_manifest(tmp_path / "again.csv").real_row_count == 60
    write_csv(output, [HEADER, *reversed(result)])
    with pytest.raises(AugfitError, match="has changed"):
        load_manifest(output)


def test_a_large_parquet_file_is_streamed(tmp_path):
    rng, row_count = np.random.default_rng(0), 100_000
    labels = rng.random(row_count) < 0.3
    frame = pd.DataFrame({"row_id": np.arange(row_count), "value": rng.normal(9.0 * labels), "class": labels})
    frame.to_parquet(tmp_path / "in.parquet")
    output = tmp_path / "out.parquet"
    printed = run_balance(
        tmp_path / "in.parquet", "--target", "class", "-o", output, "--memory", 16, "--method", "gaussian"
    )
    assert "Streamed" in printed
    result = pd.read_parquet(output)
    pd.testing.assert_frame_equal(result[:row_count], frame)
    assert result["class"].mean() == 0.5
    assert result["row_id"][row_count:].tolist() == load_manifest(output).source_rows.tolist()


def test_the_report_shows_rules_and_column_pairs(tmp_path):
    rng, labels = np.random.default_rng(0), np.arange(200) < 40
    minutes = rng.gamma(3 + 6 * labels, 20).round(1)
    rows = zip(minutes, (0.17 * minutes).round(2), rng.choice(["<b>", "c"], 200), labels, strict=True)
    source = write_csv(tmp_path / "in.csv", [["minutes", "charge", "charge", "class"], *rows])
    printed = run_balance(source, "--target", "class", "-o", tmp_path / "out.csv", "--report", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "rule: charge = 0.17 * minutes" in printed
    assert "charge = 0.17 * minutes" in page
    assert re.search(r"minutes\D+charge\D+1\.00\D+1\.00", page)
