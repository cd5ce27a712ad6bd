"""Images as a modality."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from augfit.core.modality import Modality
from augfit.core.transform import Transform, fit_missing_state, is_tensor
from augfit.core.types import IndexArray, Item, Items, JsonObject, Keywords, LabelArray
from augfit.data.annotated import get_image
from augfit.image.baselines import ImageBaselines
from augfit.image.clips import is_video, restore_tensor_class
from augfit.image.config import POLICY_KEYWORDS, ImageConfig
from augfit.image.export.exporter import ImageExporter
from augfit.image.features import ImageDownsampler, ImageFeatures
from augfit.image.image_format import ImageFormat
from augfit.image.lazy_jpeg import LazyJpeg
from augfit.image.pil_images import is_pil
from augfit.image.pixels import UINT8, convert_channels, convert_dtype, resize_by_area
from augfit.image.presets import preset
from augfit.image.runtime import ImageRuntime
from augfit.image.structures import ImageStructures
from augfit.image.transforms.background_bank import BackgroundBank
from augfit.image.transforms.base import ImageTransform
from augfit.image.transforms.geometry import FlipHorizontal, Rotate, Zoom
from augfit.image.transforms.transplant import Transplant, fit_background_bank
from augfit.image.validation import check_batch, check_item, is_stack
from augfit.objects.array_mixer import ArrayMixer
from augfit.objects.containers import SequenceItems
from augfit.utils.errors import AugfitError

if TYPE_CHECKING:
    from torch import nn

_PREVIEW_SIDE = 160


@dataclass(frozen=True)
class _ImageItems(SequenceItems):
    image_format: ImageFormat

    def check_batch(self, X: Items) -> None:
        check_batch(X, self.image_format)

    def check_item(self, item: Item) -> None:
        check_item(item, self.image_format, "The image")

    def split_batch(self, X: Items) -> list[Item]:
        if not is_video(X):
            return list(X)
        if X.ndim == 4:
            raise AugfitError(f"A Video of shape {tuple(X.shape)} is one item. Pass it to policy(video), or in a list.")
        return [restore_tensor_class(clip, X) for clip in X]

    def join_items(self, items: list[Item], template: Items) -> Items:
        # With size=, the items no longer have the shape of the template's.
        if items and isinstance(template, np.ndarray) and is_stack(template):
            return np.stack(items)
        return restore_tensor_class(super().join_items(items, template), template)

    def select_items(self, X: Items, indices: IndexArray) -> Items:
        selected = super().select_items(X, indices)
        return restore_tensor_class(selected, X) if is_video(X) else selected

    def copy_item(self, item: Item) -> Item:
        if isinstance(item, LazyJpeg):
            return self.image_format.write(item.read().copy(), item)
        return restore_tensor_class(super().copy_item(item), item)


@dataclass(frozen=True)
class _ImageCatalog:
    image_format: ImageFormat

    def create_transform(self, parameters: JsonObject) -> Transform:
        if parameters["kind"] == Transplant.kind:
            return Transplant(parameters["shift"], parameters["degrees"])
        return ImageTransform.from_config(parameters)

    def load_state(self, state: JsonObject) -> object:
        return BackgroundBank.from_json(state)

    def get_default_transforms(self, X: Items, y: LabelArray | None) -> list[Transform]:
        return preset("wide")

    def fit_state(
        self, transforms: Sequence[Transform], X: Items, labels: LabelArray | None = None
    ) -> Sequence[Transform]:
        return fit_missing_state(transforms, Transplant, lambda: fit_background_bank(X, self.image_format))

    def get_basic_transforms(self) -> list[Transform]:
        return [*preset("basic"), FlipHorizontal()]

    def get_discriminator_jitter(self) -> list[Transform]:
        return [Rotate(-3), Rotate(-1), Rotate(1), Rotate(3), Zoom(0.97), Zoom(1), Zoom(1.03)]


class _ImageNetworks:
    def create_network(self, name: str, shape: tuple[int, ...], output_count: int) -> nn.Module:
        from augfit.image.networks import create_network

        return create_network(name, shape, output_count)


@dataclass(frozen=True)
class _ImagePreviewer:
    image_format: ImageFormat

    def create_preview(self, item: Item) -> NDArray[np.uint8]:
        image = get_image(item)
        pixels = self.image_format.read(image[len(image) // 2] if self.image_format.is_clip(image) else image)
        scale = min(1, _PREVIEW_SIDE / max(pixels.shape[:2]))
        height, width = (max(1, round(side * scale)) for side in pixels.shape[:2])
        return convert_dtype(convert_channels(resize_by_area(pixels, height, width), 3), UINT8)

    def create_copy_preview(self, copy: Item, original: Item) -> NDArray[np.uint8]:
        return self.create_preview(copy)


def create_modality(keywords: Keywords) -> Modality:
    config = ImageConfig.from_keywords(keywords)
    image_format = config.image_format
    return Modality(
        name="image",
        keywords=dict(keywords),
        items=_ImageItems(image_format),
        runtime=ImageRuntime(config),
        catalog=_ImageCatalog(image_format),
        features=ImageFeatures(image_format),
        networks=_ImageNetworks(),
        previewer=_ImagePreviewer(image_format),
        is_distortion_tolerant=True,
        downsampler=None if image_format.frames else ImageDownsampler(image_format),
        structures=ImageStructures(image_format),
        exporter=ImageExporter(config),
        baselines=ImageBaselines(image_format),
        mixer=ArrayMixer(image_format.get_spatial_axes),
        policy_keywords=frozenset(POLICY_KEYWORDS),
    )


def matches_input(X: Items) -> bool:
    if is_video(X):
        return True
    first: Item = get_image(X[0]) if isinstance(X, list | tuple | np.ndarray) or is_tensor(X) else None
    if isinstance(first, np.ndarray) or is_tensor(first):
        return first.ndim in (2, 3) or is_video(first)
    return is_pil(first) or isinstance(first, LazyJpeg)
