"""A rule, and the table that rules are inferred from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from augfit.core.types import IndexArray
from augfit.table.columns import CategoricalColumn, Column, IgnoredColumn, Values, decode_numbers
from augfit.table.parsing import Numbers
from augfit.table.rules.checks import Check, Mask, find_encoded_violations

# Candidates are found on a sample of rows, and verified on all of them.
MAX_SAMPLE_ROWS = 5000
# The search is quadratic in the number of columns.
MAX_SEARCHED_COLUMNS = 500
# A pattern is a rule if independent columns would show it with a probability under exp(-12), or 6 in a million.
MIN_EVIDENCE = 12.0
# Each check costs a pass over every batch of proposals.
MAX_CHECKS_PER_TYPE = 200
MAX_INSIGNIFICANT_CHECKS_PER_TYPE = 500


@dataclass(frozen=True)
class Rule:
    rule_type: str
    text: str
    column_indices: tuple[int, ...]
    check: Check | None = None
    """None for a rule that is kept by taking all of its columns from one real row."""
    is_significant: bool = True
    """False if chance or another rule can explain it. Oversampling keeps such a rule, but does not list it."""


@dataclass(frozen=True)
class RuleSource:
    """The real rows."""

    names: Sequence[str]
    columns: Sequence[Column]
    values: Sequence[Values]

    @cached_property
    def feature_indices(self) -> list[int]:
        indices = [index for index, column in enumerate(self.columns) if not isinstance(column, IgnoredColumn)]
        return indices[:MAX_SEARCHED_COLUMNS]

    @cached_property
    def sample_indices(self) -> IndexArray:
        """Distinct rows, because a duplicate is no evidence. Half are consecutive, for repeats in sorted data."""
        row_count = len(self.values[0])
        part_size = min(row_count, MAX_SAMPLE_ROWS // 2)
        spaced_indices = np.linspace(part_size - 1, row_count - 1, part_size + 1).astype(np.intp)
        indices = np.union1d(np.arange(part_size), spaced_indices)
        hashes = hash_rows(self.columns, [values[indices] for values in self.values])
        return indices[~pd.Index(hashes).duplicated()]

    def is_flag(self, index: int) -> bool:
        column = self.columns[index]
        return isinstance(column, CategoricalColumn) and len(column.levels) <= 2

    def get_sample(self, index: int) -> Values:
        return self.values[index][self.sample_indices]

    def get_numbers(self, index: int) -> Numbers:
        return decode_numbers(self.columns[index], self.values[index])

    def get_sample_numbers(self, index: int) -> Numbers:
        return decode_numbers(self.columns[index], self.get_sample(index))

    def find_violations(self, check: Check, column_indices: Sequence[int]) -> Mask:
        columns = [self.columns[index] for index in column_indices]
        return find_encoded_violations(check, columns, [self.values[index] for index in column_indices])


def hash_rows(columns: Sequence[Column], values: Sequence[Values]) -> np.ndarray[tuple[int], np.dtype[np.uint64]]:
    """Return a 64-bit hash of each encoded row. Identifiers and constants are left out."""
    hashes = np.zeros(len(values[0]), dtype=np.uint64)
    for column, column_values in zip(columns, values, strict=True):
        if isinstance(column, IgnoredColumn):
            continue
        hashes += column_values.view(np.uint64) if column_values.dtype.kind == "f" else column_values
        hashes ^= hashes >> np.uint64(32)
        hashes *= np.uint64(0x9E3779B97F4A7C15)  # 2**64 divided by the golden ratio: Fibonacci hashing.
    return hashes
