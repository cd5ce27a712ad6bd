"""Infer a column's kind from its name and cells."""

import re
from collections.abc import Hashable

import numpy as np
import pandas as pd

from augfit.table.columns import MISSING_CODE, CategoricalColumn, Column, IgnoredColumn, NumericColumn, Values
from augfit.table.parsing import INFERENCE_SAMPLE_SIZE, Numbers, ValueFormat, infer_stored_format, infer_text_format
from augfit.utils.errors import AugfitError

KINDS = ("categorical", "ordinal", "numeric", "date", "identifier", "constant")
MAX_ORDINAL_LEVELS = 12
MIN_IDENTIFIER_LEVELS = 30
# A model learns nothing from levels that occur less than twice on average.
MIN_IDENTIFIER_DISTINCT_FRACTION = 0.5
# Fewer numbered levels, such as "store 1" to "store 40", are usually informative categories.
MIN_NUMBERED_IDENTIFIER_LEVELS = 100
# Distinct integers are row numbers if random ones in their range would collide this often.
MIN_EXPECTED_COLLISIONS = 10

_ENTITIES = (
    "account|acct|card|claim|client|contract|cust|customer|invoice|member|order|patient|phone|policy|serial|user"
)
_IDENTIFIER_NAME = re.compile(rf"(^| )(id|uuid|guid|identifier|({_ENTITIES}) ?(id|key|no|nr|number|ref))$|^id ")
_WORD_BOUNDARY = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")
_OPAQUE_TEXT = re.compile(r"[0-9a-fA-F-]{12,}|\S+@\S+")
_NUMBERED_TEXT = re.compile(r"(\D+)\d+")


def infer_column(name: Hashable, cells: pd.Series, kind: str | None = None) -> tuple[Column, Values]:
    """Return the type of a column and its encoded cells. `kind`, one of `KINDS`, overrides the inference."""
    if kind is not None and kind not in KINDS:
        raise AugfitError(f"The kind of column {name!r} must be one of {', '.join(KINDS)}, not {kind!r}.")
    if kind == "constant":
        return _create_ignored_column(kind, cells)
    stored_format = infer_stored_format(cells)
    has_identifier_name = kind is None and _is_identifier_name(name)
    # Hashing a million distinct floats costs more than the rest of the job, so a sample decides plain numbers.
    if stored_format and not has_identifier_name and kind in (None, "numeric", "date"):
        numbers = stored_format.parse_cells(cells)
        sample = numbers[:INFERENCE_SAMPLE_SIZE]
        if kind or len(np.unique(sample[~np.isnan(sample)])) > MAX_ORDINAL_LEVELS:
            return _create_numeric_column(cells, stored_format, numbers, kind)
    try:
        codes, distinct_values = pd.factorize(cells)
    except TypeError, NotImplementedError:  # Lists, dictionaries and other nested cells have no hash.
        return _create_ignored_column("identifier", cells)
    levels = pd.Series(distinct_values)
    codes = (codes + 1).astype(np.min_scalar_type(len(levels)))
    present_count = int(np.count_nonzero(codes))
    if kind is None and (not present_count or (len(levels) == 1 and present_count == len(cells))):
        return _create_ignored_column("constant", cells)
    if kind == "identifier" or (has_identifier_name and len(levels) >= MIN_IDENTIFIER_LEVELS):
        return IgnoredColumn("identifier"), codes

    is_declared = isinstance(cells.dtype, pd.CategoricalDtype)
    plain_levels = levels.astype(object) if is_declared else levels
    value_format = None if kind == "categorical" else infer_stored_format(plain_levels) or infer_text_format(levels)
    level_numbers = np.append(np.nan, value_format.parse_cells(levels)) if value_format else None
    is_continuous = kind is None and not is_declared and len(levels) > MAX_ORDINAL_LEVELS
    if kind in ("numeric", "date") or is_continuous:
        if value_format and level_numbers is not None:
            return _create_numeric_column(cells, value_format, level_numbers[codes], kind)
        if kind:
            raise AugfitError(
                f"Column {name!r} cannot be read as {kind}: its values, such as {levels.head(3).tolist()}, do not "
                "share one unambiguous format. Convert it first, or leave it categorical."
            )
    if kind is None and _are_identifiers(levels, present_count):
        return IgnoredColumn("identifier"), codes
    level_ranks = _rank_levels(name, levels, level_numbers, kind)
    kind = "categorical" if level_ranks is None else "ordinal"
    return CategoricalColumn(kind, levels.tolist(), level_numbers, level_ranks, value_format), codes


def _rank_levels(name: Hashable, levels: pd.Series, level_numbers: Numbers | None, kind: str | None) -> Numbers | None:
    if kind == "categorical" or (kind is None and len(levels) <= 2):
        return None
    if isinstance(levels.dtype, pd.CategoricalDtype) and levels.cat.ordered:
        return np.append(np.nan, levels.cat.codes)
    if level_numbers is not None and (kind or len(levels) <= MAX_ORDINAL_LEVELS):
        return np.asarray(pd.Series(level_numbers).rank(), np.float64)
    if kind:
        raise AugfitError(f"Column {name!r} has no order. Make it an ordered categorical, or write it as numbers.")
    return None


def _create_numeric_column(
    cells: pd.Series, value_format: ValueFormat, numbers: Numbers, kind: str | None
) -> tuple[Column, Values]:
    if kind is None and value_format.value_type == "number" and _are_row_numbers(numbers):
        return _create_ignored_column("identifier", cells)
    return NumericColumn(value_format), numbers


def _create_ignored_column(kind: str, cells: pd.Series) -> tuple[Column, Values]:
    return IgnoredColumn(kind), np.broadcast_to(np.uint8(MISSING_CODE), len(cells))


def _is_identifier_name(name: Hashable) -> bool:
    return isinstance(name, str) and bool(_IDENTIFIER_NAME.search(_WORD_BOUNDARY.sub(" ", name).strip().lower()))


def _are_identifiers(levels: pd.Series, present_count: int) -> bool:
    if len(levels) >= max(MIN_IDENTIFIER_LEVELS, MIN_IDENTIFIER_DISTINCT_FRACTION * present_count):
        return True
    if len(levels) < MIN_NUMBERED_IDENTIFIER_LEVELS:
        return False
    texts = list(map(str, levels.iloc[:INFERENCE_SAMPLE_SIZE].tolist()))
    prefixes = {match[1] if match else None for match in map(_NUMBERED_TEXT.fullmatch, texts)}
    return (len(prefixes) == 1 and None not in prefixes) or all(map(_OPAQUE_TEXT.fullmatch, texts))


def _are_row_numbers(numbers: Numbers) -> bool:
    """Whether `numbers` are distinct integers that lie too densely to be distinct by chance."""
    sample = numbers[:INFERENCE_SAMPLE_SIZE]
    sample = sample[~np.isnan(sample)]
    if len(sample) < MIN_IDENTIFIER_LEVELS or (sample % 1).any() or len(np.unique(sample)) < len(sample):
        return False
    present = numbers[~np.isnan(numbers)]
    expected_collisions = len(present) ** 2 / (2 * np.ptp(present))
    return bool(expected_collisions >= MIN_EXPECTED_COLLISIONS and len(np.unique(present)) == len(present))
