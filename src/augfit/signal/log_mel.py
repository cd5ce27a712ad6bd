"""Mel power spectrograms, with a bounded number of frames for clips of any duration."""

import functools
import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from augfit.signal.dsp import convert_hz_to_mel
from augfit.signal.signal_format import Samples

# The conventional front end for speech and sound events.
BAND_COUNT = 40
FRAMES_PER_SECOND = 100
_WINDOW_HOPS = 2.5

_FRAME_CHUNK_SIZE = 1024  # Bounds the memory of the STFT.


def get_hop_length(sample_rate: int) -> int:
    return max(1, round(sample_rate / FRAMES_PER_SECOND))


def compute_mel_power(samples: Samples, sample_rate: int, hops_per_frame: float = 1) -> NDArray[np.float32]:
    """Return the power in mel bands, of shape (channels, BAND_COUNT, frames).

    The analysis window is always 25 ms. With `hops_per_frame` above 1, each frame is the mean of that many windows,
    so that a short event in a long clip is still represented.
    """
    from scipy import fft

    hop_length = get_hop_length(sample_rate)
    window, filter_bank = _create_analysis_filters(sample_rate)
    hop_count = math.ceil(len(samples) / hop_length)
    padded = np.zeros((samples.shape[1], hop_count * hop_length + len(window)), np.float32)
    margin = (len(window) - hop_length) // 2
    padded[:, margin : margin + len(samples)] = samples.T
    segments = sliding_window_view(padded, len(window), axis=1)[:, : hop_count * hop_length : hop_length]

    power = np.empty((samples.shape[1], hop_count, BAND_COUNT), np.float32)
    for start in range(0, hop_count, _FRAME_CHUNK_SIZE):
        chunk = slice(start, start + _FRAME_CHUNK_SIZE)
        components = fft.rfft(segments[:, chunk] * window, overwrite_x=True).view(np.float32)
        power[:, chunk] = np.square(components, out=components) @ filter_bank
    if hops_per_frame > 1:
        frame_starts = np.unique(np.arange(0, hop_count - 0.5, hops_per_frame).astype(np.intp))
        window_counts = np.diff(frame_starts, append=hop_count).astype(np.float32)
        power = np.add.reduceat(power, frame_starts, axis=1)
        power /= window_counts[:, None]
    return power.transpose(0, 2, 1)


@functools.lru_cache(8)
def _create_analysis_filters(sample_rate: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Return a Hann window of unit energy, padded to the FFT size, and triangular mel filters of unit sum.

    The filter bank has two equal rows for each FFT bin: one for its real part and one for its imaginary part.
    """
    from scipy import fft

    window_length = round(_WINDOW_HOPS * get_hop_length(sample_rate))
    fft_size = fft.next_fast_len(window_length, real=True)
    window = np.hanning(window_length + 2)[1:-1]
    window = np.pad(window / np.linalg.norm(window), (0, fft_size - window_length))

    bin_mels = convert_hz_to_mel(np.fft.rfftfreq(fft_size, 1 / sample_rate))
    spacing = bin_mels[-1] / (BAND_COUNT + 1)
    centers = spacing * np.arange(1, BAND_COUNT + 1)
    # No filter is narrower than the distance between two bins, so none is empty.
    half_widths = np.maximum(spacing, np.interp(centers, bin_mels, np.gradient(bin_mels)))
    weights = (1 - np.abs(bin_mels[:, None] - centers) / half_widths).clip(0)
    filter_bank = np.repeat(weights / weights.sum(0), 2, axis=0)
    return window.astype(np.float32), filter_bank.astype(np.float32)
