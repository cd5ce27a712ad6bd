"""The pipelines that are timed. Each peer runs a flip, one affine transform and one color jitter."""

import importlib.metadata
import os
from collections.abc import Callable

os.environ["ALBUMENTATIONS_NO_TELEMETRY"] = "1"
os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"

import fuse_augmentations
import kornia.augmentation as K
import numpy as np
import torch
from torchvision.transforms import v2

from benchmarks.speed.policies import DEGREES, HUE, JITTER, SCALE

OUTPUT_SIZE = 224
CROP_AREA = (0.08, 1.0)  # The default of every peer's RandomResizedCrop.
MEAN = (0.485, 0.456, 0.406)
STD = (0.229, 0.224, 0.225)
_SHIFT = 0.125

# Both distributions install the module `albumentations`.
IS_ALBUMENTATIONS_X = any(importlib.metadata.distributions(name="albumentationsx"))
ALBUMENTATIONS_NAME = "AlbumentationsX" if IS_ALBUMENTATIONS_X else "Albumentations"


def create_albumentations(for_files: bool = False) -> Callable[[np.ndarray], object]:
    import albumentations as A  # On demand, since the GPU parts do not need it.
    from albumentations.pytorch import ToTensorV2

    factors = (1 - JITTER, 1 + JITTER)
    steps = [
        A.HorizontalFlip(p=0.5),
        A.Affine(scale=SCALE, translate_percent=(-_SHIFT, _SHIFT), rotate=(-DEGREES, DEGREES), p=1),
        A.ColorJitter(factors, factors, factors, (-HUE, HUE), p=1),
    ]
    if for_files:
        steps = [
            A.RandomResizedCrop((OUTPUT_SIZE, OUTPUT_SIZE), CROP_AREA),
            *steps,
            A.Normalize(MEAN, STD),
            ToTensorV2(),
        ]
    pipeline = A.Compose(steps)
    return lambda image: pipeline(image=image)["image"]


def create_torchvision(for_files: bool = False) -> v2.Compose:
    """It draws once for each call, so it is called on one uint8 tensor at a time."""
    bilinear = v2.InterpolationMode.BILINEAR
    steps = [
        v2.RandomHorizontalFlip(),
        v2.RandomAffine(DEGREES, (_SHIFT, _SHIFT), SCALE, interpolation=bilinear),
        v2.ColorJitter(JITTER, JITTER, JITTER, HUE),
    ]
    if for_files:
        crop = [v2.ToImage(), v2.RandomResizedCrop(OUTPUT_SIZE, CROP_AREA, antialias=True)]
        steps = [*crop, *steps, v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, STD)]
    return v2.Compose(steps)


def create_kornia(for_files: bool = False) -> torch.nn.Module:
    """It takes float batches, and draws for each image."""
    steps = [
        K.RandomHorizontalFlip(),
        K.RandomAffine(DEGREES, (_SHIFT, _SHIFT), SCALE, p=1),
        K.ColorJitter(JITTER, JITTER, JITTER, HUE, p=1),
    ]
    if for_files:
        steps = [K.RandomResizedCrop((OUTPUT_SIZE, OUTPUT_SIZE), CROP_AREA), *steps, K.Normalize(MEAN, STD)]
    return K.AugmentationSequential(*steps)


def create_fuse_augmentations(side: int) -> torch.nn.Module:
    """It takes float batches. Its own builder has no saturation or hue, so it does less than the other peers."""
    shift = (-_SHIFT * side, _SHIFT * side)
    return fuse_augmentations.Compose.from_params(
        rotation=(-DEGREES, DEGREES),
        scale=SCALE,
        translate_x=shift,
        translate_y=shift,
        hflip_p=0.5,
        brightness=JITTER,
        contrast=JITTER,
    )
