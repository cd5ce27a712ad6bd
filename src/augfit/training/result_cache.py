"""The finished parts of a long job, stored in a directory as plain arrays, so that the same job can resume."""

import os
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from augfit.utils.atomic import write_atomically
from augfit.utils.content_hash import compute_content_hash

Arrays = dict[str, NDArray[Any]]
_FILE_STEM_LENGTH = 24


class ResultCache:
    """`job` is everything that the results depend on: arrays, policies, modules with their weights, functions.

    It is hashed at construction, before a training can modify it. With `directory` None, nothing is stored.
    """

    def __init__(self, directory: str | os.PathLike[str] | None, *job: object) -> None:
        self._directory = None if directory is None else Path(directory).resolve()
        self._job_hash = "" if directory is None else compute_content_hash(job)

    def get_path(self, part: object, suffix: str) -> Path | None:
        if self._directory is None:
            return None
        stem = compute_content_hash((self._job_hash, part))[:_FILE_STEM_LENGTH]
        return self._directory / f"{stem}{suffix}"

    def load_result(self, part: object) -> Arrays | None:
        """Return the stored arrays, or None if the file is missing or corrupt."""
        path = self.get_path(part, ".npz")
        if path is None:
            return None
        try:
            with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
                return dict(archive)
        except FileNotFoundError, zipfile.BadZipFile, ValueError, EOFError:
            return None

    def save_result(self, part: object, arrays: Mapping[str, ArrayLike]) -> None:
        if path := self.get_path(part, ".npz"):
            with write_atomically(path) as temporary_path:
                np.savez(temporary_path, allow_pickle=False, **arrays)

    def get_or_compute(self, part: object, compute: Callable[..., ArrayLike], *arguments: object) -> Any:
        """Return the array or number that `compute(*arguments)` returns, or returned in an earlier run."""
        if stored := self.load_result(part):
            return stored["value"]
        value = compute(*arguments)
        self.save_result(part, {"value": value})
        return value
