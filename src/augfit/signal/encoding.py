"""Encodes signals for networks, as arrays of shape (items, features, time)."""

import math
import statistics
from dataclasses import asdict, dataclass
from fractions import Fraction
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from augfit.core.types import Item, Items
from augfit.signal import dsp, log_mel
from augfit.signal.signal_format import MIN_AUDIO_SAMPLE_RATE, Samples, SignalFormat, match_channel_count, select_evenly

MAX_RAW_LENGTH = 1024  # Networks read longer signals as log-mel spectrograms.
MAX_FRAME_COUNT = 512  # Frames are 10 ms apart up to 5 seconds. Those of longer clips are averaged.

_FIT_SAMPLE_SIZE = 64
_LENGTH_QUANTILE = 0.95
_POWER_FLOOR = 3e-3  # 25 dB below the mean. Lower floors expose each recording's background, and generalized worse.
_LOG_POWER_SCALE = 3  # Brings the log power to about unit variance.
# A signal without a sample rate is analyzed like audio of this rate, or of a lower one that gives this many frames.
_NOMINAL_SAMPLE_RATE = 16_000
_MIN_FRAME_COUNT = 96


@dataclass(frozen=True)
class EncoderState:
    """What a SignalEncoder takes from the training signals."""

    sample_rate: int | None
    """Signals of another known rate are resampled to it."""
    length: int
    channel_means: list[float]
    channel_deviations: list[float]
    is_raw: bool


@dataclass(frozen=True)
class SignalEncoder:
    """Brings signals to one sample rate, channel count, scale and length, as raw samples or log-mel frames."""

    signal_format: SignalFormat
    state: EncoderState

    @classmethod
    def fit(cls, X: Items, signal_format: SignalFormat, max_raw_length: int | None) -> Self:
        signals = select_evenly(X, _FIT_SAMPLE_SIZE)
        sample_rates = [rate for signal in signals if (rate := signal_format.get_sample_rate(signal))]
        sample_rate = statistics.median_high(sample_rates) if sample_rates else None
        lengths, means, variances = [], [], []
        for signal in signals:
            samples = _read_at_rate(signal, signal_format, sample_rate)
            lengths.append(len(samples))
            means.append(samples.mean(0, dtype=np.float64))
            variances.append(samples.var(0, dtype=np.float64))
        channel_count = max(map(len, means))
        signal_means = np.array([np.resize(mean, channel_count) for mean in means])
        signal_variances = np.array([np.resize(variance, channel_count) for variance in variances])
        channel_means = np.average(signal_means, 0, lengths)
        deviations = np.sqrt(np.average(signal_variances + (signal_means - channel_means) ** 2, 0, lengths))
        deviations[deviations == 0] = 1
        length = int(np.quantile(lengths, _LENGTH_QUANTILE, method="higher"))
        is_raw = length <= (max_raw_length or MAX_RAW_LENGTH)
        state = EncoderState(sample_rate, length, channel_means.tolist(), deviations.tolist(), is_raw)
        return cls(signal_format, state)

    def to_json(self) -> dict[str, Any]:
        return asdict(self.state)

    def __call__(self, batch: Items) -> NDArray[np.float32]:
        return self._encode_raw(batch) if self.state.is_raw else self._encode_log_mel(batch)

    def _encode_raw(self, batch: Items) -> NDArray[np.float32]:
        encoded = np.zeros((len(batch), len(self.state.channel_means), self.state.length), np.float32)
        for row, signal in zip(encoded, batch, strict=True):
            samples = self._standardize_signal(signal)[: self.state.length]
            row[:, : len(samples)] = samples.T
        return encoded

    def _encode_log_mel(self, batch: Items) -> NDArray[np.float32]:
        analysis_rate = self._get_analysis_rate()
        hop_length = log_mel.get_hop_length(analysis_rate)
        frame_count = min(MAX_FRAME_COUNT, math.ceil(self.state.length / hop_length))
        channel_count = len(self.state.channel_means)
        power = np.zeros((len(batch), channel_count, log_mel.BAND_COUNT + 1, frame_count), np.float32)
        for row, signal in zip(power, batch, strict=True):
            samples = self._standardize_signal(signal)
            # A clip that is longer than the training clips is pooled further, so that its end is not lost.
            hop_count = math.ceil(max(len(samples), self.state.length) / hop_length)
            frames = log_mel.compute_mel_power(samples, analysis_rate, hop_count / frame_count)
            # The bands are relative to the clip's own level. The last feature keeps the absolute level.
            row[:, :-1, : frames.shape[2]] = frames / (frames.mean() or 1)
            row[:, -1, : frames.shape[2]] = frames.mean(1)
        power += _POWER_FLOOR
        np.log(power, out=power)
        power -= math.log(_POWER_FLOOR) / 2
        power /= _LOG_POWER_SCALE
        return power.reshape(len(batch), channel_count * (log_mel.BAND_COUNT + 1), frame_count)

    def _get_analysis_rate(self) -> int:
        if self.state.sample_rate is not None and self.state.sample_rate >= MIN_AUDIO_SAMPLE_RATE:
            return self.state.sample_rate
        hop_length = max(1, self.state.length // _MIN_FRAME_COUNT)
        return min(_NOMINAL_SAMPLE_RATE, hop_length * log_mel.FRAMES_PER_SECOND)

    def _standardize_signal(self, signal: Item) -> Samples:
        samples = _read_at_rate(signal, self.signal_format, self.state.sample_rate)
        samples = match_channel_count(samples, len(self.state.channel_means))
        centered = samples - np.array(self.state.channel_means, samples.dtype)
        centered /= np.array(self.state.channel_deviations, samples.dtype)
        return centered


def _read_at_rate(signal: Item, signal_format: SignalFormat, sample_rate: int | None) -> Samples:
    """Return the samples at `sample_rate`. A signal of unknown rate is assumed to have that rate already."""
    if sample_rate is None:
        return signal_format.read_samples(signal)
    source_rate = signal_format.get_sample_rate(signal) or sample_rate
    is_audio = sample_rate >= MIN_AUDIO_SAMPLE_RATE
    samples = signal_format.read_unit_samples(signal) if is_audio else signal_format.read_samples(signal)
    return dsp.resample(samples, Fraction(sample_rate, source_rate))
