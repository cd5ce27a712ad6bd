"""The baselines that users augment images with today: torchvision's TrivialAugment and RandAugment."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from PIL import Image

from augfit.core.global_rng import fork_global_rng
from augfit.core.modality import BaselineAugmenter
from augfit.core.types import Item, Items
from augfit.data.annotated import Annotated
from augfit.image.image_format import ImageFormat
from augfit.image.pixels import UINT8, convert_dtype


@dataclass(frozen=True)
class ImageBaselines:
    image_format: ImageFormat

    def create_baselines(self, X: Items) -> dict[str, BaselineAugmenter]:
        """Return no baseline for items that torchvision's policies cannot take: clips, annotations, other channels."""
        for item in X:
            if isinstance(item, Annotated) and (item.mask is not None or item.has_coordinates):
                return {}
            if self.image_format.is_clip(item) or self.image_format.read(item).shape[2] not in (1, 3):
                return {}
        from torchvision import transforms

        bilinear = transforms.InterpolationMode.BILINEAR
        return {
            "TrivialAugment": _PilAugmenter(transforms.TrivialAugmentWide(interpolation=bilinear), self.image_format),
            "RandAugment": _PilAugmenter(transforms.RandAugment(interpolation=bilinear), self.image_format),
        }


@dataclass(frozen=True)
class _PilAugmenter:
    """Runs a torchvision transform on 8-bit PIL images, which is its fastest input type."""

    transform: Callable[[Image.Image], Image.Image]
    image_format: ImageFormat

    def __call__(self, images: list[Item], seed: int) -> list[Item]:
        with fork_global_rng() as seed_generators:
            seed_generators(seed)
            return [self._augment_image(image) for image in images]

    def _augment_image(self, image: Item) -> Item:
        if isinstance(image, Annotated):
            return Annotated(self._augment_image(image.image))
        pixels = self.image_format.read(image)
        levels = convert_dtype(pixels, UINT8)
        pil_image = Image.fromarray(levels[:, :, 0] if levels.shape[2] == 1 else levels)
        augmented = np.array(self.transform(pil_image)).reshape(pixels.shape)
        return self.image_format.write(convert_dtype(augmented, pixels.dtype), image)
