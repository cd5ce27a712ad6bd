"""The content of a table file, and what is needed to write it back in the same form."""

import gzip
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Literal

import pandas as pd
import pyarrow as pa


@dataclass(frozen=True)
class TableFile:
    """The rows of a table file. CSV cells are text, and only an empty field is missing."""

    frame: pd.DataFrame
    notes: tuple[str, ...] = ()
    """What the user should know about how the file was read."""
    is_untyped: bool = False
    """Whether every cell is text, as in a CSV file."""
    separator: str | None = None
    """The CSV delimiter, unless the file name implies it."""
    is_quoted: bool = True
    """False for tab-separated text in which a quotation mark is an ordinary character."""
    schema: pa.Schema | None = None
    """The schema of a Parquet file, with its metadata."""
    index_columns: tuple[str, ...] = ()
    """The columns that hold a stored pandas index. They are not features."""


def open_text(path: Path, mode: Literal["rt", "wt"], encoding: str) -> IO[str]:
    """Open a text file, through gzip if its name ends in `.gz`."""
    if path.suffix.lower() == ".gz":
        return gzip.open(path, mode, encoding=encoding, newline="")
    return path.open(mode, encoding=encoding, newline="")
