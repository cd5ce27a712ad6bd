"""Select the rows of a table that are examples, and give each class one spelling."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from augfit.core.types import IndexArray
from augfit.io.summary_rows import find_repeated_headers, find_summary_rows
from augfit.utils.errors import AugfitError

_MAX_CASE_SENSITIVE_LENGTH = 2
"""Labels this short (letters, genotypes such as "Aa") can differ by letter case on purpose."""
_CASE_INSENSITIVE_LETTERS = frozenset("yntfm")
_MAX_MISSPELLING_FRACTION = 0.1


@dataclass(frozen=True)
class SourceRows:
    """The result of `select_source_rows`."""

    frame: pd.DataFrame
    """The rows that may be learned from and copied, indexed from 0, with one spelling for each class."""
    row_indices: IndexArray
    """The index of each of those rows in the given frame."""
    unlabeled: pd.DataFrame
    """The rows with a blank label. An output that holds the originals keeps them as they are."""
    notes: tuple[str, ...]
    """One line for the user about each thing that was skipped or merged."""


def select_source_rows(frame: pd.DataFrame, target: str | Sequence[str] = ()) -> SourceRows:
    """Leave out repeated headers, totals rows and rows with a blank `target`, and merge spellings of one class."""
    target_columns = [target] if isinstance(target, str) else list(target)
    notes = []
    is_header = find_repeated_headers(frame)
    is_summary = find_summary_rows(frame, is_header)
    is_example = ~is_header & ~is_summary
    is_unlabeled = np.zeros(len(frame), bool)
    for name in target_columns:
        is_unlabeled |= is_example & find_blank_cells(frame[name])
    skipped = {"repeated header(s)": is_header, "totals row(s)": is_summary, "row(s) with a blank label": is_unlabeled}
    for noun, is_skipped in skipped.items():
        if is_skipped.any():
            notes.append(f"Skipped {is_skipped.sum():,} {noun}, first at data row {is_skipped.argmax() + 1:,}.")
    row_indices = np.flatnonzero(is_example & ~is_unlabeled)
    if not len(row_indices):
        raise AugfitError(f"No row is left to use. {' '.join(notes)}")
    rows = (frame if len(row_indices) == len(frame) else frame.iloc[row_indices]).reset_index(drop=True)
    for name in target_columns:
        if not has_list_cells(rows[name]):
            rows[name], merge_notes = unify_spellings(rows[name])
            notes += merge_notes
    return SourceRows(rows, row_indices, frame.iloc[np.flatnonzero(is_unlabeled)], tuple(notes))


def is_blank(cell: object) -> bool:
    """Return whether a cell is missing or holds only whitespace."""
    if isinstance(cell, str):
        return not cell.strip()
    return cell is None or cell is pd.NA or cell is pd.NaT or (isinstance(cell, float) and math.isnan(cell))


def find_blank_cells(column: pd.Series) -> NDArray[np.bool_]:
    """Return which cells of `column` are blank."""
    return np.fromiter(map(is_blank, column.tolist()), bool, len(column))


def has_list_cells(column: pd.Series) -> bool:
    """Return whether `column` holds a list in each row. Raise if it holds objects, or mixes lists with scalars."""
    if column.dtype.kind != "O":
        return False
    types = set(map(type, column.tolist()))
    if types <= {list, np.ndarray}:
        return True
    if types & {list, np.ndarray, dict}:
        raise AugfitError(f"The column {column.name!r} must hold one label in every row, or a list in every row.")
    return False


def unify_spellings(labels: pd.Series) -> tuple[pd.Series, list[str]]:
    """Return `labels` with each class in its most frequent spelling, and a note for each class that had several."""
    if labels.dtype.kind in "biufmM":
        return labels, []
    replacements = find_spelling_replacements(labels.value_counts().to_dict())
    return replace_labels(labels, replacements), format_spelling_notes(replacements)


def replace_labels(labels: pd.Series, replacements: Mapping[Hashable, Hashable]) -> pd.Series:
    """Return `labels` with `replacements` applied, in the same dtype."""
    if not replacements:
        return labels
    values = [replacements.get(label, label) for label in labels.tolist()]
    return pd.Series(values, labels.index, labels.dtype, labels.name)


def find_spelling_replacements(counts: Mapping[Hashable, int]) -> dict[Hashable, Hashable]:
    """Map each other spelling of a class to its most frequent one, given the row count of every spelling."""
    labels = sorted((label for label in counts if counts[label]), key=lambda label: -counts[label])
    normalized = {label: _normalize_label(label) for label in labels}
    keys = {text.casefold() for text in normalized.values()}
    is_short = all(len(key) <= _MAX_CASE_SENSITIVE_LENGTH for key in keys)
    may_be_case_sensitive = is_short and not keys <= _CASE_INSENSITIVE_LETTERS
    by_exact_text: dict[str, Hashable] = {}
    by_caseless_text: dict[str, Hashable] = {}
    replacements = {}
    for label in labels:
        text = normalized[label]
        most_frequent = by_caseless_text.setdefault(text.casefold(), label)
        is_frequent = counts[label] > max(1, _MAX_MISSPELLING_FRACTION * counts[most_frequent])
        canonical = by_exact_text.setdefault(text, label if may_be_case_sensitive and is_frequent else most_frequent)
        if canonical is not label:
            replacements[label] = canonical
    return replacements


def format_spelling_notes(replacements: Mapping[Hashable, Hashable]) -> list[str]:
    """Return one line for each class that had several spellings."""
    spellings = defaultdict(list)
    for label, canonical in replacements.items():
        spellings[canonical].append(repr(label))
    return [f"Read {', '.join(others)} as the class {canonical!r}." for canonical, others in spellings.items()]


def _normalize_label(label: Hashable) -> str:
    text = " ".join(unicodedata.normalize("NFKC", str(label)).split())
    whole_number = re.fullmatch(r"(-?\d+)(?:\.0*|,00?)", text)
    return whole_number[1] if whole_number else text.rstrip(".") or text
