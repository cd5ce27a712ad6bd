"""Converts a pandas or Polars Series to a list of items and back, by position."""

import numpy as np

from augfit.core.types import Item, Items


def is_series(value: object) -> bool:
    return hasattr(value, "to_list") and any(base.__name__ == "Series" for base in type(value).__mro__)


def create_series(items: list[Item], template: Items) -> Items:
    """Return `items` in a Series with the name, index and dtype of `template`."""
    # A categorical dtype has no code for an edited value.
    is_categorical = str(template.dtype).lower().startswith(("categor", "enum"))
    dtype = None if is_categorical else template.dtype
    if not hasattr(template, "iloc"):
        return type(template)(template.name, items, dtype=dtype)
    values = np.fromiter(items, object, len(items))
    return type(template)(values, index=template.index, name=template.name, dtype=dtype)
