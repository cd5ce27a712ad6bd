"""Waveform plots and playable excerpts, for reports."""

import io
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from augfit.core.modality import AudioPreview, Preview
from augfit.core.types import Item
from augfit.signal import dsp
from augfit.signal.signal_format import MIN_AUDIO_SAMPLE_RATE, Samples, SignalFormat

_HEIGHT = 120
_WIDTH = 160
_MARGIN = 4
_BACKGROUND_LEVEL = 246
_CHANNEL_COLORS = (37, 99, 168), (217, 130, 43), (60, 140, 90)
_ORIGINAL_COLOR = 200, 205, 212

# A report embeds dozens of excerpts, so each is at most 160 kB. Browsers do not play every lower rate.
_EXCERPT_SECONDS = 5
_MIN_PLAYBACK_RATE = 8000
_MAX_PLAYBACK_RATE = 16_000


@dataclass(frozen=True)
class SignalPreviewer:
    signal_format: SignalFormat

    def create_preview(self, item: Item) -> Preview:
        return self._attach_audio(plot_waveform(self.signal_format.read_samples(item)), item)

    def create_copy_preview(self, copy: Item, original: Item) -> Preview:
        image = plot_waveform(self.signal_format.read_samples(copy), self.signal_format.read_samples(original))
        return self._attach_audio(image, copy)

    def _attach_audio(self, image: NDArray[np.uint8], item: Item) -> Preview:
        sample_rate = self.signal_format.get_sample_rate(item)
        if sample_rate is None or sample_rate < MIN_AUDIO_SAMPLE_RATE:
            return image
        return AudioPreview(image, _encode_wav(self.signal_format.read_unit_samples(item), sample_rate))


def plot_waveform(samples: Samples, original: Samples | None = None) -> NDArray[np.uint8]:
    """Return an RGB plot of up to three channels. `original` is drawn behind on the same scale, so a gain shows."""
    import cv2

    curves = list(zip(samples.T, _CHANNEL_COLORS, strict=False))
    if original is not None:
        curves = [(channel, _ORIGINAL_COLOR) for channel in original.T[: len(_CHANNEL_COLORS)]] + curves
    low = min(0, *(channel.min() for channel, _ in curves))
    high = max(0, *(channel.max() for channel, _ in curves))
    pixels_per_unit = (_HEIGHT - 2 * _MARGIN - 1) / ((high - low) or 1)
    # Each pixel column spans the range of the samples that fall in it.
    starts = np.unique(np.linspace(0, len(samples) - 1, _WIDTH).astype(np.intp))
    columns = np.repeat(starts * (_WIDTH - 1) / max(1, len(samples) - 1), 2)
    image = np.full((_HEIGHT, _WIDTH, 3), _BACKGROUND_LEVEL, np.uint8)
    for channel, color in curves:
        extremes = np.column_stack([np.minimum.reduceat(channel, starts), np.maximum.reduceat(channel, starts)])
        rows = _MARGIN + (high - extremes.ravel()) * pixels_per_unit
        cv2.polylines(image, [np.column_stack([columns, rows]).astype(np.int32)], False, color, 1, cv2.LINE_AA)
    return image


def _encode_wav(samples: Samples, sample_rate: int) -> bytes:
    """Return the start of a clip as a mono 16-bit WAV file, attenuated if it would clip."""
    import soundfile

    playback_rate = min(max(sample_rate, _MIN_PLAYBACK_RATE), _MAX_PLAYBACK_RATE)
    mono = samples[: _EXCERPT_SECONDS * sample_rate].mean(1, keepdims=True)
    excerpt = dsp.resample(mono, Fraction(playback_rate, sample_rate))
    buffer = io.BytesIO()
    soundfile.write(buffer, excerpt / max(1, np.abs(excerpt).max()), playback_rate, "PCM_16", format="WAV")
    return buffer.getvalue()
