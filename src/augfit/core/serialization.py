"""Reads and writes policy files."""

import json
import math
import os
from collections.abc import Callable, Iterable
from pathlib import Path

from augfit.core import policy_document
from augfit.core.migration import migrate_version_1
from augfit.core.policy_record import PolicyRecord
from augfit.core.transform import FunctionTransform, to_transforms
from augfit.core.types import JsonObject, TransformLike
from augfit.utils.atomic import write_atomically
from augfit.utils.errors import PolicyFileError

MAX_FILE_BYTES = 64 * 2**20
_LINE_WIDTH = 160
_INDENT = "  "
_BULK_KEYS = frozenset({"states", "values", "history"})  # Fitted data, which nobody edits, stays on one line.
_MALFORMED_DATA_ERRORS = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError)


def write_policy_file(policy: PolicyRecord, path: str | os.PathLike[str]) -> None:
    try:
        document = policy_document.create_document(policy)
        policy_document.validate_document(document)
    except (ValueError, TypeError) as error:
        raise PolicyFileError(f"The policy cannot be saved: {error}") from error
    # A lone surrogate, as in an undecodable file name, becomes a JSON escape.
    content = f"{_format_json(document, '')}\n".encode(errors="backslashreplace")
    if len(content) > MAX_FILE_BYTES:
        raise PolicyFileError(f"This policy is larger than the limit of {MAX_FILE_BYTES >> 20} MB for a policy file.")
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(content)


def read_policy_file[Result](
    path: str | os.PathLike[str],
    transforms: Iterable[TransformLike] | None,
    create_policy: Callable[[PolicyRecord], Result],
    *,
    allow_missing_transforms: bool = False,
) -> Result:
    """Return `create_policy(record)`. Any fault of the file's content raises a PolicyFileError of one line."""
    user_transforms = to_transforms(() if transforms is None else transforms, on_duplicate="number")
    with Path(path).open("rb") as file:
        content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise PolicyFileError(f"{path} is larger than the limit of {MAX_FILE_BYTES >> 20} MB for a policy file.")
    try:
        document = json.loads(content, parse_float=_parse_finite_float, parse_constant=_parse_finite_float)
        document = _upgrade_document(document, path)
        policy_document.validate_document(document)
        transforms_by_name = {transform.name: transform for transform in user_transforms}
        if allow_missing_transforms:
            names = [entry["name"] for entry in document["transforms"] if "modality" not in entry]
            placeholders = {name: FunctionTransform(_raise_missing_function, name) for name in names}
            transforms_by_name = placeholders | transforms_by_name
        return create_policy(policy_document.parse_document(document, transforms_by_name))
    except PolicyFileError:
        raise
    except policy_document.MissingTransformsError as error:
        raise PolicyFileError(
            f"{path} uses custom transforms that were not passed: {error}. "
            "Pass them with af.load(path, transforms=[...]), or to the command with --transforms FILE.py."
        ) from None
    except _MALFORMED_DATA_ERRORS as error:
        cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else " ".join(str(error).split())
        raise PolicyFileError(f"{path} is damaged, or is not an augfit policy file: {cause}") from error


def _raise_missing_function(item: object) -> None:
    raise PolicyFileError("the policy was loaded without this function")


def _upgrade_document(document: object, path: str | os.PathLike[str]) -> JsonObject:
    if not isinstance(document, dict) or document.get("format") != policy_document.FORMAT:
        raise PolicyFileError(f"{path} is not an augfit policy file.")
    version = document.get("version")
    if isinstance(version, int) and version > policy_document.VERSION:
        raise PolicyFileError(
            f"{path} has format version {version}, from a newer augfit. "
            f"This one reads up to version {policy_document.VERSION}: upgrade augfit."
        )
    return migrate_version_1(document) if version == 1 else document


def _parse_finite_float(text: str) -> float:
    value = float(text)
    if not math.isfinite(value):
        raise ValueError(f"{text} is not a finite number")
    return value


def _format_json(value: object, indent: str) -> str:
    """Indent like `json.dumps(indent=2)`, but keep a short value or an array of numbers on one line."""
    compact_text = json.dumps(value, ensure_ascii=False)
    if not isinstance(value, dict | list) or len(indent) + len(compact_text) <= _LINE_WIDTH:
        return compact_text
    inner_indent = indent + _INDENT
    if isinstance(value, list):
        if all(isinstance(element, int | float) for element in value):
            return compact_text
        opening, closing = "[]"
        lines = [_format_json(element, inner_indent) for element in value]
    else:
        opening, closing = "{}"
        lines = []
        for key, member in value.items():
            text = json.dumps(member, ensure_ascii=False) if key in _BULK_KEYS else _format_json(member, inner_indent)
            lines.append(f"{json.dumps(key, ensure_ascii=False)}: {text}")
    body = ",\n".join(inner_indent + line for line in lines)
    return f"{opening}\n{body}\n{indent}{closing}"
