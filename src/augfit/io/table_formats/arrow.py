"""Parquet, and conversion between Arrow tables and frames that loses no value or type."""

import json
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from augfit.io.table_formats.table_file import TableFile

_INTEGER = r"-?(?:0|[1-9]\d*)"
"""No leading zero or plus sign, which mark codes and phone numbers."""
_TEXT_TYPES = (
    (_INTEGER, pa.int64()),
    (rf"(?:{_INTEGER}(?:\.\d*)?|-?\.\d+)(?:[eE][-+]?\d+)?|-?inf", pa.float64()),
    (r"(?i:true|false)", pa.bool_()),
    (r"\d{4}-\d\d-\d\d", pa.date32()),
    (r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?", pa.timestamp("us")),
)
_MISSING_MARKERS = ("", "NA", "N/A", "#N/A", "NaN", "nan", "null", "NULL")


def open_parquet(path: Path) -> pq.ParquetFile:
    """Open a Parquet file for reading in batches."""
    # Spark's INT96 timestamps overflow in the default unit of nanoseconds, from the year 2262 on.
    return pq.ParquetFile(path, buffer_size=2**16, pre_buffer=False, coerce_int96_timestamp_unit="us")


def read_parquet(path: Path, encoding: str) -> TableFile:
    """Read a whole Parquet file."""
    with open_parquet(path) as file:
        return to_table_file(file.read())


def write_parquet(frame: pd.DataFrame, path: Path, template: TableFile) -> None:
    """Write `frame` with the schema and metadata of `template`."""
    pq.write_table(to_arrow_table(frame, template), path)


def to_table_file(table: pa.Table) -> TableFile:
    """Convert an Arrow table, keeping its schema for `to_arrow_table`."""
    table.validate(full=True)
    frame = table.replace_schema_metadata().to_pandas(types_mapper=_get_lossless_dtype, ignore_metadata=True)
    schema = table.schema
    try:
        stored_index = json.loads((schema.metadata or {}).get(b"pandas", b"{}")).get("index_columns", [])
        index_columns = tuple(name for name in stored_index if name in schema.names)
    except ValueError, AttributeError, TypeError:
        # pandas could not read an output that carried the damaged entry.
        schema = schema.with_metadata({key: value for key, value in schema.metadata.items() if key != b"pandas"})
        index_columns = ()
    return TableFile(frame, schema=schema, index_columns=index_columns)


def to_arrow_table(frame: pd.DataFrame, template: TableFile) -> pa.Table:
    """Convert `frame`, with the schema of `template` if it has the same columns. Text cells of a CSV get types."""
    names = [str(name) for name in frame.columns]
    arrays = [_to_arrow_array(column) for _, column in frame.items()]
    if template.schema is not None and template.schema.names == names:
        return pa.Table.from_arrays(arrays, schema=template.schema)
    if template.is_untyped:
        arrays = [_parse_text_array(array, has_decimal_comma=template.separator == ";") for array in arrays]
    return pa.Table.from_arrays(arrays, names)


def _get_lossless_dtype(arrow_type: pa.DataType) -> pd.ArrowDtype | None:
    # NumPy dtypes would turn integers with missing values into floats.
    return None if pa.types.is_dictionary(arrow_type) else pd.ArrowDtype(arrow_type)


def _to_arrow_array(column: pd.Series) -> pa.Array:
    try:
        return pa.array(column)
    except pa.ArrowInvalid, pa.ArrowTypeError, OverflowError:
        # A JSON or worksheet column can mix types, which only text can hold.
        return pa.array(column.map(str, na_action="ignore"))


def _parse_text_array(array: pa.Array, has_decimal_comma: bool) -> pa.Array:
    """Return `array` in the first type that every cell spells, or else unchanged."""
    if not (pa.types.is_string(array.type) or pa.types.is_large_string(array.type)):
        return array
    text = pc.utf8_trim_whitespace(array)
    text = pc.if_else(pc.is_in(text, pa.array(_MISSING_MARKERS, text.type)), None, text)
    if has_decimal_comma:
        text = pc.replace_substring(text, ",", ".")
    for pattern, arrow_type in _TEXT_TYPES:
        if pc.all(pc.match_substring_regex(text, f"^(?:{pattern})$")).as_py():
            try:
                return text.cast(arrow_type)
            except pa.ArrowInvalid:
                break  # An identifier too long for 64 bits, or an impossible date.
    return array
