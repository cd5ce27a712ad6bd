"""Reads the items that a model predicts, a few at a time."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from augfit.api.datasets import open_dataset
from augfit.core.modality import Modality
from augfit.core.types import IndexArray, Item, Items, Keywords
from augfit.data.annotated import get_image
from augfit.data.sample_structure import get_targets, split_samples
from augfit.data.sources import DataSource, open_source
from augfit.io.dataset import Dataset
from augfit.io.layouts.file_list import open_files
from augfit.tasks.base import UserTargets
from augfit.utils.errors import AugfitError

_MAX_LAZY_CHUNK_SIZE = 16  # This many decoded photos of 12 megapixels take about 600 MB.


@dataclass(frozen=True)
class ItemChunk:
    indices: IndexArray
    items: Items
    targets: list[Item] | None
    """The targets inside a dataset's samples."""


def open_prediction_source(X: Items, y: UserTargets | None, modality_name: str) -> DataSource:
    """Return a source for items, a dataset, a path, or a list of file paths. To a text model, a string is a text."""
    path_types = os.PathLike if modality_name == "text" else (str, os.PathLike)
    if isinstance(X, path_types):
        X = open_dataset(X)
    source = open_source(X, y)
    reads_files = modality_name in ("image", "signal") and not source.is_lazy
    if reads_files and isinstance(source.X[0], path_types):
        source = replace(source, X=open_files([Path(path) for path in source.X]))
    return source


def find_overridden_keywords(source: DataSource, keywords: Keywords) -> list[str]:
    """Return the format keywords of the training arrays that do not describe `source`, since it holds decoded files."""
    if not isinstance(source.X, Dataset) or not keywords.keys() & {"channels", "value_range"}:
        return []
    # A file with more than 8 bits, such as a scan, has no standard range, and keeps that of the training data.
    first_item = get_image(split_samples(source.read_inference_samples()[:1])[0][0])
    return ["channels", "value_range"] if first_item.dtype == np.uint8 else ["channels"]


def iterate_item_chunks(
    source: DataSource, modality: Modality, chunk_size: int, skips_unreadable: bool
) -> Iterator[ItemChunk]:
    if source.is_lazy:
        chunk_size = min(chunk_size, _MAX_LAZY_CHUNK_SIZE)
    else:
        modality.items.check_batch(source.X)
    for start in range(0, len(source), chunk_size):
        indices = range(start, min(start + chunk_size, len(source)))
        if not source.is_lazy:
            yield ItemChunk(np.array(indices), modality.items.select_items(source.X, np.array(indices)), None)
            continue
        samples = source.read_samples(indices) if skips_unreadable else {index: source.X[index] for index in indices}
        if not samples:
            continue
        sample_list = list(samples.values())
        items, labels = split_samples(sample_list, modality.name)
        for index, item in zip(samples, items, strict=True):
            try:
                modality.items.check_item(item)
            except AugfitError as error:
                raise AugfitError(f"Item {index}: {error}") from None
        yield ItemChunk(np.array(list(samples)), items, labels or get_targets(sample_list, modality.name))
