"""Image or audio files that the caller lists, without labels."""

from collections.abc import Sequence
from pathlib import Path

from augfit.io.dataset_options import DatasetOptions
from augfit.io.file_dataset import FileDataset
from augfit.io.file_listing import join_path, relativize_paths
from augfit.io.layouts.class_directories import select_media_files
from augfit.utils.errors import AugfitError


def open_files(paths: Sequence[Path], sample_rate: int | None = None) -> FileDataset:
    """Return a lazy dataset of `paths`, in their order. They must be all images or all audio files."""
    absolute_paths = [join_path(Path(), str(path)) for path in paths]
    if not paths or len(select_media_files(absolute_paths)) < len(paths):
        raise AugfitError("The paths must be one or more image files, or one or more audio files.")
    root, names = relativize_paths(paths[0].parent, absolute_paths)
    dataset = FileDataset(root, names, DatasetOptions(sample_rate=sample_rate), [])
    dataset.description = f"{len(names):,} file(s), with no labels"
    return dataset
