"""What the commands print, and where they may write."""

import io
import sys
from collections.abc import Iterable
from pathlib import Path

from augfit.utils.errors import AugfitError

_POLICY_HEAD_BYTES = 256
"""A policy file names its format within this many bytes."""


def configure_streams() -> None:
    """Make stdout and stderr escape the characters that their encoding lacks, in place of raising."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def print_lines(*lines: str) -> None:
    """Print each line, with control characters escaped."""
    for line in lines:
        print(escape_control_characters(line))


def escape_control_characters(text: str) -> str:
    """Return `text` in a form that cannot act on the terminal, since it may hold names from users' data."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def check_outputs(inputs: Iterable[Path | None], outputs: Iterable[Path | None]) -> None:
    """Raise if an output is an input, lies inside one or contains one, or if two outputs are the same path."""
    input_paths = [path for path in inputs if path]
    output_paths = [path for path in outputs if path]
    for output_path in output_paths:
        for input_path in input_paths:
            if _is_overlapping(input_path.resolve(), output_path.resolve()):
                raise AugfitError(
                    f"{output_path} would overwrite the input, {input_path}, or mix with it. Choose another name."
                )
    if len({path.resolve() for path in output_paths}) < len(output_paths):
        raise AugfitError("Each output needs a file of its own.")


def _is_overlapping(input_path: Path, output_path: Path) -> bool:
    if input_path.exists() and output_path.exists() and output_path.samefile(input_path):
        return True
    if input_path.is_relative_to(output_path):
        return True
    return output_path.is_relative_to(input_path) and not _is_document(output_path)


def _is_document(path: Path) -> bool:
    """A report or a policy may lie inside a data directory, but must not replace a JSON file of annotations."""
    if path.suffix.lower() == ".json" and path.is_file():
        with path.open("rb") as file:
            return b"augfit" in file.read(_POLICY_HEAD_BYTES)
    return path.suffix.lower() in (".json", ".html")
