"""Audio files as float samples from -1 to 1, time first, with their sample rate."""

import io
from fractions import Fraction
from pathlib import Path

import numpy as np
import soundfile

from augfit.io.file_errors import check_regular_file, convert_errors
from augfit.signal.audio import Audio, get_sample_rate
from augfit.signal.dsp import resample
from augfit.utils.errors import UnreadableError

MAX_DECODED_BYTES = 2**31
_FLOAT_SUBTYPES = ("FLOAT", "DOUBLE")
_WIDE_SUBTYPES = ("PCM_32", "DOUBLE")
"""These have more significant bits than float32."""
_WRITE_CHUNK_SIZE = 2**15
"""libsndfile's Vorbis encoder overflows the stack when it gets millions of frames in one call."""


def read_audio(path: Path, sample_rate: int | None = None) -> Audio:
    """Return the samples, of shape (T,) or (T, C), resampled to `sample_rate` if one is given."""
    check_regular_file(path)
    with (
        convert_errors(f"{path} is damaged, or is not an audio file", UnreadableError),
        path.open("rb") as stream,
        soundfile.SoundFile(stream.fileno(), closefd=False) as file,
    ):
        dtype = np.dtype(np.float64 if file.subtype in _WIDE_SUBTYPES else np.float32)
        upsampling = max(1, (sample_rate or 0) / file.samplerate)
        if file.frames * file.channels * dtype.itemsize * upsampling > MAX_DECODED_BYTES:
            raise ValueError(f"it decodes to more than the limit of {MAX_DECODED_BYTES >> 30} GB")
        samples = file.read(file.frames, dtype=dtype.name)
        if not samples.size:
            raise ValueError("it holds no samples")
        target_rate = sample_rate or file.samplerate
        ratio = Fraction(target_rate, file.samplerate)
    return Audio(np.apply_along_axis(resample, 0, samples, ratio) if ratio != 1 else samples, target_rate)


def encode_audio(samples: Audio, source_path: Path) -> bytes:
    """Return `samples` as the content of a file with the format and subtype of `source_path`."""
    with source_path.open("rb") as stream:
        source = soundfile.info(stream)
    values = np.asarray(samples) if source.subtype in _FLOAT_SUBTYPES else np.asarray(samples).clip(-1, 1)
    sample_rate = get_sample_rate(samples, source.samplerate)
    buffer = io.BytesIO()
    with soundfile.SoundFile(buffer, "w", sample_rate, source.channels, source.subtype, format=source.format) as file:
        for start in range(0, len(values), _WRITE_CHUNK_SIZE):
            file.write(values[start : start + _WRITE_CHUNK_SIZE])
    return buffer.getvalue()
