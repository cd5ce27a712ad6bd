"""Audio and time series. Every magnitude may be a fixed value or a `(low, high)` range."""

from augfit.signal.audio import Audio
from augfit.signal.audio_transforms import BandPass, Equalize, FrequencyMask, HighPass, LowPass, PitchShift, TimeStretch
from augfit.signal.background_noise import BackgroundNoise
from augfit.signal.presets import preset
from augfit.signal.transforms import FlipSign, Gain, Mask, Noise, Reverse, Roll, Shift, Stretch, Warp

__all__ = [
    "Audio",
    "BackgroundNoise",
    "BandPass",
    "Equalize",
    "FlipSign",
    "FrequencyMask",
    "Gain",
    "HighPass",
    "LowPass",
    "Mask",
    "Noise",
    "PitchShift",
    "Reverse",
    "Roll",
    "Shift",
    "Stretch",
    "TimeStretch",
    "Warp",
    "preset",
]
