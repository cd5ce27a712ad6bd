"""Mixes recordings from a directory into audio."""

import functools
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from augfit.core.magnitude_transform import Magnitude
from augfit.core.types import JsonObject
from augfit.signal import dsp
from augfit.signal.audio_transforms import AudioTransform
from augfit.signal.signal_format import Samples, match_channel_count
from augfit.signal.transforms import SignalStep, compute_standard_deviation
from augfit.utils.errors import AugfitError

if TYPE_CHECKING:
    from soundfile import SoundFile

MAX_DIRECTORY_ENTRIES = 200_000  # A policy file names the directory, so the search for files must be bounded.
# Recordings stay decoded in memory if a directory of files of their length fits in this many samples (128 MB).
_MAX_CACHED_SAMPLES = 2**25
_MAX_CACHED_FILES = 1024
_AUDIO_SUFFIXES = frozenset({".wav", ".flac", ".ogg", ".opus", ".mp3", ".aif", ".aiff"})


class BackgroundNoise(AudioTransform):
    """Add a random excerpt of a random recording, in proportion to the signal's level.

    The excerpt is mixed down to mono, resampled to the clip's rate, and looped if it is too short.
    A saved policy holds the absolute path of the directory, not the recordings.

    Args:
        magnitude: Ratio of the noise's standard deviation to each channel's, from 0 to 100. 0.1 is an SNR of 20 dB.
        directory: Searched recursively for WAV, FLAC, OGG, Opus, MP3 and AIFF files.

    Example:
        >>> transforms = [*af.signal.preset("audio"), af.signal.BackgroundNoise(0.3, "street")]
    """

    kind = "background-noise"
    search_group = "background"
    magnitude_range = (0, 100)
    magnitude_unit = "of the signal level"

    def __init__(self, magnitude: Magnitude, directory: str | os.PathLike[str]) -> None:
        super().__init__(magnitude)
        self.directory = Path(directory).expanduser().absolute()

    def parameters(self) -> JsonObject:
        return super().parameters() | {"directory": str(self.directory)}

    def with_magnitude(self, magnitude: Magnitude) -> Self:
        return type(self)(magnitude, self.directory)

    @functools.cached_property
    def _paths(self) -> list[Path]:
        entries = list(islice(self.directory.rglob("*"), MAX_DIRECTORY_ENTRIES + 1))
        if len(entries) > MAX_DIRECTORY_ENTRIES:
            raise AugfitError(f"{self.directory} has more than the limit of {MAX_DIRECTORY_ENTRIES:,} entries.")
        paths = [
            path
            for path in entries
            if path.suffix.lower() in _AUDIO_SUFFIXES and not path.name.startswith(".") and path.is_file()
        ]
        if not paths:
            raise AugfitError(f"BackgroundNoise found no audio file in the directory {self.directory}.")
        return sorted(paths)

    def transform_audio(self, samples: Samples, step: SignalStep, sample_rate: int) -> Samples:
        path = self._paths[int(step.random_values[0] * len(self._paths))]
        max_cached_length = _MAX_CACHED_SAMPLES // len(self._paths)
        recording = _read_short_recording(path, path.stat().st_mtime_ns, sample_rate, max_cached_length)
        if recording is None:
            noise = _read_excerpt(path, step.random_values[1], len(samples), sample_rate)
        else:
            start = int(step.random_values[1] * max(0, len(recording) - len(samples)))
            noise = recording[start : start + len(samples)]
        if len(noise) != len(samples):
            noise = np.resize(noise, (len(samples), 1))
        noise_level = compute_standard_deviation(noise)
        if not noise_level.all():
            return samples
        mixed: Samples = noise * (step.magnitude * compute_standard_deviation(samples) / noise_level)
        mixed += samples
        return mixed


@functools.lru_cache(_MAX_CACHED_FILES)
def _read_short_recording(path: Path, modification_time: int, sample_rate: int, max_length: int) -> Samples | None:
    """Return a whole recording, or None if it is longer than `max_length`. `modification_time` keys the cache."""
    with _open_recording(path) as recording:
        length = math.ceil(recording.frames * sample_rate / recording.samplerate)
    return _read_excerpt(path, 0, length, sample_rate) if length <= max_length else None


def _read_excerpt(path: Path, start_fraction: float, length: int, sample_rate: int) -> Samples:
    """Return about `length` mono samples at `sample_rate` with zero mean, or fewer if the recording is shorter."""
    with _open_recording(path) as recording:
        ratio = Fraction(sample_rate, recording.samplerate)
        frame_count = math.ceil(length / ratio)
        recording.seek(int(start_fraction * max(0, recording.frames - frame_count)))
        frames = recording.read(frame_count, "float32", always_2d=True)
    if not frames.size or not np.isfinite(frames).all():
        raise AugfitError(f"BackgroundNoise cannot use {path}: it is empty, or has NaN or infinite samples.")
    mono = match_channel_count(frames, 1)
    return dsp.resample(mono - mono.mean(), ratio)


@contextmanager
def _open_recording(path: Path) -> Iterator[SoundFile]:
    import soundfile

    try:
        with soundfile.SoundFile(path) as recording:
            yield recording
    except soundfile.SoundFileError as error:
        raise AugfitError(f"BackgroundNoise cannot read {path}: {error}") from error
