"""COCO: one JSON file with the boxes, polygons, run-length masks and keypoints of all images."""

import hashlib
import json
import os
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

import numpy as np

from augfit.core.types import Item
from augfit.data.annotated import Annotated, get_image
from augfit.io.dataset_options import DatasetOptions
from augfit.io.file_dataset import OutputItem, write_bytes
from augfit.io.file_errors import convert_errors
from augfit.io.file_listing import find_base_directory, is_file, join_path, relativize_paths, to_absolute, warn_each
from augfit.io.image_files import get_image_size
from augfit.io.layouts.coco_annotations import Record, decode_annotations, encode_annotations, find_mirror_pairs
from augfit.io.layouts.objects import ObjectDataset, clip_boxes
from augfit.utils.atomic import write_atomically
from augfit.utils.errors import AugfitError, UnreadableError

MAX_JSON_BYTES = 2 * 2**30
_PENDING_DIRECTORY_NAME = ".augfit-annotations"
"""Holds each copy's annotations until the JSON file is written, so that a run can resume and memory stays flat."""
_SOURCE_ONLY_KEYS = ("coco_url", "flickr_url")


class CocoDataset(ObjectDataset):
    """Fields that are not geometry (attributes, licenses, categories) are carried over to the copies."""

    def __init__(self, path: Path, document: Record, options: DatasetOptions) -> None:
        options.check_applicable(f"the COCO file {path}", ["root"], ["detection"])
        self._path = path
        self._document = document
        with convert_errors(f"{path} is not valid COCO JSON"):
            file_names = [str(image["file_name"]).replace("\\", "/") for image in document["images"]]
            self._class_indices = {category["id"]: index for index, category in enumerate(document["categories"])}
            class_names = [category.get("name", category["id"]) for category in document["categories"]]
            self._annotations: defaultdict[object, list[Record]] = defaultdict(list)
            for annotation in document["annotations"]:
                self._annotations[annotation["image_id"]].append(annotation)
            image_ids = {image["id"] for image in document["images"]}
            self._mirror_pairs = {category["id"]: find_mirror_pairs(category) for category in document["categories"]}
        if len(image_ids) < len(file_names):
            raise AugfitError(f"{path} gives several images the same id.")
        unknown_ids = sorted(self._annotations.keys() - image_ids, key=str)
        warn_each(
            [f"Skipped: {path} has annotations of image id {key!r}, which it does not list." for key in unknown_ids]
        )
        is_in_subdirectory = "annotation" in to_absolute(path).parent.name.lower()
        base = options.root or find_base_directory(path, file_names, includes_parent=is_in_subdirectory)
        paths = [join_path(base, name) for name in file_names] if base else []
        indices = [index for index, image_path in enumerate(paths) if is_file(image_path)]
        if base is None or not indices:
            raise AugfitError(f"None of the images that {path} names was found. Pass --root with their directory.")
        warn_each([f"Skipped: {name}, which {path} lists, is missing." for name in paths if not is_file(name)])
        anchor = to_absolute(path).parents[1 if is_in_subdirectory else 0]
        root, names = relativize_paths(anchor, [paths[index] for index in indices])
        if len(set(names)) < len(names):
            raise AugfitError(f"{path} lists the same file_name for several images.")
        super().__init__(root, names, options, [])
        self._images = [document["images"][index] for index in indices]
        self._json_name = to_absolute(path).relative_to(root) if root == anchor else Path(path.name)
        self._base_name = to_absolute(base).relative_to(root) if to_absolute(base).is_relative_to(root) else Path()
        self.classes = class_names
        self.task = "detection"
        self._set_groups()
        self._set_description("images", f"COCO annotations of {len(class_names):,} classes")

    def _get_annotations(self, index: int) -> list[Record]:
        return self._annotations.get(self._images[index]["id"], [])

    def _attach_annotations(self, index: int, image: Item) -> Annotated:
        source = f"{self._path}, image {self.names[index]}"
        size = get_image_size(image)
        stated_size = (self._images[index].get("width") or size[0], self._images[index].get("height") or size[1])
        annotations = self._get_annotations(index)
        with convert_errors(f"{source} has an invalid annotation", UnreadableError):
            if tuple(map(int, stated_size)) != size:
                raise ValueError(f"its width and height are given as {stated_size}, but the upright file has {size}.")
            if unknown_ids := {annotation["category_id"] for annotation in annotations} - self._class_indices.keys():
                raise ValueError(f"the category id {unknown_ids.pop()!r} is not listed.")
            geometry = decode_annotations(annotations, size)
            pair_lists = {
                self._mirror_pairs[record["category_id"]] for record in annotations if record.get("keypoints")
            }
            if len(pair_lists) > 1:
                raise ValueError("its categories have different keypoint skeletons.")
        return Annotated(
            image,
            mask=geometry.masks,
            boxes=clip_boxes(geometry.boxes, size, source),
            box_labels=np.array([self._class_indices[record["category_id"]] for record in annotations], np.int64),
            polygons=geometry.polygons,
            keypoints=geometry.keypoints,
            mirror_pairs=next(iter(pair_lists), ()),
            normalized=False,
        )

    def _get_index_paths(self) -> list[Path]:
        return [self._path]

    def _is_saved(self, output: Path, item: OutputItem) -> bool:
        return super()._is_saved(output, item) and _get_pending_path(output, item).exists()

    def _save_annotations(self, output: Path, item: OutputItem, copy: Item) -> None:
        width, height = get_image_size(get_image(copy))
        annotations = encode_annotations(self._get_annotations(item.source_index), copy)
        content = json.dumps({"width": width, "height": height, "annotations": annotations})
        write_bytes(_get_pending_path(output, item), content.encode())

    def _save_index(self, output: Path, items: list[OutputItem]) -> None:
        with write_atomically(output / self._json_name) as path, path.open("w", encoding="utf-8") as file:
            others = {key: value for key, value in self._document.items() if key not in ("images", "annotations")}
            file.write(json.dumps(others).removesuffix("}"))
            _write_array(file, "images", self._iterate_image_records(output, items))
            _write_array(file, "annotations", self._iterate_annotation_records(output, items))
            file.write("}\n")
        shutil.rmtree(output / _PENDING_DIRECTORY_NAME)

    def _iterate_image_records(self, output: Path, items: list[OutputItem]) -> Iterator[Record]:
        for image_id, item in enumerate(items, start=1):
            pending = json.loads(_get_pending_path(output, item).read_bytes())
            source = self._images[item.source_index]
            yield {key: value for key, value in source.items() if key not in _SOURCE_ONLY_KEYS} | {
                "id": image_id,
                "file_name": Path(item.name).relative_to(self._base_name, walk_up=True).as_posix(),
                "width": pending["width"],
                "height": pending["height"],
                "source_image_id": source["id"],
            }

    def _iterate_annotation_records(self, output: Path, items: list[OutputItem]) -> Iterator[Record]:
        annotation_id = 0
        for image_id, item in enumerate(items, start=1):
            for annotation in json.loads(_get_pending_path(output, item).read_bytes())["annotations"]:
                annotation_id += 1
                yield annotation | {"id": annotation_id, "image_id": image_id}


def read_coco_document(path: Path) -> Record | None:
    """Return the content of a JSON file, or None if it lacks COCO's images, annotations and categories."""
    with convert_errors(f"Cannot read {path}"):
        if path.stat().st_size > MAX_JSON_BYTES:
            raise ValueError(f"it is past the limit of {MAX_JSON_BYTES >> 30} GB for a JSON file.")
        document = json.loads(path.read_bytes())
    is_coco = isinstance(document, dict) and {"images", "annotations", "categories"} <= document.keys()
    return document if is_coco else None


def _get_pending_path(output: Path, item: OutputItem) -> Path:
    return output / _PENDING_DIRECTORY_NAME / hashlib.sha256(os.fsencode(item.name)).hexdigest()


def _write_array(file: IO[str], key: str, records: Iterable[Record]) -> None:
    file.write(f',\n"{key}": [')
    for index, record in enumerate(records):
        file.write(("," if index else "") + "\n" + json.dumps(record))
    file.write("\n]")
