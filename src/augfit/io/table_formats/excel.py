"""Excel workbooks (.xlsx), through openpyxl."""

import datetime
import json
import warnings
from decimal import Decimal
from pathlib import Path

import openpyxl
import pandas as pd
from openpyxl.cell import WriteOnlyCell

from augfit.io.table_formats.arrow import to_arrow_table
from augfit.io.table_formats.cell_grid import build_frame
from augfit.io.table_formats.json_lines import to_json_value
from augfit.io.table_formats.table_file import TableFile
from augfit.io.zip_archives import check_unpacked_size
from augfit.utils.errors import AugfitError

_MAX_ROW_COUNT = 2**20 - 1
"""The rows of a worksheet, less the header."""
_MAX_TEXT_LENGTH = 32_767
_MAX_EXACT_INTEGER = 10**15
"""Excel keeps 15 significant digits."""


def read_excel(path: Path, encoding: str) -> TableFile:
    """Read the first worksheet. A formula is read as its stored result."""
    check_unpacked_size(path)
    with path.open("rb") as file, warnings.catch_warnings(action="ignore", category=UserWarning):  # About styles.
        workbook = openpyxl.load_workbook(file, read_only=True, data_only=True)
        sheet = workbook.worksheets[0]
        sheet.reset_dimensions()  # Some writers store wrong ones.
        rows = [["" if cell is None else cell for cell in row] for row in sheet.iter_rows(values_only=True)]
    width = max(map(len, rows), default=0)
    frame, notes = build_frame(enumerate((row + [""] * (width - len(row)) for row in rows), start=1), "object")
    if len(workbook.worksheets) > 1:
        notes.append(f"Read only the first worksheet, {sheet.title!r}.")
    return TableFile(frame, tuple(notes))


def write_excel(frame: pd.DataFrame, path: Path, template: TableFile) -> None:
    """Write `frame` as one worksheet, in which text is never a formula."""
    if len(frame) > _MAX_ROW_COUNT:
        raise AugfitError(f"a worksheet holds at most {_MAX_ROW_COUNT:,} rows, not {len(frame):,}.")
    if template.is_untyped:
        columns = [column.to_pylist() for column in to_arrow_table(frame, template).columns]
    else:
        columns = [column.astype(object).where(column.notna(), None).tolist() for _, column in frame.items()]
    rows = [[_to_cell_value(value) for value in row] for row in (tuple(frame.columns), *zip(*columns, strict=True))]
    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet()
    for row in rows:
        cells = [WriteOnlyCell(sheet, value) for value in row]
        for cell in cells:
            if isinstance(cell.value, str):
                cell.data_type = "s"
        sheet.append(cells)
    workbook.save(path)


def _to_cell_value(value: object) -> object:
    if isinstance(value, str):
        if len(value) > _MAX_TEXT_LENGTH:
            raise AugfitError(f"a worksheet cell holds at most {_MAX_TEXT_LENGTH:,} characters, not {len(value):,}.")
        return value
    if isinstance(value, int) and abs(value) >= _MAX_EXACT_INTEGER:
        return str(value)
    if isinstance(value, datetime.datetime) and value.tzinfo:
        return value.isoformat()
    if value is None or isinstance(value, int | float | Decimal | datetime.date | datetime.time | datetime.timedelta):
        return value
    return json.dumps(value, ensure_ascii=False, default=to_json_value)
