"""Find columns that are computed from others: weighted sums, products, ratios and sums of products.

A product is a linear relation between logarithms, so one sparse regression finds all of them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from augfit.table.parsing import Numbers
from augfit.table.rules.rule import Rule, RuleSource
from augfit.table.rules.sparse_regression import find_linear_relations

MAX_REGRESSION_ROWS = 1000
# Pairwise products are terms of a sum only in tables with at most this many numeric columns.
MAX_COLUMNS_FOR_PRODUCTS = 25
# Derived values are rounded, so they may deviate by this fraction of the column's mean absolute deviation...
RELATIVE_TOLERANCE = 0.05
# ...or by a little more than half of the step between adjacent values.
ROUNDING_TOLERANCE = 0.6
MIN_ROUNDED_LEVELS = 12
# A few terms fit a column exactly if it is constant in all but a few rows.
MIN_VARYING_ROWS_PER_TERM = 3
COEFFICIENT_DIGITS = 3


@dataclass(frozen=True)
class _Term:
    """`offset + sign * (the product of the columns)`: a column, a product of two, or a factor such as `1 - rate`."""

    column_indices: tuple[int, ...]
    offset: int = 0
    sign: Literal[1, -1] = 1

    def compute_values(self, numbers: dict[int, Numbers]) -> Numbers:
        product: Numbers = np.prod([numbers[index] for index in self.column_indices], axis=0)
        return self.offset + self.sign * product

    def format_expression(self, names: Sequence[str]) -> str:
        product = " * ".join(names[index] for index in self.column_indices)
        return f"({self.offset} {'+' if self.sign > 0 else '-'} {product})" if self.offset else product


def find_derived_columns(source: RuleSource) -> list[Rule]:
    indices = [index for index in source.feature_indices if source.columns[index].value_type is not None]
    step = max(1, len(source.sample_indices) // MAX_REGRESSION_ROWS)
    sample = {index: source.get_sample_numbers(index)[::step] for index in indices}
    # Flags may be terms of a sum. Relations that decide a flag are one-hot groups or dependencies.
    targets = [index for index in indices if not source.is_flag(index)]
    if not targets or len(indices) < 2:
        return []
    factors = [index for index in targets if source.columns[index].value_type != "date"]
    searches = [([_Term((index,)) for index in indices], False)]
    searches.append(([term for index in factors for term in _list_factors(index, sample[index])], True))
    multipliers = [index for index in indices if source.columns[index].value_type != "date"]
    if len(multipliers) <= MAX_COLUMNS_FOR_PRODUCTS:
        searches.append((searches[0][0] + [_Term(pair) for pair in combinations(multipliers, 2)], False))

    rules: list[Rule] = []
    for terms, is_logarithmic in searches:
        for target, predictors in _propose_relations(sample, terms, targets, is_logarithmic):
            columns = {*target.column_indices, *(index for term in predictors for index in term.column_indices)}
            if any(columns.issubset(rule.column_indices) for rule in rules):
                continue
            if text := _verify_relation(source, target, predictors, is_logarithmic):
                rules.append(Rule("derived", text, tuple(sorted(columns))))
    return rules


def _list_factors(index: int, numbers: Numbers) -> list[_Term]:
    """Return the column, and for a rate or a percentage also the factors of a surcharge and a discount."""
    terms = [_Term((index,))]
    whole = next((whole for whole in (1, 100) if not (np.abs(numbers) > whole).any()), None)
    return terms if whole is None else [*terms, _Term((index,), whole), _Term((index,), whole, -1)]


def _propose_relations(
    sample: dict[int, Numbers], terms: list[_Term], targets: list[int], is_logarithmic: bool
) -> Iterator[tuple[_Term, list[_Term]]]:
    if len(terms) < 2:
        return
    design = _compute_design(sample, terms, is_logarithmic)
    positions = {term: position for position, term in enumerate(terms)}
    # A term holds one or two columns.
    term_columns = np.array([(term.column_indices[0], term.column_indices[-1]) for term in terms])
    # Derived columns usually follow their inputs, so the last column of a relation is taken as its result.
    excluded = {
        positions[_Term((index,))]: (term_columns == index).any(axis=1)
        for index in reversed(targets)
        if _Term((index,)) in positions
    }
    for position, predictors in find_linear_relations(design, excluded):
        yield terms[position], [terms[predictor] for predictor in predictors]


def _compute_design(numbers: dict[int, Numbers], terms: list[_Term], is_logarithmic: bool) -> NDArray[np.float64]:
    """Return a matrix of shape (rows, terms), with NaN where a term is missing or has no logarithm."""
    with np.errstate(all="ignore"):
        design = np.column_stack([term.compute_values(numbers) for term in terms])
        if is_logarithmic:
            design = np.log(np.abs(design))
    return np.where(np.isfinite(design), design, np.nan)


def _verify_relation(source: RuleSource, target: _Term, predictors: list[_Term], is_logarithmic: bool) -> str | None:
    """Fit the relation on all rows. Return its formula if every row agrees with it up to rounding."""
    terms = [target, *predictors]
    numbers = {index: source.get_numbers(index) for term in terms for index in term.column_indices}
    design = _compute_design(numbers, terms, is_logarithmic)
    design = design[~np.isnan(design).any(axis=1)]
    observed = np.exp(design[:, 0]) if is_logarithmic else design[:, 0]
    if np.count_nonzero(observed != np.median(observed)) < MIN_VARYING_ROWS_PER_TERM * len(predictors):
        return None
    # Rounding errors are relatively large in small products, which therefore get less weight.
    weights = observed if is_logarithmic else np.ones(len(design))
    means = np.average(design, axis=0, weights=weights**2)
    centered = design - means
    scales = np.abs(centered[:, 1:]).max(axis=0)
    weighted = centered * weights[:, None]
    coefficients = np.linalg.lstsq(weighted[:, 1:] / scales, weighted[:, 0])[0] / scales
    fitted = means[0] + centered[:, 1:] @ coefficients
    error = np.abs(observed - (np.exp(fitted) if is_logarithmic else fitted)).max()

    tolerance = RELATIVE_TOLERANCE * float(np.abs(observed - np.median(observed)).mean())
    levels = np.unique(observed)
    if len(levels) >= MIN_ROUNDED_LEVELS:
        tolerance = max(tolerance, ROUNDING_TOLERANCE * float(np.diff(levels).min()))
    if not error <= tolerance:
        return None
    intercept = means[0] - means[1:] @ coefficients
    expressions = [term.format_expression(source.names) for term in predictors]
    if is_logarithmic:
        formula = _format_product(expressions, coefficients, np.exp(intercept))
    else:
        formula = _format_sum(expressions, coefficients, intercept if abs(intercept) > tolerance else 0)
    return f"{target.format_expression(source.names)} = {formula}"


def _format_sum(expressions: list[str], coefficients: Numbers, intercept: float) -> str:
    summands = [
        f"{'-' if coefficient < 0 else '+'} {_format_factor(abs(coefficient))}{expression}"
        for coefficient, expression in zip(coefficients.tolist(), expressions, strict=True)
    ]
    if intercept:
        summands.append(f"{'-' if intercept < 0 else '+'} {abs(intercept):.{COEFFICIENT_DIGITS}g}")
    return " ".join(sorted(summands, key=lambda summand: summand[0])).removeprefix("+ ")


def _format_product(expressions: list[str], exponents: Numbers, factor: float) -> str:
    factors = []
    for exponent, expression in zip(exponents.round(2).tolist(), expressions, strict=True):
        power = expression if abs(exponent) == 1 else f"{expression}^{abs(exponent):g}"
        factors.append(f"{'/' if exponent < 0 else '*'} {power}")
    formula = " ".join([f"{factor:.{COEFFICIENT_DIGITS}g}", *sorted(factors, key=lambda text: text[0])])
    return formula.removeprefix("1 * ")


def _format_factor(coefficient: float) -> str:
    text = f"{coefficient:.{COEFFICIENT_DIGITS}g}"
    return "" if text == "1" else f"{text} * "
