"""One-dimensional convolutional networks for encoded signals of shape (items, features, time)."""

import math
from itertools import pairwise

from torch import nn

from augfit.utils.errors import AugfitError

_WIDTHS = {"discriminator": (16, 32, 32), "probe": (24, 32, 48), "small": (48, 64, 64, 96)}
_POOLED_LENGTH = 3  # Separate means for the start, middle and end keep the order of events.
# A layer takes the first stride whose length its input exceeds, so that long inputs shrink quickly.
_STRIDE_BY_MIN_LENGTH = {200: 4, 16: 2, 0: 1}


def create_network(name: str, shape: tuple[int, ...], output_count: int) -> nn.Module:
    if name not in _WIDTHS:
        raise AugfitError(f'Unknown signal model {name!r}. Use "small", or pass a module or a factory.')
    feature_count, length = shape
    layers: list[nn.Module] = []
    for input_width, output_width in pairwise((feature_count, *_WIDTHS[name])):
        stride = next(stride for min_length, stride in _STRIDE_BY_MIN_LENGTH.items() if length > min_length)
        layers.append(nn.Conv1d(input_width, output_width, 2 * stride + 1, stride, padding=stride))
        layers += [nn.LeakyReLU(0.2)] if name == "discriminator" else [nn.BatchNorm1d(output_width), nn.ReLU()]
        length = math.ceil(length / stride)
    head = nn.Linear(_POOLED_LENGTH * _WIDTHS[name][-1], output_count)
    return nn.Sequential(*layers, nn.AdaptiveAvgPool1d(_POOLED_LENGTH), nn.Flatten(), head)
