"""An array of samples that carries its sample rate."""

import numbers
from typing import Any, Self, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, NDArray

from augfit.utils.errors import AugfitError

MAX_SAMPLE_RATE = 1_000_000  # Above ultrasound recorders. It bounds the resampling filter and the analysis windows.


class Audio(np.ndarray[tuple[int, ...], np.dtype[Any]]):
    """A NumPy array of audio samples with a sample rate.

    Slices, copies, arithmetic and pickling keep the rate, so the rows of a stacked batch have it too.
    `np.asarray(audio)` returns the plain array.

    Args:
        samples: Array of shape `(T,)` or `(T, C)`, or a stack of such clips. It is not copied.
        sample_rate: Samples per second.

    Example:
        >>> clip = af.signal.Audio(np.zeros(8000, np.float32), 8000)
        >>> clip[:4000].sample_rate
        8000
    """

    sample_rate: int | None
    """None only where NumPy builds the array from several others, as `np.concatenate` does."""

    def __new__(cls, samples: ArrayLike, sample_rate: int) -> Self:
        audio = np.asarray(samples).view(cls)
        audio.sample_rate = parse_sample_rate(sample_rate)
        return audio

    def __array_finalize__(self, source: object, /) -> None:
        self.sample_rate = getattr(source, "sample_rate", None)

    def __array_wrap__(self, array: NDArray[Any], context: Any = None, return_scalar: bool = False, /) -> Any:
        # Without this, a reduction such as `audio.max()` returns a zero-dimensional Audio.
        return array[()] if return_scalar else super().__array_wrap__(array, context, return_scalar)

    def __reduce_ex__(self, protocol: SupportsIndex, /) -> tuple[Any, ...]:
        return attach_sample_rate, (np.asarray(self), self.sample_rate)


def attach_sample_rate(samples: NDArray[Any], sample_rate: int | None) -> NDArray[Any]:
    """Return `samples` as Audio, or unchanged if `sample_rate` is None."""
    return samples if sample_rate is None else Audio(samples, sample_rate)


def get_sample_rate(signal: object, default: int | None = None) -> int | None:
    """Return the sample rate of an Audio, and `default` for any other signal."""
    if isinstance(signal, Audio) and signal.sample_rate is not None:
        return signal.sample_rate
    return default


def parse_sample_rate(value: object) -> int:
    """Return `value` as an int, or raise AugfitError if it is not a whole number of samples per second."""
    number = value.item() if isinstance(value, np.ndarray) and value.size == 1 else value
    if isinstance(number, numbers.Real) and not isinstance(number, bool):
        rate = float(number)
        if 1 <= rate <= MAX_SAMPLE_RATE and rate.is_integer():
            return int(rate)
    raise AugfitError(f"sample_rate must be an integer from 1 to {MAX_SAMPLE_RATE:,}, not {value!r}.")
