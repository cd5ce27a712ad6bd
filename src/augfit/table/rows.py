"""Batches of rows for policies: frames, or lists of rows (each a Series or a dict)."""

import math
from collections.abc import Hashable, Mapping
from typing import Any

import narwhals as nw
import pandas as pd
import pyarrow as pa
from pandas.api.extensions import ExtensionDtype
from pandas.arrays import ArrowExtensionArray

from augfit.core.types import Item, Items
from augfit.table.containers import is_frame
from augfit.utils.errors import AugfitError

type Cells = dict[Hashable, object]


def is_row(item: Item) -> bool:
    return isinstance(item, pd.Series | Mapping)


def to_pandas_frame(X: Items) -> pd.DataFrame:
    """Return a frame of another library, or a list of rows, as a pandas frame that loses no value."""
    if isinstance(X, pd.DataFrame):
        return X
    if is_frame(X):
        frame: pd.DataFrame = nw.from_native(X, eager_only=True).to_arrow().to_pandas(types_mapper=pd.ArrowDtype)
        return frame
    return pd.DataFrame(list(map(get_cells, X)), dtype=object)


def get_cells(row: Item) -> Cells:
    if isinstance(row, pd.Series):
        return dict(zip(row.index.tolist(), row.tolist(), strict=True))
    return dict(row)


def split_rows(X: Items) -> list[Item]:
    """Return Series from pandas, and dicts from other frames. The Series hold objects, so that an integer stays one."""
    if isinstance(X, pd.DataFrame):
        rows = zip(*(_list_cells(cells) for _, cells in X.items()), strict=True)
        return [pd.Series(list(row), X.columns, object, name) for name, row in zip(X.index, rows, strict=True)]
    return nw.from_native(X, eager_only=True).rows(named=True) if is_frame(X) else list(X)


def create_row(cells: Mapping[Hashable, object], template: Item) -> Item:
    if isinstance(template, pd.Series):
        return pd.Series([cells[name] for name in template.index.tolist()], template.index, object, template.name)
    return {name: cells[name] for name in template}


def create_batch(frame: pd.DataFrame, template: Items) -> Items:
    """Return the rows of `frame` in the type and dtypes of the batch `template`, and with its index if that fits."""
    if not is_frame(template):
        rows = zip(frame.to_dict("records"), template, strict=True)
        return type(template)(create_row(cells, row) for cells, row in rows)
    dtypes = to_pandas_frame(template[:0]).dtypes
    columns = [cast_cells(frame[name], dtype) for name, dtype in dtypes.items()]
    if isinstance(template, pd.DataFrame):
        result = pd.DataFrame(dict(enumerate(columns))).set_axis(template.columns, axis=1)
        return result.set_axis(template.index) if len(result) == len(template) else result
    source = nw.from_native(template, eager_only=True)
    table = pa.table(dict(zip(source.columns, map(pa.array, columns), strict=True)))
    converted = nw.from_arrow(table, backend=source.implementation)
    # Arrow has no enumeration type.
    casts = [nw.col(name).cast(dtype) for name, dtype in source.schema.items() if converted.schema[name] != dtype]
    return converted.with_columns(casts).to_native()


def cast_cells(cells: pd.Series, dtype: ExtensionDtype | Any) -> pd.Series:
    if cells.dtype == dtype:
        return cells
    if isinstance(dtype, pd.CategoricalDtype):
        unknown = cells[cells.notna() & ~cells.isin(dtype.categories)]
        if len(unknown):
            raise AugfitError(
                f"Column {cells.name!r} was given {unknown.iloc[0]!r}, which is not one of its categories."
            )
    try:
        if isinstance(dtype, pd.ArrowDtype):
            return pd.Series(_create_arrow_array(cells.tolist(), dtype.pyarrow_dtype), cells.index, name=cells.name)
        return cells.astype(dtype)
    except (TypeError, ValueError, OverflowError, pa.ArrowException) as error:
        raise AugfitError(f"Column {cells.name!r} was given a value that is not {dtype}: {error}") from None


def _list_cells(cells: pd.Series) -> list[object]:
    if not isinstance(cells.dtype, pd.ArrowDtype):
        return cells.astype(object).tolist()
    # pandas converts nested Arrow values through NumPy, which turns [None, 1] into [nan, 1.0].
    return [pd.NA if cell is None else cell for cell in pa.array(cells.array).to_pylist()]


def _create_arrow_array(cells: list[object], arrow_type: pa.DataType) -> ArrowExtensionArray:
    """Arrow distinguishes NaN from null, so NaN stays NaN in a float column."""
    is_float = pa.types.is_floating(arrow_type)

    def is_null(cell: object) -> bool:
        return cell is pd.NA or cell is pd.NaT or (not is_float and isinstance(cell, float) and math.isnan(cell))

    values = [None if is_null(cell) else cell for cell in cells]
    if pa.types.is_dictionary(arrow_type):
        return ArrowExtensionArray(pa.array(values, arrow_type.value_type).dictionary_encode().cast(arrow_type))
    return ArrowExtensionArray(pa.array(values, arrow_type))
