"""Converts between the user's signals and float arrays of shape (time, channels).

Arrays are time-first and tensors channels-first, unless `channels` is set. Integer samples keep their own scale while
they are transformed, and saturate when they are converted back.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from augfit.core.modality_registry import check_keywords
from augfit.core.transform import is_tensor
from augfit.core.types import Item, Items, Keywords
from augfit.signal.audio import attach_sample_rate, get_sample_rate, parse_sample_rate
from augfit.utils.errors import AugfitError

type Samples = NDArray[np.floating]
"""Shape (time, channels)."""

MAX_CHANNELS = 512
MIN_AUDIO_SAMPLE_RATE = 2000  # Stethoscope recordings. Slower signals (ECG, accelerometers) are time series.

# Inference reads a 2-D item as a signal if one axis is this short and the other that many times longer.
_MAX_INFERRED_CHANNELS = 16
_MIN_LENGTH_PER_CHANNEL = 8
_MIN_INFERRED_LENGTH = 16
_MAX_FEATURE_VECTOR_LENGTH = 4099  # Embeddings have up to 4,096 dimensions.
_INFERENCE_SAMPLE_SIZE = 16
_UINT8_ZERO_LEVEL = 128


@dataclass(frozen=True)
class SignalFormat:
    """The keywords that describe signals."""

    channels: Literal["first", "last"] | None = None
    sample_rate: int | None = None
    """The rate of signals that do not carry their own."""

    @classmethod
    def from_keywords(cls, keywords: Keywords) -> Self:
        check_keywords(keywords, ("channels", "sample_rate"), "signal")
        channels = keywords.get("channels")
        if channels not in (None, "first", "last"):
            raise AugfitError(f'channels must be "first" or "last", not {channels!r}.')
        sample_rate = keywords.get("sample_rate")
        return cls(channels, None if sample_rate is None else parse_sample_rate(sample_rate))

    def get_sample_rate(self, signal: Item) -> int | None:
        return get_sample_rate(signal, self.sample_rate)

    def is_audio(self, signal: Item) -> bool:
        return (self.get_sample_rate(signal) or 0) >= MIN_AUDIO_SAMPLE_RATE

    def check_signal(self, signal: object, name: str) -> None:
        """Raise AugfitError, which refers to `signal` as `name`, if it cannot be used."""
        if not isinstance(signal, np.ndarray) and not is_tensor(signal):
            raise AugfitError(f"{name} is a {type(signal).__name__}, not an array or a tensor of samples.")
        array = _to_array(signal)
        if array.ndim not in (1, 2) or not array.size or array.dtype.kind not in "iuf":
            raise AugfitError(
                f"{name} has shape {array.shape} and dtype {array.dtype}, but a signal needs (T,) or (T, C) numbers."
            )
        length, channel_count = self._to_time_first(array, signal).shape
        looks_transposed = self.channels is None and _is_signal_shape(channel_count, length)
        if channel_count > MAX_CHANNELS or looks_transposed:
            raise AugfitError(
                f"{name} has {channel_count} channels of {length} samples (the limit is {MAX_CHANNELS}). Arrays are "
                'read as channels-last and tensors as channels-first: pass channels="first" or "last".'
            )
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            raise AugfitError(f"{name} has NaN or infinite samples.")

    def read_samples(self, signal: Item) -> Samples:
        """Return the samples in their own scale. The result may share memory with `signal`."""
        array = self._to_time_first(_to_array(signal), signal)
        if array.dtype.kind == "f" and array.itemsize >= 4:
            return array
        samples = array.astype(np.result_type(array, np.float32))
        if array.dtype == np.uint8:
            samples -= _UINT8_ZERO_LEVEL
        return samples

    def write_samples(self, samples: Samples, template: Item) -> Item:
        """Return `samples` in the type, dtype and layout of `template`, sharing no memory with it."""
        template_array = _to_array(template)
        dtype = template_array.dtype
        if dtype.kind != "f":
            samples = np.rint(samples + _UINT8_ZERO_LEVEL if dtype == np.uint8 else samples)
            samples = samples.clip(np.iinfo(dtype).min, np.iinfo(dtype).max, out=samples)
        array = samples[:, 0] if template_array.ndim == 1 else self._to_time_first(samples, template)
        needs_copy = np.may_share_memory(array, template_array)
        array = np.array(array, dtype, order="C", copy=True if needs_copy else None)
        if isinstance(template, np.ndarray):
            return attach_sample_rate(array, get_sample_rate(template))
        import torch

        return torch.from_numpy(array).to(template.device, template.dtype)

    def read_unit_samples(self, signal: Item) -> Samples:
        """Like `read_samples`, but integers are scaled to -1..1, so that clips of any bit depth are comparable."""
        samples = self.read_samples(signal)
        full_scale = get_full_scale(signal)
        return samples if full_scale == 1 else samples / full_scale

    def apply_channels_first(
        self, function: Callable[[NDArray[np.float32], int | None], ArrayLike], signal: Item
    ) -> Item:
        """Apply an audio library's transform, and return its result in the format and length of `signal`.

        `function` receives float32 samples in -1..1, of shape (T,) or (C, T), and the sample rate if it is known.
        """
        full_scale = get_full_scale(signal)
        samples = self.read_samples(signal) / full_scale
        length, channel_count = samples.shape
        channels_first = np.ascontiguousarray(samples[:, 0] if channel_count == 1 else samples.T, np.float32)
        output = np.atleast_2d(function(channels_first, self.get_sample_rate(signal))).T
        if output.shape[1:] != (channel_count,):
            raise AugfitError(f"expected {channel_count} channels, but the output has shape {output.T.shape}")
        return self.write_samples(pad_or_truncate(output.astype(samples.dtype), length) * full_scale, signal)

    def _to_time_first(self, array: NDArray[Any], template: object) -> NDArray[Any]:
        if array.ndim == 1:
            return array[:, None]
        is_channels_first = is_tensor(template) if self.channels is None else self.channels == "first"
        return array.T if is_channels_first else array


def pad_or_truncate(samples: Samples, length: int) -> Samples:
    """Return the first `length` samples, followed by zeros where there are fewer."""
    if len(samples) >= length:
        return samples[:length]
    padded = np.zeros((length, samples.shape[1]), samples.dtype)
    padded[: len(samples)] = samples
    return padded


def match_channel_count(samples: Samples, channel_count: int) -> Samples:
    """Return `samples` mixed down to mono, or with its channels repeated or cut to `channel_count`."""
    if samples.shape[1] == channel_count:
        return samples
    if channel_count == 1:
        mono: Samples = samples.mean(1, keepdims=True)
        return mono
    return samples[:, np.arange(channel_count) % samples.shape[1]]


def is_signal_batch(X: Items) -> bool:
    """Return whether `X` holds signals, as opposed to images or feature vectors."""
    if not (isinstance(X, list | tuple | np.ndarray) or is_tensor(X)):
        return False
    items = select_evenly(X, _INFERENCE_SAMPLE_SIZE)
    if not all((isinstance(item, np.ndarray) and item.dtype.kind in "iuf") or is_tensor(item) for item in items):
        return False
    if get_sample_rate(items[0]) is not None:
        return True
    if any(item.ndim != 1 for item in items):
        shapes = [item.shape[::-1] if is_tensor(item) else item.shape for item in items]
        return all(len(shape) == 2 and _is_signal_shape(*shape) for shape in shapes)
    lengths = {len(item) for item in items}
    if len(lengths) > 1 or not _MIN_INFERRED_LENGTH <= min(lengths) <= _MAX_FEATURE_VECTOR_LENGTH:
        return max(lengths) >= _MIN_INFERRED_LENGTH
    values = np.array([_to_array(item) for item in items], float)
    # The differences of uncorrelated neighbors have twice the variance of the values.
    return bool(np.diff(values).var() < values.var(1).mean())


def select_evenly(X: Items, max_count: int) -> list[Item]:
    """Return at most `max_count` evenly spaced items of `X`."""
    indices = np.linspace(0, len(X) - 1, min(len(X), max_count)).astype(np.intp)
    rows = X.iloc if hasattr(X, "iloc") else X
    return [rows[index] for index in indices.tolist()]


def _is_signal_shape(length: int, channel_count: int) -> bool:
    return channel_count <= _MAX_INFERRED_CHANNELS and length >= _MIN_LENGTH_PER_CHANNEL * channel_count


def get_full_scale(signal: Item) -> float:
    """Return the sample value that corresponds to 1.0 in floating-point audio."""
    dtype = _to_array(signal).dtype
    return 1.0 if dtype.kind == "f" else 2.0 ** (8 * dtype.itemsize - 1)


def _to_array(signal: Item) -> NDArray[Any]:
    if isinstance(signal, np.ndarray):
        return np.asarray(signal)
    tensor = signal.detach().cpu()
    is_half_precision = tensor.is_floating_point() and tensor.itemsize < 4
    return np.asarray(tensor.float() if is_half_precision else tensor)
