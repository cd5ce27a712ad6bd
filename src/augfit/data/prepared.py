"""The user's data in the form that searches, trainings and comparisons work on."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from augfit.core.labels import to_label_array
from augfit.core.modality import Encoder, Modality
from augfit.core.types import IndexArray, Items
from augfit.data.splits import Split
from augfit.tasks import ClassificationTask, Task
from augfit.tasks.base import Targets, UserTargets
from augfit.utils.errors import AugfitError

EXACT_SIGNATURE_COUNT = 3
"""The leading columns of `signatures` that are exact hashes. Later ones are perceptual, and can match by chance."""


@dataclass(frozen=True, kw_only=True)
class PreparedDataset:
    """Validated, possibly downsampled items with their encoded targets. `DatasetLoader` creates it."""

    X: Items
    source_indices: IndexArray
    """The index of each item in what the user passed."""
    task: Task | None
    """None for unlabeled items."""
    targets: Targets | None
    groups: IndexArray
    """Items with equal codes stay in one fold: they share a group of the user or of the dataset, or are identical."""
    fingerprints: NDArray[np.uint32]
    """An exact hash of each original item."""
    signatures: NDArray[np.uint32]
    """A row of hashes for each original item. At least one survives resizing and conversion between color modes."""
    modality: Modality
    """Configured for `X`, which may hold downsampled copies."""
    encode: Encoder
    fit_encoder: Callable[[Items], Encoder]
    has_own_features: bool

    def __len__(self) -> int:
        return len(self.source_indices)

    @property
    def classes(self) -> NDArray[Any] | None:
        """The sorted class labels, if each item has exactly one class."""
        return self.task.classes if isinstance(self.task, ClassificationTask) else None

    @property
    def class_indices(self) -> IndexArray | None:
        return self.targets if isinstance(self.task, ClassificationTask) else None

    @property
    def labels(self) -> NDArray[Any] | None:
        """The label that selects a policy's class rules for each item."""
        return None if self.task is None or self.targets is None else self.task.get_class_labels(self.targets)

    @property
    def y(self) -> NDArray[Any] | None:
        """The targets as a user's function expects them; None if they are absent or inside the items."""
        return None if self.task is None or self.targets is None else self.task.decode_targets(self.targets)

    @property
    def strata(self) -> IndexArray:
        if self.task is None or self.targets is None:
            return np.zeros(len(self), np.intp)
        return self.task.get_strata(self.targets)

    def get_supervision(self) -> tuple[Task, Targets]:
        """Return the task and the targets, or raise AugfitError if a model could learn nothing from them."""
        if self.task is None or self.targets is None:
            raise AugfitError("Training a model needs targets. Pass y, or a Dataset that has labels.")
        if self.classes is not None and len(self.classes) < 2:
            raise AugfitError("Training a model needs labels of at least two classes.")
        return self.task, self.targets

    def take(self, indices: IndexArray) -> PreparedDataset:
        return replace(
            self,
            X=self.modality.items.select_items(self.X, indices),
            source_indices=self.source_indices[indices],
            targets=None if self.targets is None else self.targets[indices],
            groups=self.groups[indices],
            fingerprints=self.fingerprints[indices],
            signatures=self.signatures[indices],
        )

    def replace_items(self, X: Items, y: UserTargets | None) -> PreparedDataset:
        """Return other items in this dataset's format, as a user's function passes them to `augment`.

        Class labels in `y` select class rules. Other targets are not needed to augment, and are dropped.
        """
        task, targets = None, None
        if y is not None and self.classes is not None:
            task, targets = ClassificationTask.encode_targets(to_label_array(y, len(X)))
        indices = np.arange(len(X))
        unknown_fingerprints = np.zeros(len(X), np.uint32)
        return replace(
            self,
            X=X,
            source_indices=indices,
            task=task,
            targets=targets,
            groups=indices,
            fingerprints=unknown_fingerprints,
            signatures=unknown_fingerprints[:, None],
        )

    def apply_split(self, split: Split) -> tuple[PreparedDataset, PreparedDataset]:
        """Return the training and test parts, with the encoder and the target scaler fitted on the training part."""
        train, test = self.take(split.train_indices), self.take(split.test_indices)
        task = None if self.task is None or train.targets is None else self.task.fit_state(train.targets)
        encode = self.fit_encoder(train.X)
        return replace(train, task=task, encode=encode), replace(test, task=task, encode=encode)

    def concatenate_datasets(self, other: PreparedDataset) -> PreparedDataset:
        """Return the items of both datasets, without targets. No group spans the two."""
        return replace(
            self,
            X=self._concatenate_items(other.X),
            source_indices=np.append(self.source_indices, other.source_indices),
            task=None,
            targets=None,
            groups=np.append(self.groups, other.groups + self.groups.max() + 1),
            fingerprints=np.append(self.fingerprints, other.fingerprints),
            signatures=stack_signatures([*self.signatures.tolist(), *other.signatures.tolist()]),
        )

    def _concatenate_items(self, other_items: Items) -> Items:
        if hasattr(self.X, "columns"):
            return _concatenate_frames(self.X, other_items)
        items = self.modality.items.split_batch(self.X) + self.modality.items.split_batch(other_items)
        formats = {(type(item), getattr(item, "shape", None), getattr(item, "dtype", None)) for item in items}
        return self.modality.items.join_items(items, self.X) if len(formats) == 1 else items


def stack_signatures(signatures: list[list[int]]) -> NDArray[np.uint32]:
    """Return one row for each item. An item with fewer signatures repeats its first."""
    width = max(map(len, signatures))
    return np.array([row + row[:1] * (width - len(row)) for row in signatures], np.uint32)


def _concatenate_frames(first: Items, second: Items) -> Items:
    if type(first) is not type(second):
        raise AugfitError(f"unlabeled must be a {type(first).__name__}, as X is, not a {type(second).__name__}.")
    missing_columns = [name for name in first.columns if name not in second.columns]
    if missing_columns:
        raise AugfitError(f"unlabeled lacks the column {missing_columns[0]!r} of X.")
    frames = [nw.from_native(frame[list(first.columns)], eager_only=True) for frame in (first, second)]
    return nw.maybe_reset_index(nw.concat(frames)).to_native()
