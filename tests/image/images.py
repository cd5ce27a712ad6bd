"""Test images, and a way to apply chosen transforms in order."""

import cv2
import numpy as np

import augfit as af


def create_smooth_image(height=48, width=48, seed=0):
    """Return float RGB whose values are far enough from 0 and 1 that color steps of low magnitude do not clip."""
    coarse = np.random.default_rng(seed).uniform(0.3, 0.55, (5, 5, 3)).astype(np.float32)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


def create_noise_image(height=24, width=36, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)


def convert_to_uint8(image):
    return np.rint(image * 255).astype(np.uint8)


def apply_in_order(item, *transforms, **keywords):
    policy = af.Policy.uniform(dict.fromkeys(transforms), 1, **keywords)
    return policy.replay(item, [(transform.name, 1) for transform in transforms])


def compute_max_difference(first, second):
    return np.abs(np.asarray(first, float) - np.asarray(second, float)).max()
