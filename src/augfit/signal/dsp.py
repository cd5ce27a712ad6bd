"""Signal processing on float arrays of shape (time, channels): resampling, time scaling and filtering."""

import functools
import math
from fractions import Fraction

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

from augfit.signal.signal_format import Samples

# WSOLA's hop is half a frame, and its search range is one hop: a full period of any pitch above 50 Hz.
_WSOLA_HOP_SECONDS = 0.02
_MIN_WSOLA_HOP = 8
_WSOLA_SEARCH_RATE = 8000  # Alignment needs only the low harmonics, so it is searched at about this rate.

_FILTER_SECONDS = 0.032  # The FIR length. Its transition bands are about 60 Hz wide.
_MIN_FILTER_LENGTH = 64
_FFT_SIZE_PER_TAP = 4  # Overlap-save then discards a quarter of each block.

_RESAMPLING_ZERO_CROSSINGS = 10  # These two are the defaults of scipy.signal.resample_poly.
_RESAMPLING_WINDOW = ("kaiser", 5.0)


def convert_hz_to_mel(frequencies: ArrayLike) -> NDArray[np.float64]:
    """Return `frequencies` on the HTK mel scale."""
    mels: NDArray[np.float64] = 2595 * np.log10(1 + np.asarray(frequencies, np.float64) / 700)
    return mels


def resample(samples: Samples, ratio: Fraction) -> Samples:
    """Return `ratio` times as many samples, low-pass filtered against aliasing."""
    if ratio == 1:
        return samples
    from scipy.signal import resample_poly

    taps = _design_resampling_filter(max(ratio.numerator, ratio.denominator)).astype(samples.dtype, copy=False)
    resampled: Samples = resample_poly(samples, ratio.numerator, ratio.denominator, window=taps)
    return resampled


@functools.lru_cache(64)
def _design_resampling_filter(factor: int) -> NDArray[np.float32]:
    from scipy.signal import firwin

    tap_count = 2 * _RESAMPLING_ZERO_CROSSINGS * factor + 1
    return np.asarray(firwin(tap_count, 1 / factor, window=_RESAMPLING_WINDOW), np.float32)


def scale_duration(samples: Samples, factor: float, sample_rate: int) -> Samples:
    """Return `factor` times as many samples at the same pitch, by waveform similarity overlap-add (WSOLA).

    Each output frame is copied from near its nominal time in the input, at the offset that best continues the
    previous frame. All channels share the offsets, so the stereo image is kept.
    """
    if factor == 1:
        return samples
    decimation = max(1, sample_rate // _WSOLA_SEARCH_RATE)
    search_hop = max(_MIN_WSOLA_HOP, round(_WSOLA_HOP_SECONDS * sample_rate / decimation))
    hop = search_hop * decimation
    output_length = max(1, round(len(samples) * factor))
    hop_count = math.ceil(output_length / hop)
    # The input starts two hops into `padded`, and every search range and frame ends within it.
    nominal_starts = search_hop + np.rint(np.arange(hop_count + 1) * search_hop / factor).astype(np.intp)
    padded = np.zeros(((nominal_starts[-1] + 4 * search_hop) * decimation, samples.shape[1]), samples.dtype)
    padded[2 * hop : 2 * hop + len(samples)] = samples
    # The loudest channel guides the search, because a downmix would cancel channels of opposite polarity.
    guide = padded[:, np.vecdot(samples.T, samples.T).argmax()]
    starts = _align_frames(guide, nominal_starts.tolist(), search_hop, decimation)

    halves = sliding_window_view(padded, hop, axis=0)
    fade_in = np.sin(np.linspace(0, np.pi / 2, hop, endpoint=False, dtype=samples.dtype)) ** 2
    outgoing = halves[starts[:-1] + hop]
    blended: Samples = outgoing + (halves[starts[1:]] - outgoing) * fade_in
    return blended.transpose(0, 2, 1).reshape(-1, samples.shape[1])[:output_length]


def _align_frames(
    guide: NDArray[np.floating], nominal_starts: list[int], hop: int, decimation: int
) -> NDArray[np.intp]:
    """Return each frame's start in `guide`. `nominal_starts` and `hop` count decimated samples."""
    coarse = guide.reshape(-1, decimation) @ np.ones(decimation, guide.dtype)
    tolerance = hop // 2
    overlap = hop * decimation
    starts = [nominal_starts[0] * decimation]
    for nominal_start in nominal_starts[1:]:
        continuation = starts[-1] + overlap
        coarse_continuation = continuation // decimation
        first = nominal_start - tolerance
        similarities = np.correlate(
            coarse[first : nominal_start + tolerance + hop], coarse[coarse_continuation : coarse_continuation + hop]
        )
        offset = int(similarities.argmax())
        if similarities[offset] <= 0:  # Silence gives no alignment.
            starts.append(nominal_start * decimation)
            continue
        start = (first + offset) * decimation + continuation % decimation
        if decimation > 1:
            start -= decimation - 1
            candidates = guide[start : start + 2 * (decimation - 1) + overlap]
            start += int(np.correlate(candidates, guide[continuation : continuation + overlap]).argmax())
        starts.append(start)
    return np.array(starts)


@functools.lru_cache(16)
def get_mel_positions(sample_rate: int) -> NDArray[np.float64]:
    """Return the frequencies at which `apply_frequency_response` takes gains, as fractions of the mel range."""
    filter_length = max(_MIN_FILTER_LENGTH, 2 ** round(math.log2(_FILTER_SECONDS * sample_rate)))
    mels = convert_hz_to_mel(np.fft.rfftfreq(filter_length, 1 / sample_rate))
    positions: NDArray[np.float64] = mels / mels[-1]
    return positions


def apply_frequency_response(samples: Samples, gains: NDArray[np.float64]) -> Samples:
    """Filter without delay. `gains` are amplitude factors at evenly spaced frequencies from 0 to Nyquist."""
    from scipy import fft

    half_length = len(gains) - 1
    fft_size = _FFT_SIZE_PER_TAP * 2 * half_length
    # The impulse response is symmetric, so its windowed first half determines a real spectrum.
    half_response = np.zeros(fft_size // 2 + 1, samples.dtype)
    half_response[: half_length + 1] = np.fft.irfft(gains)[: half_length + 1] * _create_half_window(half_length)
    spectrum = fft.dct(half_response, type=1)

    length, channel_count = samples.shape
    block_length = fft_size - 2 * half_length
    block_count = math.ceil(length / block_length)
    padded = np.zeros((channel_count, block_count * block_length + 2 * half_length), samples.dtype)
    padded[:, half_length : half_length + length] = samples.T
    blocks = fft.rfft(sliding_window_view(padded, fft_size, axis=1)[:, ::block_length])
    blocks *= spectrum
    # The output overwrites the input buffer: on long clips, allocating memory costs as much as the FFTs.
    output = padded[:, : block_count * block_length].reshape(channel_count, block_count, block_length, copy=False)
    output[...] = fft.irfft(blocks, overwrite_x=True)[:, :, half_length:-half_length]
    return padded[:, :length].T


@functools.lru_cache(16)
def _create_half_window(half_length: int) -> NDArray[np.float64]:
    return np.hanning(2 * half_length + 1)[half_length:].astype(np.float64)
