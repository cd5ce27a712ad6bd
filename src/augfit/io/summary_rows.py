"""Find the rows of a table that are not examples: repeated headers, totals and means."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from augfit.core.types import FloatArray, IndexArray

_SUMMARY_PATTERN = (
    r"(?:(?:grand|sub)[ -]?)?(?:totals?|totale|totaal|totalt|sum|summe|summa|gesamt|gesamtsumme|итого|合计|合計"
    r"|average|avg|mean)(?:\W.{0,30})?|.{0,30}\stotal"
)
_MAX_SUMMARY_CANDIDATES = 200
"""A word such as "total" in more rows than this is a value of its column."""
_MIN_SUMMED_VALUES = 3
"""With fewer nonzero values, one equals the sum of the others by coincidence."""
_PROBE_ROW_COUNT = 1000
_SUM_TOLERANCE = 1e-4


def _get_text_columns(frame: pd.DataFrame) -> list[pd.Series]:
    return [column for _, column in frame.items() if _may_contain_text(column)]


def _may_contain_text(column: pd.Series) -> bool:
    if isinstance(column.dtype, pd.ArrowDtype):
        return column.dtype.type is str
    return column.dtype == object or isinstance(column.dtype, pd.StringDtype)


def _to_text(column: pd.Series) -> pd.Series:
    if column.dtype == object:
        column = column.map(lambda cell: cell if isinstance(cell, str) and cell.isprintable() else "")
    return column.astype("string[pyarrow]").fillna("").str.strip().str.lstrip("\ufeff").str.lower()


def find_repeated_headers(frame: pd.DataFrame) -> NDArray[np.bool_]:
    """Return which rows repeat the column names, as in concatenated files."""
    is_header = np.zeros(len(frame), bool)
    columns = _get_text_columns(frame)
    if len(columns) < frame.shape[1]:
        return is_header
    candidates = np.arange(len(frame))
    for column in columns:
        is_name = _to_text(column.iloc[candidates]) == str(column.name).strip().lower()
        candidates = candidates[is_name.to_numpy(bool)]
    is_header[candidates] = True
    return is_header


def find_summary_rows(frame: pd.DataFrame, is_header: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Find rows of totals or means. A word alone is not enough, since "total" can be a class."""
    has_word = np.zeros(len(frame), bool)
    for column in _get_text_columns(frame):
        matches = _to_text(column).str.fullmatch(_SUMMARY_PATTERN).to_numpy(bool)
        if matches.sum() <= min(_MAX_SUMMARY_CANDIDATES, len(frame) / _MIN_SUMMED_VALUES):
            has_word |= matches
    is_candidate = has_word.copy()
    is_candidate[-1] = True
    is_summary = np.zeros(len(frame), bool)
    is_data = ~is_candidate & ~is_header
    is_missing = frame.isna().to_numpy(bool)
    is_always_filled = ~is_missing[is_data].any(axis=0)
    candidates = np.flatnonzero(is_candidate & ~is_header)
    is_data[-1] = not has_word[-1] and not is_header[-1]
    match_counts = np.zeros(len(candidates), int)
    for _, column in frame.items():
        match_counts += _match_aggregates(column, candidates, is_data, has_word)
    last_data_index = np.flatnonzero(is_data).max(initial=-1)
    for index, match_count in zip(candidates, match_counts, strict=True):
        has_gap = bool((is_missing[index] & is_always_filled).any())
        if has_word[index]:
            is_summary[index] = match_count > 0 or (has_gap and index > last_data_index)
        else:
            is_summary[index] = match_count > 1 or (match_count > 0 and has_gap)
    return is_summary


def _match_aggregates(
    column: pd.Series, candidates: IndexArray, is_data: NDArray[np.bool_], has_word: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """Return, for each candidate row, whether its cell is the sum (or, beside a word, the mean) of the data rows."""
    matches = np.zeros(len(candidates), bool)
    candidate_values = _parse_numbers(column.iloc[candidates])
    if np.isnan(candidate_values).all():
        return matches
    if not has_word.any() and len(column) > _PROBE_ROW_COUNT:
        probe = _parse_numbers(column.iloc[:_PROBE_ROW_COUNT])
        # Most large tables end in an ordinary row, which is evident without parsing the whole column.
        if not (probe < 0).any() and np.nansum(probe) > 2 * np.nanmax(candidate_values):
            return matches
    values = _parse_numbers(column)
    section_start = 0
    for candidate_index, index in enumerate(candidates):
        is_summed = is_data & np.isfinite(values)
        is_summed[index] = False
        section = values[section_start:index][is_summed[section_start:index]]
        section_start = index + 1
        for summed in (values[is_summed], section):
            if np.count_nonzero(summed) < _MIN_SUMMED_VALUES:
                continue
            # A mean is evidence only where no data row has the same value, as in a constant column.
            is_mean_plausible = has_word[index] and values[index] not in summed and index >= is_data.sum()
            aggregates = [summed.sum(), summed.mean()] if is_mean_plausible else [summed.sum()]
            matches[candidate_index] |= (
                values[index] != 0 and np.isclose(aggregates, values[index], _SUM_TOLERANCE).any()
            )
    return matches


def _parse_numbers(column: pd.Series) -> FloatArray:
    if column.dtype.kind in "iuf":
        return column.to_numpy(np.float64, na_value=np.nan)
    if not _may_contain_text(column):
        return np.full(len(column), np.nan)
    if column.dtype == object:
        column = column.map(lambda cell: str(cell) if isinstance(cell, int | float) else cell)
    text = _to_text(column).str.replace(r"[\s$€£]", "", regex=True)
    has_decimal_comma = text.str.contains(r",\d{1,2}$").any()
    text = text.str.replace(".", "").str.replace(",", ".") if has_decimal_comma else text.str.replace(",", "")
    is_number = text.str.fullmatch(r"-?\d{1,30}(?:\.\d+)?").to_numpy(bool)
    return text.where(is_number).astype("float64[pyarrow]").to_numpy(np.float64, na_value=np.nan)
