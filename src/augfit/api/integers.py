"""Parses integer keywords."""

from numbers import Integral

from augfit.utils.errors import AugfitError

_MAX_INTEGER = 2**62  # Seeds are offset by fold and round, and must still fit in 64 bits.


def parse_integer(name: str, value: object, minimum: int) -> int:
    """Return `value` as a Python int, or raise AugfitError naming the keyword `name`."""
    if not isinstance(value, Integral) or not minimum <= int(value) <= _MAX_INTEGER:
        raise AugfitError(f"{name} must be an integer from {minimum} to 2**62, not {value!r}.")
    return int(value)
