"""Read a table's target and group columns: class labels, label sets or numbers."""

import ast
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from augfit.io.dataset import MAX_PLAIN_CLASS_COUNT, LabelArray
from augfit.io.dataset_options import DatasetOptions, TaskName
from augfit.io.lineage import encode_keys
from augfit.io.source_rows import find_blank_cells, has_list_cells, is_blank, unify_spellings
from augfit.utils.errors import AugfitError

TABLE_TASKS: tuple[TaskName, ...] = ("classification", "multilabel", "regression")
_LABEL_SEPARATORS = ("|", ";", ",", " ")
_INDICATOR_WORDS = {"true": "1", "false": "0", "yes": "1", "no": "0"}
_MIN_NUMERIC_FRACTION = 0.9
"""A target with this many numbers is numeric, and any other cell in it is a mistake, not a class."""


@dataclass(frozen=True)
class TableTargets:
    """The targets of all rows."""

    labels: LabelArray
    task: TaskName | None
    """None for many distinct integers, which may be classes or quantities."""
    classes: list[object] | None = None
    named_labels: pd.DataFrame | None = None
    """`labels` with column names, where there are several columns."""


def read_targets(columns: pd.DataFrame, options: DatasetOptions) -> TableTargets:
    """Return the targets in `columns`, which have no blank cell. The task is inferred unless `options` gives it."""
    task = options.task
    if columns.shape[1] > 1:
        return _read_several_targets(columns, task)
    column = columns.iloc[:, 0]
    if has_list_cells(column):
        if task == "regression":
            return _read_several_targets(pd.DataFrame(column.tolist()).add_prefix(f"{column.name}_"), task)
        if task == "classification":
            raise AugfitError(f"The target {column.name!r} holds lists, so the task is multilabel or regression.")
        return _encode_label_sets([list(cell) for cell in column.tolist()])
    if task == "multilabel":
        return _encode_label_sets(_split_labels(column))
    if task is None and not options.allows_ambiguous_labels and column.dtype.kind not in "biuf":
        _check_single_labels(column)
    numbers = _parse_numbers(column)
    distinct_numbers = np.unique(numbers[np.isfinite(numbers)])
    has_many_values = len(distinct_numbers) > MAX_PLAIN_CLASS_COUNT
    is_numeric = np.isfinite(numbers).all() or (has_many_values and np.isfinite(numbers).mean() > _MIN_NUMERIC_FRACTION)
    if task == "regression" or (task is None and is_numeric and (distinct_numbers % 1).any()):
        return TableTargets(_check_numbers(numbers, column), "regression")
    if task is None and is_numeric and has_many_values and not _has_leading_zeros(column):
        return TableTargets(_check_numbers(numbers, column).astype(np.int64), None)
    cells = column.tolist()
    is_uniform = len(set(map(type, cells))) == 1 and not (distinct_numbers % 1).any()
    labels = np.array(
        cells if is_uniform and isinstance(cells[0], int | float) else [str(cell).strip() for cell in cells]
    )
    return TableTargets(labels, "classification", sorted(set(labels.tolist())))


def read_groups(column: pd.Series) -> LabelArray:
    """Return the cells of a group column, or integer codes where a blank cell must be a group of its own."""
    if has_list_cells(column):
        raise AugfitError(f"The group column {column.name!r} must hold one value in each row.")
    is_missing = find_blank_cells(column)
    cells = [cell.strip() if isinstance(cell, str) else cell for cell in column.tolist()]
    if is_missing.any() or len(set(map(type, cells))) > 1:
        return encode_keys(index if is_missing[index] else str(cell) for index, cell in enumerate(cells))
    return np.array(cells)


def _read_several_targets(columns: pd.DataFrame, task: TaskName | None) -> TableTargets:
    if task == "classification":
        raise AugfitError(f"Classification takes one --target, not {columns.shape[1]}.")
    values = np.column_stack([_check_numbers(_parse_numbers(column), column) for _, column in columns.items()])
    is_indicator = bool(np.isin(values, (0, 1)).all())
    if task == "multilabel" and not is_indicator:
        raise AugfitError(f"For multilabel, the columns {', '.join(columns.columns)} must hold only 0 and 1.")
    if is_indicator and task != "regression":
        indicators = pd.DataFrame(values.astype(np.uint8), columns=columns.columns)
        return TableTargets(indicators.to_numpy(), "multilabel", list(columns.columns), indicators)
    return TableTargets(values, "regression", named_labels=pd.DataFrame(values, columns=columns.columns))


def _parse_numbers(column: pd.Series) -> np.ndarray:
    """Return the cells as floats, with NaN for one that is not a number."""
    if column.dtype.kind in "biuf":
        return column.to_numpy(np.float64)
    cell_indices, cells = pd.factorize(column.astype(object))
    text = pd.Series([str(cell).strip().lower() for cell in cells], dtype=object)
    text = text.map(lambda cell: _INDICATOR_WORDS.get(cell, cell))
    # A comma is a decimal mark only where some cell rules out a thousands separator.
    if text.str.fullmatch(r"-?\d+,(?:\d{1,2}|\d{4,})").any():
        text = text.str.replace(",", ".")
    return pd.to_numeric(text, errors="coerce").to_numpy(np.float64)[cell_indices]


def _check_numbers(numbers: np.ndarray, column: pd.Series) -> np.ndarray:
    if not np.isfinite(numbers).all():
        cell = column.iloc[int(np.isfinite(numbers).argmin())]
        raise AugfitError(f"The target {column.name!r} must hold a number in every row, but it holds {cell!r}.")
    return numbers


def _has_leading_zeros(column: pd.Series) -> bool:
    return any(isinstance(cell, str) and re.match(r"0\d", cell) for cell in column.unique())


def _split_labels(column: pd.Series) -> list[list[object]]:
    """Split cells such as "cat|dog" or "['cat', 'dog']"."""
    cells = ["" if is_blank(cell) else str(cell).strip() for cell in column.tolist()]
    if all(cell.startswith("[") and cell.endswith("]") for cell in cells if cell):
        try:
            return [list(ast.literal_eval(cell or "[]")) for cell in cells]
        except ValueError, SyntaxError, TypeError, RecursionError:
            cells = [cell[1:-1] for cell in cells]
    separator = next((mark for mark in _LABEL_SEPARATORS if any(mark in cell for cell in cells)), " ")
    return [[part.strip() for part in cell.split(separator) if part.strip()] for cell in cells]


def _check_single_labels(column: pd.Series) -> None:
    """Raise if some cells are combinations of others, as "cat|dog" is of "cat" and "dog"."""
    distinct = column.drop_duplicates()
    label_sets = _split_labels(distinct)
    single_labels = {str(labels[0]) for labels in label_sets if len(labels) == 1}
    for cell, labels in zip(distinct.tolist(), label_sets, strict=True):
        if len(labels) > 1 and all(str(label) in single_labels for label in labels):
            raise AugfitError(
                f"The target {column.name!r} holds {cell!r}, which may be one label or several. "
                "Pass --task multilabel, --task classification or --task regression."
            )


def _encode_label_sets(label_sets: list[list[object]]) -> TableTargets:
    row_indices = np.repeat(np.arange(len(label_sets)), [len(labels) for labels in label_sets])
    names, _ = unify_spellings(pd.Series([str(label) for labels in label_sets for label in labels], dtype=object))
    class_indices, classes = pd.factorize(names, sort=True)
    indicators = np.zeros((len(label_sets), len(classes)), np.uint8)
    indicators[row_indices, class_indices] = 1
    return TableTargets(indicators, "multilabel", list(classes), pd.DataFrame(indicators, columns=classes))
