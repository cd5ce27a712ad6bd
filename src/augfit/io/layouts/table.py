"""A table file whose items are whole rows, or the texts in one column."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from augfit.core.types import IndexArray, Item, Items
from augfit.io.augmentation_job import AugmentationJob
from augfit.io.dataset import Dataset
from augfit.io.dataset_options import DatasetOptions
from augfit.io.lineage import encode_keys, merge_groups
from augfit.io.source_rows import is_blank, select_source_rows
from augfit.io.table_lineage import hash_rows, load_copy_groups, save_sources
from augfit.io.table_targets import TABLE_TASKS, read_groups, read_targets
from augfit.io.tables import TableFile, find_column, get_table_format, read_table, write_table
from augfit.table.manifest import get_manifest_path, load_manifest
from augfit.text.sentence import Sentence
from augfit.utils.errors import AugfitError


class TableDataset(Dataset):
    """Target, group and index columns are no features, and a copy keeps its source's."""

    def __init__(self, path: Path, file: TableFile, options: DatasetOptions) -> None:
        super().__init__()
        options.check_applicable(f"the table {path}", ("target", "group", "text", "spans"), TABLE_TASKS)
        self._path = path
        self._file = file
        target_columns = [find_column(file.frame, name) for name in options.target]
        group_column, self._text_column, self._spans_column = (
            find_column(file.frame, name) if name else None for name in (options.group, options.text, options.spans)
        )
        keeps_blank_labels = not options.reads_labels or (options.task == "multilabel" and len(target_columns) == 1)
        rows = select_source_rows(file.frame, [] if keeps_blank_labels else target_columns)
        self._frame = rows.frame
        self._row_indices = rows.row_indices
        self._unlabeled_indices = rows.unlabeled.index.to_numpy(np.intp)
        self.notes = [*file.notes, *rows.notes]
        if target_columns and options.reads_labels:
            targets = read_targets(rows.frame[target_columns], options)
            self.labels, self.task, self.classes = targets.labels, targets.task, targets.classes
            self._named_labels = targets.named_labels
        self._copy_groups = self._load_lineage()
        self.groups = merge_groups(read_groups(rows.frame[group_column]) if group_column else None, self._copy_groups)
        if self._text_column:
            self._items: Items = self._read_texts(self._text_column)
            self._set_description(f"texts in the column {self._text_column!r}")
        else:
            self._is_feature = ~rows.frame.columns.isin([*target_columns, group_column, *file.index_columns])
            self._items = rows.frame.loc[:, self._is_feature]
            self._set_description(f"rows of {self._items.shape[1]:,} feature columns")

    @property
    def X(self) -> Items:
        return self._items

    @property
    def item_ids(self) -> Sequence[int]:
        row_indices: list[int] = self._row_indices.tolist()
        return row_indices

    def __len__(self) -> int:
        return len(self._frame)

    def load_item(self, index: int) -> Item:
        return self._items[index] if self._text_column else self._items.iloc[index]

    def write_copies(self, output: Path, job: AugmentationJob) -> int:
        """Write a table in the format that the name of `output` gives, and the record of sources beside it."""
        output_format = get_table_format(output)
        parts = [self._create_copies(job)] if len(job.source_indices) else []
        source_rows = self._row_indices[job.source_indices]
        if job.includes_originals:
            originals = pd.concat(
                [self._frame.set_axis(self._row_indices), self._file.frame.iloc[self._unlabeled_indices]]
            )
            parts.insert(0, originals.sort_index())
            source_rows = np.append(parts[0].index, source_rows)
        frame = pd.concat(parts, ignore_index=True)
        write_table(frame, output, self._file)
        is_read_back_equal = output_format == get_table_format(self._path) != "xlsx"
        row_hashes = hash_rows(frame if is_read_back_equal else read_table(output).frame)
        if len(row_hashes) != len(frame):  # A row of only empty cells is not read back.
            row_hashes = hash_rows(frame)
        save_sources(output, source_rows, row_hashes, self._hash_sources()[source_rows])
        get_manifest_path(output).unlink(missing_ok=True)  # It described the file that was replaced.
        return len(frame)

    def _load_lineage(self) -> IndexArray | None:
        """Return groups that join each row with its source, if `apply` or `balance` wrote the file."""
        groups = load_copy_groups(self._path, self._file.frame)
        if manifest := load_manifest(self._path):
            groups = np.append(np.arange(manifest.real_row_count), manifest.source_rows)
            self.real_row_count = int(np.count_nonzero(self._row_indices < manifest.real_row_count))
        return None if groups is None else encode_keys(groups[self._row_indices].tolist())

    def _hash_sources(self) -> np.ndarray:
        """Return a hash for each row of the file. Rows that are copies of one source get that of the first."""
        hashes = hash_rows(self._file.frame)
        if self._copy_groups is not None:
            first_indices = np.unique(self._copy_groups, return_index=True)[1]
            hashes[self._row_indices] = hashes[self._row_indices[first_indices[self._copy_groups]]]
        return hashes

    def _create_copies(self, job: AugmentationJob) -> pd.DataFrame:
        copies = self._frame.iloc[job.source_indices].reset_index(drop=True)
        copy_indices = np.arange(len(copies))
        if not self._text_column:
            features = job.augment(copies.loc[:, self._is_feature], copy_indices)
            for feature_index, column_index in enumerate(np.flatnonzero(self._is_feature).tolist()):
                copies.isetitem(column_index, features.iloc[:, feature_index].array)
            return copies
        items = job.augment([self._items[index] for index in job.source_indices], copy_indices)
        texts = pd.Series([item.text if self._spans_column else item for item in items], dtype=object)
        source_texts = copies[self._text_column].astype(object)
        copies[self._text_column] = texts.where(source_texts.map(lambda cell: isinstance(cell, str)), source_texts)
        if self._spans_column:
            cells = copies[self._spans_column].tolist()
            spans = [_format_spans(item, cell) for item, cell in zip(items, cells, strict=True)]
            copies[self._spans_column] = pd.Series(spans, dtype=object)
        return copies

    def _read_texts(self, text_column: str) -> list[str] | list[Sentence]:
        cells = self._frame[text_column].tolist()
        texts = [cell if isinstance(cell, str) else "" if is_blank(cell) else str(cell) for cell in cells]
        if not self._spans_column:
            return texts
        rows = zip(texts, self._frame[self._spans_column].tolist(), self._row_indices.tolist(), strict=True)
        return [Sentence(text, _parse_spans(cell, row_index)) for text, cell, row_index in rows]


def _parse_spans(cell: Item, row_index: int) -> list[Item]:
    try:
        return [] if is_blank(cell) else [list(span) for span in (json.loads(cell) if isinstance(cell, str) else cell)]
    except ValueError, TypeError, RecursionError:
        raise AugfitError(
            f"Row {row_index + 1} has the spans {cell!r}, not a list such as [[0, 5], [9, 14]]."
        ) from None


def _format_spans(item: Sentence, source_cell: object) -> object:
    """Return the spans of `item` in the form of `source_cell`: JSON text, a list, or blank."""
    if is_blank(source_cell):
        return None
    spans = [list(span) for span in item.spans]
    return json.dumps(spans, ensure_ascii=False) if isinstance(source_cell, str) else spans
