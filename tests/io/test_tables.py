import csv
import datetime
import json
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import augfit as af
from augfit.io.parquet import ParquetStream
from augfit.io.source_rows import select_source_rows
from augfit.io.tables import read_table, write_table

HEADER = ["code", "class", "price", "note"]
ROWS = [
    [f"{i % 7:03d}", ["NA", "rare"][i % 2], f"{i}.50", ["", 'a, "b"', "two\nlines", "blå;"][i % 4]] for i in range(20)
]


def save_rows(path, rows, delimiter=",", encoding="utf-8"):
    with path.open("w", newline="", encoding=encoding) as file:
        csv.writer(file, delimiter=delimiter).writerows(rows)
    return path


def read_rows(path):
    frame = read_table(path).frame
    return [list(frame), *frame.fillna("").to_numpy().tolist()]


@pytest.mark.parametrize(
    ("rows", "delimiter", "encoding"),
    [
        ([HEADER, *ROWS], "\t", "utf-8-sig"),
        ([["Sales, 2024"], [], HEADER, *ROWS], ";", "utf-8"),
        ([["Sales", " north", " 2024"], HEADER, *ROWS, ["Source: shop"]], ",", "utf-8"),
        ([["Sales", "", "", ""], HEADER, *ROWS[:9], [""] * 4, [], *ROWS[9:], []], ",", "utf-8"),
        ([[*row, ""] for row in [HEADER, *ROWS]], "|", "utf-8"),
    ],
)
def test_csv_dialects_read_the_same_and_round_trip(tmp_path, rows, delimiter, encoding):
    path = save_rows(tmp_path / "IN.CSV", rows, delimiter, encoding)
    assert read_rows(path) == [HEADER, *ROWS]
    write_table(read_table(path).frame, tmp_path / "out.csv", read_table(path))
    with (tmp_path / "out.csv").open(newline="", encoding="utf-8") as file:
        assert list(csv.reader(file, delimiter=delimiter)) == [HEADER, *ROWS]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.csv", "text\nGood; bad\nSo; so\nOk\n", [["text"], ["Good; bad"], ["So; so"], ["Ok"]]),
        ("a.csv", "text\nOk\nGood; bad\nSo; so\n", [["text"], ["Ok"], ["Good; bad"], ["So; so"]]),
        ("a.csv", ",text\n0,a\n1,b\n", [["", "text"], ["0", "a"], ["1", "b"]]),
        ("a.csv", "a;b\n1,5;2,5\n3,5;4,5\n", [["a", "b"], ["1,5", "2,5"], ["3,5", "4,5"]]),
        ("a.csv", "a,b\nx; y; z,1\nx; y; z,2\n", [["a", "b"], ["x; y; z", "1"], ["x; y; z", "2"]]),
        ("a.csv", "a;b\nx, y, z;1\nx, y, z;2\n", [["a", "b"], ["x, y, z", "1"], ["x, y, z", "2"]]),
        ("a.tsv", "a\tb\nx, y, z\t1\nx, y, z\t2\n", [["a", "b"], ["x, y, z", "1"], ["x, y, z", "2"]]),
        ("a.csv", 'a, b\n1, "x, y"\n', [["a", "b"], ["1", "x, y"]]),
        ("a.csv", "sep=;\na;b\n1;2\n", [["a", "b"], ["1", "2"]]),
        ("a.tsv", 'y\tt\n1\t"Open\n0\tb\n1\t15"\n', [["y", "t"], ["1", '"Open'], ["0", "b"], ["1", '15"']]),
        pytest.param("a.csv", f"a,b\n{'x' * 10**6},1\n", [["a", "b"], ["x" * 10**6, "1"]], id="long field"),
    ],
)
def test_unusual_csv_files(tmp_path, name, text, expected):
    (tmp_path / name).write_text(text)
    assert read_rows(tmp_path / name) == expected


@pytest.mark.parametrize("rows", [[HEADER, ROWS[0], ROWS[1][:3], ROWS[0]], [HEADER, ROWS[0], ["x"], ROWS[0]]])
def test_a_short_row_is_named(tmp_path, rows):
    with pytest.raises(af.AugfitError, match=r"line 3 has \d fields, but the header has 4"):
        read_table(save_rows(tmp_path / "in.csv", rows))


def test_another_encoding_must_be_named(tmp_path):
    path = save_rows(tmp_path / "in.csv", [HEADER, *ROWS], encoding="cp1252")
    with pytest.raises(af.AugfitError, match="--encoding"):
        read_table(path)
    assert read_table(path, "cp1252").frame["note"][3] == "blå;"


def test_json_lines_keep_their_types(tmp_path):
    records = [{"a": 1, "b": "007", "c": None, "d": [1]}, {"a": 2.5, "b": "é", "c": 2**60 + 1, "d": True}]
    (tmp_path / "in.jsonl").write_text("\n\n".join(map(json.dumps, records)))
    write_table(read_table(tmp_path / "in.jsonl").frame, tmp_path / "out.jsonl")
    expected = [json.dumps(record, ensure_ascii=False) for record in records]
    assert (tmp_path / "out.jsonl").read_text("utf-8").splitlines() == expected


def test_csv_cells_get_types_in_parquet_and_xlsx(tmp_path):
    text = f"n,x,code,flag,day,id,note\n1,2.5,007,True,2024-01-31,{10**20},=1+1\nNA,3,8,false,,{10**20 + 1},b\n"
    (tmp_path / "in.csv").write_text(text)
    file = read_table(tmp_path / "in.csv")
    for name in ("out.parquet", "out.xlsx"):
        write_table(file.frame, tmp_path / name, file)
    first, second = pq.read_table(tmp_path / "out.parquet").to_pylist()
    assert list(first.values()) == [1, 2.5, "007", True, datetime.date(2024, 1, 31), str(10**20), "=1+1"]
    assert (second["n"], second["day"]) == (None, None)
    cells = openpyxl.load_workbook(tmp_path / "out.xlsx").active[2]
    assert "".join(cell.data_type for cell in cells) == "nnsbdss"
    assert read_rows(tmp_path / "out.xlsx")[1][:4] == [1, 2.5, "007", True]


def test_parquet_keeps_every_type_and_its_metadata(tmp_path):
    columns = {
        "big": pa.array([None, 2**60 + 1, 3]),
        "half": pa.array(np.array([1, 2, np.nan], np.float16)),
        "bytes": pa.array([b"\xc8", None, b""]),
        "category": pa.array(["u", None, "v"], pa.dictionary(pa.int32(), pa.string(), ordered=True)),
        "decimal": pa.array([Decimal("1.50")] * 3, pa.decimal128(6, 2)),
        "zoned": pa.array([0, 1, None], pa.timestamp("ns", "Europe/Paris")),
        "time": pa.array([datetime.time(1, 2)] * 3),
        "duration": pa.array([1, 2, 3], pa.duration("ms")),
        "list": pa.array([[1], [], None]),
        "struct": pa.array([{"a": 1}] * 3),
        "map": pa.array([[("a", 1)]] * 3, pa.map_(pa.string(), pa.int64())),
        "uuid": pa.array([b"0" * 16] * 3, pa.uuid()),
        "nothing": pa.nulls(3),
    }
    table = pa.table(columns).append_column(pa.field("size", pa.float64(), False, {"unit": "m"}), [[1.0, 2, 3]])
    pq.write_table(table.replace_schema_metadata({"owner": "lab"}), tmp_path / "in.parquet")
    file = read_table(tmp_path / "in.parquet")
    rows = select_source_rows(file.frame, "size").frame
    write_table(pd.concat([rows, rows.iloc[[2, 0]]], ignore_index=True), tmp_path / "out.parquet", file)
    source, output = pq.read_table(tmp_path / "in.parquet"), pq.read_table(tmp_path / "out.parquet")
    assert output.schema.equals(source.schema, check_metadata=True)
    assert repr(output.to_pylist()) == repr(source.take([0, 1, 2, 2, 0]).to_pylist())


def test_a_pandas_index_is_kept_and_is_no_feature(tmp_path):
    columns = {
        "count": pd.array([None, 2**53 + 1, 3], "Int64"),
        "month": pd.period_range("2024-01", periods=3, freq="M"),
        "range": pd.interval_range(0, 3),
        "level": pd.Categorical(["b", "a", "b"], ["b", "a"], ordered=True),
    }
    frame = pd.DataFrame(columns, index=pd.Index([7, 5, 9], name="customer"))
    frame.to_parquet(tmp_path / "in.parquet")
    assert list(af.open_dataset(tmp_path / "in.parquet").X) == list(columns)
    file = read_table(tmp_path / "in.parquet")
    write_table(file.frame.iloc[[0, 1, 2, 1]], tmp_path / "out.parquet", file)
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out.parquet"), frame.iloc[[0, 1, 2, 1]])


def test_a_far_int96_date_survives(tmp_path):
    dates = [datetime.datetime(9999, 12, 31)]
    pq.write_table(
        pa.table({"end": dates}), tmp_path / "in.parquet", use_deprecated_int96_timestamps=True, store_schema=False
    )
    file = read_table(tmp_path / "in.parquet")
    write_table(file.frame, tmp_path / "out.parquet", file)
    assert pq.read_table(tmp_path / "out.parquet")["end"].to_pylist() == dates


def test_a_stream_merges_spellings_and_skips_blank_labels(tmp_path):
    labels = ["no"] * 50 + ["Yes"] * 6 + ["yes "] * 2 + [None, " "]
    pq.write_table(pa.table({"row": range(60), "y": labels}), tmp_path / "in.parquet")
    stream = ParquetStream(tmp_path / "in.parquet")
    counts = stream.count_classes("y", 7, 10)
    assert counts.to_dict() == {"Yes": 8, "no": 50}
    sample = stream.sample_rows("y", counts, 10, 7, seed=0)
    assert sample["y"].value_counts().to_dict() == {"Yes": 8, "no": 10}
    assert sample.index.tolist() == sorted(set(sample["row"]))


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.tsv", "a.jsonl", "a.parquet", "a.xlsx"])
def test_a_mutated_file_opens_or_gives_one_line(tmp_path, name):
    path = tmp_path / name
    write_table(pd.DataFrame(ROWS, columns=HEADER), path)
    content, rng = path.read_bytes(), np.random.default_rng(0)
    error_count = 0
    for _ in range(25):
        start = rng.integers(len(content))
        replacement = rng.choice([b"", rng.bytes(3), b'"', b"\n", b",", b"[", b"\xff"])
        path.write_bytes(content[:start] + replacement + content[start + rng.choice([0, 1, 9, len(content)]) :])
        try:
            af.open_dataset(path, target="class")
        except af.AugfitError as error:
            error_count += 1
            assert "\n" not in str(error)
    assert error_count


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["Yes", "Yes", "yes ", "YES", "No", " no.", "No"], ["Yes"] * 4 + ["No"] * 3),
        (["1", "1", "1.0", "0", "0", "0.0", "01"], ["1"] * 3 + ["0"] * 3 + ["01"]),
        ([1, 1.0, "1", 0, 0], [1, 1, 1, 0, 0]),
        (["Y", "Y", "Y", "y", "y", "N"], ["Y"] * 5 + ["N"]),
        (["AA", "Aa", "aa"] * 2, ["AA", "Aa", "aa"] * 2),
        (["a", " ", None, "NA"], ["a", "NA"]),
        (
            ["total", "partial", "partial", "none", "none", "total"],
            ["total", "partial", "partial", "none", "none", "total"],
        ),
    ],
)
def test_spellings_of_a_label_are_one_class(labels, expected):
    frame = pd.DataFrame({"y": pd.Series(labels, dtype=object), "x": np.arange(len(labels)) + 0.37})
    assert select_source_rows(frame, "y").frame["y"].tolist() == expected


@pytest.mark.parametrize(
    ("row", "is_example"),
    [
        (["Total", "2,100.00", None, "3"], False),
        (["Grand total:", "2100", "40", "Total"], False),
        ([None, "2100", None, "1"], False),
        (["Average", "350", "35", "0.5"], False),
        (["name", "amount", "age", "y"], False),
        (["Total", "17", "40", "1"], True),
        (["g", "2100", "40", "1"], True),
    ],
)
def test_totals_and_repeated_headers_are_not_examples(row, is_example):
    rows = [[name, str(100 * (i + 1)), str(30 + i), str(i % 2)] for i, name in enumerate("abcdef")]
    frame = pd.DataFrame([*rows, row], columns=["name", "amount", "age", "y"], dtype="string[pyarrow]")
    assert len(select_source_rows(frame, "y").frame) == 6 + is_example


@pytest.mark.parametrize("output_name", ["out.csv", "out.parquet"])
def test_copies_of_rows_stay_with_their_source(apply_policy, tmp_path, output_name):
    texts = [f"alpha beta gamma delta item{index}" for index in range(5)]
    pd.DataFrame({"text": texts, "y": ["a", "a", "a", "b", ""], "row": range(5)}).to_csv(
        tmp_path / "in.csv", index=False
    )
    options = "--text", "text", "--target", "y"
    apply_policy([af.text.Delete()], tmp_path / "in.csv", tmp_path / output_name, *options, "--balance")
    assert [str(row[2]) for row in read_rows(tmp_path / output_name)[1:]] == list("0123433")
    apply_policy([af.text.Delete()], tmp_path / output_name, tmp_path / "again.csv", *options, "--copies", 2)
    shuffled = pd.read_csv(tmp_path / "again.csv").sample(frac=1, random_state=0)
    pd.concat([shuffled, pd.read_csv(tmp_path / "in.csv")[: 4 if output_name == "out.csv" else 0]]).to_csv(
        tmp_path / "again.csv", index=False
    )
    groups = af.open_dataset(tmp_path / "again.csv", text="text", target="y").groups
    sources = pd.read_csv(tmp_path / "again.csv")["row"]
    assert len(set(zip(groups.tolist(), sources, strict=True))) == len(set(groups.tolist())) == 4
