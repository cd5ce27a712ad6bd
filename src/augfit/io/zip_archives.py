"""The size limit of files that are ZIP archives: .npz and .xlsx."""

import zipfile
from pathlib import Path

from augfit.utils.errors import AugfitError

MAX_UNPACKED_BYTES = 16 * 2**30


def check_unpacked_size(path: Path) -> None:
    """Raise if the archive at `path` is too large to read into memory."""
    with zipfile.ZipFile(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise AugfitError(f"it unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 30} GB.")
