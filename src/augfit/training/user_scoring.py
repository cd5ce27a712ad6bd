"""Calls a user's own `train_and_score` function."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from augfit.core import keyed_rng
from augfit.core.types import Items
from augfit.data.prepared import PreparedDataset
from augfit.tasks.base import UserTargets
from augfit.training.augmentation import Augmenter, PolicyAugmenter
from augfit.utils.errors import AugfitError


def call_train_and_score(
    train_and_score: Callable[..., float], augmenter: Augmenter, train: PreparedDataset, test: PreparedDataset
) -> float:
    """Return `train_and_score(augment, X_train, y_train, X_test, y_test)`, where higher is better.

    `augment(X, y, seed)` returns a new batch of items, as `Policy.apply_batch` does, and so never mixes labels.
    """
    if isinstance(augmenter, PolicyAugmenter):
        augmenter = replace(augmenter, mixes_labels=False)

    def augment_items(X: Items, y: UserTargets | None = None, seed: int | None = None) -> Items:
        if seed is None:
            seed = int(keyed_rng.generate_random_keys(1)[0] >> 1)
        return augmenter(train.replace_items(X, y), seed).inputs

    # The function receives copies, which it may modify.
    train, test = (dataset.take(np.arange(len(dataset))) for dataset in (train, test))
    score = float(train_and_score(augment_items, train.X, train.y, test.X, test.y))
    if not math.isfinite(score):
        raise AugfitError(f"train_and_score returned {score}, but must return a finite score.")
    return score
