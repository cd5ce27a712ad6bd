"""Time-domain transforms of any signal. Each keeps the length, and treats all channels alike.

Durations are fractions of the signal's length, so they need no sample rate.
"""

import functools
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from augfit.core import keyed_rng
from augfit.core.magnitude_transform import MagnitudeTransform
from augfit.signal.signal_format import Samples

RANDOM_VALUES_PER_STEP = 4


class SignalStep(NamedTuple):
    """The arguments of one application of a transform."""

    magnitude: float
    random_values: Sequence[float]
    """RANDOM_VALUES_PER_STEP uniform values in [0, 1)."""
    sample_rate: int | None


class SignalTransform(MagnitudeTransform):
    """The base class of the built-in signal transforms. A subclass that sets `kind` is registered under it."""

    modality = "signal"
    kinds: ClassVar[dict[str, type[MagnitudeTransform]]] = {}
    search_group: ClassVar[str | None] = None

    @property
    def group(self) -> str:
        return self.search_group or self.family

    def transform_samples(self, samples: Samples, step: SignalStep) -> Samples:
        """Return a new array or a view of the same shape, without modifying `samples`."""
        raise NotImplementedError


class Shift(SignalTransform):
    """Delay the signal. The gap repeats the first or last sample.

    Args:
        magnitude: Fraction of the length, from -1 to 1. A negative value advances the signal.

    Example:
        >>> af.signal.Shift(0.25)(np.array([1.0, 2.0, 3.0, 4.0]))
        array([1., 1., 2., 3.])
    """

    kind = "shift"
    search_group = "shift"
    magnitude_range = (-1, 1)
    magnitude_unit = "of the length"

    def transform_samples(self, samples: Samples, step: SignalStep) -> Samples:
        shifted = np.empty_like(samples)
        delay = round(step.magnitude * len(samples))
        if delay >= 0:
            shifted[:delay] = samples[0]
            shifted[delay:] = samples[: len(samples) - delay]
        else:
            shifted[:delay] = samples[-delay:]
            shifted[delay:] = samples[-1]
        return shifted


class Roll(SignalTransform):
    """Delay the signal circularly, so that no sample is lost.

    Args:
        magnitude: Fraction of the length, from -1 to 1.

    Example:
        >>> af.signal.Roll(0.25)(np.array([1.0, 2.0, 3.0, 4.0]))
        array([4., 1., 2., 3.])
    """

    kind = "roll"
    search_group = "shift"
    magnitude_range = (-1, 1)
    magnitude_unit = "of the length"

    def transform_samples(self, samples: Samples, step: SignalStep) -> Samples:
        delay = round(step.magnitude * len(samples))
        return np.concatenate([samples[-delay:], samples[:-delay]])


class Gain(SignalTransform):
    """Amplify the signal.

    Args:
        magnitude: Decibels, from -100 to 100.

    Example:
        >>> af.signal.Gain(20)(np.array([0.5, -1.0]))
        array([  5., -10.])
    """

    kind = "gain"
    search_group = "gain"
    magnitude_range = (-100, 100)
    magnitude_unit = "dB"

    def transform_samples(self, samples: Samples, step: SignalStep) -> Samples:
        amplified: Samples = samples * 10 ** (step.magnitude / 20)
        return amplified


class Noise(SignalTransform):
    """Add white Gaussian noise in proportion to the signal's level, so that silence stays silent.

    Args:
        magnitude: Ratio of the noise's standard deviation to each channel's, from 0 to 100. 0.1 is an SNR of 20 dB.

    Example:
        >>> noisy = af.signal.Noise(0.1)(np.sin(np.arange(100)))
    """

    kind = "noise"
    search_group = "noise"
    magnitude_range = (0, 100)
    magnitude_unit = "of the signal level"

    def transform_samples(self, samples: Samples, step: SignalStep) -> Samples:
        noise = keyed_rng.sample_normal_values(step.random_values[0], samples.size).reshape(samples.shape)
        return samples + noise * (step.magnitude * compute_standard_deviation(samples))


class Stretch(SignalTransform):
    """Change the playback speed about the center. In audio the pitch changes too: see `TimeStretch`.

    Args:
        magnitude: Factor on the duration, from 0.1 to 10. Above 1 is slower.

    Example:
        >>> af.signal.Stretch(2)(np.arange(5.0))
        array([1. , 1.5, 2. , 2.5, 3. ])
    """

    kind = "stretch"
    search_group = "time"
    magnitude_range = (0.1, 10)
    neutral_magnitude = 1.0
    is_multiplicative = True

    def transform_samples(self, samples: Samples, step: SignalStep) -> Samples:
        center = (len(samples) - 1) / 2
        return _interpolate_linear(samples, (_get_sample_times(len(samples)) - center) / step.magnitude + center)


class Warp(SignalTransform):
    """Play each quarter of the signal at its own random speed. The first and last samples do not move.

    Args:
        magnitude: Largest relative change of speed, from 0 to 0.95.

    Example:
        >>> warped = af.signal.Warp(0.25)(np.sin(np.arange(100)))
    """

    kind = "warp"
    search_group = "time"
    magnitude_range = (0, 0.95)
    magnitude_unit = "of the speed"

    def transform_samples(self, samples: Samples, step: SignalStep) -> Samples:
        speeds = [1 + step.magnitude * (2 * value - 1) for value in step.random_values]
        distances = np.cumsum([0, *speeds])
        last_index = len(samples) - 1
        output_knots = np.linspace(0, last_index, len(distances))
        input_knots = distances * last_index / distances[-1]
        return _interpolate_linear(samples, np.interp(_get_sample_times(len(samples)), output_knots, input_knots))


class Mask(SignalTransform):
    """Replace a random interval with the signal's mean. In audio this is SpecAugment's time mask.

    Args:
        magnitude: Fraction of the length, from 0 to 1.

    Example:
        >>> masked = af.signal.Mask(0.1)(np.sin(np.arange(100)))
    """

    kind = "mask"
    search_group = "occlusion"
    magnitude_range = (0, 1)
    magnitude_unit = "of the length"

    def transform_samples(self, samples: Samples, step: SignalStep) -> Samples:
        width = round(step.magnitude * len(samples))
        start = int(step.random_values[0] * (len(samples) - width + 1))
        masked = samples.copy()
        masked[start : start + width] = np.add.reduce(samples) / len(samples)
        return masked


class Reverse(SignalTransform):
    """Reverse the signal in time.

    Example:
        >>> af.signal.Reverse()(np.arange(3.0))
        array([2., 1., 0.])
    """

    kind = "reverse"

    def transform_samples(self, samples: Samples, step: SignalStep) -> Samples:
        return samples[::-1]


class FlipSign(SignalTransform):
    """Invert the polarity.

    Example:
        >>> af.signal.FlipSign()(np.array([1.0, -2.0]))
        array([-1.,  2.])
    """

    kind = "flip-sign"

    def transform_samples(self, samples: Samples, step: SignalStep) -> Samples:
        return -samples


def compute_standard_deviation(samples: Samples) -> NDArray[np.floating]:
    """Return each channel's standard deviation, at a fraction of the cost of `np.std`."""
    centered = samples - np.add.reduce(samples) / len(samples)
    deviations: NDArray[np.floating] = np.sqrt(np.vecdot(centered.T, centered.T) / len(samples))
    return deviations


@functools.lru_cache(2)  # Each entry is as long as a signal.
def _get_sample_times(length: int) -> NDArray[np.float64]:
    return np.arange(length, dtype=np.float64)


def _interpolate_linear(samples: Samples, times: NDArray[np.floating]) -> Samples:
    """Return the signal at fractional indices `times`, repeating its first and last samples outside it."""
    times = times.clip(0, len(samples) - 1)
    indices = times.astype(np.intp)
    left = samples.take(indices, 0)
    right = samples.take(indices + 1, 0, mode="clip")
    interpolated: Samples = left + (right - left) * (times - indices).astype(np.float32)[:, None]
    return interpolated
