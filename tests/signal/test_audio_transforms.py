import pickle

import numpy as np
import pytest
import soundfile
from scipy import signal as scipy_signal

import augfit as af
from augfit.signal import Audio, background_noise


def create_tone(frequency, sample_rate, start=0.0, stop=1.0):
    times = np.arange(sample_rate) / sample_rate
    tone = 0.5 * np.sin(2 * np.pi * frequency * times) * ((start <= times) & (times < stop))
    return Audio(tone.astype(np.float32), sample_rate)


def measure_frequency(clip):
    spectrum = np.abs(np.fft.rfft(clip, 8 * len(clip)))
    return spectrum.argmax() * clip.sample_rate / (8 * len(clip))


def measure_interval(clip):
    return np.flatnonzero(np.abs(clip) > 0.25)[[0, -1]] / clip.sample_rate


def measure_response(transform, sample_rate=16_000, seed=0):
    """Return frequencies and the gains there in decibels, from the impulse response."""
    impulse = Audio(scipy_signal.unit_impulse(sample_rate, "mid"), sample_rate)
    spectrum = np.fft.rfft(transform(impulse, np.random.default_rng(seed)))
    return np.fft.rfftfreq(sample_rate, 1 / sample_rate), 20 * np.log10(np.abs(spectrum) + 1e-12)


@pytest.mark.parametrize("sample_rate", [8000, 44_100])
@pytest.mark.parametrize("semitones", [-12, -2.5, 1, 7])
def test_pitch_shift_changes_the_frequency_but_not_the_timing(sample_rate, semitones):
    output = af.signal.PitchShift(semitones)(create_tone(310, sample_rate, 0.2, 0.6))
    assert measure_frequency(output) == pytest.approx(310 * 2 ** (semitones / 12), rel=0.005)
    assert measure_interval(output) == pytest.approx([0.2, 0.6], abs=0.04)


@pytest.mark.parametrize("sample_rate", [8000, 44_100])
@pytest.mark.parametrize("factor", [0.5, 0.9, 1.5])
def test_time_stretch_changes_the_duration_but_not_the_frequency(sample_rate, factor):
    output = af.signal.TimeStretch(factor)(create_tone(1310, sample_rate, 0.1, 0.5))
    start, stop = measure_interval(output)
    assert measure_frequency(output) == pytest.approx(1310, rel=0.003)
    assert stop - start == pytest.approx(0.4 * factor, abs=0.03)
    envelope = np.abs(scipy_signal.hilbert(output))[
        int((start + 0.05) * sample_rate) : int((stop - 0.05) * sample_rate)
    ]
    assert envelope.min() > 0.47


def test_slower_clip_keeps_an_event_at_its_end():
    start, stop = measure_interval(af.signal.TimeStretch(1.5)(create_tone(400, 8000, 0.7, 0.9)))
    assert stop - start == pytest.approx(0.3, abs=0.03)


def test_time_stretch_keeps_channels_of_opposite_polarity_aligned():
    tone = create_tone(310, 16_000)
    output = af.signal.TimeStretch(1.3)(Audio(np.column_stack([tone, -tone]), 16_000))
    np.testing.assert_array_equal(output[:, 0], -output[:, 1])
    assert output.std() == pytest.approx(tone.std(), rel=0.03)


def test_pass_filters_have_their_documented_cutoffs():
    frequencies, decibels = measure_response(af.signal.LowPass(0.25))
    assert np.abs(decibels[frequencies < 3850]).max() < 0.1
    assert decibels[frequencies > 6000].max() < -15
    frequencies, decibels = measure_response(af.signal.HighPass(0.15))
    assert np.abs(decibels[frequencies > 400]).max() < 0.1
    assert decibels[frequencies < 80].max() < -12


@pytest.mark.parametrize("seed", range(4))
def test_random_bands_have_their_stated_width_on_the_mel_scale(seed):
    def measure_width(transform, is_in_band):
        frequencies, decibels = measure_response(transform, seed=seed)
        mels = np.log1p(frequencies / 700)
        return np.ptp(mels[is_in_band(decibels)]) / mels[-1]

    assert measure_width(af.signal.FrequencyMask(0.2), lambda gain: gain < -6) == pytest.approx(0.2, abs=0.02)
    assert measure_width(af.signal.BandPass(0.4), lambda gain: gain > -1) == pytest.approx(0.6, abs=0.03)


def test_equalizer_gains_have_the_stated_deviation():
    gains_at_nyquist = [measure_response(af.signal.Equalize(6), 4000, seed)[1][-1] for seed in range(100)]
    assert np.std(gains_at_nyquist) == pytest.approx(6, rel=0.2)


def test_neutral_filter_is_the_identity_across_block_boundaries():
    clip = Audio(np.random.default_rng(0).normal(size=(9001, 2)), 16_000)
    np.testing.assert_allclose(af.signal.LowPass(0)(clip), clip, atol=1e-9)


@pytest.mark.parametrize("max_cached_samples", [0, 10**6])
def test_background_noise_is_resampled_scaled_and_saved_with_the_policy(tmp_path, monkeypatch, max_cached_samples):
    monkeypatch.setattr(background_noise, "_MAX_CACHED_SAMPLES", max_cached_samples)
    (tmp_path / "noise" / "street").mkdir(parents=True)
    (tmp_path / "noise" / "README.txt").write_text("Not audio.")
    soundfile.write(tmp_path / "noise" / "street" / "hum.flac", create_tone(1000, 22_050)[:11_025], 22_050)
    policy = af.Policy.uniform([af.signal.BackgroundNoise(0.2, tmp_path / "noise")], 1).scale_magnitude(0.5)
    policy.save(tmp_path / "policy.json")
    clip = create_tone(300, 8000)
    noise = af.load(tmp_path / "policy.json")(clip, key=0) - clip
    assert measure_frequency(noise) == pytest.approx(1000, abs=1)
    assert noise.std() == pytest.approx(0.1 * clip.std(), rel=1e-3)


def test_background_noise_names_an_empty_directory_and_a_damaged_file(tmp_path):
    with pytest.raises(af.AugfitError, match="no audio file"):
        af.signal.BackgroundNoise(0.1, tmp_path)(create_tone(300, 8000))
    (tmp_path / "broken.wav").write_bytes(b"RIFF")
    with pytest.raises(af.AugfitError, match=r"broken\.wav"):
        af.signal.BackgroundNoise(0.1, tmp_path)(create_tone(300, 8000))


def test_sample_rate_is_kept_through_batches_functions_and_pickling():
    policy = af.Policy.uniform([af.signal.PitchShift(1), af.transform(lambda clip: np.array(clip), name="copy")], 4)
    clips = [create_tone(300, 8000), create_tone(300, 16_000)]
    assert [clip.sample_rate for clip in policy.apply_batch(clips, seed=0)] == [8000, 16_000]
    assert policy.apply_batch(Audio(np.ones((3, 500)), 4000), seed=0).sample_rate == 4000
    assert pickle.loads(pickle.dumps(clips[1])).sample_rate == 16_000


def test_plain_array_takes_the_sample_rate_keyword():
    clip = create_tone(300, 8000)
    policy = af.Policy.uniform([af.signal.PitchShift(3)], 1)
    np.testing.assert_array_equal(policy(np.asarray(clip), sample_rate=8000), policy(clip))
    with pytest.raises(af.AugfitError, match="needs a sample rate"):
        policy(np.asarray(clip))


@pytest.mark.parametrize("sample_rate", [0, 44.1, "8000", True, float("nan"), 10**9])
def test_invalid_sample_rate_is_rejected(sample_rate):
    with pytest.raises(af.AugfitError, match="sample_rate must be"):
        Audio(np.zeros(10), sample_rate)
