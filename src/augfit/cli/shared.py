"""Open the inputs that several commands share: DATA and the file of transforms."""

import runpy
import sys
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from augfit.cli.output import print_lines
from augfit.core.modality_registry import get_modality_name, infer_modality_name
from augfit.core.transform import FunctionTransform, Transform, get_library_name, to_transforms
from augfit.core.types import Keywords
from augfit.io.dataset import Dataset
from augfit.io.dataset_options import DatasetOptions, SavedColumns
from augfit.utils.errors import AugfitError


def open_data(
    path: Path,
    options: DatasetOptions,
    transforms: Iterable[Transform] = (),
    saved_columns: SavedColumns | None = None,
) -> Dataset:
    """Open DATA, and print what it was read as.

    Args:
        path: The DATA argument.
        options: The command's data options.
        transforms: The transforms that will be applied to the items.
        saved_columns: The columns that a policy or a model was fitted with. They serve where `options` names none.
    """
    from augfit.io.layouts.opening import open_layout

    transforms = list(transforms)
    options = replace(
        options,
        saved_columns=saved_columns or {},
        reads_masks=requires_masks(transforms),
        prefers_rows=get_modality_name(transforms) == "table",
    )
    dataset = open_layout(path, options)
    print_lines(*dataset.notes, f"Read {path} as {dataset.description}.")
    return dataset


def infer_format_keywords(
    dataset: Dataset, given_keywords: Keywords, transforms: Iterable[Transform] = ()
) -> dict[str, Any]:
    """Return `value_range` for images with signed or unnormalized pixels, unless `given_keywords` has it."""
    value_range = None if "value_range" in given_keywords else dataset.find_value_range()
    if value_range is None:
        return {}
    items = dataset.X
    # An .npz can also hold signals or vectors, which have no value range.
    if items is not dataset:
        modality_name = get_modality_name(list(transforms)) or infer_modality_name(items, given_keywords)
        if modality_name != "image":
            return {}
    print_lines(f"Pixel values run from {value_range[0]:g} to {value_range[1]:g}.")
    return {"value_range": value_range}


def requires_masks(transforms: Iterable[Transform]) -> bool:
    """Return whether one of `transforms` is a transplant, which reads each image's mask."""
    return any(isinstance(transform, FunctionTransform) and transform.modality for transform in transforms)


def read_transforms(path: Path | None) -> tuple[list[Transform], bool]:
    """Run the file, and return its list `transforms` (with True), or else its decorated functions (with False)."""
    if path is None:
        return [], False
    if not path.is_file():
        raise AugfitError(f"{path} does not exist.")
    sys.path.insert(0, str(path.resolve().parent))  # As for a script, so that it can import sibling modules.
    try:
        namespace = runpy.run_path(str(path))
    except Exception as error:
        raise AugfitError(f"Running {path} failed: {type(error).__name__}: {error}") from error
    if isinstance(namespace.get("transforms"), list | tuple) or get_library_name(namespace.get("transforms")):
        return list(to_transforms(namespace["transforms"])), True
    functions = list(dict.fromkeys(value for value in namespace.values() if isinstance(value, FunctionTransform)))
    if not functions:
        raise AugfitError(f"{path} has no function marked @af.transform, and no list called `transforms`.")
    return [*functions], False
