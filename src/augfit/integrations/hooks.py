"""What `Policy` calls for other libraries' conventions. The core package reaches it through `core.hooks`."""

import numpy as np

from augfit.core.policy import Policy
from augfit.core.types import Item, Items, Keywords
from augfit.integrations.albumentations_targets import augment_targets
from augfit.integrations.augmented_dataset import AugmentedDataset
from augfit.integrations.sample_augmenter import SampleAugmenter
from augfit.integrations.transform_adapters import adapt_transform, flatten_pipeline

__all__ = ["adapt_transform", "augment_arguments", "augment_named_targets", "flatten_pipeline", "wrap_dataset"]


def wrap_dataset(policy: Policy, dataset: Items, seed: int | None, keywords: Keywords) -> AugmentedDataset:
    return AugmentedDataset(policy, dataset, seed, keywords)


def augment_arguments(policy: Policy, item: Item, y: Item, key: Item, keywords: Keywords) -> Item:
    """Augment a sample. torchvision's Compose passes its image and up to two targets as separate arguments."""
    is_triple = isinstance(key, tuple | list) and len(key) == 3 and all(isinstance(x, int | np.integer) for x in key)
    if key is None or isinstance(key, int | np.integer) or is_triple:
        return SampleAugmenter(policy, keywords).augment_sample(item if y is None else (item, y), key)
    return SampleAugmenter(policy, keywords).augment_sample((item, y, key), None)


def augment_named_targets(policy: Policy, keywords: Keywords) -> dict[str, Item]:
    """Augment the targets that an Albumentations Compose passes by name."""
    return augment_targets(SampleAugmenter(policy, {}), keywords, {}, None)
