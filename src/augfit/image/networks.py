"""Networks for images of any size. Inputs have shape (N, C, H, W) and values from 0 to 1."""

from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from augfit.utils.errors import AugfitError

type Shape = tuple[int, ...]

_LEAKY_SLOPE = 0.2  # As in TANDA's discriminator.
_MIN_STRIDED_STEM_SIZE = 20  # Smaller images have no resolution to spare.
_POOLED_FEATURE_SCALE = 0.25  # Pooled maxima are large. Scaled down, the last layer learns at the rate of the others.
_MIN_IMAGE_DEVIATION = 0.1  # Keeps a nearly black image nearly black after standardization.
_UNET_WIDTHS = (16, 32, 64, 96)


def create_network(name: str, shape: Shape, output_count: int) -> nn.Module:
    """Return the built-in network `name` for inputs of `shape` (C, H, W)."""
    if name not in _NETWORK_FACTORIES:
        raise AugfitError(f"There is no built-in image model {name!r}.")
    return _NETWORK_FACTORIES[name](shape, output_count).to(memory_format=torch.channels_last)


def _create_discriminator(shape: Shape, output_count: int) -> nn.Module:
    """TANDA's all-convolutional discriminator, on images that are standardized one by one."""
    return nn.Sequential(_ImageStandardization(), *_create_four_convolutions(shape, output_count, 16, False))


def _create_cnn4(shape: Shape, output_count: int) -> nn.Module:
    """TANDA's evaluation model for MNIST: the discriminator's layers, wider and with batch normalization."""
    return nn.Sequential(*_create_four_convolutions(shape, output_count, 32, True))


def _create_small(shape: Shape, output_count: int) -> nn.Module:
    """The default model, chosen for accuracy per CPU second."""
    return nn.Sequential(
        *_create_stem(shape, 32),
        *_create_layer(32, 32, pool=True),
        *_create_layer(32, 64),
        *_create_layer(64, 128, pool=True),
        _Residual(*_create_layer(128, 128)),
        *_create_head(128, output_count),
    )


def _create_medium(shape: Shape, output_count: int) -> nn.Module:
    """Starts at full resolution and is twice as wide as `small`."""
    return nn.Sequential(
        *_create_layer(shape[0], 32),
        *_create_layer(32, 64, pool=True),
        _Residual(*_create_layer(64, 64)),
        *_create_layer(64, 128, pool=True),
        _Residual(*_create_layer(128, 128)),
        *_create_layer(128, 256, pool=True),
        _Residual(*_create_layer(256, 256)),
        *_create_head(256, output_count),
    )


def _create_probe(shape: Shape, output_count: int) -> nn.Module:
    """The search's proxy model, with a quarter of the operations of `small`."""
    return nn.Sequential(
        *_create_stem(shape, 16),
        *_create_layer(16, 32, pool=True),
        *_create_layer(32, 64, pool=True),
        *_create_layer(64, 96),
        *_create_head(96, output_count),
    )


def _create_resnet56(shape: Shape, output_count: int) -> nn.Module:
    """The CIFAR ResNet of He et al. (2016): three stages of nine blocks, with parameter-free shortcuts."""
    widths = [16] + [16] * 9 + [32] * 9 + [64] * 9
    blocks = [_ResNetBlock(in_channels, out_channels) for in_channels, out_channels in pairwise(widths)]
    stem = _create_layer(shape[0], 16)
    return nn.Sequential(*stem, *blocks, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, output_count))


def _create_unet(shape: Shape, output_count: int) -> nn.Module:
    return _UNet(shape, output_count, _UNET_WIDTHS)


def _create_probe_unet(shape: Shape, output_count: int) -> nn.Module:
    return _UNet(shape, output_count, tuple(width // 2 for width in _UNET_WIDTHS))


_NETWORK_FACTORIES: dict[str, Callable[[Shape, int], nn.Module]] = {
    "small": _create_small,
    "medium": _create_medium,
    "cnn4": _create_cnn4,
    "resnet56": _create_resnet56,
    "probe": _create_probe,
    "discriminator": _create_discriminator,
    "unet": _create_unet,
    "probe-unet": _create_probe_unet,
}


def _create_four_convolutions(shape: Shape, output_count: int, width: int, has_batch_norm: bool) -> list[nn.Module]:
    layers: list[nn.Module] = []
    for in_channels, out_channels in pairwise([shape[0], width, 2 * width, 4 * width, 4 * width]):
        layers.append(nn.Conv2d(in_channels, out_channels, 3, stride=2, padding=1))
        if has_batch_norm:
            layers.append(nn.BatchNorm2d(out_channels))
        layers.append(nn.LeakyReLU(_LEAKY_SLOPE, inplace=True))
    # A 2 x 2 grid distinguishes top from bottom and left from right, at any image size.
    return [*layers, nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.Linear(16 * width, output_count)]


def _create_stem(shape: Shape, width: int) -> list[nn.Module]:
    kernel_size, stride = (4, 2) if min(shape[1:]) >= _MIN_STRIDED_STEM_SIZE else (3, 1)
    convolution = nn.Conv2d(shape[0], width, kernel_size, stride, padding=1, bias=False)
    return [convolution, nn.BatchNorm2d(width), nn.ReLU(inplace=True)]


def _create_layer(in_channels: int, out_channels: int, pool: bool = False) -> list[nn.Module]:
    convolution = nn.Conv2d(in_channels, out_channels, 3, padding=1, bias=False)
    pooling = [nn.MaxPool2d(2, ceil_mode=True)] if pool else []
    return [convolution, *pooling, nn.BatchNorm2d(out_channels), nn.ReLU(inplace=True)]


def _create_head(width: int, output_count: int) -> list[nn.Module]:
    return [nn.AdaptiveMaxPool2d(1), nn.Flatten(), _PooledFeatureScaling(), nn.Linear(width, output_count)]


class _PooledFeatureScaling(nn.Module):
    def forward(self, features: Tensor) -> Tensor:
        return features * _POOLED_FEATURE_SCALE


class _ImageStandardization(nn.Module):
    def forward(self, images: Tensor) -> Tensor:
        centered = images - images.mean((1, 2, 3), keepdim=True)
        deviation = centered.square().mean((1, 2, 3), keepdim=True).sqrt()
        return centered / deviation.clamp(min=_MIN_IMAGE_DEVIATION)


class _Residual(nn.Sequential):
    def forward(self, input: Tensor) -> Tensor:
        return input.add(super().forward(input))  # type: ignore[no-untyped-call]


class _ResNetBlock(nn.Module):
    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.stride = out_channels // in_channels
        self.added_channels = out_channels - in_channels
        self.body = nn.Sequential(
            nn.Conv2d(in_channels, out_channels, 3, self.stride, padding=1, bias=False),
            nn.BatchNorm2d(out_channels),
            nn.ReLU(inplace=True),
            nn.Conv2d(out_channels, out_channels, 3, padding=1, bias=False),
            nn.BatchNorm2d(out_channels),
        )

    def forward(self, images: Tensor) -> Tensor:
        shortcut = F.pad(images[:, :, :: self.stride, :: self.stride], (0, 0, 0, 0, 0, self.added_channels))
        return torch.relu(self.body(images) + shortcut)


class UNetDecoder(nn.Module):
    """Merges feature maps, from the coarsest to the finest, into logits for each pixel (Ronneberger et al. 2015)."""

    def __init__(self, feature_widths: tuple[int, ...], widths: tuple[int, ...], output_count: int) -> None:
        """`feature_widths` are the channel counts of the maps, finest first; `widths` are those of the decoder."""
        super().__init__()
        self.stages = nn.ModuleList()
        in_channels = feature_widths[-1]
        for skip_channels, width in reversed(list(zip(feature_widths[:-1], widths, strict=False))):
            self.stages.append(nn.Sequential(*_create_layer(in_channels + skip_channels, width)))
            in_channels = width
        self.head = nn.Conv2d(in_channels, output_count, 1)

    def forward(self, feature_maps: list[Tensor], output_size: tuple[int, ...]) -> Tensor:
        features = feature_maps[-1]
        for stage, skip in zip(self.stages, reversed(feature_maps[:-1]), strict=True):
            features = stage(torch.cat([F.interpolate(features, skip.shape[2:]), skip], 1))
        logits: Tensor = F.interpolate(self.head(features), output_size, mode="bilinear")
        return logits


class _UNet(nn.Module):
    """The default segmentation model. It works at half resolution, and upsamples its logits."""

    def __init__(self, shape: Shape, output_count: int, widths: tuple[int, ...]) -> None:
        super().__init__()
        first = nn.Sequential(*_create_stem(shape, widths[0]), *_create_layer(widths[0], widths[0]))
        later = [
            nn.Sequential(nn.MaxPool2d(2, ceil_mode=True), *_create_layer(narrow, wide), *_create_layer(wide, wide))
            for narrow, wide in pairwise(widths)
        ]
        self.stages = nn.ModuleList([first, *later])
        self.decoder = UNetDecoder(widths, widths, output_count)

    def forward(self, images: Tensor) -> Tensor:
        feature_maps = [images]
        for stage in self.stages:
            feature_maps.append(stage(feature_maps[-1]))
        logits: Tensor = self.decoder(feature_maps[1:], images.shape[2:])
        return logits
