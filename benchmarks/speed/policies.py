"""Policies with chosen steps, in the form that the search returns."""

import numpy as np

import augfit as af
from augfit.core.samplers import StagewiseSampler

# The magnitudes that the policies and the peers share.
DEGREES = 15
SCALE = (0.8, 1.25)
JITTER = 0.25
HUE = 0.04


def create_sequential_policy(steps: list[tuple[af.Transform, float]], **keywords: object) -> af.Policy:
    """Return a policy that applies each (transform, probability) in turn."""
    transforms, probabilities = zip(*steps, strict=True)
    stages = [[index] for index in range(len(steps))]
    return af.Policy(transforms, StagewiseSampler(stages, np.array([probabilities], float), []), **keywords)


def create_ten_step_policy() -> af.Policy:
    """Ten uniform steps of the "cifar" preset without swirl: affine and color steps, as the peers have."""
    return af.Policy.uniform([transform for transform in af.image.preset("cifar") if transform.kind != "swirl"], 10)


def create_learned_style_policy() -> af.Policy:
    """A crop, a flip and 2.5 geometry and color steps on average, with reflected borders."""
    image = af.image
    factors = (1 - JITTER, 1 + JITTER)
    geometry = [image.Rotate((-DEGREES, DEGREES)), image.Zoom(SCALE), image.Shear((-0.15, 0.15))]
    color = [image.Brightness(factors), image.Contrast(factors), image.Saturation(factors), image.Hue((-HUE, HUE))]
    steps = [(image.Crop(4), 1.0), (image.FlipHorizontal(), 0.5)]
    steps += [(transform, 1 / 3) for transform in geometry] + [(transform, 0.375) for transform in color]
    return create_sequential_policy(steps, border="reflect")
