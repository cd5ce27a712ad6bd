"""A user's table, encoded once, and the rows that can be assembled from its cells.

A new row is a vector of *donor indices*: for each column group (a column, or columns that are tied together), the
index of the real row that supplies its cells. The last entry is the source row, which supplies frozen, identifier and
constant columns.
"""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from augfit.core.types import IndexArray, Items
from augfit.table.column_inference import infer_column
from augfit.table.columns import Column, IgnoredColumn, Values
from augfit.table.containers import create_container
from augfit.table.rules.checks import find_encoded_violations
from augfit.table.rules.inference import infer_rules
from augfit.table.rules.one_hot import find_one_hot_groups
from augfit.table.rules.rule import Rule, RuleSource
from augfit.utils.errors import AugfitError

SOURCE = -1
"""The group of the columns that a new row takes from its source row."""
MAX_NAMES_IN_ERRORS = 30

type DonorIndices = NDArray[np.int32]
"""Shape (rows, column groups + 1)."""


@dataclass(frozen=True)
class ColumnConfig:
    """The column options of `Oversampler` and `perturbations`."""

    kinds: Mapping[Any, str] | None = None
    frozen: Iterable[Hashable] | None = None
    tied: Iterable[Iterable[Hashable]] | None = None
    infer_rules: bool = True
    ignored_rules: Iterable[str | Iterable[Hashable]] | None = None


class EncodedTable:
    """The types, encoded values, rules and groups of a table's columns."""

    def __init__(self, data: Items, config: ColumnConfig) -> None:
        self._container = create_container(data)
        self.names = self._container.column_names
        self.row_count = self._container.row_count
        kinds = {
            index: kind for name, kind in (config.kinds or {}).items() for index in self._find_columns([name], "kinds")
        }
        self.columns: list[Column] = []
        self.values: list[Values] = []
        for index, name in enumerate(self.names):
            column, values = infer_column(name, self._container.get_column(index), kinds.get(index))
            self.columns.append(column)
            self.values.append(values)

        self._one_hot_groups = find_one_hot_groups(self.columns, self.values)
        tied_groups = [self._find_columns(group, "tied") for group in config.tied or ()]
        if any(len(group) < 2 for group in tied_groups):
            raise AugfitError('tied must be a list of groups of two or more columns, such as [["city", "postcode"]].')
        self._enforced_rules = self._select_rules(config)
        self.rules = [rule for rule in self._enforced_rules if rule.is_significant]
        tied_groups += self._one_hot_groups + [list(rule.column_indices) for rule in self.rules if rule.check is None]
        self.column_groups = self._assign_groups(tied_groups, self._find_columns(config.frozen or (), "frozen"))
        self.group_count = int(self.column_groups.max()) + 1

    @cached_property
    def has_identifiers(self) -> bool:
        return any(column.kind == "identifier" for column in self.columns)

    @cached_property
    def has_source_features(self) -> bool:
        """Whether validators see any of the columns that a new row takes from its source row."""
        indices = np.flatnonzero(self.column_groups == SOURCE)
        return any(not isinstance(self.columns[index], IgnoredColumn) for index in indices)

    def create_copies(self, row_indices: IndexArray) -> DonorIndices:
        """Return the donor indices that reproduce real rows."""
        return np.repeat(row_indices.astype(np.int32)[:, None], self.group_count + 1, axis=1)

    def gather_values(self, donors: DonorIndices) -> list[Values]:
        """Return the encoded values of each column, for new rows."""
        return [values[donors[:, group]] for values, group in zip(self.values, self.column_groups, strict=True)]

    def assemble_rows(self, donors: DonorIndices, *, include_real_rows: bool = False) -> Items:
        """Return new rows in the user's own type, optionally after the real rows."""
        real_indices = np.arange(self.row_count if include_real_rows else 0)
        return self._container.assemble_rows(
            lambda index: np.concatenate([real_indices, donors[:, self.column_groups[index]]])
        )

    def enforce_rules(self, donors: DonorIndices) -> None:
        """Reset the columns of each violated rule to the source row, in place.

        A reset can violate another rule, so this repeats. It terminates, because the source row meets every rule.
        """
        pending = np.arange(len(donors))
        while len(pending):
            is_reset = np.zeros(len(pending), dtype=bool)
            for rule in self._enforced_rules:
                groups = self.column_groups[list(rule.column_indices)]
                if rule.check is None or (groups == groups[0]).all():
                    continue
                columns = [self.columns[index] for index in rule.column_indices]
                values = [
                    self.values[index][donors[pending, self.column_groups[index]]] for index in rule.column_indices
                ]
                is_violated = find_encoded_violations(rule.check, columns, values)
                rows = pending[is_violated]
                donors[rows[:, None], groups] = donors[rows, SOURCE:]
                is_reset |= is_violated
            pending = pending[is_reset]

    def describe_columns(self) -> pd.DataFrame:
        """Return each column's kind, whether new rows may change it, and its group (`unit`)."""
        one_hot = {index for group in self._one_hot_groups for index in group}
        kinds = ["one-hot" if index in one_hot else column.kind for index, column in enumerate(self.columns)]
        index = pd.Index(self.names, name="column", tupleize_cols=False)
        return pd.DataFrame({"kind": kinds, "changes": self.column_groups != SOURCE, "unit": self.column_groups}, index)

    def describe_rules(self) -> pd.DataFrame:
        rows = [
            (rule.text, rule.rule_type, tuple(self.names[index] for index in rule.column_indices))
            for rule in self.rules
        ]
        return pd.DataFrame(rows, columns=["rule", "type", "columns"])

    def _select_rules(self, config: ColumnConfig) -> list[Rule]:
        ignored = [config.ignored_rules] if isinstance(config.ignored_rules, str) else list(config.ignored_rules or ())
        if not config.infer_rules:
            if ignored:
                raise AugfitError("ignored_rules has no effect with infer_rules=False.")
            return []
        rules = infer_rules(RuleSource(list(map(str, self.names)), self.columns, self.values), self._one_hot_groups)
        columns_by_text = {rule.text: set(rule.column_indices) for rule in rules if rule.is_significant}
        for entry in ignored:
            if not isinstance(entry, str):
                columns = set(self._find_columns(entry, "ignored_rules"))
                rules = [rule for rule in rules if not columns.issuperset(rule.column_indices)]
            elif entry in columns_by_text:
                # An unlisted rule among the same columns could enforce the ignored one.
                columns = columns_by_text[entry]
                rules = [rule for rule in rules if rule.is_significant or not columns.issuperset(rule.column_indices)]
                rules = [rule for rule in rules if rule.text != entry]
            else:
                texts = list(columns_by_text)[:MAX_NAMES_IN_ERRORS]
                raise AugfitError(f"{entry!r} is not a rule of this table. Its rules: {texts}.")
        return rules

    def _assign_groups(self, tied_groups: list[list[int]], frozen: list[int]) -> IndexArray:
        groups = np.arange(len(self.names))
        for tied in tied_groups:
            groups[np.isin(groups, groups[tied])] = groups[tied[0]]
        ignored = [index for index, column in enumerate(self.columns) if isinstance(column, IgnoredColumn)]
        identifiers = [index for index in ignored if self.columns[index].kind == "identifier"]
        is_variable = ~np.isin(groups, groups[frozen + identifiers])
        is_variable &= np.isin(groups, np.delete(groups, ignored))
        groups[is_variable] = pd.factorize(groups[is_variable])[0]
        groups[~is_variable] = SOURCE
        return groups

    def _find_columns(self, names: Iterable[Hashable], option_name: str) -> list[int]:
        indices = []
        for name in [names] if isinstance(names, str) else names:
            matches = [index for index, column_name in enumerate(self.names) if column_name == name]
            if not matches:
                raise AugfitError(
                    f"{option_name} names {name!r}, which is not a column. "
                    f"The columns: {self.names[:MAX_NAMES_IN_ERRORS]}."
                )
            indices += matches
        return indices
