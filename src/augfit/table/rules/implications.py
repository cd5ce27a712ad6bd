"""Find values that are missing together, and single values of one column that decide another column."""

import hashlib
from collections import defaultdict

import numpy as np

from augfit.table.columns import CategoricalColumn, find_missing
from augfit.table.rules.checks import (
    IS_MISSING,
    IS_PRESENT,
    ImplicationCheck,
    JointMissingnessCheck,
    evaluate_condition,
)
from augfit.table.rules.rule import MAX_CHECKS_PER_TYPE, MIN_EVIDENCE, Rule, RuleSource

# The commonest conditions are searched, at a cost that is quadratic in their number.
MAX_CONDITIONS = 600
MAX_LEVELS_PER_COLUMN = 30
# Each candidate costs a pass over all rows. Those with the most evidence are verified.
MAX_CANDIDATES = 2000
# One row with several missing values is no pattern.
MIN_JOINTLY_MISSING_ROWS = 2


def find_joint_missingness(source: RuleSource) -> list[Rule]:
    groups = defaultdict(list)
    for index in source.feature_indices:
        is_missing = find_missing(source.values[index])
        if np.count_nonzero(is_missing) >= MIN_JOINTLY_MISSING_ROWS:
            groups[hashlib.sha256(np.packbits(is_missing).data).digest()].append(index)
    return [
        Rule(
            "missing together",
            f"{', '.join(source.names[index] for index in group)} are missing together",
            tuple(group),
            JointMissingnessCheck(),
        )
        for group in groups.values()
        if len(group) > 1
    ]


def find_implications(source: RuleSource) -> list[Rule]:
    """Return rules such as "if plan is 'none', fee is missing", one for each ordered pair of columns."""
    conditions = _list_conditions(source)
    if not conditions:
        return []
    samples = {index: source.get_sample(index) for index in source.feature_indices}
    indicators = np.array([evaluate_condition(samples[index], code) for index, code in conditions], dtype=np.float32)
    joint_counts = indicators @ indicators.T
    counts = joint_counts.diagonal()
    evidence = np.outer(counts, np.log(indicators.shape[1] / counts))
    column_indices, codes = np.array(conditions).T
    is_candidate = (joint_counts == counts[:, None]) & (evidence >= MIN_EVIDENCE)
    is_candidate &= column_indices[:, None] != column_indices
    # Presence implying presence is the contrapositive of a rule on missing values.
    is_candidate &= ~np.outer(codes == IS_PRESENT, codes == IS_PRESENT)
    pairs = np.argwhere(is_candidate)[np.argsort(-evidence[is_candidate], kind="stable")[:MAX_CANDIDATES]]

    verified = defaultdict(list)
    candidates = [(conditions[first], conditions[second]) for first, second in pairs.tolist()]
    for (first, premise), (second, conclusion) in candidates:
        if not source.find_violations(ImplicationCheck([(premise, conclusion)]), (first, second)).any():
            verified[first, second].append((premise, conclusion))
        if len(verified) == MAX_CHECKS_PER_TYPE:
            break
    return [_create_rule(source, pair, implications) for pair, implications in verified.items()]


def _list_conditions(source: RuleSource) -> list[tuple[int, int]]:
    """Return (column index, condition) pairs that some sample rows meet."""
    counts = {}
    for index in source.feature_indices:
        values = source.get_sample(index)
        missing_count = np.count_nonzero(find_missing(values))
        if 0 < missing_count < len(values):
            counts[index, IS_MISSING] = counts[index, IS_PRESENT] = len(values)
        if isinstance(source.columns[index], CategoricalColumn):
            level_counts = np.bincount(values)
            level_counts[IS_MISSING] = 0
            codes = np.argsort(-level_counts, kind="stable")[:MAX_LEVELS_PER_COLUMN].tolist()
            counts |= {(index, code): level_counts[code] for code in codes if level_counts[code]}
    return sorted(counts, key=lambda condition: -counts[condition])[:MAX_CONDITIONS]


def _create_rule(source: RuleSource, pair: tuple[int, int], implications: list[tuple[int, int]]) -> Rule:
    premise, conclusion = (
        _format_condition(source, *condition) for condition in zip(pair, implications[0], strict=True)
    )
    remainder = f" (and {len(implications) - 1} more such values)" if len(implications) > 1 else ""
    return Rule("implication", f"if {premise}, {conclusion}{remainder}", pair, ImplicationCheck(implications))


def _format_condition(source: RuleSource, index: int, condition: int) -> str:
    column = source.columns[index]
    if condition in (IS_MISSING, IS_PRESENT) or not isinstance(column, CategoricalColumn):
        return f"{source.names[index]} is {'missing' if condition == IS_MISSING else 'present'}"
    return f"{source.names[index]} is {column.levels[condition - 1]}"
