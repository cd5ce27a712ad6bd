import numpy as np
import pytest


@pytest.fixture
def squares():
    """Returns 48 noisy images of 16 px that each hold a square, its masks, and the channel that it is bright in."""
    rng = np.random.default_rng(0)
    images = rng.integers(0, 60, (48, 16, 16, 3), np.uint8)
    masks = np.zeros((48, 16, 16), np.uint8)
    channels = np.arange(48) % 2
    for image, mask, channel, (top, left) in zip(images, masks, channels, rng.integers(0, 10, (48, 2)), strict=True):
        image[top : top + 6, left : left + 6, channel] = 250
        mask[top : top + 6, left : left + 6] = 1
    return images, masks, channels
