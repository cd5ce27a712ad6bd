"""Applies a policy to samples of any structure. Every adapter goes through this class."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from augfit.core import keyed_rng
from augfit.core.modality_registry import get_modality_name, infer_modality_name
from augfit.core.policy import Policy
from augfit.core.types import Item, Keywords
from augfit.data.sample_annotations import has_only_labels, split_sample_keywords
from augfit.data.sample_structure import SampleLayout, find_layout, get_label, is_audio_value, is_labeled_pair
from augfit.data.sample_tree import FieldPath, get_value, replace_values
from augfit.image.config import ImageConfig
from augfit.image.samples.packed_sample import PackedSample
from augfit.image.structures import pack_sample
from augfit.integrations.audio_columns import read_audio, write_audio
from augfit.utils.errors import AugfitError


@dataclass(frozen=True)
class SampleKeys:
    """Sample i is drawn with the key (seed, epochs[i], indices[i])."""

    seed: int | None
    epochs: Sequence[int]
    indices: Sequence[int]


class Packing(Protocol):
    """A sample as the item that a policy transforms, and further items that need the same draw."""

    @property
    def item(self) -> Item: ...

    @property
    def views(self) -> Sequence[Item]: ...

    def unpack(self, item: Item, views: Sequence[Item]) -> Item: ...


@dataclass(frozen=True, slots=True)
class _ItemPacking:
    """A sample of which only the item changes."""

    sample: Item
    item_path: FieldPath
    item: Item
    is_audio: bool = False
    views: Sequence[Item] = ()

    def unpack(self, item: Item, views: Sequence[Item]) -> Item:
        if is_labeled_pair(self.sample) and self.item_path == (0,) and not self.is_audio:
            return item, self.sample[1]
        if self.is_audio:
            item = write_audio(item, get_value(self.sample, self.item_path))
        return replace_values(self.sample, {self.item_path: item})


class SampleAugmenter:
    """`keywords` are those of the policy's modality, and those of `SampleConfig`."""

    def __init__(self, policy: Policy, keywords: Keywords, *, unlabeled_value: Hashable = None) -> None:
        self.policy = policy
        self.config, self.keywords = split_sample_keywords(keywords)
        self.modality_name = get_modality_name(policy.transforms)
        self._unlabeled_value = unlabeled_value
        self._image_config: ImageConfig | None = None
        if self.modality_name:
            policy.get_dispatcher(None, **self.keywords)  # It refuses an unknown keyword before any worker starts.

    def augment_samples(self, samples: Sequence[Item], keys: SampleKeys) -> list[Item]:
        return self.augment_packings(*self.pack_samples(samples), keys)

    def augment_sample(self, sample: Item, key: keyed_rng.Key | None) -> Item:
        """Augment one sample. Without a key, this uses the policy's prefetched draws."""
        (packing,), (label,) = self.pack_samples([sample])
        if key is None and packing.views:
            key = _generate_seed()
        item, *views = (self.policy(image, label, key, **self.keywords) for image in (packing.item, *packing.views))
        return packing.unpack(item, views)

    def pack_samples(
        self, samples: Sequence[Item], layout: SampleLayout | None = None
    ) -> tuple[list[Packing], list[Item]]:
        """Return each sample's packing and its label, which is None if it has none."""
        if not samples:
            return [], []
        layouts = [layout or find_layout(sample, self.modality_name) for sample in samples]
        packings: list[Packing] = []
        for sample, (item_path, _) in zip(samples, layouts, strict=True):
            packing = _pack_item(sample, item_path)
            image_config = None if has_only_labels(sample, item_path) else self._get_image_config(packing.item)
            packings.append(
                packing if image_config is None else pack_sample(sample, item_path, image_config, self.config)
            )
        return packings, list(map(self._get_class_label, samples, layouts, packings, strict=True))

    def _get_image_config(self, item: Item) -> ImageConfig | None:
        """Return None if `item` is of another modality."""
        keywords = {**self.policy.options, **self.keywords}
        if (self.modality_name or infer_modality_name([item], keywords)) != "image":
            return None
        if self._image_config is None:
            self._image_config = ImageConfig.from_keywords(keywords)
        return self._image_config

    def _get_class_label(self, sample: Item, layout: SampleLayout, packing: Packing) -> Item | None:
        label = get_label(sample, layout)
        if label is None or label == self._unlabeled_value:
            return None
        # Beside a single box, an array of one label holds the class of that box.
        per_object_keys = packing.per_object_keys if isinstance(packing, PackedSample) else set()
        return None if per_object_keys.intersection(layout.target_path or ()) else label

    def augment_packings(self, packings: Sequence[Packing], labels: Sequence[Item], keys: SampleKeys) -> list[Item]:
        if keys.seed is None and any(packing.views for packing in packings):
            keys = replace(keys, seed=_generate_seed())
        # apply_batch takes one epoch, and labels for all items or for none.
        rows_by_call: dict[tuple[int, bool], list[int]] = defaultdict(list)
        for row, (epoch, label) in enumerate(zip(keys.epochs, labels, strict=True)):
            rows_by_call[epoch, label is not None].append(row)
        results: list[Item] = [None] * len(packings)
        for (epoch, is_labeled), rows in rows_by_call.items():
            items = [item for row in rows for item in (packings[row].item, *packings[row].views)]
            item_rows = [row for row in rows for _ in range(1 + len(packings[row].views))]
            outputs = iter(
                self.policy.apply_batch(
                    items,
                    [labels[row] for row in item_rows] if is_labeled else None,
                    keys.seed,
                    epoch=epoch,
                    indices=[keys.indices[row] for row in item_rows],
                    **self.keywords,
                )
            )
            for row in rows:
                item = next(outputs)
                results[row] = packings[row].unpack(item, [next(outputs) for _ in packings[row].views])
        return results


def _pack_item(sample: Item, item_path: FieldPath) -> _ItemPacking:
    item = get_value(sample, item_path)
    if item_path and is_audio_value(item):
        return _ItemPacking(sample, item_path, read_audio(item), is_audio=True)
    return _ItemPacking(sample, item_path, item)


def _generate_seed() -> int:
    return int(keyed_rng.generate_random_keys(1)[0])


def check_seed(seed: object) -> None:
    if seed is not None and not hasattr(seed, "__index__"):
        raise AugfitError(f"seed must be an integer or None, not {seed!r}.")
