"""A brute-force search for rules between columns. It shares no code with augfit, so that it can audit its rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import combinations, permutations

import numpy as np
import pandas as pd

RULE_TYPES = ["product", "sum", "ordering", "dependency", "missing"]
SCREENING_ROWS = 40
# Amounts are rounded to two decimals.
ROUNDING_TOLERANCE = 0.011
# A relation that only this few rows exercise is no evidence of a rule.
MIN_SUPPORTING_ROWS = 10


@dataclass(frozen=True)
class Rule:
    rule_type: str
    text: str
    find_violations: Callable[[pd.DataFrame], pd.Series]


def find_rules(frame: pd.DataFrame) -> list[Rule]:
    """Return the rules that hold in every row of `frame`."""
    frame = frame.loc[:, frame.nunique(dropna=False) > 1]
    numbers = frame.select_dtypes("number").astype(float)
    candidates = [
        *_propose_arithmetic(numbers),
        *_propose_multiples(numbers),
        *_propose_orderings(numbers),
        *_propose_dependencies(frame),
        *_propose_missingness(frame),
    ]
    return [rule for rule in candidates if not rule.find_violations(frame).any()]


def _propose_arithmetic(numbers: pd.DataFrame) -> Iterator[Rule]:
    """Yield `result = first + second` and `result = first * second`, which include differences and ratios."""
    names, values = numbers.columns, numbers.to_numpy().T
    screening = values[:, :: max(1, len(numbers) // SCREENING_ROWS)]
    for rule_type, symbol, operator in [("sum", "+", np.add), ("product", "*", np.multiply)]:
        for first, second in combinations(range(len(names)), 2):
            errors = np.abs(screening - operator(screening[first], screening[second]))
            for result in np.flatnonzero(~(errors > ROUNDING_TOLERANCE).any(axis=1)):
                # A result that nearly always equals an operand, or is zero, shows no arithmetic.
                trivial_results = [values[first], values[second], 0]
                support = min((np.abs(values[result] - other) > ROUNDING_TOLERANCE).sum() for other in trivial_results)
                if support >= MIN_SUPPORTING_ROWS:
                    columns = names[[result, first, second]]
                    text = f"{columns[0]} = {columns[1]} {symbol} {columns[2]}"
                    yield Rule(rule_type, text, partial(_find_arithmetic_violations, operator, *columns))


def _find_arithmetic_violations(operator, result, first, second, rows):
    return (rows[result] - operator(rows[first], rows[second])).abs() > ROUNDING_TOLERANCE


def _propose_multiples(numbers: pd.DataFrame) -> Iterator[Rule]:
    """Yield `result = rate * operand`."""
    for operand, result in combinations(numbers.columns[numbers.nunique() >= MIN_SUPPORTING_ROWS], 2):
        is_complete = numbers[operand].notna() & numbers[result].notna()
        if total := numbers[operand][is_complete].sum():
            rate = numbers[result][is_complete].sum() / total
            text = f"{result} = {rate:.3g} * {operand}"
            yield Rule("product", text, partial(_find_multiple_violations, rate, result, operand))


def _find_multiple_violations(rate, result, operand, rows):
    return (rows[result] - rate * rows[operand]).abs() > ROUNDING_TOLERANCE


def _propose_orderings(numbers: pd.DataFrame) -> Iterator[Rule]:
    """Yield `lower <= upper`, for columns whose ranges overlap."""
    columns = {name: cells.to_numpy() for name, cells in numbers.items()}
    minima, maxima = numbers.min(), numbers.max()
    for lower, upper in permutations(columns, 2):
        if (columns[lower] > columns[upper]).any() or maxima[lower] <= minima[upper]:
            continue
        if (columns[lower] <= columns[upper]).sum() >= MIN_SUPPORTING_ROWS:
            yield Rule("ordering", f"{lower} <= {upper}", partial(_find_ordering_violations, lower, upper))


def _find_ordering_violations(lower, upper, rows):
    return rows[lower] > rows[upper]


def _propose_dependencies(frame: pd.DataFrame) -> Iterator[Rule]:
    """Yield `determinant determines dependent`, for rows that have both."""
    for determinant in frame:
        groups = frame.groupby(determinant)
        if frame[determinant].count() - groups.ngroups < MIN_SUPPORTING_ROWS:
            continue
        for dependent in frame.columns.drop(determinant)[groups.nunique().max() == 1]:
            find_violations = partial(_find_dependency_violations, groups[dependent].first(), determinant, dependent)
            yield Rule("dependency", f"{determinant} determines {dependent}", find_violations)


def _find_dependency_violations(lookup, determinant, dependent, rows):
    expected = rows[determinant].map(lookup)
    return expected.notna() & rows[dependent].notna() & (rows[dependent] != expected)


def _propose_missingness(frame: pd.DataFrame) -> Iterator[Rule]:
    """Yield `if first is missing, so is second`. Columns that are missing together give both directions."""
    for first, second in permutations(frame.columns[frame.isna().sum() >= MIN_SUPPORTING_ROWS], 2):
        yield Rule(
            "missing", f"if {first} is missing, so is {second}", partial(_find_missing_violations, first, second)
        )


def _find_missing_violations(first, second, rows):
    return rows[first].isna() & rows[second].notna()
