"""Find the columns of one-hot encodings."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from augfit.table.cells import canonicalize_cell
from augfit.table.columns import CategoricalColumn, Column, Values


def find_one_hot_groups(columns: Sequence[Column], values: Sequence[Values]) -> list[list[int]]:
    """Return runs of adjacent 0/1 columns that exclude each other.

    A run ends once every row has its 1. With a dropped level that never happens, and the run continues while a column
    excludes its predecessor. That can merge two groups, which costs variety, but it cannot split one.
    """
    groups: list[list[int]] = []
    previous = totals = None
    for index, (column, codes) in enumerate(zip(columns, values, strict=True)):
        if column.kind == "constant":  # Possibly a level that no row has.
            continue
        is_one = _get_indicator(column, codes)
        if is_one is not None:
            if previous is None or totals is None or (previous & is_one).any() or (totals == 1).all():
                groups.append([])
                totals = np.zeros(len(is_one), dtype=np.uint16)
            groups[-1].append(index)
            totals[is_one] += 1
        previous = is_one
    return [group for group in groups if len(group) > 1]


def _get_indicator(column: Column, codes: Values) -> NDArray[np.bool_] | None:
    if not isinstance(column, CategoricalColumn) or len(column.levels) != 2:
        return None
    texts = list(map(canonicalize_cell, column.levels))
    return np.equal(codes, texts.index("1") + 1) if sorted(texts) == ["0", "1"] else None
