"""`open_dataset`: a dataset on disk, in any layout that the command reads."""

import os
from collections.abc import Sequence
from pathlib import Path

from augfit.io.dataset import Dataset
from augfit.io.dataset_options import DEFAULT_ENCODING, DatasetOptions, LayoutName, TaskName


def open_dataset(
    path: str | os.PathLike[str],
    *,
    target: str | Sequence[str] | None = None,
    group: str | None = None,
    text: str | None = None,
    spans: str | None = None,
    files: str | None = None,
    root: str | os.PathLike[str] | None = None,
    split: str | None = None,
    layout: LayoutName | None = None,
    task: TaskName | None = None,
    sample_rate: int | None = None,
    encoding: str = DEFAULT_ENCODING,
) -> Dataset:
    """Open a dataset on disk. Image and audio files are decoded when an item is asked for.

    Args:
        path: A directory (class directories, images beside masks, YOLO or COCO), a YOLO `data.yaml`, a COCO `.json`,
            an `.npz`, or a table file of features, texts or file paths.
        target: The column (or `.npz` array) of labels. Several columns give multi-label or regression targets.
        group: The column (or `.npz` array) whose equal values must stay in one fold, such as a patient id.
        text: The column of texts. Items are then strings, not rows.
        spans: The column of each text's entities, as `[[start, end], ...]`.
        files: The column of image or audio paths, where it cannot be inferred.
        root: The directory that the paths in a table or a COCO file are relative to.
        split: The split to read, such as `"val"`. By default, the training split where there is one.
        layout: `"classes"`, `"files"`, `"masks"`, `"yolo"`, `"coco"`, `"npz"` or `"table"`, where two are plausible.
        task: `"classification"`, `"multilabel"`, `"regression"`, `"segmentation"` or `"detection"`, where two are
            plausible.
        sample_rate: The rate in Hz that audio is resampled to. By default each clip keeps its own rate.
        encoding: The encoding of a CSV or JSON Lines file.

    Returns:
        A map-style `Dataset` of `(item, label)` entries, or of items where there are no labels. Images with masks or
        boxes are `af.image.Annotated`. `learn`, `compare`, `train` and `Policy.wrap` accept it as it is.

    Raises:
        AugfitError: If `path` cannot be read, or has two plausible readings. The message names the option to pass.

    Example:
        >>> dataset = af.open_dataset("scans.csv", target="diagnosis", group="patient")
        >>> image, label = dataset[0]
        >>> policy = af.learn(dataset)
    """
    from augfit.io.layouts.opening import open_layout  # `af.train` imports this module, but rarely reads a path.

    options = DatasetOptions(
        target=(target,) if isinstance(target, str) else tuple(target or ()),
        group=group,
        text=text,
        spans=spans,
        files=files,
        root=None if root is None else Path(root),
        split=split,
        layout=layout,
        task=task,
        sample_rate=sample_rate,
        encoding=encoding,
    )
    return open_layout(Path(path), options)
