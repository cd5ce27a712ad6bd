"""CSV and TSV. DuckDB detects the delimiter, and the csv module parses the text."""

import csv
import re
import tempfile
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import IO, Literal

import duckdb
import pandas as pd

from augfit.io.suffixes import get_table_suffix
from augfit.io.table_formats.cell_grid import RaggedRowError, build_frame
from augfit.io.table_formats.table_file import TableFile, open_text

_SAMPLE_LINE_COUNT = 200
_MAX_SAMPLE_LENGTH = 2**20
_MAX_FIELD_LENGTH = 2**27
"""The csv module's default of 131,072 characters is less than a long document."""
_MIN_BODY_ROW_COUNT = 10
_SNIFFER_MODES = ("ignore_errors = true", "null_padding = true")
"""The first takes the delimiter from the first line. The second, from the body, for a file that starts with a title."""
_DELIMITER_QUERY = """
    SELECT Delimiter FROM sniff_csv(
        ?, all_varchar = true, header = true, quote = '"', escape = '"', comment = '', {mode}
    )
"""


def read_delimited(path: Path, encoding: str) -> TableFile:
    """Read a CSV or TSV file. Every cell stays text, so that it is written back as it was."""
    csv.field_size_limit(max(csv.field_size_limit(), _MAX_FIELD_LENGTH))
    implied_delimiter = "\t" if get_table_suffix(path) == ".tsv" else ","
    with open_text(path, "rt", encoding) as file:
        lines = list(islice(file, _SAMPLE_LINE_COUNT))
        if declaration := re.fullmatch(r"sep=(.)\s*", lines[0] if lines else ""):  # Excel's convention.
            return _parse_file(file, declaration[1], implied_delimiter, skipped_line_count=1)
        results: list[TableFile | RaggedRowError] = []
        for delimiter in dict.fromkeys([*_detect_delimiters(lines), implied_delimiter]):
            try:
                table = _parse_file(file, delimiter, implied_delimiter)
            except RaggedRowError as error:
                results.append(error)
                continue
            # Under a wrong delimiter, most lines look like titles and footers.
            is_plausible = not table.notes or len(table.frame) >= min(len(lines) / 2, _MIN_BODY_ROW_COUNT)
            if table.frame.shape[1] > 1 and is_plausible:
                return table
            results.append(table)
    if isinstance(results[0], RaggedRowError):
        raise results[0]
    return results[0]


def write_delimited(frame: pd.DataFrame, path: Path, template: TableFile) -> None:
    """Write `frame` in the dialect of `template`, or with tabs if the name ends in `.tsv`."""
    delimiter = "\t" if get_table_suffix(path) == ".tsv" else template.separator or ","
    is_unquoted = delimiter == "\t" and not _contains_pattern(
        frame, r'^"|[\t\r\n]' if template.is_quoted else r"[\t\r\n]"
    )
    with open_text(path, "wt", "utf-8") as file:
        frame.to_csv(file, sep=delimiter, index=False, quoting=csv.QUOTE_NONE if is_unquoted else csv.QUOTE_MINIMAL)


def _detect_delimiters(lines: list[str]) -> list[str]:
    sample = "\n".join(line.rstrip("\r\n") for line in lines)[:_MAX_SAMPLE_LENGTH]
    # Decimal commas in every row would otherwise outvote the semicolons between them.
    sample = re.sub(r"(?<=\d),(?=\d+;)", ".", sample)
    with tempfile.TemporaryDirectory() as directory, duckdb.connect() as connection:
        sample_path = Path(directory, "sample.csv")
        sample_path.write_bytes(sample.encode())
        delimiters = []
        for mode in _SNIFFER_MODES:
            with suppress(duckdb.Error):  # The parser then names the line that is malformed.
                delimiters.append(
                    connection.execute(_DELIMITER_QUERY.format(mode=mode), [str(sample_path)]).fetchall()[0][0]
                )
    return delimiters


def _parse_file(file: IO[str], delimiter: str, implied_delimiter: str, skipped_line_count: int = 0) -> TableFile:
    is_quoted = delimiter != "\t" or _uses_quoting(file)
    file.seek(0)
    first_line = file.readline()
    is_padded = first_line.count(f"{delimiter} ") == first_line.count(delimiter) > 0  # As in "a, b, c".
    file.seek(0)
    quoting: Literal[0, 3] = csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE
    reader = csv.reader(file, delimiter=delimiter, strict=True, quoting=quoting, skipinitialspace=is_padded)
    rows = ((reader.line_num, row) for row in islice(reader, skipped_line_count, None))
    try:
        frame, notes = build_frame(rows, "string[pyarrow]")
    except csv.Error as error:
        raise RaggedRowError(f"line {reader.line_num} has malformed quoting ({error}).") from error
    separator = None if delimiter == implied_delimiter else delimiter
    return TableFile(frame, tuple(notes), is_untyped=True, separator=separator, is_quoted=is_quoted)


def _uses_quoting(file: IO[str]) -> bool:
    """Tab-separated text often has no quoting. Parsing it as quoted then fails, or merges whole rows into a field."""
    file.seek(0)
    width = 0
    try:
        for row in csv.reader(file, delimiter="\t", strict=True):
            for field in row:
                tab_count = field.count("\t")
                if tab_count and "\n" in field and (len(row) != width or tab_count == field.count("\n") * (width - 1)):
                    return False
            width = len(row) or width
    except csv.Error:
        return False
    return True


def _contains_pattern(frame: pd.DataFrame, pattern: str) -> bool:
    columns = chain((column for _, column in frame.items()), [pd.Series(frame.columns)])
    return any(column.dropna().astype(str).str.contains(pattern).any() for column in columns)
