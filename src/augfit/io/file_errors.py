"""Turn whatever a third-party parser raises on a damaged file into one line that names the file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from augfit.utils.errors import AugfitError, UnreadableError


@contextmanager
def convert_errors(prefix: str, error_type: type[AugfitError] = AugfitError) -> Iterator[None]:
    """Raise `error_type` with `prefix` and the cause, in place of any exception from the block."""
    try:
        yield
    except ImportError:
        raise
    except Exception as error:  # Parsers document no closed set: zlib, XML, struct, key and index errors all occur.
        cause = " ".join(str(error).split()) or type(error).__name__
        raise error_type(f"{prefix}: {cause}") from error


def check_regular_file(path: Path) -> None:
    """Raise UnreadableError for a missing file, a dangling link, or a pipe, which would block the reader."""
    if not path.is_file():
        raise UnreadableError(f"{path} is missing, or is not a regular file.")
