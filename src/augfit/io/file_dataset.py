"""The base of every layout that keeps each item in a file of its own."""

import csv
import os
import shutil
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from augfit.core.types import IndexArray, Item
from augfit.data.annotated import get_image
from augfit.image.lazy_jpeg import LazyJpeg
from augfit.io.augmentation_job import AugmentationJob
from augfit.io.dataset import Dataset, LabelArray, compute_value_range
from augfit.io.dataset_options import DatasetOptions
from augfit.io.file_errors import convert_errors
from augfit.io.image_files import MAX_PIXEL_COUNT, PixelArray, encode_image, read_icc_profile, read_image
from augfit.io.lineage import SOURCES_FILE_NAME, CopyNamer, find_copy_groups, merge_groups
from augfit.io.output_directory import claim_output_directory
from augfit.io.suffixes import AUDIO_SUFFIXES, JPEG_SUFFIXES, TIFF_SUFFIXES, get_suffix
from augfit.utils.atomic import write_atomically
from augfit.utils.errors import AugfitError, UnreadableError

_THREAD_COUNT = min(os.process_cpu_count() or 1, 8)
"""Decoding and encoding release the GIL. Beyond 8 threads the Python between them is the limit."""
_COPY_CHUNK_SIZE = 32
_RANGE_PROBE_COUNT = 8


class OutputItem(NamedTuple):
    """An item that the output holds: a copy, or an original under its own name."""

    source_index: int
    name: str


class FileDataset(Dataset):
    """Images or audio clips, each decoded when it is asked for.

    A layout with annotations overrides `_attach_annotations` and `_save_annotations`. One with an index file
    overrides `_save_index`.

    Attributes:
        root: The directory that `names` are relative to.
        names: The POSIX path of each item's file.
    """

    def __init__(self, root: Path, names: list[str], options: DatasetOptions, notes: list[str]) -> None:
        super().__init__()
        if not names:
            raise AugfitError(f"No usable item is left in {root}.")
        self.root = root
        self.names = names
        self.notes = notes
        self.sample_rate = options.sample_rate
        self._options = options
        self._is_audio = get_suffix(names[0]) in AUDIO_SUFFIXES
        self._item_noun = "audio clips" if self._is_audio else "images"
        if options.sample_rate and not self._is_audio:
            raise AugfitError(f"--sample-rate does not apply to the images in {root}.")

    @property
    def item_ids(self) -> Sequence[str]:
        return self.names

    def __len__(self) -> int:
        return len(self.names)

    def load_item(self, index: int) -> Item:
        path = self.root / self.names[index]
        if not self._is_audio:
            return self._attach_annotations(index, read_image(path))
        from augfit.io.audio_files import read_audio  # Images need no audio library.

        return read_audio(path, self.sample_rate)

    def get_lazy_entry(self, index: int) -> Item:
        """Return `self[index]` with a JPEG left undecoded, so that a policy decodes only the scale that it needs."""
        path = self.root / self.names[index]
        image = LazyJpeg.open(path) if get_suffix(path.name) in JPEG_SUFFIXES and path.is_file() else None
        if image is None or image.height * image.width > MAX_PIXEL_COUNT:
            return self[index]
        return self._attach_label(index, self._attach_annotations(index, image))

    def find_value_range(self) -> tuple[float, float] | None:
        names = [name for name in self.names if get_suffix(name) in TIFF_SUFFIXES]  # No other format needs a range.
        probes = names[:: max(1, len(names) // _RANGE_PROBE_COUNT)]
        if all(image.dtype in (np.uint8, np.uint16) for image in self._iterate_images(probes)):
            return None
        return compute_value_range(self._iterate_images(names))

    def write_copies(self, output: Path, job: AugmentationJob) -> int:
        """Write into the directory `output`, keeping the files that an interrupted identical run left there."""
        namer = CopyNamer(self.names, int(job.copy_numbers.max(initial=0)) + 1)
        with claim_output_directory(output, f"{job.identity} {self._options}", self._iterate_input_paths()):
            copy_count = len(job.source_indices)
            starts = range(0, copy_count, _COPY_CHUNK_SIZE)
            chunks = (np.arange(start, min(start + _COPY_CHUNK_SIZE, copy_count)) for start in starts)
            copies: list[OutputItem] = []
            pool = ThreadPoolExecutor(_THREAD_COUNT)
            try:
                write_chunk = partial(self._write_chunk, output, job, namer)
                for chunk_index, items in enumerate(pool.map(write_chunk, chunks, buffersize=2 * _THREAD_COUNT)):
                    copies += items
                    job.report_progress((chunk_index + 1) / len(starts))
            finally:
                pool.shutdown(cancel_futures=True)
            items = [*self._write_originals(output), *copies] if job.includes_originals else copies
            if not items or (copy_count and not copies):
                raise AugfitError(f"No item of {self.root} could be read and augmented.")
            self._save_index(output, items)
            self._save_sources(output, items)
        return len(items)

    def _attach_annotations(self, index: int, image: Item) -> Item:
        """Return the item for `image`, which is an array or a LazyJpeg."""
        return image

    def _load_source(self, index: int) -> Item:
        """Return the item to make copies of."""
        return self.load_item(index)

    def _get_annotation_names(self, index: int) -> list[str]:
        """Return the files under `root` that hold only this item's annotations."""
        return []

    def _get_index_paths(self) -> list[Path]:
        """Return the files that describe the whole dataset."""
        return []

    def _save_annotations(self, output: Path, item: OutputItem, copy: Item) -> None:
        """Write a copy's annotations. Its image is written afterward, and marks it as complete."""

    def _save_index(self, output: Path, items: list[OutputItem]) -> None:
        """Write the files that describe the whole output."""

    def _is_saved(self, output: Path, item: OutputItem) -> bool:
        return (output / item.name).exists()

    def _set_groups(self, given_groups: LabelArray | None = None) -> None:
        class_labels = self.labels.tolist() if self.labels is not None and self.task == "classification" else None
        self.groups = merge_groups(given_groups, find_copy_groups(self.names, class_labels))

    def _iterate_images(self, names: list[str]) -> Iterator[PixelArray]:
        for name in names:
            with suppress(UnreadableError):  # It is named when it is read as an item.
                yield read_image(self.root / name)

    def _iterate_input_paths(self) -> Iterator[Path]:
        yield from self._get_index_paths()
        for index, name in enumerate(self.names):
            yield from (self.root / own_name for own_name in (name, *self._get_annotation_names(index)))

    def _write_chunk(
        self, output: Path, job: AugmentationJob, namer: CopyNamer, copy_indices: IndexArray
    ) -> list[OutputItem]:
        items = {}
        for copy_index in copy_indices.tolist():
            source_index = int(job.source_indices[copy_index])
            name = namer.create_name(source_index, int(job.copy_numbers[copy_index]))
            items[copy_index] = OutputItem(source_index, name)
        saved = {copy_index for copy_index, item in items.items() if self._is_saved(output, item)}
        pending = np.array([copy_index for copy_index in items if copy_index not in saved], np.intp)
        for copy_index, copy in job.generate_copies(pending, self._load_source, self._get_path_text):
            item = items[copy_index]
            with convert_errors(f"Cannot write {output / item.name}"):
                self._save_annotations(output, item, copy)
                write_bytes(output / item.name, self._encode_copy(copy, self.root / self.names[item.source_index]))
            saved.add(copy_index)
        return [item for copy_index, item in items.items() if copy_index in saved]

    def _get_path_text(self, index: int) -> str:
        return str(self.root / self.names[index])

    def _encode_copy(self, copy: Item, source_path: Path) -> bytes:
        if not self._is_audio:
            return encode_image(get_image(copy), source_path.suffix, icc_profile=read_icc_profile(source_path))
        from augfit.io.audio_files import encode_audio

        return encode_audio(copy, source_path)

    def _write_originals(self, output: Path) -> Iterator[OutputItem]:
        for index, name in enumerate(self.names):
            if not (output / name).exists():
                try:
                    self.load_item(index)
                except UnreadableError as error:
                    warnings.warn(f"Skipped: {error}", stacklevel=1)
                    continue
                for own_name in (*self._get_annotation_names(index), name):
                    with write_atomically(output / own_name) as path:
                        shutil.copyfile(self.root / own_name, path)
            yield OutputItem(index, name)

    def _save_sources(self, output: Path, items: list[OutputItem]) -> None:
        with (
            write_atomically(output / SOURCES_FILE_NAME) as path,
            path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
        ):
            writer = csv.writer(file)
            writer.writerow(["file", "source"])
            # "./" keeps a spreadsheet from reading a name that starts with "=" as a formula.
            writer.writerows((f"./{item.name}", f"./{self.names[item.source_index]}") for item in items)


def write_bytes(path: Path, content: bytes) -> None:
    """Write a whole file or none. Encoders write to memory first, since some ignore a short write to a full disk."""
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(content)
