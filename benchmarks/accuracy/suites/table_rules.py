"""How many new rows violate a rule that every training row keeps, by an independent search for rules."""

import functools
import warnings
from itertools import product

import numpy as np

import augfit as af
from benchmarks.accuracy.rule_checker import RULE_TYPES, find_rules
from benchmarks.accuracy.suites.tables import format_table
from benchmarks.accuracy.table_data import TABLE_NAMES, load_split, load_table

SPLITS = [("mlc_churn", "all"), *((name, "scarce") for name in TABLE_NAMES)]
OVERSAMPLERS = {"infer_rules=False": {"infer_rules": False}, "default": {}, "gaussian": {"method": "gaussian"}}
CATEGORIES = [f"{rule_type}, {status}" for status in ["confirmed", "chance"] for rule_type in RULE_TYPES]


def list_cells():
    return [
        {"dataset": dataset, "regime": regime, "method": method, "seed": 0}
        for (dataset, regime), method in product(SPLITS, OVERSAMPLERS)
    ]


@functools.cache
def load_rules(data_directory, dataset, regime, seed):
    """Return the training rows, their labels, and their rules. A rule is confirmed if the whole table keeps it."""
    frame, y = load_table(data_directory, dataset)
    X = frame
    if regime != "all":
        split = load_split(data_directory, dataset, regime, seed)
        X, y = split.X, split.y
    return X, y, [(rule, not rule.find_violations(frame).any()) for rule in find_rules(X)]


def run_cell(cell, context):
    X, y, rules = load_rules(context.data_directory, cell["dataset"], cell["regime"], cell["seed"])
    sampler = af.table.Oversampler(random_state=cell["seed"], **OVERSAMPLERS[cell["method"]])
    with warnings.catch_warnings(action="ignore", category=af.table.SeparabilityWarning):
        new_rows = sampler.fit_resample(X, y)[0].iloc[len(X) :]
    counts = {name: 0 for category in CATEGORIES for name in (category, f"{category}, violated")}
    is_violating = np.zeros(len(new_rows), bool)
    for rule, is_confirmed in rules:
        violations = rule.find_violations(new_rows).to_numpy()
        category = f"{rule.rule_type}, {'confirmed' if is_confirmed else 'chance'}"
        counts[category] += 1
        if violations.any():
            counts[f"{category}, violated"] += 1
        if is_confirmed:
            is_violating |= violations
    return counts | {"new_rows": len(new_rows), "violating_rows": int(is_violating.sum())}


def summarize(records):
    sections = []
    for regime, part in records.groupby("regime"):
        groups = part.groupby("method", sort=False)
        table = groups[[f"{name}, violated" for name in CATEGORIES]].sum().set_axis(CATEGORIES, axis=1).T.map(str)
        table.insert(0, "rules", groups[CATEGORIES].sum().iloc[0].map(str))
        table = table[table["rules"] != "0"]
        totals = groups[["violating_rows", "new_rows"]].sum()
        sections.append(f"## {regime}: violated rules\n\n{format_table(table)}\n\n{format_table(totals.map(str))}")
    return "\n\n".join(sections)
