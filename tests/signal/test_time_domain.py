import numpy as np
import pytest
import torch
from scipy import ndimage

import augfit as af
from augfit.core.modality_registry import infer_modality_name

WAVE = np.sin(np.arange(200) / 9) * np.linspace(0.2, 0.9, 200)
POLICY = af.Policy.uniform(
    {transform.name: transform for transform in af.signal.preset() + af.signal.preset("audio")}.values(),
    length=5,
    sample_rate=8000,
)


@pytest.mark.parametrize(
    ("transform", "expected"),
    [
        (af.signal.Shift(0.1), ndimage.shift(WAVE, 20, order=0, mode="nearest")),
        (af.signal.Shift(-0.1), ndimage.shift(WAVE, -20, order=0, mode="nearest")),
        (af.signal.Roll(0.1), np.roll(WAVE, 20)),
        (af.signal.Roll(-0.1), np.roll(WAVE, -20)),
        (af.signal.Roll(0), WAVE),
        (af.signal.Gain(-20), WAVE / 10),
        (af.signal.Stretch(1.25), ndimage.affine_transform(WAVE, [[0.8]], 99.5 * 0.2, order=1, mode="nearest")),
        (af.signal.Stretch(0.8), ndimage.affine_transform(WAVE, [[1.25]], -99.5 * 0.25, order=1, mode="nearest")),
        (af.signal.Reverse(), WAVE[::-1]),
        (af.signal.FlipSign(), -WAVE),
    ],
)
def test_transform_matches_reference(transform, expected):
    np.testing.assert_allclose(transform(WAVE), expected, atol=1e-6)


def test_random_transforms_have_their_stated_magnitude():
    ramp = np.arange(4001.0)
    speeds = np.diff(af.Policy.uniform([af.signal.Warp(0.25)], 1).apply_batch([ramp] * 50, seed=0))
    assert 0.6 < speeds.min() < 0.85 < 1.15 < speeds.max() < 1.67
    assert speeds.sum(1) == pytest.approx(4000)
    stereo = np.column_stack([ramp, 100 * ramp])
    rng = np.random.default_rng(0)
    assert (af.signal.Noise(0.1)(stereo, rng) - stereo).std(0) == pytest.approx(0.1 * stereo.std(0), rel=0.06)
    assert (af.signal.Mask(0.3)(WAVE, rng) != WAVE).sum() == 60


def test_magnitude_is_drawn_from_its_range():
    outputs = af.Policy.uniform([af.signal.Gain((-6, 12))], 1).apply_batch(np.ones((500, 20)), seed=0)
    decibels = 20 * np.log10(outputs[:, 0])
    assert np.quantile(decibels, [0, 0.5, 1]) == pytest.approx([-6, 3, 12], abs=1)


@pytest.mark.parametrize(
    "signal",
    [
        WAVE,
        WAVE[:1],
        WAVE.astype(np.float16),
        (WAVE * 30000).astype(np.int16),
        np.column_stack([WAVE, -WAVE]),
        af.signal.Audio(WAVE.astype(np.float32), 44_100),
        torch.tensor(np.stack([WAVE] * 3)).half(),
    ],
)
def test_output_has_the_type_dtype_and_shape_of_the_input(signal):
    original = np.asarray(signal).copy()
    for output in [POLICY(signal), *POLICY.apply_batch([signal] * 30, seed=0)]:
        assert (type(output), output.dtype, output.shape) == (type(signal), signal.dtype, signal.shape)
        assert np.isfinite(np.asarray(output)).all()
        assert not np.shares_memory(np.asarray(output), np.asarray(signal))
    np.testing.assert_array_equal(signal, original)


def test_silence_stays_silent_and_integers_saturate():
    assert not POLICY.apply_batch(np.zeros((30, 50)), seed=0).any()
    assert af.signal.Gain(6)(np.array([30000, -30000, 100], np.int16)).tolist() == [32767, -32768, 200]
    assert af.signal.FlipSign()(np.array([128, 138], np.uint8)).tolist() == [128, 118]


def test_inference_distinguishes_signals_from_vectors_and_images():
    noise = np.random.default_rng(0).normal(size=(20, 64))
    signals = [noise.cumsum(1), [noise[0], noise[1, :40]], np.dstack([noise] * 3), af.signal.Audio(noise, 8000)]
    assert {infer_modality_name(X) for X in signals} == {"signal"}
    assert infer_modality_name(noise) == "object"
    assert infer_modality_name(np.zeros((5, 28, 28))) == "image"
