"""An .npz archive of items, with labels, groups and annotations in other arrays."""

import re
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from augfit.core.types import IndexArray, Item, Items
from augfit.data.annotated import Annotated, get_image
from augfit.io.augmentation_job import AugmentationJob
from augfit.io.dataset import MAX_PLAIN_CLASS_COUNT, Dataset, compute_value_range
from augfit.io.dataset_options import DatasetOptions, TaskName
from augfit.io.file_errors import convert_errors
from augfit.io.file_listing import parse_split
from augfit.io.lineage import encode_keys, merge_groups
from augfit.io.zip_archives import check_unpacked_size
from augfit.signal.audio import attach_sample_rate
from augfit.utils.atomic import write_atomically
from augfit.utils.errors import AugfitError

type Array = NDArray[Any]

_ROLE_NAMES = {
    "items": ("x", "images", "data", "arr_0"),
    "labels": ("y", "labels", "label", "target", "targets", "arr_1"),
    "groups": ("group", "groups", "patient"),
    "mask": ("mask", "masks", "segmentation", "segmentations"),
    "boxes": ("boxes", "bboxes", "box", "bbox"),
    "keypoints": ("keypoints", "landmarks"),
}
_ANNOTATION_ROLES = ("mask", "boxes", "keypoints")
_SOURCE_NAMES = ("augfit_source", "source")
_MAX_BATCH_BYTES = 16 * 2**20


class NpzDataset(Dataset):
    """The arrays that it uses are read into memory."""

    def __init__(self, path: Path, options: DatasetOptions) -> None:
        super().__init__()
        tasks: tuple[TaskName, ...] = ("classification", "multilabel", "regression", "segmentation")
        options.check_applicable(f"the archive {path}", ("target", "group", "split"), tasks)
        self._path = path
        with convert_errors(f"Cannot read {path}"):
            check_unpacked_size(path)
            with np.load(path, allow_pickle=False) as archive:
                self._names = list(archive)
        self._split = (parse_split(options.split) or options.split) if options.split else "train"
        options = options.resolve_columns(self._names.__contains__)
        self._role_names = self._find_role_names(options)
        self._arrays = {role: self._read_array(name) for role, name in self._role_names.items()}
        self._items = self._arrays["items"]
        if "mask" in self._arrays and self._arrays["mask"].ndim < 3:  # Such as the padding mask of signals.
            del self._arrays["mask"], self._role_names["mask"]
        if self._items.ndim < 2 or not len(self._items):
            name = self._role_names["items"]
            raise AugfitError(f"{name} in {path} has shape {self._items.shape}, which is not a set of items.")
        for role, array in self._arrays.items():
            if array.shape[:1] != self._items.shape[:1]:
                count = len(array) if array.ndim else 0
                noun = "masks" if role == "mask" else role
                raise AugfitError(f"{path} has {count} {noun} for {len(self._items)} images or other items.")
        if "sample_rate" in self._names and (rate := self._read_array("sample_rate")).size == 1:
            self._items = attach_sample_rate(self._items, rate.item())
        self._set_targets(options)
        self._source_name, sources = self._find_sources()
        self.groups = merge_groups(self._arrays.get("groups"), sources)
        self._set_description(
            f"items of shape {self._items.shape[1:]} in an .npz", "masks" if self.task == "segmentation" else None
        )

    @property
    def X(self) -> Items:
        return [self.load_item(index) for index in range(len(self))] if self._attaches_masks else self._items

    def __len__(self) -> int:
        return len(self._items)

    def load_item(self, index: int) -> Item:
        if self._attaches_masks:
            return Annotated(self._items[index], mask=self._get_mask(index))
        return self._items[index]

    def find_value_range(self) -> tuple[float, float] | None:
        return compute_value_range(self._items) if self._items.dtype.kind in "iuf" else None

    def write_copies(self, output: Path, job: AugmentationJob) -> int:
        """Every other array is kept, and one with an entry for each item follows its item."""
        if output.suffix.lower() != ".npz":
            raise AugfitError(f"The input is an .npz, so the output's name must end in .npz, unlike {output}.")
        sources = job.get_output_sources(len(self))
        annotation_roles = [role for role in _ANNOTATION_ROLES if role in self._arrays]
        annotations = {role: [self._arrays[role]] if job.includes_originals else [] for role in annotation_roles}
        with write_atomically(output) as path, zipfile.ZipFile(path, "w") as archive:
            with _open_member(archive, self._role_names["items"]) as member:
                _write_batches(member, self._generate_batches(job, annotations), len(sources))
            transformed = {self._role_names[role]: np.concatenate(parts) for role, parts in annotations.items()}
            for name in dict.fromkeys([*self._names, self._source_name]):
                if name == self._role_names["items"]:
                    continue
                if name in transformed:
                    array = transformed[name]
                elif name in self._names:
                    array = self._read_array(name)
                    array = array[sources] if self._is_per_item(name, array) else array
                else:
                    array = sources
                with _open_member(archive, name) as member:
                    np.lib.format.write_array(member, array, allow_pickle=False)
        return len(sources)

    def _read_array(self, name: str) -> Array:
        with convert_errors(f"Cannot read {name} in {self._path}"), np.load(self._path, allow_pickle=False) as archive:
            return np.asarray(archive[name])

    def _find_role_names(self, options: DatasetOptions) -> dict[str, str]:
        by_stem: dict[str, str] = {}
        for name in self._names:
            stem, split = _split_name(name)
            if split == self._split:
                by_stem[stem] = name
            elif split is None and self._split == "train":
                by_stem.setdefault(stem, name)
        found = {role: [by_stem[stem] for stem in stems if stem in by_stem] for role, stems in _ROLE_NAMES.items()}
        role_names = {role: names[0] for role, names in found.items() if names}
        if len(self._names) == 1:
            role_names = {"items": self._names[0]}
        if len(options.target) > 1:
            raise AugfitError(f"--target takes one array of {self._path}, which may have several columns.")
        for role, name in (("labels", next(iter(options.target), None)), ("groups", options.group)):
            if name and name not in self._names:
                raise AugfitError(f"{self._path} has no array called {name!r}. It holds: {', '.join(self._names)}.")
            if name:
                role_names[role] = name
        if "items" not in role_names:
            expected = f"x_{self._split}, {', '.join(_ROLE_NAMES['items'])}"
            raise AugfitError(f"{self._path} has no array called {expected}. It holds: {', '.join(self._names)}.")
        return role_names

    def _set_targets(self, options: DatasetOptions) -> None:
        labels = self._arrays.get("labels")
        has_pixel_labels = labels is not None and labels.ndim >= 3 and labels.shape[1:3] == self._items.shape[1:3]
        if has_pixel_labels and "mask" not in self._arrays:
            self._arrays["mask"], self._role_names["mask"] = self._arrays.pop("labels"), self._role_names.pop("labels")
            labels = None
        has_masks = "mask" in self._arrays
        if options.task == "segmentation" and not has_masks:
            raise AugfitError(f"{self._path} has no array of masks, called {' or '.join(_ROLE_NAMES['mask'])}.")
        is_segmentation = options.task == "segmentation" or (has_masks and labels is None and options.reads_labels)
        self._attaches_masks = has_masks and (is_segmentation or options.reads_masks)
        if is_segmentation:
            self.task = "segmentation"
        elif labels is not None and options.reads_labels:
            self.labels = labels[:, 0] if labels.ndim == 2 and labels.shape[1] == 1 else labels
            self.task = options.task
            is_discrete = self.labels.ndim == 1 and (self.labels.dtype.kind != "f" or not (self.labels % 1).any())
            is_plain = self.labels.dtype.kind in "SU" or len(np.unique(self.labels)) <= MAX_PLAIN_CLASS_COUNT
            if is_discrete and (self.task == "classification" or (self.task is None and is_plain)):
                self._set_class_labels(self.labels)
            if has_masks and not options.task:
                self.notes.append("The archive also has masks: pass --task segmentation to use them as the targets.")

    def _find_sources(self) -> tuple[str, IndexArray | None]:
        """Return the name of the array that records each item's source, and its content if the archive has it."""
        for name in _SOURCE_NAMES:
            if name not in self._names or self._split != "train":
                continue
            sources = self._read_array(name)
            if sources.dtype.kind not in "iu" or sources.shape != (len(self),):
                continue
            # A copy has its source's label. An array of the user's own, such as hospital numbers, mixes labels.
            labels = self.labels.tolist() if self.labels is not None and self.labels.ndim == 1 else sources.tolist()
            if name == "augfit_source" or len(set(zip(sources.tolist(), labels, strict=True))) == len(
                np.unique(sources)
            ):
                return name, encode_keys(sources.tolist())
        return "augfit_source" if "source" in self._names else "source", None

    def _is_per_item(self, name: str, array: Array) -> bool:
        if name in self._role_names.values():
            return True
        if array.shape[:1] != (len(self),):
            return False
        split = _split_name(name)[1]
        item_splits = {own_split for stem, own_split in map(_split_name, self._names) if stem in _ROLE_NAMES["items"]}
        if split not in (None, self._split) and split in item_splits:
            return False  # It belongs to the items of another split, which happen to be as many.
        is_one_item_per_class = (
            self.labels is not None and self.labels.dtype.kind in "iu" and self.labels.max() == len(self) - 1
        )
        return not (name.lower() in ("classes", "class_names") and is_one_item_per_class)

    def _get_mask(self, index: int) -> Array:
        mask: Array = self._arrays["mask"][index]
        return np.moveaxis(mask, 2, 0) if self._has_channels_last_masks() else mask

    def _has_channels_last_masks(self) -> bool:
        masks = self._arrays["mask"]
        return masks.ndim == 4 and masks.shape[1:3] == self._items.shape[1:3]

    def _generate_batches(self, job: AugmentationJob, annotations: dict[str, list[Array]]) -> Iterator[Array]:
        """Yield the output's items in batches, and append each batch's annotations to `annotations`."""
        if job.includes_originals:
            yield self._items
        copy_count = len(job.source_indices)
        batch_size = max(1, _MAX_BATCH_BYTES // max(1, self._items[0].nbytes))
        for start in range(0, copy_count, batch_size):
            copy_indices = np.arange(start, min(start + batch_size, copy_count))
            source_indices = job.source_indices[copy_indices]
            if annotations:
                copies = job.augment([self._load_annotated(index) for index in source_indices], copy_indices)
                for role, parts in annotations.items():
                    parts.append(np.stack([self._extract_annotation(role, copy) for copy in copies]))
                yield np.stack([get_image(copy) for copy in copies])
            else:
                yield job.augment(self._items[source_indices], copy_indices)
            job.report_progress((copy_indices[-1] + 1) / copy_count)

    def _load_annotated(self, index: int) -> Annotated:
        """Return an item with every annotation. The labels tell which boxes and keypoints a copy kept."""
        present = {}
        for role in ("boxes", "keypoints"):
            if role in self._arrays:
                rows = np.atleast_2d(self._arrays[role][index])
                indices = np.flatnonzero(np.isfinite(rows).reshape(len(rows), -1).any(axis=1))  # NaN rows are padding.
                present[role] = rows[indices], indices
        boxes, box_labels = present.get("boxes", (None, None))
        keypoints, keypoint_labels = present.get("keypoints", (None, None))
        mask = self._get_mask(index) if "mask" in self._arrays else None
        return Annotated(self._items[index], mask, boxes, box_labels, keypoints, keypoint_labels)

    def _extract_annotation(self, role: str, copy: Annotated) -> Array:
        """Return one annotation of `copy` in the archive's shape. A box or keypoint that left the image is NaN."""
        if role == "mask":
            return np.moveaxis(copy.mask, 0, 2) if self._has_channels_last_masks() else np.asarray(copy.mask)
        template = self._arrays[role][0]
        rows = np.full(np.atleast_2d(template).shape, np.nan, np.result_type(template, np.float32))
        kept_indices = copy.box_labels if role == "boxes" else copy.keypoint_labels
        if len(kept_indices):
            rows[kept_indices] = getattr(copy, role)
        return rows.reshape(template.shape)


def _split_name(name: str) -> tuple[str, str | None]:
    """Return the lowercase name without its split, and the split: ("x", "train") for "X_train" or "train_x"."""
    words = re.split(r"[_-]", name.lower())
    for index in (-1, 0) if len(words) > 1 else ():
        if split := parse_split(words[index]):
            del words[index]
            return "_".join(words), split
    return name.lower(), None


def _open_member(archive: zipfile.ZipFile, name: str) -> IO[bytes]:
    return archive.open(f"{name}.npy", "w", force_zip64=True)


def _write_batches(member: IO[bytes], batches: Iterable[Array], item_count: int) -> None:
    """Write `batches` as one .npy array, without holding them all."""
    first_batch = None
    for batch in batches:
        if first_batch is None:
            first_batch = batch[:0].copy()
            header = np.lib.format.header_data_from_array_1_0(np.asarray(first_batch))
            np.lib.format.write_array_header_1_0(member, header | {"shape": (item_count, *batch.shape[1:])})
        if (batch.shape[1:], batch.dtype) != (first_batch.shape[1:], first_batch.dtype):
            raise AugfitError(
                f"The policy turns items of shape {first_batch.shape[1:]} ({first_batch.dtype}) into "
                f"{batch.shape[1:]} ({batch.dtype}), so one array cannot hold the originals and the copies."
            )
        member.write(np.ascontiguousarray(batch).reshape(-1).view(np.uint8).data)
