"""Parsing of keyword values, which come from a call or from a policy file and so may have any type."""

import numpy as np


def parse_numbers(value: object, dtype_kinds: str = "iuf") -> list[float]:
    """Return a finite number, or a flat sequence of them, as a list. Return an empty list for any other value."""
    try:
        numbers = np.atleast_1d(np.asarray(value))
    except ValueError:  # A ragged sequence.
        return []
    if numbers.ndim != 1 or numbers.dtype.kind not in dtype_kinds or not np.isfinite(numbers).all():
        return []
    return [float(number) for number in numbers]
