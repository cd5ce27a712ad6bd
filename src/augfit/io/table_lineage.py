"""Record the source of each row that `augfit apply` writes, in a file beside the table.

A column in the table would become a feature. Rows are identified by a hash of their cells, so the record survives
sorting and filtering, and also links the originals if they are appended later.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from augfit.core.types import IndexArray
from augfit.io.file_errors import convert_errors
from augfit.utils.atomic import write_atomically

SOURCES_SUFFIX = ".augfit-sources.csv"


def get_sources_path(table_path: Path) -> Path:
    """Return the path of the record that belongs to a table."""
    return table_path.with_name(table_path.name + SOURCES_SUFFIX)


def hash_rows(frame: pd.DataFrame) -> NDArray[np.uint64]:
    """Return a hash of the text of each row."""
    hashes = np.zeros(len(frame), np.uint64)
    for _, column in frame.items():
        cells = np.array(list(map(str, column.astype(object).where(column.notna(), "").tolist())), object)
        hashes = pd.util.hash_array(hashes ^ pd.util.hash_array(cells))
    return hashes


def save_sources(
    table_path: Path, source_rows: IndexArray, row_hashes: NDArray[np.uint64], source_hashes: NDArray[np.uint64]
) -> None:
    """Write, for each row of a table, its source's row index, its own hash and its source's hash."""
    record = pd.DataFrame({"source_row": source_rows, "row_hash": row_hashes, "source_hash": source_hashes})
    with write_atomically(get_sources_path(table_path)) as path:
        record.to_csv(path, index=False)


def load_copy_groups(table_path: Path, frame: pd.DataFrame) -> IndexArray | None:
    """Return group codes that join each row of `frame` with its source, or None if the table has no record."""
    path = get_sources_path(table_path)
    if not path.is_file():
        return None
    with convert_errors(f"Cannot read {path}"):
        record = pd.read_csv(path, usecols=["row_hash", "source_hash"], dtype=np.uint64)
    from augfit.data.groups import merge_groupings  # It imports SciPy, which a table without a record does not need.

    # Each line of the record contributes two nodes, which share a link number and so join their hashes.
    hashes = np.concatenate([hash_rows(frame), record["row_hash"], record["source_hash"]])
    link_numbers = np.append(np.arange(len(frame)), np.tile(len(frame) + np.arange(len(record)), 2))
    return merge_groupings([hashes, link_numbers])[: len(frame)]
