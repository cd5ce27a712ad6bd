from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import augfit as af


@pytest.fixture
def apply_policy(augfit, tmp_path):
    """Runs `augfit apply` with each of `transforms` once, in order, and returns what it printed."""

    def run(transforms, data, output, *options, fails=False, **keywords):
        policy = af.Policy.uniform(transforms[:1], 1, **keywords)
        for transform in transforms[1:]:
            policy = policy.then(af.Policy.uniform([transform], 1))
        policy.save(tmp_path / "policy.json")
        return augfit("apply", tmp_path / "policy.json", data, "-o", output, *options, fails=fails)

    return run


@pytest.fixture
def save_image():
    """Saves pixels, or seeded noise of 24x32 pixels, creating the directory. Returns the pixels."""
    rng = np.random.default_rng(0)

    def save(path: Path, pixels=None, **options):
        pixels = rng.integers(0, 256, (24, 32, 3), np.uint8) if pixels is None else pixels
        path.parent.mkdir(parents=True, exist_ok=True)
        (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(path, **options)
        return pixels

    return save
