"""Find functional dependencies: one column's value decides another's."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.cluster.hierarchy import DisjointSet

from augfit.core.types import IndexArray
from augfit.table.columns import MISSING_CODE, CategoricalColumn, Column, NumericColumn, Values, find_missing
from augfit.table.parsing import CALENDAR_FIELDS, Numbers, extract_calendar_field
from augfit.table.rules.checks import ImplicationCheck
from augfit.table.rules.rule import MAX_INSIGNIFICANT_CHECKS_PER_TYPE, MIN_EVIDENCE, Rule, RuleSource

SCREENING_ROWS = 100
# A column that is a step function of another has at least this many rows for each step.
MIN_ROWS_PER_STEP = 5
# Beyond this many rules, pairs that earlier rules already tie are skipped, since their number can be quadratic.
MAX_REDUNDANT_RULES = 50
# A checked dependency costs one comparison for each level. With many levels, insignificant ones are mostly chance.
MAX_CHECKED_LEVELS = 30

type _Candidate = tuple[int, int, Callable[[Values, Values], bool], bool]
"""The determinant, the dependent column, the test of their values in all rows, and whether it is significant."""


def find_dependencies(source: RuleSource) -> list[Rule]:
    """Return a rule for each pair of columns of which one is a function of the other, where both are present."""
    dependents = source.feature_indices
    if not dependents:
        return []
    codes = np.column_stack([_factorize_values(source.get_sample(index)) for index in dependents])
    rules: list[Rule] = []
    tied_columns = DisjointSet(range(len(source.columns)))
    insignificant_pairs = []
    candidates = chain(_propose_lookups(source, codes), _propose_monotonic(source, codes))
    for determinant, dependent, verify, is_significant in candidates:
        is_redundant = len(rules) >= MAX_REDUNDANT_RULES and tied_columns.connected(determinant, dependent)
        if determinant == dependent or is_redundant:
            continue
        pair = (determinant, dependent)
        if not is_significant:
            if all(_has_few_levels(source.columns[index]) for index in pair):
                insignificant_pairs.append(pair)
        elif verify(source.values[determinant], source.values[dependent]):
            rules.append(Rule("dependency", _format_dependency(source, pair), pair))
            tied_columns.merge(*pair)
    return [*rules, *_create_checked_rules(source, insignificant_pairs[:MAX_INSIGNIFICANT_CHECKS_PER_TYPE])]


def _has_few_levels(column: Column) -> bool:
    return isinstance(column, CategoricalColumn) and len(column.levels) <= MAX_CHECKED_LEVELS


def _format_dependency(source: RuleSource, pair: tuple[int, int]) -> str:
    return " determines ".join(source.names[index] for index in pair)


def _create_checked_rules(source: RuleSource, pairs: list[tuple[int, int]]) -> Iterator[Rule]:
    """Yield insignificant dependencies as checks, since tying every such pair would leave few columns to swap."""
    for pair in pairs:
        outputs_by_input = dict(zip(*(source.get_sample(index).tolist() for index in pair), strict=True))
        outputs_by_input.pop(MISSING_CODE, None)
        check = ImplicationCheck(list(outputs_by_input.items()))
        if not source.find_violations(check, pair).any():
            yield Rule("dependency", _format_dependency(source, pair), pair, check, is_significant=False)


def _propose_lookups(source: RuleSource, codes: IndexArray) -> Iterator[_Candidate]:
    """Yield the dependencies on a column whose values, or their calendar fields, repeat."""
    identifiers = [index for index, column in enumerate(source.columns) if column.kind == "identifier"]
    for determinant in [*identifiers, *source.feature_indices]:
        for field in _list_fields(source, determinant):
            keys = _factorize_values(_extract_field(source.get_sample(determinant), field))
            for candidate, is_significant in _screen_repeated_keys(keys, codes):
                yield determinant, source.feature_indices[candidate], partial(_is_function, field=field), is_significant


def _screen_repeated_keys(keys: IndexArray, codes: IndexArray) -> Iterator[tuple[int, bool]]:
    """Yield the columns of `codes` that agree in all rows with equal `keys`, and whether that is beyond chance."""
    first_rows = np.empty(keys.max() + 1, dtype=np.intp)
    first_rows[keys[::-1]] = np.arange(len(keys))[::-1]
    rows = np.flatnonzero((first_rows[keys] != np.arange(len(keys))) & (keys != MISSING_CODE))
    if not len(rows):
        return
    screening_rows = rows[:: max(1, len(rows) // SCREENING_ROWS)]
    has_conflict = _find_conflicts(codes[screening_rows], codes[first_rows[keys[screening_rows]]]).any(axis=0)
    for candidate in np.flatnonzero(~has_conflict).tolist():
        column = codes[:, candidate]
        repeats, originals = column[rows], column[first_rows[keys[rows]]]
        if _find_conflicts(repeats, originals).any():
            continue
        matches = repeats[(repeats == originals) & (repeats != MISSING_CODE)]
        # Frequencies among the rows that have a key: a column that is constant there depends on its presence only.
        counts = np.bincount(column[keys != MISSING_CODE])
        evidence = np.log(counts[1:].sum() / counts[matches]).sum()
        yield candidate, bool(evidence >= MIN_EVIDENCE) and _has_several_values(matches)


def _has_several_values(matches: IndexArray) -> bool:
    """Whether the repeats show more than one value. Many repeats of a nearly constant column prove nothing."""
    return bool(len(np.unique(matches)) > 1)


def _find_conflicts(first: IndexArray, second: IndexArray) -> NDArray[np.bool_]:
    conflicts: NDArray[np.bool_] = (first != second) & (first != MISSING_CODE) & (second != MISSING_CODE)
    return conflicts


def _propose_monotonic(source: RuleSource, codes: IndexArray) -> Iterator[_Candidate]:
    """Yield bins, roundings, logarithms and other functions of a numeric column whose values need not repeat."""
    indices = source.feature_indices
    step = max(1, len(codes) // (MIN_ROWS_PER_STEP * SCREENING_ROWS))
    codes = codes[::step]
    is_numeric = np.array([isinstance(source.columns[index], NumericColumn) for index in indices])
    numbers = np.column_stack([source.get_sample(index)[::step] for index in indices]).astype(np.float64)
    level_counts = np.array([len(np.unique(column)) for column in codes.T])
    for position in np.flatnonzero(is_numeric).tolist():
        order = np.argsort(numbers[:, position], kind="stable")[: np.count_nonzero(codes[:, position])]
        differences = np.diff(numbers[order], axis=0)
        rises = np.count_nonzero(differences > 0, axis=0)
        falls = np.count_nonzero(differences < 0, axis=0)
        is_monotonic = is_numeric & (np.minimum(rises, falls) == 0) & (rises + falls >= MIN_EVIDENCE)
        is_binned = (rises + falls < level_counts) & (level_counts * MIN_ROWS_PER_STEP <= len(order)) & ~is_numeric
        for candidate in np.flatnonzero(is_monotonic | is_binned).tolist():
            yield indices[position], indices[candidate], _is_monotonic_function, True


def _is_monotonic_function(inputs: Numbers, outputs: Values) -> bool:
    is_complete = ~(find_missing(inputs) | find_missing(outputs))
    inputs, outputs = inputs[is_complete], outputs[is_complete]
    ordered = outputs[np.argsort(inputs, kind="stable")]
    if outputs.dtype.kind == "f":
        differences = np.diff(ordered)
        is_monotonic = (differences >= 0).all() or (differences <= 0).all()
    else:
        counts = np.unique_counts(outputs).counts
        is_contiguous = np.count_nonzero(ordered[1:] != ordered[:-1]) == len(counts) - 1
        is_monotonic = is_contiguous and (counts * np.log(len(outputs) / counts)).sum() >= 2 * MIN_EVIDENCE
    return bool(is_monotonic) and _is_function(inputs, outputs)


def _is_function(inputs: Values, outputs: Values, field: str | None = None) -> bool:
    inputs = _extract_field(inputs, field)
    is_complete = ~(find_missing(inputs) | find_missing(outputs))
    keys, distinct_keys = pd.factorize(inputs[is_complete])
    outputs = outputs[is_complete]
    output_by_key = np.empty(len(distinct_keys), dtype=outputs.dtype)
    output_by_key[keys] = outputs
    return bool((output_by_key[keys] == outputs).all())


def _list_fields(source: RuleSource, index: int) -> list[str | None]:
    """Return None for the column's own value, and the calendar fields of a date."""
    column = source.columns[index]
    return [None, *CALENDAR_FIELDS] if isinstance(column, NumericColumn) and column.value_type == "date" else [None]


def _extract_field(values: Values, field: str | None) -> Values:
    return values if field is None else extract_calendar_field(values, field)


def _factorize_values(values: Values) -> IndexArray:
    return pd.factorize(values)[0] + 1 if values.dtype.kind == "f" else values.astype(np.intp)
