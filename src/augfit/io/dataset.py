"""The interface that every layout implements."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from augfit.core.labels import to_python_scalar
from augfit.core.types import Item, Items
from augfit.io.augmentation_job import AugmentationJob
from augfit.io.dataset_options import TaskName

type LabelArray = NDArray[np.generic]

MAX_PLAIN_CLASS_COUNT = 20
"""With more distinct integer labels, `task` stays None, and task inference tells classes from quantities."""


class Dataset(ABC):
    """A map-style dataset on disk, as `open_dataset` returns it.

    `dataset[index]` is `(item, label)`, or the item alone where there are no labels.

    Attributes:
        labels: Shape `(N,)` for class labels or one regression target, `(N, K)` for multi-label indicators or several
            regression targets. Class labels are values such as directory names, not indices into `classes`. None
            where there are no labels, or where the targets are masks or boxes, which travel with their image.
        groups: Shape `(N,)`, or None. Items with equal values must stay on one side of every split. A copy that
            `augfit apply` wrote has its source's group.
        classes: The sorted class labels, the names of the `K` multi-label columns, or the names that `box_labels`
            index. None otherwise.
        task: The task's name, or None where the labels alone do not settle it.
        sample_rate: The rate that audio files are resampled to, or None if each clip keeps its own.
        description: One line that says what the data was read as.
        notes: What was skipped or merged while reading.
        real_row_count: For a table that `augfit balance` wrote, the number of leading rows that are not synthetic.
    """

    is_augfit_dataset = True

    def __init__(self) -> None:
        self.labels: LabelArray | None = None
        self.groups: LabelArray | None = None
        self.classes: list[object] | None = None
        self.task: TaskName | None = None
        self.sample_rate: int | None = None
        self.description = ""
        self.notes: list[str] = []
        self.real_row_count: int | None = None
        self._named_labels: Items = None

    @property
    def X(self) -> Items:
        """All items: the array of an .npz, the frame or texts of a table, or this dataset for lazily read files."""
        return self

    @property
    def y(self) -> Items:
        """`labels`, as a frame with column names where there are several targets."""
        return self.labels if self._named_labels is None else self._named_labels

    @property
    def item_ids(self) -> Sequence[str] | Sequence[int]:
        """Each item's relative path, or its row index in the file."""
        return range(len(self))

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def load_item(self, index: int) -> Item:
        """Return one item without its label. Raise UnreadableError if its file is damaged."""

    @abstractmethod
    def write_copies(self, output: Path, job: AugmentationJob) -> int:
        """Write the copies in this dataset's own layout, and return the number of items in `output`."""

    def find_value_range(self) -> tuple[float, float] | None:
        """Return the range of all pixels if they are signed or exceed 0 to 1 as floats, and otherwise None."""
        return None

    def __getitem__(self, index: int) -> Item:
        return self._attach_label(index, self.load_item(index))

    def __iter__(self) -> Iterator[Item]:
        return (self[index] for index in range(len(self)))

    def __repr__(self) -> str:
        return f"<Dataset: {self.description}>"

    def _attach_label(self, index: int, item: Item) -> Item:
        if self.labels is None:
            return item
        return item, self.labels[index] if self.labels.ndim > 1 else to_python_scalar(self.labels[index])

    def _set_class_labels(self, labels: LabelArray) -> None:
        self.labels = labels
        self.classes = np.unique(labels).tolist()
        self.task = "classification"

    def _set_description(self, items: str, targets: str | None = None) -> None:
        """Set `description`, from what the items are, the targets and the groups."""
        if targets is None and self.classes is not None:
            targets = f"{len(self.classes):,} {'labels (multi-label)' if self.task == 'multilabel' else 'classes'}"
        elif targets is None and self.labels is not None:
            targets = "regression targets" if self.task == "regression" else "numeric targets"
        groups = "" if self.groups is None else f", in {len(set(self.groups.tolist())):,} groups"
        self.description = f"{len(self):,} {items}, with {targets or 'no labels'}{groups}"


def compute_value_range(images: Iterable[NDArray[np.generic]]) -> tuple[float, float] | None:
    """Return the range of the finite pixels of `images`, or None if the default range of each dtype holds them."""
    low, high = np.inf, -np.inf
    is_default_range = True
    for image in images:
        values = image[np.isfinite(image)] if image.dtype.kind == "f" else image
        if not values.size or image.dtype == np.uint8:
            continue
        image_low, image_high = float(values.min().item()), float(values.max().item())
        low, high = min(low, image_low), max(high, image_high)
        is_default_range &= image.dtype == np.uint16 or (image.dtype.kind == "f" and image_low >= 0 and image_high <= 1)
    if is_default_range:
        return None
    return low, high if high > low else low + 1
