"""Read and write table files, so that every value is written back as it was read."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd

from augfit.io.file_errors import convert_errors
from augfit.io.suffixes import TABLE_FORMATS, get_table_suffix
from augfit.io.table_formats.arrow import read_parquet, write_parquet
from augfit.io.table_formats.delimited import read_delimited, write_delimited
from augfit.io.table_formats.excel import read_excel, write_excel
from augfit.io.table_formats.json_lines import read_json_lines, write_json_lines
from augfit.io.table_formats.table_file import TableFile as TableFile
from augfit.utils.atomic import write_atomically
from augfit.utils.errors import AugfitError

MAX_TABLE_BYTES = 8 * 2**30
_MAX_COLUMNS_SHOWN = 40
_READERS: dict[str, Callable[[Path, str], TableFile]] = {
    "csv": read_delimited,
    "jsonl": read_json_lines,
    "parquet": read_parquet,
    "xlsx": read_excel,
}
_WRITERS: dict[str, Callable[[pd.DataFrame, Path, TableFile], None]] = {
    "csv": write_delimited,
    "jsonl": write_json_lines,
    "parquet": write_parquet,
    "xlsx": write_excel,
}


def get_table_format(path: Path) -> str:
    """Return "csv", "jsonl", "parquet" or "xlsx", by the file's name."""
    suffix = get_table_suffix(path)
    if suffix not in TABLE_FORMATS:
        raise AugfitError(f"{path} is not a table file: its name must end in one of {', '.join(TABLE_FORMATS)}.")
    return TABLE_FORMATS[suffix]


def read_table(path: Path, encoding: str = "utf-8-sig") -> TableFile:
    """Read a table file. `encoding` applies to text formats. A damaged file raises a one-line AugfitError."""
    if not path.is_file():
        raise AugfitError(f"{path} does not exist, or is not a file.")
    read = _READERS[get_table_format(path)]
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise AugfitError(f"{path} is past the limit of {MAX_TABLE_BYTES >> 30} GB for a table file.")
    with convert_errors(f"Cannot read {path}"):
        try:
            table = read(path, encoding)
        except UnicodeError:
            raise AugfitError(f"it is not {encoding.removesuffix('-sig')} text. Name its --encoding.") from None
    if table.frame.empty:
        raise AugfitError(f"{path} has no rows.")
    return table


def write_table(frame: pd.DataFrame, path: Path, template: TableFile | None = None) -> None:
    """Write `frame` atomically, in the format that the name gives, with the dialect or schema of `template`."""
    write = _WRITERS[get_table_format(path)]
    with convert_errors(f"Cannot write {path}"), write_atomically(path) as temporary_path:
        write(frame, temporary_path, template or TableFile(frame))


def match_columns(frame: pd.DataFrame, name: str) -> list[str]:
    """Return the columns called `name`, or else those that differ from it in letter case or outer spaces."""
    exact_matches = [column for column in frame.columns if column == name]
    return exact_matches or [column for column in frame.columns if column.strip().casefold() == name.strip().casefold()]


def find_column(frame: pd.DataFrame, name: str) -> str:
    """Return the one column that matches `name`."""
    matches = match_columns(frame, name)
    if len(matches) != 1:
        problem = f"There are {len(matches)} columns" if matches else "There is no column"
        columns = ", ".join(map(repr, frame.columns[:_MAX_COLUMNS_SHOWN]))
        raise AugfitError(f"{problem} called {name!r}. The columns: {columns}.")
    return matches[0]
