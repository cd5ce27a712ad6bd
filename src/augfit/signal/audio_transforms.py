"""Transforms that need a sample rate. Each keeps the length, and treats all channels alike.

Bandwidths are fractions of the mel scale from 0 Hz to the Nyquist frequency, as in SpecAugment.
"""

from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from augfit.core import keyed_rng
from augfit.signal import dsp
from augfit.signal.signal_format import Samples, pad_or_truncate
from augfit.signal.transforms import SignalStep, SignalTransform
from augfit.utils.errors import AugfitError

_MAX_PITCH_DENOMINATOR = 200  # Rounds a pitch by at most 5 cents, and keeps the resampling filter short.
_EQUALIZER_BAND_COUNT = 8
_ROLLOFF_DECIBELS = 120  # Over the whole mel range: roughly 20 dB per octave in the range of speech.


class AudioTransform(SignalTransform):
    """The base class of the transforms that need a sample rate."""

    def transform_samples(self, samples: Samples, step: SignalStep) -> Samples:
        if step.sample_rate is None:
            raise AugfitError(
                f"The transform {self.name!r} needs a sample rate. "
                "Pass af.signal.Audio(samples, sample_rate) as the item, or the keyword sample_rate=."
            )
        return self.transform_audio(samples, step, step.sample_rate)

    def transform_audio(self, samples: Samples, step: SignalStep, sample_rate: int) -> Samples:
        raise NotImplementedError


class PitchShift(AudioTransform):
    """Change the pitch, and keep the timing.

    Args:
        magnitude: Semitones, from -24 to 24.

    Example:
        >>> higher = af.signal.PitchShift(2)(af.signal.Audio(np.sin(np.arange(8000)), 8000))
    """

    kind = "pitch-shift"
    search_group = "pitch"
    magnitude_range = (-24, 24)
    magnitude_unit = "semitones"

    def transform_audio(self, samples: Samples, step: SignalStep, sample_rate: int) -> Samples:
        frequency_ratio = Fraction(2 ** (step.magnitude / 12)).limit_denominator(_MAX_PITCH_DENOMINATOR)
        stretched = dsp.scale_duration(samples, float(frequency_ratio), sample_rate)
        return pad_or_truncate(dsp.resample(stretched, 1 / frequency_ratio), len(samples))


class TimeStretch(AudioTransform):
    """Change the tempo, and keep the pitch.

    A faster clip is padded with silence at the end. Of a slower clip, the interval with the most energy is kept.

    Args:
        magnitude: Factor on the duration, from 0.25 to 4. Above 1 is slower.

    Example:
        >>> slower = af.signal.TimeStretch(1.2)(af.signal.Audio(np.sin(np.arange(8000)), 8000))
    """

    kind = "time-stretch"
    search_group = "time"
    magnitude_range = (0.25, 4)
    neutral_magnitude = 1.0
    is_multiplicative = True

    def transform_audio(self, samples: Samples, step: SignalStep, sample_rate: int) -> Samples:
        stretched = dsp.scale_duration(samples, step.magnitude, sample_rate)
        excess = len(stretched) - len(samples)
        if excess <= 0:
            return pad_or_truncate(stretched, len(samples))
        # Moving the interval by one sample gains the energy at its end and loses the energy at its start.
        gained = np.square(stretched[len(samples) :]).sum(1)
        lost = np.square(stretched[:excess]).sum(1)
        start = int(np.cumulative_sum(gained - lost, include_initial=True).argmax())
        return stretched[start : start + len(samples)]


class Filter(AudioTransform):
    """The base class of the linear-phase filters."""

    def transform_audio(self, samples: Samples, step: SignalStep, sample_rate: int) -> Samples:
        return dsp.apply_frequency_response(samples, self.compute_gains(dsp.get_mel_positions(sample_rate), step))

    def compute_gains(self, mel_positions: NDArray[np.float64], step: SignalStep) -> NDArray[np.float64]:
        """Return an amplitude factor for each frequency, given as a fraction of the mel range."""
        raise NotImplementedError


class LowPass(Filter):
    """Attenuate high frequencies.

    Args:
        magnitude: Fraction of the mel range above the cutoff, from 0 to 1. At 16 kHz, 0.25 is a cutoff of 3.9 kHz.

    Example:
        >>> muffled = af.signal.LowPass(0.25)(af.signal.Audio(np.sin(np.arange(8000)), 8000))
    """

    kind = "low-pass"
    search_group = "filter"
    magnitude_range = (0, 1)
    magnitude_unit = "of the mel range"

    def compute_gains(self, mel_positions: NDArray[np.float64], step: SignalStep) -> NDArray[np.float64]:
        return _compute_passband_gains(mel_positions, 0, 1 - step.magnitude)


class HighPass(Filter):
    """Attenuate low frequencies.

    Args:
        magnitude: Fraction of the mel range below the cutoff, from 0 to 1. At 16 kHz, 0.15 is a cutoff of 320 Hz.

    Example:
        >>> thin = af.signal.HighPass(0.15)(af.signal.Audio(np.sin(np.arange(8000)), 8000))
    """

    kind = "high-pass"
    search_group = "filter"
    magnitude_range = (0, 1)
    magnitude_unit = "of the mel range"

    def compute_gains(self, mel_positions: NDArray[np.float64], step: SignalStep) -> NDArray[np.float64]:
        return _compute_passband_gains(mel_positions, step.magnitude, 1)


class BandPass(Filter):
    """Attenuate the frequencies outside a random band.

    Args:
        magnitude: Fraction of the mel range outside the band, from 0 to 1.

    Example:
        >>> narrow = af.signal.BandPass(0.3)(af.signal.Audio(np.sin(np.arange(8000)), 8000))
    """

    kind = "band-pass"
    search_group = "filter"
    magnitude_range = (0, 1)
    magnitude_unit = "of the mel range"

    def compute_gains(self, mel_positions: NDArray[np.float64], step: SignalStep) -> NDArray[np.float64]:
        low = step.random_values[0] * step.magnitude
        return _compute_passband_gains(mel_positions, low, low + 1 - step.magnitude)


class FrequencyMask(Filter):
    """Remove a random band of frequencies: SpecAugment's frequency mask, as a band-stop filter.

    Args:
        magnitude: Fraction of the mel range inside the band, from 0 to 1.

    Example:
        >>> masked = af.signal.FrequencyMask(0.1)(af.signal.Audio(np.sin(np.arange(8000)), 8000))
    """

    kind = "frequency-mask"
    search_group = "occlusion"
    magnitude_range = (0, 1)
    magnitude_unit = "of the mel range"

    def compute_gains(self, mel_positions: NDArray[np.float64], step: SignalStep) -> NDArray[np.float64]:
        low = step.random_values[0] * (1 - step.magnitude)
        is_masked = (low <= mel_positions) & (mel_positions <= low + step.magnitude)
        return np.where(is_masked, 0.0, 1.0)


class Equalize(Filter):
    """Apply a random smooth frequency response, as another microphone or room would.

    Args:
        magnitude: Standard deviation in decibels of the gains of eight mel-spaced bands, from 0 to 30.

    Example:
        >>> colored = af.signal.Equalize(6)(af.signal.Audio(np.sin(np.arange(8000)), 8000))
    """

    kind = "equalize"
    search_group = "filter"
    magnitude_range = (0, 30)
    magnitude_unit = "dB"

    def compute_gains(self, mel_positions: NDArray[np.float64], step: SignalStep) -> NDArray[np.float64]:
        band_decibels = step.magnitude * keyed_rng.sample_normal_values(step.random_values[0], _EQUALIZER_BAND_COUNT)
        decibels = np.interp(mel_positions * (_EQUALIZER_BAND_COUNT - 1), range(_EQUALIZER_BAND_COUNT), band_decibels)
        return _convert_decibels_to_gains(decibels)


def _compute_passband_gains(mel_positions: NDArray[np.float64], low: float, high: float) -> NDArray[np.float64]:
    distances = np.abs(mel_positions - mel_positions.clip(low, high))
    return _convert_decibels_to_gains(-_ROLLOFF_DECIBELS * distances)


def _convert_decibels_to_gains(decibels: NDArray[np.float64]) -> NDArray[np.float64]:
    gains: NDArray[np.float64] = np.exp(decibels * (np.log(10) / 20))
    return gains
