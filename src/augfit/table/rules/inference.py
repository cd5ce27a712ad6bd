"""Infer all the rules of a table."""

from augfit.table.rules.dependencies import find_dependencies
from augfit.table.rules.derived_columns import find_derived_columns
from augfit.table.rules.implications import find_implications, find_joint_missingness
from augfit.table.rules.orderings import find_orderings
from augfit.table.rules.rule import Rule, RuleSource
from augfit.utils.parallel import limit_blas_threads


def infer_rules(source: RuleSource, tied_groups: list[list[int]]) -> list[Rule]:
    """Return the rules that hold in every row, except those that `tied_groups` or an earlier rule already enforce."""
    with limit_blas_threads():
        candidates = [
            *find_derived_columns(source),
            *find_dependencies(source),
            *find_joint_missingness(source),
            *find_orderings(source),
            *find_implications(source),
        ]
    # For each column, the sets of columns that are taken from one real row together with it.
    tied_sets: list[list[set[int]]] = [[] for _ in source.columns]
    for group in tied_groups:
        for index in group:
            tied_sets[index].append(set(group))
    rules = []
    for rule in candidates:
        columns = set(rule.column_indices)
        if any(columns <= tied_set for tied_set in tied_sets[rule.column_indices[0]]):
            continue
        rules.append(rule)
        if rule.check is None:
            for index in columns:
                tied_sets[index].append(columns)
    return rules
