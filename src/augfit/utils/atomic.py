"""Atomic writes: a file is complete or unchanged."""

import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PARTIAL_PREFIX = ".augfit-partial-"
_RANDOM_NAME_BYTES = 6
_MAX_SUFFIX_LENGTH = 32


@contextmanager
def write_atomically(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path with the same suffixes, and move it to `path` if the block succeeds.

    An existing file keeps its permissions. An OSError names `path`, not the temporary file.
    """
    target = Path(path)
    suffix = "".join(target.suffixes[-2:])[-_MAX_SUFFIX_LENGTH:]  # Writers infer the format from it, as in ".csv.gz".
    temporary_name = f"{PARTIAL_PREFIX}{secrets.token_hex(_RANDOM_NAME_BYTES)}{suffix}"
    if target.is_char_device() or target.is_fifo():  # A rename would replace /dev/null or the pipe itself.
        with tempfile.TemporaryDirectory() as directory:
            temporary_path = Path(directory, temporary_name)
            yield temporary_path
            with temporary_path.open("rb") as source, target.open("wb") as destination:
                shutil.copyfileobj(source, destination)
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = target.parent / temporary_name
    try:
        yield temporary_path
        if target.is_file():
            shutil.copymode(target, temporary_path)
        temporary_path.replace(target)
    except OSError as error:
        if error.errno is None or str(error.filename or temporary_path) != str(temporary_path):
            raise
        raise OSError(error.errno, error.strerror, str(target)) from error
    finally:
        temporary_path.unlink(missing_ok=True)
