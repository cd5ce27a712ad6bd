"""The result of `for_albumentations`. Importing this module imports Albumentations."""

import albumentations

from augfit.core.types import Item
from augfit.integrations.albumentations_targets import TARGET_TYPES, augment_targets
from augfit.integrations.sample_augmenter import SampleAugmenter

_SEED_BITS = 63


class PolicyStep(albumentations.DualTransform):  # type: ignore[misc]
    def __init__(self, augmenter: SampleAugmenter, p: float) -> None:
        super().__init__(p=p)
        self.augmenter = augmenter

    @property
    def available_keys(self) -> set[str]:
        return {*TARGET_TYPES, "label", *self._additional_targets}

    def __call__(self, *args: Item, force_apply: bool = False, **data: Item) -> dict[str, Item]:
        if not force_apply and self.py_random.random() >= self.p:
            return data
        seed = self.py_random.getrandbits(_SEED_BITS)
        return augment_targets(self.augmenter, data, self._additional_targets, seed)
