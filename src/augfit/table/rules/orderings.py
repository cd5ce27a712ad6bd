"""Find pairs of columns of which one is never greater than the other."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from augfit.table.columns import NumericColumn
from augfit.table.rules.checks import OrderingCheck
from augfit.table.rules.rule import (
    MAX_CHECKS_PER_TYPE,
    MAX_INSIGNIFICANT_CHECKS_PER_TYPE,
    MIN_EVIDENCE,
    Rule,
    RuleSource,
)

SCREENING_ROWS = 64
# A sparse column is zero in most screening rows, so the rows of its largest values are screened too.
LARGEST_SCREENING_ROWS = 8
# Bounds the time on wide tables of cumulative or duplicate columns, where most pairs are ordered.
MAX_CANDIDATES = 5000
# Columns of a few small counts are often ordered by chance, so independent ones must break the rule this often.
MIN_EXPECTED_DISCRETE_VIOLATIONS = 5


def find_orderings(source: RuleSource) -> list[Rule]:
    """Return the orderings that swapped cells could violate, the likeliest to be violated first."""
    indices = [index for index in source.feature_indices if source.columns[index].value_type is not None]
    indices.sort(key=source.is_flag)  # Flags come last, so that they cannot exhaust MAX_CANDIDATES.
    if len(indices) < 2:
        return []
    sample = np.array([source.get_sample_numbers(index) for index in indices])
    sorted_columns = [np.sort(numbers[~np.isnan(numbers)]) for numbers in sample]
    candidates: dict[bool, list[tuple[float, tuple[int, int]]]] = {True: [], False: []}
    for lower, upper in islice(_screen_pairs(source, indices, sample), MAX_CANDIDATES):
        complete_count = np.count_nonzero(~np.isnan(sample[lower] + sample[upper]))
        if not complete_count:
            continue
        smaller_counts = np.searchsorted(sorted_columns[upper], sorted_columns[lower])
        expected_violations = complete_count * smaller_counts.mean() / len(sorted_columns[upper])
        pair = (indices[lower], indices[upper])
        candidates[_is_significant(source, pair, expected_violations)].append((expected_violations, pair))

    rules = []
    for is_significant, max_count in ((True, MAX_CHECKS_PER_TYPE), (False, MAX_INSIGNIFICANT_CHECKS_PER_TYPE)):
        for _, pair in sorted(candidates[is_significant], reverse=True)[:max_count]:
            for operator, check in (("<", OrderingCheck(is_strict=True)), ("<=", OrderingCheck(is_strict=False))):
                if not source.find_violations(check, pair).any():
                    text = f"{source.names[pair[0]]} {operator} {source.names[pair[1]]}"
                    rules.append(Rule("ordering", text, pair, check, is_significant))
                    break
    return rules


def _is_significant(source: RuleSource, pair: tuple[int, int], expected_violations: float) -> bool:
    if all(isinstance(source.columns[index], NumericColumn) for index in pair):
        return True
    if all(map(source.is_flag, pair)):  # An implication states the same rule.
        return False
    return expected_violations >= (MIN_EVIDENCE if any(map(source.is_flag, pair)) else MIN_EXPECTED_DISCRETE_VIOLATIONS)


def _screen_pairs(
    source: RuleSource, indices: list[int], sample: np.ndarray[tuple[int, int], np.dtype[np.float64]]
) -> Iterator[tuple[int, int]]:
    """Yield the (lower, upper) rows of `sample` that are ordered, and whose ranges overlap."""
    minima = np.array([np.fmin.reduce(source.get_numbers(index)) for index in indices])
    maxima = np.array([np.fmax.reduce(source.get_numbers(index)) for index in indices])
    value_types = np.array([source.columns[index].value_type for index in indices])
    screening = sample[:, :: max(1, sample.shape[1] // SCREENING_ROWS)]
    for lower in range(len(indices)):
        is_candidate = (value_types == value_types[lower]) & (minima < maxima[lower])
        is_candidate &= ~(screening[lower] > screening).any(axis=1)
        largest_rows = np.argsort(-sample[lower])[:LARGEST_SCREENING_ROWS]
        is_candidate &= ~(sample[lower, largest_rows] > sample[:, largest_rows]).any(axis=1)
        is_candidate[lower] = False
        for upper in np.flatnonzero(is_candidate).tolist():
            if not (sample[lower] > sample[upper]).any():
                yield lower, upper
