"""A Parquet file that is too large for memory, read and written in batches."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from augfit.io.file_errors import convert_errors
from augfit.io.source_rows import find_spelling_replacements, format_spelling_notes, is_blank, replace_labels
from augfit.io.table_formats.arrow import open_parquet, to_arrow_table, to_table_file
from augfit.utils.atomic import write_atomically
from augfit.utils.errors import AugfitError

_PREVIEW_ROW_COUNT = 2048
_MIN_CELL_BYTES = 8
"""However well a cell is packed on disk, working on it takes a machine word."""


class ParquetStream:
    """Counts, samples and extends a Parquet file, holding `chunk_size` rows at a time.

    Attributes:
        row_count: The number of rows in the file.
        row_bytes: The memory that one row takes.
        preview: The first rows, with the file's schema.
        notes: What `count_classes` skipped or merged, for the user.
    """

    def __init__(self, path: Path) -> None:
        self._error_prefix = f"Cannot read {path}"
        with convert_errors(self._error_prefix):
            self._file = open_parquet(path)
        first_batch = next(self._iterate_batches(_PREVIEW_ROW_COUNT), None)
        if first_batch is None or not first_batch.num_rows:
            raise AugfitError(f"{path} has no rows.")
        with convert_errors(self._error_prefix):
            self.preview = to_table_file(pa.Table.from_batches([first_batch], self._file.schema_arrow))
        self.row_count: int = self._file.metadata.num_rows
        self.row_bytes: float = max(first_batch.nbytes / len(first_batch), _MIN_CELL_BYTES * first_batch.num_columns)
        self.notes: list[str] = []
        self._replacements: dict[Hashable, Hashable] = {}

    def count_classes(self, target: str, chunk_size: int, max_class_count: int) -> pd.Series:
        """Return the row count of each class of the column `target`, with spellings merged and blanks left out."""
        if pa.types.is_nested(self._file.schema_arrow.field(target).type):
            raise AugfitError(f"The target {target!r} must hold one class label in each row.")
        counts: Counter[Hashable] = Counter()
        for batch in self._iterate_batches(chunk_size, [target]):
            entries = batch[target].value_counts().to_pylist()
            counts.update({entry["values"]: entry["counts"] for entry in entries if not is_blank(entry["values"])})
            if len(counts) > max_class_count:
                raise AugfitError(f"The target {target!r} has over {max_class_count} values. Is it continuous?")
        self._replacements = find_spelling_replacements(counts)
        self.notes = format_spelling_notes(self._replacements)
        if blank_count := self.row_count - counts.total():
            self.notes.append(f"Skipped {blank_count:,} row(s) with a blank label.")
        for spelling, label in self._replacements.items():
            counts[label] += counts.pop(spelling)
        return pd.Series(counts).sort_index()

    def sample_rows(self, target: str, counts: pd.Series, cap: int, chunk_size: int, seed: int) -> pd.DataFrame:
        """Return up to `cap` random rows of each class in `counts`, indexed by their row indices in the file."""
        rng = np.random.default_rng(seed)
        unseen_counts = counts.to_numpy().copy()
        remaining_counts = np.minimum(unseen_counts, cap)
        index_by_label = {label: index for index, label in enumerate(counts.index)}
        index_by_label |= {spelling: index_by_label[label] for spelling, label in self._replacements.items()}
        batches = []
        chosen_masks = []
        for batch in self._iterate_batches(chunk_size):
            class_indices = np.array([index_by_label.get(label, -1) for label in batch[target].to_pylist()])
            is_chosen = np.zeros(len(batch), bool)
            for class_index in np.unique(class_indices[class_indices >= 0]):
                row_indices = np.flatnonzero(class_indices == class_index)
                unseen_counts[class_index] -= len(row_indices)
                count = rng.hypergeometric(len(row_indices), unseen_counts[class_index], remaining_counts[class_index])
                remaining_counts[class_index] -= count
                is_chosen[rng.choice(row_indices, count, replace=False)] = True
            batches.append(batch.filter(is_chosen))
            chosen_masks.append(is_chosen)
        with convert_errors(self._error_prefix):
            frame = to_table_file(pa.Table.from_batches(batches)).frame
        frame[target] = replace_labels(frame[target], self._replacements)
        return frame.set_axis(pd.Index(np.flatnonzero(np.concatenate(chosen_masks))))

    def write_with_new_rows(self, frames: Iterable[pd.DataFrame], output: Path, chunk_size: int) -> None:
        """Write the file's rows and then `frames` to `output`, with the file's schema and metadata."""
        with write_atomically(output) as path, pq.ParquetWriter(path, self.preview.schema) as writer:
            for batch in self._iterate_batches(chunk_size):
                writer.write(batch)
            for frame in frames:
                writer.write(to_arrow_table(frame, self.preview))

    def _iterate_batches(self, chunk_size: int, columns: list[str] | None = None) -> Iterator[pa.RecordBatch]:
        with convert_errors(self._error_prefix):
            yield from self._file.iter_batches(chunk_size, columns=columns, use_threads=False)
