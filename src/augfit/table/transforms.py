"""Column perturbations as transforms. Each writes only values that the column held when the transform was created."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Hashable, Iterable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from augfit.core.transform import Transform
from augfit.core.types import FloatArray, IndexArray, Items, JsonObject
from augfit.table.cells import convert_cell, deserialize_cell, serialize_cell
from augfit.table.column_inference import infer_column
from augfit.table.columns import Column, NumericColumn, Values
from augfit.table.containers import to_supported_dtype
from augfit.table.encoded_table import ColumnConfig, EncodedTable
from augfit.table.rows import to_pandas_frame
from augfit.table.rules.guard import RuleGuard
from augfit.utils.errors import AugfitError

MAX_STORED_VALUES = 256
DEFAULT_JITTER_FRACTION = 0.05
UNCHANGED = -1

type CellLookup = Callable[[Hashable], pd.Series]
"""From a column name to its current cells in the rows that are being transformed."""


class Perturbation(Transform, ABC):
    """Writes one row of `values` into the columns of the same names, unless that would violate a guard."""

    modality = "table"
    kind: ClassVar[str]
    needs_values = False
    """Whether `values` are to be replaced by those of the training rows."""

    def __init__(self, values: pd.DataFrame, guards: Sequence[RuleGuard] = ()) -> None:
        self.values = values.astype(object).where(values.notna(), None).reset_index(drop=True)
        self.columns: list[Hashable] = list(values.columns)
        self.guards = guards
        self.name = f"{self.kind} {' + '.join(map(str, self.columns))}"

    def select_values(
        self, get_cells: CellLookup, column_names: Container[Hashable], uniform: FloatArray
    ) -> IndexArray:
        """Return the index into `values` for each row, or `UNCHANGED`. The rows have the columns `column_names`."""
        selected = self._draw_values(get_cells, uniform)

        def get_new_cells(name: Hashable) -> pd.Series:
            return self.values[name].take(selected) if name in self.columns else get_cells(name)

        for guard in self.guards:
            if all(name in column_names for name in guard.column_names):
                selected = np.where(guard.find_violations(get_new_cells), UNCHANGED, selected)
        return selected

    def get_values(self, name: Hashable, template: object) -> list[object]:
        """Return the values for the column `name`, as text or typed like its cell `template` (None if unknown)."""
        key = (name, type(template))
        if key not in self._converted_values:
            values = self.values[name].tolist()
            is_mixed = len({isinstance(value, str) for value in values if value is not None}) > 1
            convert = partial(convert_cell, template=template)
            self._converted_values[key] = values if template is None or is_mixed else list(map(convert, values))
        return self._converted_values[key]

    def reset_state(self) -> Transform:
        """The values may include those of test rows, so each training fold supplies its own."""
        reset = copy.copy(self)
        reset.needs_values = True
        return reset

    def fit_values(self, frame: pd.DataFrame) -> Perturbation:
        """Return a transform of the same columns and guards, with the values of `frame`."""
        self.check_columns(frame)
        cells = frame[self.columns]
        indices = _space_evenly(self._sort_rows(cells))
        return self._with_values(cells.iloc[indices]).with_name(self.name) if len(indices) else self

    def check_columns(self, column_names: Container[Hashable]) -> None:
        for name in self.columns:
            if name not in column_names:
                raise AugfitError(f"The policy changes the column {name!r}, which these rows do not have.")

    def parameters(self) -> JsonObject:
        values = [list(map(serialize_cell, row)) for row in self.values.to_numpy().tolist()]
        rules = {"rules": [guard.to_json() for guard in self.guards]} if self.guards else {}
        return {"kind": self.kind, "columns": list(map(serialize_cell, self.columns)), "values": values, **rules}

    def __content_state__(self) -> object:
        return self.name, self.needs_values, self.parameters()

    @abstractmethod
    def _sort_rows(self, cells: pd.DataFrame) -> IndexArray:
        """Return the indices of the rows whose values may be stored, in the order of those values."""

    @abstractmethod
    def _with_values(self, values: pd.DataFrame) -> Perturbation: ...

    @abstractmethod
    def _draw_values(self, get_cells: CellLookup, uniform: FloatArray) -> IndexArray: ...

    @cached_property
    def _converted_values(self) -> dict[tuple[Hashable, type], list[object]]:
        return {}


class Swap(Perturbation):
    """Takes the value of a random row, of any class."""

    kind = "swap"

    def _sort_rows(self, cells: pd.DataFrame) -> IndexArray:
        return np.lexsort([infer_column(name, to_supported_dtype(column))[1] for name, column in cells.items()])

    def _with_values(self, values: pd.DataFrame) -> Perturbation:
        return Swap(values, self.guards)

    def _draw_values(self, get_cells: CellLookup, uniform: FloatArray) -> IndexArray:
        return (uniform * len(self.values)).astype(np.intp)


class QuantileJitter(Perturbation):
    """Moves a number or a date by at most `fraction` of the column's distribution. `values` are sorted quantiles."""

    kind = "nudge"

    def __init__(
        self, values: pd.DataFrame, guards: Sequence[RuleGuard] = (), fraction: float = DEFAULT_JITTER_FRACTION
    ) -> None:
        if not 0 <= fraction < np.inf:
            raise AugfitError(f"fraction must be finite and at least 0, not {fraction}.")
        super().__init__(values, guards)
        self.fraction = fraction

    def describe_magnitude(self) -> str:
        return f"{100 * self.fraction:g} percentiles"

    def scale_magnitude(self, factor: float) -> Transform:
        return QuantileJitter(self.values, self.guards, factor * self.fraction).with_name(self.name)

    def parameters(self) -> JsonObject:
        fraction = {} if self.fraction == DEFAULT_JITTER_FRACTION else {"fraction": self.fraction}
        return super().parameters() | fraction

    def _sort_rows(self, cells: pd.DataFrame) -> IndexArray:
        return _sort_present(self._encoded_quantiles[0].encode_cells(to_supported_dtype(cells.iloc[:, 0])))

    def _with_values(self, values: pd.DataFrame) -> Perturbation:
        return QuantileJitter(values, self.guards, self.fraction)

    def _draw_values(self, get_cells: CellLookup, uniform: FloatArray) -> IndexArray:
        if not self.fraction:
            return np.full(len(uniform), UNCHANGED)
        column, quantiles = self._encoded_quantiles
        numbers = column.encode_cells(get_cells(self.columns[0]))
        ranks = (np.searchsorted(quantiles, numbers, "left") + np.searchsorted(quantiles, numbers, "right") - 1) / 2
        max_offset = max(1, self.fraction * len(quantiles))
        new_ranks = np.rint(ranks + (2 * uniform - 1) * max_offset).clip(0, len(quantiles) - 1)
        return np.where(np.isnan(numbers), UNCHANGED, new_ranks).astype(np.intp)

    @cached_property
    def _encoded_quantiles(self) -> tuple[Column, Values]:
        return infer_column(self.columns[0], self.values.iloc[:, 0], "numeric")


def perturbations(
    frame: Items,
    *,
    kinds: Mapping[Any, str] | None = None,
    frozen: Iterable[Hashable] | None = None,
    tied: Iterable[Iterable[Hashable]] | None = None,
    infer_rules: bool = True,
    ignored_rules: Iterable[str | Iterable[Hashable]] | None = None,
) -> list[Transform]:
    """Return a "swap COLUMN" transform for each column group, and a "nudge COLUMN" for each number or date.

    Identifiers, constants and `frozen` columns get none. The transforms keep the rules that hold in every row of
    `frame`: a step that would violate one leaves the row unchanged.

    Args:
        frame: A pandas, Polars or PyArrow frame, or a list of rows.
        kinds: {column: kind}, which overrides the inference.
        frozen: Columns that never change.
        tied: Groups of columns that take their cells from one row.
        infer_rules: Whether to find and keep rules between columns.
        ignored_rules: Rules not to keep, each as its text or as a list of columns.

    Example:
        >>> policy = af.learn(frame, labels, transforms=af.table.perturbations(frame, frozen=["country"]))
    """
    frame = to_pandas_frame(frame)
    table = EncodedTable(frame, ColumnConfig(kinds, frozen, tied, infer_rules, ignored_rules))
    transforms: list[Transform] = []
    for group in range(table.group_count):
        indices = np.flatnonzero(table.column_groups == group)
        guards = _create_guards(table, group)
        # Evenly spaced rows of the sorted column keep each value's proportion.
        order = np.lexsort([table.values[index] for index in indices])
        transforms.append(Swap(frame.iloc[_space_evenly(order), indices], guards))
        if len(indices) == 1 and isinstance(table.columns[indices[0]], NumericColumn):
            present = _sort_present(table.values[indices[0]])
            if len(present):
                transforms.append(QuantileJitter(frame.iloc[_space_evenly(present), indices], guards))
    return transforms


def load_perturbation(parameters: JsonObject) -> Perturbation:
    """Invert `Perturbation.parameters`."""
    names = pd.Index(list(map(deserialize_cell, parameters["columns"])), dtype=object, tupleize_cols=False)
    rows = [list(map(deserialize_cell, row)) for row in parameters["values"]]
    if not rows or not len(names) or names.has_duplicates or any(len(row) != len(names) for row in rows):
        raise ValueError("a column perturbation needs distinct columns, and rows of one value for each")
    values = pd.DataFrame(rows, columns=names, dtype=object)
    guards = list(map(RuleGuard.from_json, parameters.get("rules", [])))
    if parameters["kind"] == Swap.kind:
        return Swap(values, guards)
    if parameters["kind"] == QuantileJitter.kind:
        return QuantileJitter(values, guards, parameters.get("fraction", DEFAULT_JITTER_FRACTION))
    raise ValueError(f"{parameters['kind']!r} is not a column perturbation")


def _create_guards(table: EncodedTable, group: int) -> list[RuleGuard]:
    guards = []
    for rule in table.rules:
        groups = set(table.column_groups[list(rule.column_indices)].tolist())
        if rule.check is not None and group in groups and len(groups) > 1:
            names = [table.names[index] for index in rule.column_indices]
            guards.append(RuleGuard.from_check(rule.check, names, [table.columns[i] for i in rule.column_indices]))
    return guards


def _sort_present(numbers: Values) -> IndexArray:
    """Return the indices of the numbers that are not NaN, in ascending order of the numbers."""
    return np.argsort(numbers, kind="stable")[: np.count_nonzero(~np.isnan(numbers))]


def _space_evenly(indices: IndexArray) -> IndexArray:
    count = min(len(indices), MAX_STORED_VALUES)
    return indices[((np.arange(count) + 0.5) * len(indices) / count).astype(np.intp)]
