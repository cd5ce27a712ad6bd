import cv2
import numpy as np
import pytest
import torch
from sklearn.datasets import load_digits

from augfit.cli.main import main

torch.set_num_threads(1)  # The networks here are too small to gain from more.


@pytest.fixture(scope="session")
def digits():
    """1,797 real handwritten digits of 16 px, shuffled."""
    data = load_digits()
    images = np.stack([cv2.resize((image * 255 / 16).astype(np.uint8), (14, 14)) for image in data.images])
    order = np.random.default_rng(0).permutation(len(images))
    return np.pad(images, ((0, 0), (1, 1), (1, 1)))[order], data.target[order]


@pytest.fixture(scope="session")
def smooth():
    """Return a factory of RGB float images, with values far enough from 0 and 1 for mild color steps not to clip."""

    def create_image(height=48, width=48, seed=0):
        coarse = np.random.default_rng(seed).uniform(0.3, 0.55, (5, 5, 3)).astype(np.float32)
        return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)

    return create_image


@pytest.fixture
def photos():
    """Eight noisy uint8 images that are not square."""
    return np.random.default_rng(0).integers(0, 256, (8, 24, 36, 3), np.uint8)


@pytest.fixture
def augfit(capsys):
    """Run the command and return what it printed. `fails=True` expects a refusal, without a traceback."""

    def run_command(*arguments, fails=False):
        with pytest.raises(SystemExit) as exit_info:
            main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        assert bool(exit_info.value.code) == fails, printed.err
        return printed.out + printed.err

    return run_command
