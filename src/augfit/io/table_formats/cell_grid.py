"""Find the table in the rows of a CSV file or a worksheet: its header, without titles, footers and empty rows."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched, chain, islice
from statistics import mode

import pandas as pd

from augfit.utils.errors import AugfitError

type Row = Sequence[object]
type NumberedRow = tuple[int, Row]

_HEADER_SEARCH_ROW_COUNT = 50
_CHUNK_SIZE = 20_000
"""Rows are packed in chunks, since a Python string for every cell takes ten times the file's size."""


class RaggedRowError(AugfitError):
    """A row has more or fewer fields than the header."""


def build_frame(rows: Iterable[NumberedRow], dtype: str) -> tuple[pd.DataFrame, list[str]]:
    """Return the table in `rows`, and notes on what was skipped. An empty cell is `""` in `rows`."""
    filled_rows = (row for row in rows if any(str(cell).strip() for cell in row[1]))
    first_rows = list(islice(filled_rows, _HEADER_SEARCH_ROW_COUNT))
    if len(first_rows) < 2:
        return pd.DataFrame(), []
    header_index = _find_header([row for _, row in first_rows])
    header = [str(cell) for cell in first_rows[header_index][1]]
    notes = [f"Skipped {header_index} title row(s) above the header."] if header_index else []
    body = _align_rows(chain(first_rows[header_index + 1 :], filled_rows), header, notes)
    chunks = [pd.DataFrame(list(chunk), dtype=dtype) for chunk in batched(body, _CHUNK_SIZE, strict=False)]
    if not chunks:
        return pd.DataFrame(), notes
    frame = pd.concat(chunks, ignore_index=True)
    frame = frame.mask(frame == "").set_axis(header, axis=1)
    is_used = (frame.columns != "") | frame.notna().any().to_numpy()
    return frame.loc[:, is_used], notes


def _find_header(rows: list[Row]) -> int:
    """A title fills a cell or two. The header is the first row that is about as full as the fullest."""
    filled_counts = [sum(cell != "" for cell in row) for row in rows]
    extents = [max(index + 1 for index, cell in enumerate(row) if cell != "") for row in rows]
    usual_extent = mode(extents)
    if rows[0][0] == "" and filled_counts[0] == max(extents) - 1:
        return 0  # pandas writes no name above an index.
    first, *others = (index for index, count in enumerate(filled_counts) if count > max(filled_counts) / 2)
    is_long_title = bool(others) and extents[first] < usual_extent == filled_counts[others[0]]
    if is_long_title and not any(re.fullmatch(r"[-+\d.,]+", str(cell)) for cell in rows[others[0]]):
        return others[0]
    return first


def _align_rows(rows: Iterable[NumberedRow], header: list[str], notes: list[str]) -> Iterator[Row]:
    """Yield each row at the header's width. Only empty fields under no name may be added or dropped."""
    width = len(header)
    footers: list[NumberedRow] = []
    for line_number, row in rows:
        has_extra_fields = any(cell != "" for cell in row[width:])
        lacks_fields = any(header[len(row) :])
        if lacks_fields and (len(row) == 1 or "total" in str(row[0]).lower()):
            footers.append((line_number, row))
        elif has_extra_fields or lacks_fields or footers:
            line_number, row = footers[0] if footers else (line_number, row)
            raise RaggedRowError(f"line {line_number} has {len(row)} fields, but the header has {width}.")
        else:
            yield row if len(row) == width else [*row, *[""] * width][:width]
    if footers:
        notes.append(f"Skipped {len(footers)} incomplete row(s) below the table, from line {footers[0][0]}.")
