"""JSON Lines. Cells keep their Python types."""

import json
import sys
from pathlib import Path

import pandas as pd

from augfit.io.table_formats.table_file import TableFile, open_text
from augfit.utils.errors import AugfitError


def read_json_lines(path: Path, encoding: str) -> TableFile:
    """Read a file with one JSON object on each line."""
    decoder = json.JSONDecoder(parse_int=_parse_integer)
    records = []
    with open_text(path, "rt", encoding) as file:
        for line_number, line in enumerate(file, start=1):
            if not line.strip():
                continue
            try:
                record = decoder.decode(line)
                if "\\u" in line:
                    json.dumps(record, ensure_ascii=False).encode()  # Raises on an unpaired surrogate.
            except (ValueError, RecursionError) as error:
                raise AugfitError(f"line {line_number} is not valid JSON ({getattr(error, 'msg', error)}).") from None
            if not isinstance(record, dict):
                raise AugfitError(f"line {line_number} is not a JSON object.")
            records.append(record)
    return TableFile(pd.DataFrame(records, dtype=object))


def write_json_lines(frame: pd.DataFrame, path: Path, template: TableFile) -> None:
    """Write one JSON object for each row of `frame`."""
    if frame.columns.has_duplicates:
        raise AugfitError("JSON Lines cannot hold two columns of the same name.")
    with open_text(path, "wt", "utf-8") as file:
        for record in frame.astype(object).where(frame.notna(), None).to_dict("records"):
            file.write(json.dumps(record, ensure_ascii=False, default=to_json_value) + "\n")


def to_json_value(value: object) -> object:
    """Convert a date, an array or any other cell that `json` cannot serialize."""
    if hasattr(value, "isoformat"):
        return value.isoformat()
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _parse_integer(text: str) -> int:
    value = int(text)
    if abs(value) > sys.float_info.max:
        raise ValueError(f"a number of {len(text)} digits is out of range")
    return value
