"""The sets of transforms that `af.learn` searches by default."""

from augfit.core.transform import Transform
from augfit.signal.audio_transforms import Equalize, FrequencyMask, HighPass, LowPass, PitchShift, TimeStretch
from augfit.signal.transforms import FlipSign, Gain, Mask, Noise, Reverse, Roll, Shift, SignalTransform, Stretch, Warp
from augfit.utils.errors import AugfitError

_MAGNITUDES: dict[str, dict[type[SignalTransform], tuple[float | None, ...]]] = {
    "wide": {
        Shift: (-0.15, -0.05, -0.02, 0.02, 0.05, 0.15),
        Gain: (-12, -6, -2, 2, 6),
        Noise: (0.03, 0.1, 0.3),
        Stretch: (0.8, 0.92, 1.08, 1.25),
        Warp: (0.1, 0.25, 0.5),
        Mask: (0.05, 0.15, 0.3),
        Reverse: (None,),
        FlipSign: (None,),
    },
    "audio": {
        Roll: (-0.15, -0.05, -0.02, 0.02, 0.05, 0.15),
        Gain: (-20, -12, -5, 5, 12, 20),
        Noise: (0.03, 0.1, 0.3),
        PitchShift: (-3, -2, -1, 1, 2, 3),
        TimeStretch: (0.7, 0.8, 0.9, 1.1, 1.25, 1.4),
        Equalize: (3, 6, 10),
        LowPass: (0.1, 0.2, 0.35),
        HighPass: (0.05, 0.1, 0.2),
        Mask: (0.03, 0.08, 0.15),
        FrequencyMask: (0.05, 0.1, 0.2),
    },
}


def preset(name: str = "wide") -> list[Transform]:
    """Return built-in transforms at several magnitudes, as candidates for `af.learn`.

    Args:
        name: "wide" for any time series, or "audio" for clips with a sample rate.

    Returns:
        A new list of transforms.

    Example:
        >>> policy = af.Policy.uniform(af.signal.preset("audio"), length=3, sample_rate=16_000)
    """
    if name not in _MAGNITUDES:
        raise AugfitError(f"Unknown signal preset {name!r}. Choose from {', '.join(_MAGNITUDES)}.")
    return [
        transform_class(magnitude)
        for transform_class, magnitudes in _MAGNITUDES[name].items()
        for magnitude in magnitudes
    ]
