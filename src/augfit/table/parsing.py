"""Parse numbers and dates, whether stored as such or as text. Output cells always keep their original format."""

import re
import unicodedata
import warnings
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import infer_dtype
from pandas.tseries.api import guess_datetime_format

type Numbers = NDArray[np.float64]
type ValueType = Literal["number", "date", "duration"]

INFERENCE_SAMPLE_SIZE = 2000
# A few notes among many values, such as "unknown" or "<0.5", are read as missing and leave the column its type.
MAX_UNPARSABLE_VALUES = 5
MAX_UNPARSABLE_FRACTION = 0.05
DATE_GUESS_COUNT = 20
CALENDAR_FIELDS = ("day_of_week", "month", "day", "hour")
# The seconds from 1970 at which nanosecond timestamps overflow.
MAX_CALENDAR_SECONDS = 9e9
MISSING_MARKERS = {
    *("", "?", "-", ".", "na", "n/a", "nan", "none", "null", "nat", "inf", "-inf", "infinity", "-infinity"),
    *("#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"),
}
# Other words before an integer mark a code or a name, as in "CUST 17".
CURRENCY_WORDS = {
    *("usd", "eur", "gbp", "jpy", "cny", "rmb", "inr", "chf", "cad", "aud", "nzd", "sek", "nok", "dkk", "pln", "czk"),
    *("huf", "brl", "mxn", "zar", "krw", "sgd", "hkd", "aed", "rub", "idr", "kr", "rs", "rp", "rm", "zł", "fr"),
}
_STORED_TYPES: dict[str, ValueType] = {
    **dict.fromkeys(["integer", "floating", "mixed-integer-float", "decimal"], "number"),
    **dict.fromkeys(["date", "datetime"], "date"),
    "timedelta": "duration",
}
_AMOUNT = re.compile(
    r"(?P<prefix>\D{0,8}?)(?P<digits>[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?)(?P<suffix>(?:[^\d@]{1,12}(?:(?<=m)[23])?)?)"
)
_GROUP_SEPARATOR = re.compile(r"(?<=\d)[ '\u2019](?=\d{3}(?!\d))")
# By decimal mark. A leading zero marks a code, not a number.
_DIGIT_PATTERNS = {
    ".": re.compile(r"(?:(?:0|[1-9]\d*|[1-9]\d{0,2}(?:,\d{2,3})*,\d{3})(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"),
    ",": re.compile(r"(?:0|[1-9]\d*|[1-9]\d{0,2}(?:\.\d{3})+)(?:,\d+)?"),
}
_DATE = re.compile(r"\d[-/. ]+\w+[-/., ]+\d|\d, \d{4}")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


@dataclass(frozen=True)
class ValueFormat:
    """How a column's cells map to floats. Dates and durations become seconds."""

    value_type: ValueType
    decimal_mark: str = "."
    date_format: str | None = None
    unit: str = ""
    """The word before or after the numbers. A cell with another one is unparsable."""

    def parse_cells(self, cells: pd.Series) -> Numbers:
        """Return one float for each cell, with NaN for a missing, infinite or unparsable one."""
        if isinstance(cells.dtype, pd.CategoricalDtype):
            cells = cells.astype(object)
        if self.value_type == "duration":
            return _to_floats(pd.to_timedelta(cells, errors="coerce").dt.total_seconds())
        if self.value_type == "date":
            date_format = None if infer_stored_format(cells) else self.date_format or "ISO8601"
            dates = pd.to_datetime(cells, format=date_format, errors="coerce", utc=True)
            return _to_floats((dates - pd.Timestamp(0, tz="UTC").as_unit("s")).dt.total_seconds())
        if infer_stored_format(cells):
            return _to_floats(cells)
        codes, distinct_values = pd.factorize(cells)
        return _to_floats(pd.Series([*map(self._parse_number, distinct_values.tolist()), np.nan]))[codes]

    def _parse_number(self, cell: object) -> float:
        if self.decimal_mark == "." or not isinstance(cell, str):
            try:
                return float(cell)  # type: ignore[arg-type]
            except TypeError, ValueError:
                pass
        amount = _split_amount(_normalize_text(cell))
        if amount is None or amount.unit not in (self.unit, ""):
            return np.nan
        if not _DIGIT_PATTERNS[self.decimal_mark].fullmatch(amount.digits):
            return np.nan
        thousands_mark = "," if self.decimal_mark == "." else "."
        magnitude = float(amount.digits.replace(thousands_mark, "").replace(",", "."))
        return -magnitude if amount.is_negative else magnitude


@dataclass(frozen=True)
class _Amount:
    digits: str
    is_negative: bool
    prefix: str
    suffix: str

    @property
    def unit(self) -> str:
        return self.prefix + self.suffix


def infer_stored_format(cells: pd.Series) -> ValueFormat | None:
    """Return the format of a column that stores numbers, dates or durations as such, or None."""
    if cells.dtype.kind in "iuf":
        return ValueFormat("number")
    if cells.dtype.kind in "mM":
        return ValueFormat("date" if cells.dtype.kind == "M" else "duration")
    if cells.dtype != object and not isinstance(cells.dtype, pd.ArrowDtype):
        return None
    value_type = _STORED_TYPES.get(infer_dtype(cells))
    return ValueFormat(value_type) if value_type else None


def infer_text_format(distinct_values: pd.Series) -> ValueFormat | None:
    """Return the one unambiguous format of numbers or dates that `distinct_values` are written in, or None."""
    texts = map(_normalize_text, distinct_values.iloc[:INFERENCE_SAMPLE_SIZE].tolist())
    present = [text for text in texts if text.lower() not in MISSING_MARKERS]
    tolerance = min(MAX_UNPARSABLE_VALUES, int(MAX_UNPARSABLE_FRACTION * len(present)))
    with_digits = [text for text in present if any(map(str.isdigit, text))]
    tolerance -= len(present) - len(with_digits)
    if not with_digits or tolerance < 0:
        return None
    return _infer_date_format(with_digits) or _infer_number_format(with_digits, tolerance)


def extract_calendar_field(seconds: Numbers, field: str) -> Numbers:
    """Return one of `CALENDAR_FIELDS` for parsed dates, in UTC."""
    dates = pd.to_datetime(np.where(np.abs(seconds) < MAX_CALENDAR_SECONDS, seconds, np.nan), unit="s")
    return np.asarray(getattr(dates, field), dtype=np.float64)


def _infer_number_format(texts: list[str], tolerance: int) -> ValueFormat | None:
    amounts = [amount for amount in map(_split_amount, texts) if amount is not None]
    units = pd.Series([(amount.prefix, amount.suffix) for amount in amounts if amount.prefix or amount.suffix])
    # A unit on a minority of the values is a note ("12O") or a part of a code ("V12").
    has_unit = len(units) > len(amounts) / 2
    unit = units.value_counts().index[0] if has_unit else ("", "")
    amounts = [amount for amount in amounts if (amount.prefix, amount.suffix) in (unit, ("", ""))]
    if len(texts) - len(amounts) > tolerance:
        return None
    if unit[0] and unit[0] not in CURRENCY_WORDS and all(amount.digits.isdigit() for amount in amounts):
        return None
    for decimal_mark, pattern in _DIGIT_PATTERNS.items():
        if all(pattern.fullmatch(amount.digits) for amount in amounts):
            return ValueFormat("number", decimal_mark, unit="".join(unit))
    return None


def _infer_date_format(texts: list[str]) -> ValueFormat | None:
    if not all(map(_DATE.search, texts)):
        return None
    if all(map(_ISO_DATE.match, texts)):
        date_formats: set[str | None] = {"ISO8601"}
    else:
        orders = [False] if texts[0][:4].isdigit() else [False, True]
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            date_formats = {guess_datetime_format(text, order) for text in texts[:DATE_GUESS_COUNT] for order in orders}
    candidates = [ValueFormat("date", date_format=date_format) for date_format in date_formats if date_format]
    matches = [candidate for candidate in candidates if not np.isnan(candidate.parse_cells(pd.Series(texts))).any()]
    return matches[0] if len(matches) == 1 else None


def _split_amount(text: str) -> _Amount | None:
    """Split text such as "-$1,200", "(300.00)" or "12 kg" into its sign, digits and unit."""
    match = _AMOUNT.fullmatch(_GROUP_SEPARATOR.sub("", text.replace("\N{MINUS SIGN}", "-")))
    if match is None or {"<", ">"} & set(match["prefix"]):
        return None
    prefix, suffix = match["prefix"], match["suffix"]
    is_negative = "-" in prefix or suffix == "-" or ("(" in prefix and ")" in suffix)
    # "2 days" has the unit of "1 day".
    return _Amount(match["digits"], is_negative, _extract_unit(prefix), _extract_unit(suffix).removesuffix("s"))


def _extract_unit(affix: str) -> str:
    """Return the unit in `affix`. Currency symbols and percent signs are not compared, so they count as none."""
    if any(unicodedata.category(character) == "Sc" for character in affix):
        return ""
    return affix.strip(" ()+-.%").casefold()


def _normalize_text(cell: object) -> str:
    return unicodedata.normalize("NFKC", str(cell)).strip()


def _to_floats(values: pd.Series) -> Numbers:
    if values.dtype.kind not in "iuf":
        values = pd.to_numeric(values.astype(object), errors="coerce")
    numbers = values.to_numpy(np.float64, na_value=np.nan)
    is_infinite = np.isinf(numbers)
    return np.where(is_infinite, np.nan, numbers) if is_infinite.any() else numbers
