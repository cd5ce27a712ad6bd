"""Each audio transform beside its equivalent in audiomentations."""

from functools import partial

import audiomentations
import numpy as np
import soundfile

import augfit as af
from benchmarks.speed.timing import Context, Table, create_item_job

CLIP_FORMATS = {"1 s at 16 kHz": (1, 16_000), "5 s at 44.1 kHz": (5, 44_100)}
CLIP_COUNT = 4


def create_pairs(noise_directory):
    return [
        (af.signal.PitchShift((-4, 4)), audiomentations.PitchShift(-4, 4, p=1)),
        (af.signal.TimeStretch((0.8, 1.25)), audiomentations.TimeStretch(0.8, 1.25, p=1)),
        (af.signal.BackgroundNoise(0.1, noise_directory), audiomentations.AddBackgroundNoise(noise_directory, p=1)),
        (af.signal.Noise(0.1), audiomentations.AddGaussianSNR(p=1)),
        (af.signal.LowPass((0, 0.5)), audiomentations.LowPassFilter(p=1)),
        (af.signal.HighPass((0, 0.3)), audiomentations.HighPassFilter(p=1)),
        (af.signal.BandPass((0, 0.5)), audiomentations.BandPassFilter(p=1)),
        (af.signal.FrequencyMask((0, 0.2)), audiomentations.BandStopFilter(p=1)),
        (af.signal.Equalize(6), audiomentations.SevenBandParametricEQ(p=1)),
        (af.signal.Roll((-0.5, 0.5)), audiomentations.Shift(p=1)),
        (af.signal.Mask((0, 0.2)), audiomentations.TimeMask(p=1)),
        (af.signal.Gain((-12, 12)), audiomentations.Gain(p=1)),
    ]


def measure_audio(context: Context) -> Table:
    """Speed of `policy(clip)` relative to audiomentations, for one transform on mono float32 clips."""
    rng = np.random.default_rng(0)
    noise_directory = context.scratch_directory / "noise"
    noise_directory.mkdir()
    soundfile.write(noise_directory / "noise.wav", rng.normal(0, 0.1, 20 * 16_000), 16_000)
    table = {}
    for transform, peer in create_pairs(noise_directory):
        table[transform.family] = row = {}
        for name, (seconds, sample_rate) in CLIP_FORMATS.items():
            clips = list(rng.normal(0, 0.1, (CLIP_COUNT, seconds * sample_rate)).astype(np.float32))
            policy = af.Policy.uniform([transform], length=1, sample_rate=sample_rate)
            jobs = {"augfit": policy, "peer": partial(peer, sample_rate=sample_rate)}
            rates = context.measure_rates({key: create_item_job(function, clips) for key, function in jobs.items()})
            row[name] = rates["augfit"] / rates["peer"]
    return table
