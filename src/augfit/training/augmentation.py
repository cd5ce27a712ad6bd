"""Augmenters: what a training calls to augment a chunk of its data set."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from augfit.core import keyed_rng
from augfit.core.batch import Batch
from augfit.core.modality import BaselineAugmenter, Modality
from augfit.core.modality_registry import create_modality
from augfit.core.policy import Policy
from augfit.data.prepared import PreparedDataset

type Augmenter = Callable[[PreparedDataset, int], Batch]
"""From a data set and a seed to its augmented items and their targets."""


@dataclass(frozen=True)
class PolicyAugmenter:
    """Applies `policy`. Without a policy, items pass unchanged."""

    policy: Policy | None
    modality: Modality
    mixes_labels: bool = True

    def __call__(self, dataset: PreparedDataset, seed: int) -> Batch:
        if self.policy is None or not (self.policy.transforms or self.policy.options or self.policy.mixing):
            return Batch(dataset.X, dataset.targets)
        keys = keyed_rng.item_keys(seed, 0, np.arange(len(dataset)))
        # A policy mixes only the items whose targets it is given.
        can_mix = self.mixes_labels and dataset.task is not None and dataset.task.supports_mixing
        batch = Batch(dataset.X, dataset.targets if can_mix else None)
        class_count = None if dataset.classes is None else len(dataset.classes)
        batch = self.policy.augment_batch(
            batch, keys, self.modality, dataset.labels, class_count, dataset.source_indices
        )
        return batch if can_mix else Batch(batch.inputs, dataset.targets)


def create_policy_augmenter(policy: Policy | None, template: PreparedDataset) -> PolicyAugmenter:
    """Return an augmenter for items like `template` that honors the policy's keywords (such as `size`) and mixing."""
    # The items may be downsampled copies, which the policy's format keywords no longer describe.
    modality = template.modality
    options = {} if policy is None else policy.options
    own_keywords = {name: value for name, value in options.items() if name in modality.policy_keywords}
    own_keywords.pop("normalize", None)  # The model's encoder takes pixels, and the model normalizes them itself.
    data_keywords = {name: value for name, value in modality.keywords.items() if name not in modality.policy_keywords}
    return PolicyAugmenter(policy, create_modality(modality.name, data_keywords | own_keywords))


def create_baseline_augmenter(baseline: BaselineAugmenter, first: Augmenter) -> Augmenter:
    """Return an augmenter that applies `first` (such as a crop), then another library's transform."""

    def augment_dataset(dataset: PreparedDataset, seed: int) -> Batch:
        batch, items = first(dataset, seed), dataset.modality.items
        return replace(batch, inputs=items.join_items(baseline(items.split_batch(batch.inputs), seed), dataset.X))

    return augment_dataset
