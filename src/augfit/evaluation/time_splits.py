"""Time-ordered splits of a table whose rows are in any order."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from augfit.core.types import FloatArray, IndexArray
from augfit.table.parsing import infer_stored_format, infer_text_format
from augfit.utils.errors import AugfitError


@dataclass(frozen=True)
class TimeColumnSplit:
    """Cuts the rows into `fold_count + 1` periods by `column`, and tests on each after training on the earlier ones.

    Rows with equal times are in the same period.
    """

    column: str
    fold_count: int

    def get_times(self, frame: pd.DataFrame) -> FloatArray:
        names = [str(name) for name in frame.columns]
        if self.column not in names:
            raise AugfitError(f"The time column {self.column!r} is not among the features: {', '.join(names)}.")
        cells = frame.iloc[:, names.index(self.column)]
        times = _parse_times(cells)
        invalid_rows = np.flatnonzero(~np.isfinite(times))
        if len(invalid_rows):
            raise AugfitError(
                f"The time column {self.column!r} needs a date or a number in every row, "
                f"but row {invalid_rows[0]} holds {cells.iloc[invalid_rows[0]]!r}."
            )
        return times

    def split(
        self, X: pd.DataFrame, y: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Iterator[tuple[IndexArray, IndexArray]]:
        times = self.get_times(X)
        fractions = np.arange(1, self.fold_count + 1) / (self.fold_count + 1)
        periods = np.searchsorted(np.quantile(times, fractions, method="lower"), times)
        later_periods = np.unique(periods)[1:]
        if not len(later_periods):
            raise AugfitError(f"The time column {self.column!r} has too few distinct values to split on.")
        for period in later_periods:
            yield np.flatnonzero(periods < period), np.flatnonzero(periods == period)


def _parse_times(cells: pd.Series) -> FloatArray:
    value_format = infer_stored_format(cells) or infer_text_format(cells.dropna().drop_duplicates())
    return np.full(len(cells), np.nan) if value_format is None else value_format.parse_cells(cells)
