"""Read the columns of any type of table, and assemble more rows of the same type.

New rows consist of the cells of real rows, so dtypes and formats never need to be converted back.
"""

from collections.abc import Callable, Hashable
from typing import Protocol

import narwhals as nw
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from augfit.core.types import IndexArray, Items
from augfit.utils.errors import AugfitError

MAX_CELLS = 2_000_000_000

type DonorLookup = Callable[[int], NDArray[np.integer]]
"""From a column index to the real row that supplies each output row's cell."""


class Container(Protocol):
    """A snapshot of the user's table."""

    column_names: list[Hashable]
    row_count: int

    def get_column(self, index: int) -> pd.Series: ...

    def assemble_rows(self, get_donors: DonorLookup) -> Items: ...


class _PandasContainer:
    """Separate from Narwhals, which rejects duplicate column names."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self._frame = frame.copy(deep=False)
        self.column_names: list[Hashable] = list(frame.columns)
        self.row_count = len(frame)

    def get_column(self, index: int) -> pd.Series:
        return to_supported_dtype(self._frame.iloc[:, index])

    def assemble_rows(self, get_donors: DonorLookup) -> pd.DataFrame:
        columns = {
            index: pd.Series(cells.array.take(get_donors(index)), dtype=cells.dtype, copy=False)
            for index, (_, cells) in enumerate(self._frame.items())
        }
        assembled = pd.DataFrame(columns, copy=False)
        assembled.columns = self._frame.columns
        return assembled


class _NarwhalsContainer:
    def __init__(self, frame: Items) -> None:
        self._frame = nw.from_native(frame, eager_only=True).clone()
        self.column_names: list[Hashable] = list(self._frame.columns)
        self.row_count = len(self._frame)

    def get_column(self, index: int) -> pd.Series:
        return to_supported_dtype(self._frame[:, index].to_pandas())

    def assemble_rows(self, get_donors: DonorLookup) -> Items:
        columns = [cells[get_donors(index)].to_frame() for index, cells in enumerate(self._frame.iter_columns())]
        return nw.concat(columns, how="horizontal").to_native()


class _ArrayContainer:
    def __init__(self, array: NDArray[np.generic], returns_list: bool) -> None:
        self._array = np.array(array, order="F")
        self._returns_list = returns_list
        self.column_names: list[Hashable] = list(range(array.shape[1]))
        self.row_count = len(array)

    def get_column(self, index: int) -> pd.Series:
        return to_supported_dtype(pd.Series(self._array[:, index], copy=False))

    def assemble_rows(self, get_donors: DonorLookup) -> Items:
        assembled = np.empty((len(get_donors(0)), len(self.column_names)), dtype=self._array.dtype, order="F")
        for index in range(len(self.column_names)):
            assembled[:, index] = self._array[get_donors(index), index]
        return assembled.tolist() if self._returns_list else assembled


class _SparseContainer:
    def __init__(self, matrix: Items) -> None:
        self._matrix = matrix.tocsc(copy=True)
        self._format = matrix.format
        self.column_names: list[Hashable] = list(range(matrix.shape[1]))
        self.row_count = matrix.shape[0]

    def get_column(self, index: int) -> pd.Series:
        return pd.Series(self._matrix[:, index : index + 1].toarray().ravel())

    def assemble_rows(self, get_donors: DonorLookup) -> Items:
        matrix_type = type(self._matrix)
        indices = range(len(self.column_names))
        columns = [matrix_type(self.get_column(index).to_numpy()[get_donors(index), None]) for index in indices]
        return sparse.hstack(columns, format=self._format)


def is_frame(data: object) -> bool:
    """Whether `data` is an eager frame of pandas, Polars, PyArrow or another library that Narwhals supports."""
    return isinstance(data, pd.DataFrame) or nw.dependencies.is_into_dataframe(data)


def create_container(table: Items) -> Container:
    container: Container
    if isinstance(table, pd.DataFrame):
        container = _PandasContainer(table)
    elif is_frame(table):
        container = _NarwhalsContainer(table)
    else:
        is_list = isinstance(table, list | tuple)
        array = table if sparse.issparse(table) else np.asarray(table, dtype=object if is_list else None)
        if array.ndim != 2:
            raise AugfitError(f"Expected a table of rows and columns, not a {array.ndim}-D {type(table).__name__}.")
        container = _SparseContainer(array) if sparse.issparse(array) else _ArrayContainer(array, is_list)
    column_count = len(container.column_names)
    if not container.row_count or not column_count:
        raise AugfitError(f"The table is empty: {container.row_count} rows and {column_count} feature columns.")
    check_size(container.row_count, column_count)
    return container


def check_size(row_count: int, column_count: int) -> None:
    if row_count * column_count > MAX_CELLS:
        raise AugfitError(f"{row_count:,} rows of {column_count:,} columns exceed the limit of {MAX_CELLS:,} cells.")


def take_rows(data: Items, indices: IndexArray) -> Items:
    """Return rows of a target in its own type. A pandas index starts again from 0."""
    if isinstance(data, pd.Series | pd.DataFrame):
        return data.take(indices).reset_index(drop=True)
    if isinstance(data, list | tuple):
        return [data[index] for index in indices]
    if is_frame(data) or nw.dependencies.is_into_series(data):
        return nw.from_native(data, eager_only=True, allow_series=True)[indices].to_native()
    return data[indices] if hasattr(data, "take") else np.asarray(data)[indices]


def to_supported_dtype(cells: pd.Series) -> pd.Series:
    """Convert the dtypes that `pd.factorize` or the parsers do not support."""
    if isinstance(cells.dtype, pd.SparseDtype):
        return pd.Series(np.asarray(cells))
    if cells.dtype.kind == "f" and cells.dtype.itemsize < np.dtype(np.float32).itemsize:  # type: ignore[union-attr]
        return pd.Series(cells.to_numpy(np.float32, na_value=np.nan))
    if isinstance(cells.dtype, pd.ArrowDtype) and hasattr(cells.dtype.pyarrow_dtype, "index_type"):
        return cells.array.__arrow_array__().to_pandas()  # type: ignore[no-any-return]
    return cells
