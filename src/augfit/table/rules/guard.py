"""A checked rule in the form that a saved policy holds: by column name, and applicable to any table's cells."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Self

import numpy as np
import pandas as pd

from augfit.core.types import JsonObject
from augfit.table.cells import canonicalize_cell, deserialize_cell, serialize_cell
from augfit.table.columns import MISSING_CODE, CategoricalColumn, Column, NumericColumn, Values
from augfit.table.parsing import ValueFormat
from augfit.table.rules.checks import Check, ImplicationCheck, Mask, OrderingCheck, deserialize_check, serialize_check

# The code of any level that the check does not name.
OTHER_CODE = np.iinfo(np.int32).max

type CellEncoding = ValueFormat | Mapping[str, int]
"""The format of numbers, or the code of each level that a check names, by its canonical text."""


@dataclass(frozen=True)
class RuleGuard:
    column_names: Sequence[Hashable]
    encodings: Sequence[CellEncoding]
    check: Check

    @classmethod
    def from_check(cls, check: Check, column_names: Sequence[Hashable], columns: Sequence[Column]) -> Self:
        return cls(column_names, [_create_encoding(check, *entry) for entry in enumerate(columns)], check)

    def find_violations(self, get_cells: Callable[[Hashable], pd.Series]) -> Mask:
        return self.check.find_violations(
            list(map(_encode_cells, self.encodings, map(get_cells, self.column_names), strict=True))
        )

    def to_json(self) -> JsonObject:
        encodings = [
            {"format": asdict(encoding)} if isinstance(encoding, ValueFormat) else {"codes": dict(encoding)}
            for encoding in self.encodings
        ]
        names = list(map(serialize_cell, self.column_names))
        return {"columns": names, "encodings": encodings, "check": serialize_check(self.check)}

    @classmethod
    def from_json(cls, data: JsonObject) -> Self:
        encodings: list[CellEncoding] = [
            ValueFormat(**entry["format"])
            if "format" in entry
            else {k: int(v) for k, v in dict(entry["codes"]).items()}
            for entry in data["encodings"]
        ]
        names, check = list(map(deserialize_cell, data["columns"])), deserialize_check(data["check"])
        is_pairwise = isinstance(check, OrderingCheck | ImplicationCheck)
        if len(names) != len(encodings) or len(names) < 2 or (is_pairwise and len(names) > 2):
            raise ValueError(f"a rule has {len(names)} columns and {len(encodings)} encodings")
        return cls(names, encodings, check)


def _create_encoding(check: Check, position: int, column: Column) -> CellEncoding:
    if isinstance(column, NumericColumn):
        return column.value_format
    if isinstance(column, CategoricalColumn) and isinstance(check, OrderingCheck) and column.value_format:
        return column.value_format
    if isinstance(column, CategoricalColumn) and isinstance(check, ImplicationCheck):
        codes = [pair[position] for pair in check.conditions if pair[position] > MISSING_CODE]
        return {canonicalize_cell(column.levels[code - 1]): code for code in codes}
    return {}


def _encode_cells(encoding: CellEncoding, cells: pd.Series) -> Values:
    if isinstance(encoding, ValueFormat):
        return encoding.parse_cells(cells)
    codes, distinct_values = pd.factorize(cells)
    texts = map(canonicalize_cell, distinct_values.tolist())
    return np.array([*(encoding.get(text, OTHER_CODE) for text in texts), MISSING_CODE])[codes]
