"""The manifest that marks the synthetic rows of a table file.

It is a JSON file beside the table. A marker column would predict the rare class, and become a feature of any model
that is trained on all columns.
"""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from augfit.core.types import IndexArray
from augfit.utils.atomic import write_atomically
from augfit.utils.errors import AugfitError

MANIFEST_SUFFIX = ".augfit.json"


@dataclass(frozen=True)
class SyntheticRowManifest:
    """Which rows of a table file were added by `augfit balance`.

    Attributes:
        real_row_count: The file starts with this many real rows. All later rows are synthetic or copies.
        source_rows: Shape (added rows,). The index of each added row's source row.
    """

    real_row_count: int
    source_rows: IndexArray


def get_manifest_path(table_path: Path) -> Path:
    return table_path.with_name(table_path.name + MANIFEST_SUFFIX)


def save_manifest(table_path: Path, manifest: SyntheticRowManifest) -> None:
    """Write the manifest of the finished file `table_path`."""
    document = {
        "sha256": _compute_digest(table_path),
        "real_row_count": manifest.real_row_count,
        "source_rows": manifest.source_rows.tolist(),
    }
    with write_atomically(get_manifest_path(table_path)) as temporary_path:
        temporary_path.write_text(json.dumps(document), encoding="utf-8")


def load_manifest(table_path: Path) -> SyntheticRowManifest | None:
    """Return the manifest of `table_path`, or None if it has none.

    Raises:
        AugfitError: The manifest is damaged, or the table has changed since it was written.
    """
    path = get_manifest_path(table_path)
    if not path.is_file():
        return None
    try:
        document = json.loads(path.read_bytes())
        digest = document["sha256"]
        manifest = SyntheticRowManifest(int(document["real_row_count"]), np.array(document["source_rows"], np.intp))
    except (ValueError, KeyError, TypeError, OverflowError) as error:
        raise AugfitError(f"{path} is not a valid manifest of synthetic rows: {error!r}.") from None
    if digest != _compute_digest(table_path):
        raise AugfitError(
            f"{table_path} has changed since `augfit balance` wrote it, so {path.name} no longer identifies its "
            f"synthetic rows. Use the original table, or delete {path.name} if every row is real."
        )
    return manifest


def _compute_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
