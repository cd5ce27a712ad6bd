"""The result of `for_keras`. Importing this module imports Keras."""

import math
from typing import Any

import keras
import numpy as np
from numpy.typing import NDArray

from augfit.core.policy import Policy
from augfit.core.types import Items, Keywords
from augfit.data.sample_structure import SampleLayout
from augfit.integrations.sample_augmenter import SampleAugmenter, SampleKeys, check_seed
from augfit.utils.errors import AugfitError

_LAYOUT = SampleLayout((0,), (1,))


class AugmentedBatches(keras.utils.PyDataset):  # type: ignore[misc]
    def __init__(
        self,
        policy: Policy,
        X: Items,
        y: Items,
        batch_size: int,
        seed: int | None,
        keywords: Keywords,
        loader_keywords: Keywords,
    ) -> None:
        super().__init__(**loader_keywords)
        check_seed(seed)
        if len(X) != len(y):
            raise AugfitError(f"X has {len(X)} items, but y has {len(y)} targets.")
        if not isinstance(batch_size, int) or batch_size < 1:
            raise AugfitError(f"batch_size must be a positive integer, not {batch_size!r}.")
        self._items = X if isinstance(X, list | tuple) else np.asarray(X)
        self._targets = np.asarray(y)
        self._is_one_hot = _is_one_hot(self._targets)
        self._augmenter = SampleAugmenter(policy, keywords)
        self._batch_size = batch_size
        self._seed = seed
        self._rng = np.random.default_rng(seed)
        self._epoch = 0
        self._order = self._rng.permutation(len(X))

    def __len__(self) -> int:
        return math.ceil(len(self._order) / self._batch_size)

    def __getitem__(self, index: int) -> tuple[NDArray[Any], NDArray[Any]]:
        start = range(len(self))[index] * self._batch_size
        indices = self._order[start : start + self._batch_size].tolist()
        targets = self._targets[indices]
        sample_targets = targets.argmax(1).tolist() if self._is_one_hot else targets
        samples = [(self._items[row], target) for row, target in zip(indices, sample_targets, strict=True)]
        keys = SampleKeys(self._seed, [self._epoch] * len(indices), indices)
        augmented = self._augmenter.augment_packings(*self._augmenter.pack_samples(samples, _LAYOUT), keys)
        items, new_targets = zip(*augmented, strict=True)
        return np.stack(items), targets if self._is_one_hot else np.stack(new_targets)

    def on_epoch_end(self) -> None:
        self._epoch += 1
        self._order = self._rng.permutation(len(self._order))


def _is_one_hot(targets: NDArray[Any]) -> bool:
    """Return whether each row is a distribution over classes, which includes smoothed labels."""
    is_matrix = targets.ndim == 2 and targets.shape[1] > 1 and targets.dtype.kind in "biuf"
    return is_matrix and bool(np.allclose(targets.sum(1), 1))
