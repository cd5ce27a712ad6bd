"""Rules that are tested row by row. Each check receives the values of its rule's columns, in order."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augfit.table.columns import Column, Values, decode_numbers, find_missing

type Mask = NDArray[np.bool_]

# Conditions on a cell. Any other condition is the code of a level.
IS_MISSING = 0
IS_PRESENT = -1


@dataclass(frozen=True)
class OrderingCheck:
    """The first column is at most the second, or less than it."""

    is_strict: bool

    def find_violations(self, values: Sequence[Values]) -> Mask:
        lower, upper = values
        return lower >= upper if self.is_strict else lower > upper


@dataclass(frozen=True)
class JointMissingnessCheck:
    """All of the columns are missing, or none is."""

    def find_violations(self, values: Sequence[Values]) -> Mask:
        is_missing = np.array(list(map(find_missing, values)))
        violations: Mask = (is_missing != is_missing[0]).any(axis=0)
        return violations


@dataclass(frozen=True)
class ImplicationCheck:
    """For each pair of conditions: if the first column meets the first, the second column meets the second."""

    conditions: Sequence[tuple[int, int]]

    def find_violations(self, values: Sequence[Values]) -> Mask:
        violations = np.zeros(len(values[0]), dtype=bool)
        for premise, conclusion in self.conditions:
            violations |= evaluate_condition(values[0], premise) & ~evaluate_condition(values[1], conclusion)
        return violations


type Check = OrderingCheck | JointMissingnessCheck | ImplicationCheck


def find_encoded_violations(check: Check, columns: Sequence[Column], values: Sequence[Values]) -> Mask:
    """Apply `check` to encoded columns. An ordering compares the numbers that levels stand for, not their codes."""
    return check.find_violations(
        list(map(decode_numbers, columns, values, strict=True)) if isinstance(check, OrderingCheck) else values
    )


def evaluate_condition(values: Values, condition: int) -> Mask:
    if condition == IS_MISSING:
        return find_missing(values)
    return ~find_missing(values) if condition == IS_PRESENT else np.equal(values, condition)


def serialize_check(check: Check) -> dict[str, Any]:
    if isinstance(check, ImplicationCheck):
        return {"conditions": [list(pair) for pair in check.conditions]}
    return asdict(check)


def deserialize_check(data: dict[str, Any]) -> Check:
    if "conditions" in data:
        return ImplicationCheck([(int(premise), int(conclusion)) for premise, conclusion in data["conditions"]])
    return OrderingCheck(bool(data["is_strict"])) if data else JointMissingnessCheck()
