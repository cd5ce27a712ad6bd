"""Samplers map uniform random values to sequences of transform indices."""

from augfit.core.samplers.base import MAX_LENGTH, FloatArray, Sampler, check_length
from augfit.core.samplers.categorical import CategoricalSampler
from augfit.core.samplers.recurrent import RecurrentSampler
from augfit.core.samplers.sequential import SequentialSampler
from augfit.core.samplers.stagewise import StagewiseSampler, find_nearest_centroids

__all__ = [
    "MAX_LENGTH",
    "CategoricalSampler",
    "FloatArray",
    "RecurrentSampler",
    "Sampler",
    "SequentialSampler",
    "StagewiseSampler",
    "check_length",
    "find_nearest_centroids",
]
