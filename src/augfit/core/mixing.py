"""MixUp (Zhang et al. 2018) and CutMix (Yun et al. 2019): a batch stage that mixes pairs of items and their targets."""

import math
import numbers
from collections.abc import Hashable, Sequence
from dataclasses import asdict, dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from augfit.core import keyed_rng
from augfit.core.labels import is_missing_label
from augfit.core.types import IndexArray, Item, LabelArray
from augfit.utils.errors import AugfitError


@dataclass(frozen=True)
class MixingConfig:
    """How a policy mixes the items of a batch.

    Attributes:
        probability: The probability that an item is mixed with another item of its batch.
        mixup_alpha: MixUp blends two items with a weight from Beta(alpha, alpha). 0 disables it.
        cutmix_alpha: CutMix pastes a rectangle whose area is from Beta(alpha, alpha). 0 disables it. If both are
            enabled, each mixed item gets one of them. CutMix applies to images only.

    Example:
        >>> policy = af.Policy.basic().with_mixing(af.MixingConfig(probability=0.5, cutmix_alpha=0))
    """

    # The alphas are those that each paper uses on ImageNet.
    probability: float = 1.0
    mixup_alpha: float = 0.2
    cutmix_alpha: float = 1.0

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if not isinstance(value, numbers.Real) or not 0 <= float(value) < math.inf:
                raise AugfitError(f"{name} must be a non-negative number, not {value!r}.")
        if self.probability > 1:
            raise AugfitError(f"The probability of mixing must be at most 1, not {self.probability!r}.")
        if not self.mixup_alpha and not self.cutmix_alpha:
            raise AugfitError("mixup_alpha and cutmix_alpha are both 0. At least one must be positive.")


class ItemMixer(Protocol):
    """The part of a modality that combines two items. Neither method modifies its arguments."""

    @property
    def supports_cutmix(self) -> bool: ...

    def blend_items(self, item: Item, other: Item, other_weight: float) -> Item:
        """Return the weighted mean of two items, in the format of `item`."""

    def paste_patch(self, item: Item, other: Item, area: float, offsets: Sequence[float]) -> tuple[Item, float]:
        """Return `item` with a patch of `other`, and the patch's exact fraction of the area, which is near `area`.

        `offsets` are two values in [0, 1) that locate the patch.
        """


def mix_items(
    sources: list[Item],
    source_targets: LabelArray,
    class_count: int | None,
    config: MixingConfig,
    mixer: ItemMixer,
    keys: keyed_rng.KeyArray,
) -> tuple[list[Item], NDArray[np.float32]]:
    """Return the mixed items and targets. An item's own weight is at least a half, up to the rounding of a patch.

    With `class_count`, one-dimensional targets are class indices and become class probabilities. Other targets are
    mixed as numbers.
    """
    if not mixer.supports_cutmix and not config.mixup_alpha:
        raise AugfitError("CutMix applies to images only. Set mixup_alpha to mix other data.")
    targets = _to_soft_targets(source_targets, class_count)
    item_count = len(targets)
    if item_count < 2:
        return sources, targets

    rng = np.random.default_rng(int(np.bitwise_xor.reduce(keyed_rng.derive_independent_keys(keys))))
    # Each item's partner precedes it in a random cycle, so no item is its own partner.
    cycle = rng.permutation(item_count)
    partner_indices = np.empty(item_count, np.intp)
    partner_indices[cycle] = np.roll(cycle, 1)
    methods = [False] if config.mixup_alpha else []
    if config.cutmix_alpha and mixer.supports_cutmix:
        methods.append(True)
    uses_cutmix = rng.choice(methods, item_count)
    alphas = np.where(uses_cutmix, config.cutmix_alpha, config.mixup_alpha)
    weights = rng.beta(alphas, alphas)
    is_mixed = rng.random(item_count) < config.probability
    partner_weights = np.where(is_mixed, np.minimum(weights, 1 - weights), 0.0)
    offsets = rng.random((item_count, 2)).tolist()

    items = list(sources)
    for index in np.flatnonzero(is_mixed).tolist():
        pair = sources[index], sources[partner_indices[index]]
        if uses_cutmix[index]:
            items[index], partner_weights[index] = mixer.paste_patch(*pair, partner_weights[index], offsets[index])
        else:
            items[index] = mixer.blend_items(*pair, float(partner_weights[index]))
    row_weights = partner_weights.astype(np.float32).reshape(item_count, *[1] * (targets.ndim - 1))
    mixed_targets = targets + row_weights * (targets[partner_indices] - targets)
    return items, mixed_targets


def _to_soft_targets(targets: LabelArray, class_count: int | None) -> NDArray[np.float32]:
    if class_count is None or targets.ndim > 1:
        return targets.astype(np.float32)
    probabilities = np.zeros((len(targets), class_count), np.float32)
    probabilities[np.arange(len(targets)), targets] = 1
    return probabilities


def encode_mixing_targets(
    targets: LabelArray,
    learned_classes: Sequence[Hashable],
    label_names: Sequence[Hashable] | None,
    class_count: int | None,
) -> tuple[LabelArray, int | None]:
    """Convert a user's `y` to the targets and the class count that `mix_items` takes.

    An integer label is its own column. Any other label has its index in `label_names`, or else in `learned_classes`.
    """
    classes = label_names or learned_classes
    is_continuous = targets.dtype.kind == "f" and not classes and class_count is None
    if is_continuous or targets.shape[1:] not in ((), (1,)):
        if targets.dtype.kind not in "biuf":
            raise AugfitError(f"Targets of shape {targets.shape} must be numbers to be mixed, not {targets.dtype}.")
        return targets, None
    labels = targets.ravel().tolist()
    column_count = len(classes)
    if all(map(_is_class_index, labels)):
        class_indices = np.array(labels, np.intp)
        if classes and not label_names and all(map(_is_class_index, classes)):
            column_count = int(np.array(classes).max()) + 1
    else:
        class_indices = _find_class_indices(labels, classes)
    required_count = int(class_indices.max(initial=-1)) + 1
    if class_count is None:
        return class_indices, max(column_count, required_count)
    if not isinstance(class_count, int | np.integer) or class_count < required_count:
        raise AugfitError(f"class_count must be an integer of at least {required_count}, not {class_count!r}.")
    return class_indices, class_count


def _is_class_index(label: object) -> bool:
    return isinstance(label, int | float) and label >= 0 and float(label).is_integer()


def _find_class_indices(labels: list[Hashable], classes: Sequence[Hashable]) -> IndexArray:
    indices = {label: index for index, label in enumerate(classes)}
    for label in labels:
        if is_missing_label(label) or label not in indices:
            raise AugfitError(
                f"The label {label!r} has no column in the mixed targets. "
                "Pass class indices from 0, or name the columns with policy.with_class_names(names)."
            )
    return np.array([indices[label] for label in labels], np.intp)
