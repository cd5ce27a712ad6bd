"""YOLO: a text file for each image with boxes, polygons or keypoints in fractions of its size, and a data.yaml."""

import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
import yaml

from augfit.core.types import FloatArray, Item
from augfit.data.annotated import Annotated, get_image
from augfit.io.dataset_options import DatasetOptions
from augfit.io.file_dataset import OutputItem, write_bytes
from augfit.io.file_errors import convert_errors
from augfit.io.file_listing import (
    is_file,
    join_path,
    list_files,
    relativize_paths,
    select_split,
    select_split_files,
    warn_each,
)
from augfit.io.image_files import get_image_size
from augfit.io.layouts.objects import ObjectDataset, clip_boxes, compute_bounding_box
from augfit.io.layouts.yolo_config import MAX_CLASS_COUNT, YoloConfig
from augfit.io.suffixes import IMAGE_SUFFIXES, get_stem, get_suffix, remove_suffix
from augfit.utils.errors import AugfitError, UnreadableError

_SPLIT_KEYS = ("train", "val", "test")
_CLASS_FILE_NAMES = ("classes.txt", "obj.names", "classes.names")
_BOX_VALUE_COUNT = 4
_QUADRILATERAL_VALUE_COUNT = 8
_LABEL_LINE = re.compile(rb"\s*\d+(?:\.0*)?(?:\s+[-+.\deE]+){4,}\s*")
_LABEL_PROBE_COUNT = 8


class YoloDataset(ObjectDataset):
    """An image without a label file is a background image, with no objects."""

    def __init__(self, root: Path, all_names: list[str], config: YoloConfig | None, options: DatasetOptions) -> None:
        options.check_applicable(f"the YOLO dataset in {root}", ["split"], ["detection"])
        notes: list[str] = []
        self._config = config
        self._class_paths = [root / name for name in all_names if name.rpartition("/")[2] in _CLASS_FILE_NAMES][:1]
        splits = [split for split in _SPLIT_KEYS if config and config.document.get(split)]
        self._split = splits[select_split(splits, options.split, root, notes)[0]] if splits else None
        if config and self._split:
            paths = _list_split_images(config, self._split)
            label_path = Path(get_label_name(Path(paths[0]).as_posix()))
            label_paths = [str(label_path)] if label_path.parent.is_dir() else []  # The root must hold them too.
            root, names = relativize_paths(root, paths + label_paths)
            names = names[: len(paths)]
        else:
            names = select_split_files(_select_images(all_names), options.split, root, notes)
        super().__init__(root, _remove_ambiguous_images(root, names), options, notes)
        self._label_names = [self._find_label_name(name) for name in self.names]
        self._check_label_files()
        self.classes = config.class_names if config else self._read_class_file()
        self.task = "detection"
        self._set_groups()
        self._set_description(
            "images", "YOLO annotations" + (f" of {len(self.classes):,} classes" if self.classes else "")
        )

    def _find_label_name(self, name: str) -> str | None:
        candidates = dict.fromkeys([get_label_name(name), f"{remove_suffix(name)}.txt"])
        return next((candidate for candidate in candidates if is_file(join_path(self.root, candidate))), None)

    def _check_label_files(self) -> None:
        label_names = set(filter(None, self._label_names))
        if not label_names:
            raise AugfitError(
                f"No image in {self.root} has a YOLO label file, such as {get_label_name(self.names[0])}."
            )
        if background_count := self._label_names.count(None):
            first_name = self.names[self._label_names.index(None)]
            self.notes.append(
                f"{background_count:,} image(s) have no label file, such as {first_name}: read as background."
            )
        directories = {name.rpartition("/")[0] for name in label_names if "labels" in name.split("/")}
        image_stems = {get_stem(name) for name in label_names} | {"classes"}
        if self._config is None or all(path.is_dir() for path in self._config.resolve_split(self._split or "")):
            paths = (
                path for directory in sorted(directories) for path in sorted((self.root / directory).glob("*.txt"))
            )
            warn_each([f"Skipped: {path} has no image." for path in paths if path.stem not in image_stems])

    def _read_class_file(self) -> list[object] | None:
        for path in self._class_paths:
            return [line.strip() for line in path.read_text("utf-8-sig", "replace").splitlines() if line.strip()]
        return None

    def _read_rows(self, index: int) -> list[FloatArray]:
        """Return the numbers on each line of an image's label file."""
        label_name = self._label_names[index]
        if label_name is None:
            return []
        path = self.root / label_name
        with convert_errors(f"{path} is not a YOLO label file", UnreadableError):
            rows = [np.array(line.split(), float) for line in path.read_text("utf-8-sig").splitlines() if line.strip()]
            class_count = len(self.classes) if self.classes else MAX_CLASS_COUNT
            for number, row in enumerate(rows, start=1):
                if not self._is_valid_length(len(row) - 1) or not np.isfinite(row).all():
                    raise ValueError(f"object {number} has {len(row)} values, which are no box, polygon or pose.")
                if not (row[0].is_integer() and 0 <= row[0] < class_count):
                    raise ValueError(f"object {number} has class {row[0]:g}, outside 0 to {class_count - 1}.")
        return rows

    def _is_valid_length(self, value_count: int) -> bool:
        if self._config and self._config.keypoint_shape:
            keypoint_count, dimension_count = self._config.keypoint_shape
            return value_count == _BOX_VALUE_COUNT + keypoint_count * dimension_count
        return value_count >= _BOX_VALUE_COUNT and value_count % 2 == 0

    def _is_polygon(self, row: FloatArray) -> bool:
        return len(row) - 1 > _BOX_VALUE_COUNT and not (self._config and self._config.keypoint_shape)

    def _attach_annotations(self, index: int, image: Item) -> Annotated:
        size = get_image_size(image)
        rows = self._read_rows(index)
        polygons = [row[1:].reshape(-1, 2) * size if self._is_polygon(row) else None for row in rows]
        corners = [
            np.array([row[1:3] - row[3:5] / 2, row[1:3] + row[3:5] / 2]).ravel() * np.tile(size, 2)
            if polygon is None
            else compute_bounding_box(polygon)
            for row, polygon in zip(rows, polygons, strict=True)
        ]
        boxes = clip_boxes(np.reshape(corners, (-1, 4)), size, str(self.root / (self._label_names[index] or "")))
        keypoints = None
        if self._config and self._config.keypoint_shape:
            keypoints = np.reshape([row[5:] for row in rows], (-1, *self._config.keypoint_shape))
            keypoints[..., :2] *= size
            if keypoints.shape[2] == 2:
                keypoints[(keypoints == 0).all(axis=2)] = np.nan  # The format's mark of an absent keypoint.
        has_polygons = any(polygon is not None for polygon in polygons)
        return Annotated(
            image,
            boxes=boxes,
            box_labels=np.array([row[0] for row in rows], np.int64),
            polygons=[[] if polygon is None else [polygon] for polygon in polygons] if has_polygons else None,
            keypoints=keypoints,
            mirror_pairs=self._config.mirror_pairs if self._config else (),
            normalized=False,
        )

    def _get_annotation_names(self, index: int) -> list[str]:
        label_name = self._label_names[index]
        return [label_name] if label_name else []

    def _get_index_paths(self) -> list[Path]:
        return [self._config.path] if self._config else self._class_paths

    @cached_property
    def _has_oriented_boxes(self) -> bool:
        """Whether every object has four corners. Readers of oriented boxes accept no other number."""
        for index in range(len(self)):
            try:
                if any(len(row) - 1 != _QUADRILATERAL_VALUE_COUNT for row in self._read_rows(index)):
                    return False
            except UnreadableError:
                continue
        return True

    def _save_annotations(self, output: Path, item: OutputItem, copy: Item) -> None:
        size = get_image_size(get_image(copy))
        rows = self._read_rows(item.source_index)
        lines = []
        for copy_index, object_index in enumerate(copy.box_labels):
            if self._is_polygon(rows[object_index]):
                points = np.concatenate(copy.polygons[copy_index])
                if len(points) != 4 and self._has_oriented_boxes:
                    points = cv2.boxPoints(cv2.minAreaRect(points.astype(np.float32)))
                values = (points / size).clip(0, 1).ravel()
            else:
                start, end = copy.boxes[copy_index].reshape(2, 2) / size
                values = np.concatenate([(start + end) / 2, end - start])
            if copy.keypoints is not None:
                keypoints = np.nan_to_num(copy.keypoints[copy_index])
                keypoints[:, :2] /= size
                values = np.concatenate([values, keypoints.ravel()])
            numbers = (f"{value:.6f}".rstrip("0").rstrip(".") for value in values)
            lines.append(f"{int(rows[object_index][0])} {' '.join(numbers)}\n")
        write_bytes(output / get_label_name(item.name), "".join(lines).encode())

    def _save_index(self, output: Path, items: list[OutputItem]) -> None:
        if self._config is None:
            for path in self._class_paths:
                write_bytes(output / path.relative_to(self.root), path.read_bytes())
            return
        # `download` can hold a script for Ultralytics to run, and would fetch the source dataset anyway.
        document = {key: value for key, value in self._config.document.items() if key not in ("path", "download")}
        directories = sorted({item.name.rpartition("/")[0] or "." for item in items})
        directory_paths = set(map(Path, directories))
        top_directories = [name for name in directories if directory_paths.isdisjoint(Path(name).parents)]
        for split in _SPLIT_KEYS:
            paths = top_directories if split == self._split else list(map(str, self._config.resolve_split(split)))
            if paths:
                document[split] = paths[0] if len(paths) == 1 else paths
        content = yaml.safe_dump(document, sort_keys=False, allow_unicode=True)
        write_bytes(output / self._config.path.name, content.encode())


def get_label_name(image_name: str) -> str:
    """Return the label file of an image: `labels` replaces the last `images` in its path."""
    before, separator, after = f"/{remove_suffix(image_name)}".rpartition("/images/")
    path = f"{before}/labels/{after}" if separator else after
    return f"{path[1:]}.txt"


def has_yolo_labels(root: Path, names: Sequence[str]) -> bool:
    """Return whether images among `names` have text files of YOLO annotations, and not of captions."""
    text_names = {name for name in names if name.endswith(".txt")}
    images = _select_images(names) if text_names else []
    candidates = (candidate for name in images for candidate in (get_label_name(name), f"{remove_suffix(name)}.txt"))
    label_names = [name for name in candidates if name in text_names and is_file(root / name)]
    if any("labels" in name.split("/") for name in label_names):
        return True
    probes = label_names[:: max(1, len(label_names) // _LABEL_PROBE_COUNT)]
    return any(_LABEL_LINE.fullmatch((root / name).read_bytes().partition(b"\n")[0]) for name in probes)


def _select_images(names: Sequence[str]) -> list[str]:
    """Return the images, or only those under a directory called `images` if there is one."""
    images = [name for name in names if get_suffix(name) in IMAGE_SUFFIXES]
    return [name for name in images if "/images/" in f"/{name}"] or images


def _list_split_images(config: YoloConfig, split: str) -> list[str]:
    """Return the absolute paths of a split's images."""
    paths = []
    for source in config.resolve_split(split):
        if source.is_dir():
            paths += [join_path(source, name) for name in _select_images(list_files(source))]
            continue
        with convert_errors(f"Cannot read {source}, the {split} split in {config.path}"):
            listed = [
                join_path(source.parent, line.strip())
                for line in source.read_text("utf-8-sig").splitlines()
                if line.strip()
            ]
        warn_each([f"Skipped: {path}, which {source} lists, is missing." for path in listed if not is_file(path)])
        paths += filter(is_file, listed)
    if not paths:
        raise AugfitError(f"The {split} split in {config.path} holds no image.")
    return list(dict.fromkeys(paths))


def _remove_ambiguous_images(root: Path, names: list[str]) -> list[str]:
    """Keep one of the images that differ only in suffix, since their copies would share one label file."""
    name_by_stem = {remove_suffix(name): name for name in reversed(names)}
    is_kept = [name_by_stem[remove_suffix(name)] == name for name in names]
    skipped_names = [name for name, kept in zip(names, is_kept, strict=True) if not kept]
    warn_each([f"Skipped: {root / name} shares its label file with another image." for name in skipped_names])
    return [name for name, kept in zip(names, is_kept, strict=True) if kept]
