"""Give one run exclusive use of an output directory, which it may resume."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from augfit.io.file_listing import is_data_name
from augfit.utils.atomic import PARTIAL_PREFIX, write_atomically
from augfit.utils.errors import AugfitError

_RUN_FILE_NAME = ".augfit-run"
_LOCK_FILE_NAME = ".augfit-lock"


@contextmanager
def claim_output_directory(directory: Path, identity: str, input_paths: Iterable[Path]) -> Iterator[None]:
    """Lock `directory`. It must be empty, or hold the output of a run with this `identity` and unchanged inputs."""
    digest = _compute_run_digest(identity, input_paths)
    _check_reusable(directory, digest)  # Before the lock too, so that a refused directory gains no file.
    directory.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(directory / _LOCK_FILE_NAME, blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise AugfitError(f"Another run is writing to {directory}. Choose a new or empty directory.") from None
    try:
        _check_reusable(directory, digest)
        for partial_path in directory.rglob(f"{PARTIAL_PREFIX}*"):
            partial_path.unlink()
        with write_atomically(directory / _RUN_FILE_NAME) as path:
            path.write_bytes(digest)
        yield
    finally:
        lock.release()


def _compute_run_digest(identity: str, input_paths: Iterable[Path]) -> bytes:
    digest = hashlib.sha256(ascii(identity).encode())
    for path in input_paths:
        with suppress(OSError):  # A missing file is named when it is read.
            status = path.stat()
            # The change time also moves when a tool replaces a file and restores its modification time.
            digest.update(ascii((path.name, status.st_size, status.st_mtime_ns, status.st_ctime_ns)).encode())
    return digest.hexdigest().encode()


def _check_reusable(directory: Path, digest: bytes) -> None:
    run_path = directory / _RUN_FILE_NAME
    if not directory.exists() or (run_path.is_file() and run_path.read_bytes() == digest):
        return
    if not directory.is_dir() or any(is_data_name(path.name) for path in directory.iterdir()):
        cause = " from a run with other settings or inputs" if run_path.is_file() else ""
        raise AugfitError(f"{directory} already holds other files{cause}. Choose a new or empty directory.")
