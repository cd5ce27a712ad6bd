"""Entry points import only the libraries that they use."""

import subprocess
import sys

import pytest

HEAVY_MODULES = {"torch", "sklearn", "scipy", "pandas", "matplotlib"}
FILE_FORMAT_MODULES = {"pycocotools", "tifffile", "soundfile", "duckdb", "openpyxl"}


@pytest.mark.parametrize(
    ("statement", "unused_modules"),
    [
        ("import augfit.cli.main", HEAVY_MODULES | FILE_FORMAT_MODULES | {"cv2"}),
        ("from augfit.io.layouts import opening", HEAVY_MODULES | FILE_FORMAT_MODULES),
        ("import augfit.api.train", {"sklearn", "pandas", "matplotlib"} | FILE_FORMAT_MODULES),
    ],
    ids=["command", "layouts", "train"],
)
def test_unused_libraries_are_not_imported(statement, unused_modules):
    command = [sys.executable, "-c", f"import sys; {statement}; print(*sys.modules)"]
    imported_modules = subprocess.run(command, capture_output=True, check=True, text=True).stdout.split()
    assert not unused_modules.intersection(imported_modules)
