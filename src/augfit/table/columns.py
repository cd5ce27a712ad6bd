"""Column types, which encode cells as arrays of codes or numbers."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from augfit.table.cells import canonicalize_cell
from augfit.table.parsing import Numbers, ValueFormat, ValueType

type Values = NDArray[Any]
"""One encoded column: unsigned integer codes, or float64 numbers."""

MISSING_CODE = 0


@dataclass(frozen=True)
class CategoricalColumn:
    """Cells are encoded as 1, 2... for `levels`, and as `MISSING_CODE` if missing or unknown."""

    kind: str
    levels: Sequence[object]
    level_numbers: Numbers | None = None
    """By code, the number that each level stands for, if the levels are numbers or dates."""
    level_ranks: Numbers | None = None
    """By code, the rank of each level of an ordinal column."""
    value_format: ValueFormat | None = None

    @property
    def value_type(self) -> ValueType | None:
        return self.value_format.value_type if self.value_format else None

    def encode_cells(self, cells: pd.Series) -> Values:
        codes, distinct_values = pd.factorize(cells)
        texts = map(canonicalize_cell, distinct_values.tolist())
        return np.array([*(self._codes_by_text.get(text, MISSING_CODE) for text in texts), MISSING_CODE])[codes]

    @cached_property
    def _codes_by_text(self) -> dict[str, int]:
        return {canonicalize_cell(level): code for code, level in enumerate(self.levels, 1)}


@dataclass(frozen=True)
class NumericColumn:
    """Cells are encoded as floats, with NaN for a missing or infinite value."""

    value_format: ValueFormat

    @property
    def kind(self) -> str:
        return "numeric" if self.value_type == "number" else "date"

    @property
    def value_type(self) -> ValueType:
        return self.value_format.value_type

    def encode_cells(self, cells: pd.Series) -> Values:
        return self.value_format.parse_cells(cells)


@dataclass(frozen=True)
class IgnoredColumn:
    """An identifier or a constant, which validators do not see."""

    kind: str
    value_type: None = None

    def encode_cells(self, cells: pd.Series) -> Values:
        return np.broadcast_to(np.uint8(MISSING_CODE), len(cells))


type Column = CategoricalColumn | NumericColumn | IgnoredColumn


def decode_numbers(column: Column, values: Values) -> Numbers:
    """Return the numbers that the encoded `values` of a column with a `value_type` stand for."""
    if isinstance(column, CategoricalColumn) and column.level_numbers is not None:
        return column.level_numbers[values]
    return values


def find_missing(values: Values) -> NDArray[np.bool_]:
    return np.isnan(values) if values.dtype.kind == "f" else values == MISSING_CODE


def serialize_column(column: Column) -> dict[str, Any]:
    """Return what `column` needs to encode cells, as JSON data."""
    if isinstance(column, NumericColumn):
        return {"format": asdict(column.value_format)}
    if isinstance(column, IgnoredColumn):
        return {"kind": column.kind}
    return {"kind": column.kind, "levels": list(map(canonicalize_cell, column.levels))}


def deserialize_column(data: dict[str, Any]) -> Column:
    if "format" in data:
        return NumericColumn(ValueFormat(**data["format"]))
    return CategoricalColumn(data["kind"], list(data["levels"])) if "levels" in data else IgnoredColumn(data["kind"])
