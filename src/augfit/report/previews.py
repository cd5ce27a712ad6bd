"""A few of the user's items before and after a policy."""

import os
from collections.abc import Hashable, Sequence

import numpy as np
from PIL import Image

from augfit.core.modality import AudioPreview, Preview
from augfit.core.policy import Policy
from augfit.core.types import Items
from augfit.data.loader import DatasetLoader
from augfit.report.page import PreviewRow
from augfit.tasks.base import UserTargets
from augfit.utils.atomic import write_atomically

_ITEM_COUNT = 6
_COPY_COUNT = 5
_PAIR_COUNT = 3  # Originals with one copy each fill a row of the page.
_MAX_CLASS_SEARCH_COUNT = 200  # Items that are read to find examples of a class.
_CELL_SIZE = 128
_CELL_GAP = 4
_ORIGINALS_GAP = 12  # Sets the column of originals apart.


class PolicyPreviews:
    def __init__(self, policy: Policy, X: Items, y: UserTargets | None, seed: int = 0, task: str | None = None) -> None:
        # Normalized tensors cannot be displayed.
        options = {name: value for name, value in policy.options.items() if name != "normalize"}
        shown_policy = Policy(policy.transforms, policy.sampler, label_names=policy.label_names, **options)
        self._class_names = policy.label_names
        reasons = policy.provenance.details.get("reasons", {}).values()
        item_count = _ITEM_COUNT
        if any(entry.get("label_changes") for entry in reasons):
            # The loader takes from every class in turn.
            item_count = int(np.clip(_PAIR_COUNT * len(policy.provenance.class_names), 30, _MAX_CLASS_SEARCH_COUNT))
        loader = DatasetLoader(X, policy.transforms, options, reduce=False)
        if task is None and y is not None:
            task = policy.provenance.search_keywords.get("task")
        dataset = loader.load_dataset(X, y, task=task, limit=item_count, seed=seed)
        self._policy = shown_policy.fitted_to(dataset.X, dataset.labels)
        self._seed = seed
        self._previewer = dataset.modality.previewer
        self._items = dataset.modality.items.split_batch(dataset.X)
        self._labels: list[Hashable] = [None] * len(dataset) if dataset.labels is None else dataset.labels.tolist()
        self._titles = [self._get_class_name(label) for label in self._labels]
        if dataset.labels is None and dataset.y is not None:
            self._titles = [f"Target {np.array2string(np.asarray(row), precision=3, threshold=8)}" for row in dataset.y]
        # One item of each class comes before a second of any.
        ranks = [self._labels[:index].count(label) for index, label in enumerate(self._labels)]
        self._shown_indices: list[int] = np.argsort(ranks, kind="stable")[:_ITEM_COUNT].tolist()

    def _get_class_name(self, label: Hashable) -> str:
        if self._class_names and isinstance(label, int) and 0 <= label < len(self._class_names):
            return str(self._class_names[label])
        return "" if label is None else str(label)

    def create_copy_rows(self, copy_count: int = _COPY_COUNT) -> list[PreviewRow]:
        """Return a row for each item: the original, then copies that are captioned with their steps."""
        rows = []
        for number, index in enumerate(self._shown_indices, start=1):
            cells = [(self._previewer.create_preview(self._items[index]), "original")]
            for copy_index in range(copy_count):
                trace = self._policy.trace(self._items[index], self._labels[index], key=(self._seed, copy_index, index))
                caption = ", ".join(step.name for step in trace) or "no steps"
                cells.append((self._preview_trace(index, trace), caption))
            rows.append(PreviewRow(self._titles[index] or f"Item {number}", cells))
        return rows

    def create_transform_row(self, name: str, title: str, classes: Sequence[object] = ()) -> PreviewRow:
        """Return originals, each followed by its copy after the transform `name`. They are of `classes`, if any is."""
        class_names = {str(label) for label in classes}
        indices = [
            index
            for index, label in enumerate(self._labels)
            if str(label) in class_names or self._titles[index] in class_names
        ]
        indices.sort(key=lambda index: self._labels[:index].count(self._labels[index]))
        cells = []
        for index in (indices or self._shown_indices)[:_PAIR_COUNT]:
            cells.append((self._previewer.create_preview(self._items[index]), self._titles[index] or "original"))
            cells.append((self._preview_trace(index, [(name, index + 1)]), name))
        return PreviewRow(title, cells)

    def _preview_trace(self, index: int, trace: Sequence[tuple[str, int]]) -> Preview:
        item = self._items[index]
        return self._previewer.create_copy_preview(self._policy.replay(item, trace, self._labels[index]), item)


def save_preview_grid(rows: Sequence[PreviewRow], path: str | os.PathLike[str]) -> bool:
    """Write the rows as one image, with the originals on the left. Return False, and write nothing, for text."""
    stride = _CELL_SIZE + _CELL_GAP
    grid_size = len(rows[0].cells) * stride + _CELL_GAP + _ORIGINALS_GAP, len(rows) * stride + _CELL_GAP
    grid = Image.new("RGB", grid_size, "white")
    for row_index, row in enumerate(rows):
        for column_index, (preview, _) in enumerate(row.cells):
            if isinstance(preview, str):
                return False
            image = Image.fromarray(preview.image if isinstance(preview, AudioPreview) else preview)
            scale = _CELL_SIZE / max(image.size)
            width, height = (max(1, round(side * scale)) for side in image.size)
            resampling = Image.Resampling.NEAREST if scale > 1 else Image.Resampling.LANCZOS
            left = _CELL_GAP + column_index * stride + (_ORIGINALS_GAP if column_index else 0)
            top = _CELL_GAP + row_index * stride + (_CELL_SIZE - height) // 2
            grid.paste(image.resize((width, height), resampling), (left, top))
    with write_atomically(path) as temporary_path:
        grid.save(temporary_path)
    return True
