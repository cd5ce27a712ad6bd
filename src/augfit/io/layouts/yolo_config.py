"""The data.yaml of a YOLO dataset."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import yaml

from augfit.io.file_errors import convert_errors
from augfit.io.file_listing import to_absolute
from augfit.utils.errors import AugfitError

_MAX_CONFIG_BYTES = 2**24
MAX_CLASS_COUNT = 100_000
CONFIG_SUFFIXES = (".yaml", ".yml")


@dataclass(frozen=True)
class YoloConfig:
    """The parts of a data.yaml."""

    path: Path
    document: Mapping[str, object]
    class_names: list[object]
    keypoint_shape: tuple[int, int] | None
    mirror_pairs: list[tuple[int, int]]

    def resolve_split(self, split: str) -> list[Path]:
        """Return the directories or list files of a split, resolved as Ultralytics and Roboflow write them."""
        entries = self.document.get(split) or []
        directory = to_absolute(self.path).parent
        base_name = self.document.get("path")
        base = directory / base_name if isinstance(base_name, str) else directory
        paths = []
        for entry in entries if isinstance(entries, list) else [entries]:
            if not isinstance(entry, str):
                raise AugfitError(f"{split} in {self.path} must be a path or a list of paths.")
            # A file that was written elsewhere has a stale `path`, or a "../" too many.
            candidates = [directory / entry.removeprefix("../"), base / entry, directory / entry]
            if base.is_dir() and base.resolve() != directory.resolve():
                candidates.insert(0, base / entry)
            paths.append(to_absolute(next((path for path in candidates if path.exists()), base / entry)))
        return paths


def read_yolo_config(path: Path) -> YoloConfig | None:
    """Return the configuration in a YAML file, or None if it names no classes."""
    with convert_errors(f"Cannot read {path}"):
        if path.stat().st_size > _MAX_CONFIG_BYTES:
            return None
        document = yaml.safe_load(path.read_bytes())
        if not isinstance(document, dict) or not ({"names", "nc"} & document.keys()):
            return None
        names = document.get("names") or range(min(int(document["nc"]), MAX_CLASS_COUNT))
        if isinstance(names, dict):
            names = {int(index): name for index, name in names.items()}
            names = [names.get(index, index) for index in range(min(max(names) + 1, MAX_CLASS_COUNT))]
        shape = document.get("kpt_shape")
        mirror_pairs = [(index, other) for index, other in enumerate(document.get("flip_idx") or ()) if index < other]
        return YoloConfig(path, document, list(names), (int(shape[0]), int(shape[1])) if shape else None, mirror_pairs)
