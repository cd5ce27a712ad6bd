"""Single cells: their canonical text, their JSON form, and their conversion to a column's type."""

import datetime
import functools
import math
import re
import uuid
from collections.abc import Callable, Mapping
from decimal import Decimal
from numbers import Integral, Real

import numpy as np
import pandas as pd

from augfit.table.parsing import ValueFormat

_PLAIN_NUMBER = re.compile(r"[-+]?(?:0|[1-9]\d{0,99})(?P<fraction>(?:\.\d*)?(?:[eE][-+]?\d+)?)")
_BOOLEAN_TEXTS = {"true": True, "false": False, "1": True, "0": False}
_TEXT_CACHE_SIZE = 4096

# Cell types that JSON lacks are saved as {tag: text}. The order matters, because a datetime is also a date.
_TAGGED_TYPES: dict[str, tuple[type, Callable[[str], object]]] = {
    "datetime": (datetime.datetime, pd.Timestamp),
    "date": (datetime.date, datetime.date.fromisoformat),
    "time": (datetime.time, datetime.time.fromisoformat),
    "timedelta": (datetime.timedelta, pd.Timedelta),
    "decimal": (Decimal, Decimal),
    "float": (float, float),
    "complex": (complex, complex),
    "uuid": (uuid.UUID, uuid.UUID),
}


def canonicalize_cell(cell: object) -> str:
    """Return text that is equal for one value in any dtype: 1, 1.0, True and "1" agree. Missing values give ""."""
    if isinstance(cell, str):
        return _canonicalize_text(cell)
    if isinstance(cell, list | tuple | np.ndarray):
        return repr([canonicalize_cell(element) for element in list(cell)])
    if isinstance(cell, Mapping):
        return repr(sorted((str(key), canonicalize_cell(value)) for key, value in cell.items()))
    if is_missing(cell):
        return ""
    if isinstance(cell, datetime.timedelta | np.timedelta64):
        return str(pd.Timedelta(cell))
    if isinstance(cell, Integral | np.bool_):
        return str(int(cell))
    if isinstance(cell, Real | Decimal):
        number = float(cell)
        # Single precision, so that a float32 column agrees with its float64 or text form.
        return str(int(number)) if number.is_integer() else f"{np.float32(number):.7g}"
    if isinstance(cell, datetime.date | np.datetime64):
        timestamp = pd.Timestamp(cell)
        return str(timestamp.tz_convert(None) if timestamp.tzinfo else timestamp)
    return str(cell)


@functools.lru_cache(_TEXT_CACHE_SIZE)
def _canonicalize_text(text: str) -> str:
    if match := _PLAIN_NUMBER.fullmatch(text):
        return canonicalize_cell(float(text) if match["fraction"] else int(text))
    if text.lower() in _BOOLEAN_TEXTS:
        return canonicalize_cell(_BOOLEAN_TEXTS[text.lower()])
    if text[4:5] == "-":
        try:
            return canonicalize_cell(datetime.datetime.fromisoformat(text))
        except ValueError:
            pass
    return str(text)


def is_missing(cell: object) -> bool:
    return pd.isna(cell) is True


def convert_cell(cell: object, template: object) -> object:
    """Return `cell` as text if `template` is text, and parsed if `template` is a boolean, a number or a date.

    A policy that was learned on a CSV file stores text, and is applied to typed columns too, or the reverse.
    """
    if cell is None or isinstance(cell, str) == isinstance(template, str):
        return cell
    if not isinstance(cell, str):
        return str(cell)
    if isinstance(template, bool | np.bool_):
        return _BOOLEAN_TEXTS.get(cell.lower(), cell)
    try:
        if isinstance(template, datetime.date):
            timestamp = pd.Timestamp(cell)
            return timestamp if isinstance(template, datetime.datetime) else timestamp.date()
        if isinstance(template, Real | Decimal):
            return _parse_number(cell, template)
    except ValueError, ArithmeticError:
        pass
    return cell


def _parse_number(text: str, template: Real | Decimal) -> object:
    if isinstance(template, Decimal):
        return Decimal(text)
    if isinstance(template, Integral) and text.lstrip("-").isdigit():
        return int(text)
    number = float(ValueFormat("number").parse_cells(pd.Series([text]))[0])
    if math.isnan(number):
        return None
    return int(number) if isinstance(template, Integral) and number.is_integer() else number


def serialize_cell(cell: object) -> object:
    """Return `cell` as JSON data."""
    if isinstance(cell, np.generic):
        cell = cell.item()
    if isinstance(cell, float) and math.isfinite(cell):
        return cell
    if isinstance(cell, bytes):
        return {"bytes": cell.hex()}
    if isinstance(cell, pd.Interval):
        return {"interval": [serialize_cell(cell.left), serialize_cell(cell.right), cell.closed]}
    if isinstance(cell, pd.Period):
        return {"period": [str(cell.start_time), cell.freqstr]}
    if isinstance(cell, tuple):
        return {"tuple": list(map(serialize_cell, cell))}
    tags = (tag for tag, (cell_type, _) in _TAGGED_TYPES.items() if isinstance(cell, cell_type))
    return next(({tag: str(cell)} for tag in tags), cell)


def deserialize_cell(data: object) -> object:
    """Invert `serialize_cell`. Raises ValueError for data that it cannot have returned."""
    match data:
        case None | str() | int() | float():
            return data
        case {"bytes": str(text)}:
            return bytes.fromhex(text)
        case {"interval": [left, right, closed]}:
            return pd.Interval(deserialize_cell(left), deserialize_cell(right), closed)  # type: ignore[type-var]
        case {"period": [start, frequency]}:
            return pd.Period(start, frequency)
        case {"tuple": list(elements)} | list(elements):
            return tuple(map(deserialize_cell, elements))
        case dict() if len(data) == 1 and data.keys() <= _TAGGED_TYPES.keys():
            [(tag, text)] = data.items()
            return _TAGGED_TYPES[tag][1](text)
    raise ValueError(f"{data!r} is not a table cell")
