"""Reads the samples of a map-style dataset."""

import sys
from collections.abc import Sequence

from augfit.core.types import Item, Items
from augfit.image.lazy_jpeg import LazyJpeg


def read_samples(dataset: Items, indices: Sequence[int], *, defers_decoding: bool) -> list[Item]:
    """With `defers_decoding`, a JPEG is returned undecoded if possible, so that the draw can select its scale."""
    torch_data = sys.modules.get("torch.utils.data")
    if torch_data and type(dataset) is torch_data.Subset:
        source_indices = [int(dataset.indices[index]) for index in indices]
        return read_samples(dataset.dataset, source_indices, defers_decoding=defers_decoding)
    # These methods are looked up on the type, since a wrapper that forwards attributes may change the samples.
    if defers_decoding and hasattr(type(dataset), "get_lazy_entry"):
        return [dataset.get_lazy_entry(index) for index in indices]
    if defers_decoding and _is_plain_image_folder(dataset):
        return [_read_image_folder_sample(dataset, index) for index in indices]
    if "__getitems__" in vars(type(dataset)):
        return list(dataset.__getitems__(list(indices)))
    rows: Items = getattr(dataset, "iloc", dataset)  # A pandas Series is read by position.
    return [rows[index] for index in indices]


def _is_plain_image_folder(dataset: Items) -> bool:
    module = sys.modules.get("torchvision.datasets.folder")
    if module is None or type(dataset) is not module.ImageFolder:
        return False
    return dataset.loader is module.default_loader and dataset.transform is None and dataset.target_transform is None


def _read_image_folder_sample(dataset: Items, index: int) -> Item:
    path, label = dataset.samples[index]
    image = LazyJpeg.open(path, as_pil=True)
    return dataset[index] if image is None else (image, label)
