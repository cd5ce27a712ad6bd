"""A policy as a DataLoader's `collate_fn`, and as a step of a torchvision Compose."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from PIL import Image

from augfit.core.policy import Policy
from augfit.core.types import Item, Items
from augfit.data.annotated import Annotated
from augfit.data.sample_tree import get_children, replace_values
from augfit.image.samples.packed_sample import PackedSample
from augfit.integrations.counters import DrawCounter
from augfit.integrations.sample_augmenter import SampleAugmenter
from augfit.utils.errors import AugfitError


def collate(policy: Policy, *, seed: int | None = None, **options: Any) -> Callable[[list[Item]], Items]:
    """Return a DataLoader's `collate_fn`, which augments the whole batch at once and then collates it.

    PIL images become uint8 tensors of shape `(N, C, H, W)`. A field that holds boxes or polygons, or one entry for
    each, stays a list with one element for each sample.

    Args:
        policy: The policy to apply.
        seed: Makes the sequence of draws reproducible. With workers, also seed torch, which seeds each worker.
        **options: The keywords of `Policy.wrap`, such as `size` or `box_format`.

    Returns:
        A picklable function from a list of samples to a batch.

    Example:
        `DataLoader(dataset, batch_size=32, collate_fn=af.integrations.collate(policy, size=224))`
    """
    return _CollateFunction(SampleAugmenter(policy, options), DrawCounter(seed))


def for_torchvision(
    policy: Policy, *, mirror_pairs: Sequence[tuple[int, int]] = (), seed: int | None = None, **options: Any
) -> Callable[..., Item]:
    """Return a step of a `v2.Compose` that takes an image with its label or annotations, and returns them all.

    Args:
        policy: The policy to apply.
        mirror_pairs: The indices of left and right keypoints, which are swapped in a mirror image.
        seed: Makes the sequence of draws reproducible. With workers, also seed torch, which seeds each worker.
        **options: The keywords of `Policy.wrap`, such as `size` or `box_format`.

    Returns:
        A picklable function that returns its arguments, transformed, in the same structure.

    Example:
        `v2.Compose([af.integrations.for_torchvision(policy), v2.ToDtype(torch.float32, scale=True)])`
    """
    return _TorchvisionStep(SampleAugmenter(policy, {"mirror_pairs": mirror_pairs, **options}), DrawCounter(seed))


@dataclass(frozen=True, eq=False)
class _TorchvisionStep:
    augmenter: SampleAugmenter
    counter: DrawCounter

    def __call__(self, *inputs: Item) -> Item:
        sample = inputs if len(inputs) > 1 else inputs[0]
        if self.counter.seed is None:
            return self.augmenter.augment_sample(sample, None)
        return self.augmenter.augment_samples([sample], self.counter.create_keys(1))[0]


@dataclass(frozen=True)
class _Uncollated:
    value: Item


@dataclass(frozen=True, eq=False)
class _CollateFunction:
    augmenter: SampleAugmenter
    counter: DrawCounter

    def __call__(self, samples: list[Item]) -> Items:
        packings, labels = self.augmenter.pack_samples(samples)
        augmented = self.augmenter.augment_packings(packings, labels, self.counter.create_keys(len(samples)))
        list_keys = {
            key for packing in packings if isinstance(packing, PackedSample) for key in packing.per_object_keys
        }
        if list_keys:
            augmented = [_mark_uncollated(sample, list_keys) for sample in augmented]
        return _collate_values(augmented)


def _mark_uncollated(sample: Item, keys: set[Any]) -> Item:
    children = get_children(sample)
    return replace_values(sample, {(key,): _Uncollated(children[key]) for key in keys if key in children})


def _collate_values(values: list[Item]) -> Items:
    from torch.utils.data._utils.collate import collate, default_collate_fn_map

    custom_functions: dict[type | tuple[type, ...], Callable[..., Items]] = {
        Image.Image: _collate_pil_images,
        Annotated: _collate_annotated,
        _Uncollated: lambda values, collate_fn_map: [uncollated.value for uncollated in values],
        type(None): lambda values, collate_fn_map: list(values),
    }
    try:
        return collate(values, collate_fn_map=default_collate_fn_map | custom_functions)
    except RuntimeError as error:
        raise AugfitError(
            f"The samples cannot be stacked: {error}. If the images differ in size, pass size= to collate."
        ) from error


def _collate_pil_images(images: Sequence[Image.Image], collate_fn_map: object) -> Items:
    from torchvision.transforms.v2.functional import pil_to_tensor

    return _collate_values([pil_to_tensor(image) for image in images])


def _collate_annotated(items: Sequence[Annotated], collate_fn_map: object) -> Annotated:
    """Stack the images, and the masks unless there is one for each box. The other annotations become lists."""
    fields: dict[str, Items] = {}
    for name in ("image", "mask", "boxes", "box_labels", "keypoints", "keypoint_labels", "polygons"):
        values = [getattr(item, name) for item in items]
        is_stacked = name == "image" or (name == "mask" and all(item.boxes is None for item in items))
        if any(value is not None for value in values):
            fields[name] = _collate_values(values) if is_stacked else values
    return dataclasses.replace(items[0], **fields)
