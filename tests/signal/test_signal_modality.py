import io
import json
import tracemalloc
import zlib

import numpy as np
import pytest
import soundfile

import augfit as af
from augfit.core.modality_registry import create_modality
from augfit.core.provenance import Provenance
from augfit.data.loader import DatasetLoader
from augfit.signal import Audio, log_mel

MODALITY = create_modality("signal")


def create_chirp(sample_rate, seconds=1):
    times = np.arange(seconds * sample_rate) / sample_rate
    return Audio(0.5 * np.sin(2 * np.pi * (200 * times + 1200 * times**2)), sample_rate)


def to_int16(clip):
    return np.rint(clip * 2**15).astype(np.int16)


@pytest.mark.parametrize("frequency", [200, 1000, 6000])
def test_tone_peaks_in_its_mel_band(frequency):
    tone = np.sin(2 * np.pi * frequency * np.arange(16_000) / 16_000)
    power = log_mel.compute_mel_power(tone[:, None], 16_000)
    assert power.shape == (1, 40, 100)
    expected_band = 41 * np.log1p(frequency / 700) / np.log1p(8000 / 700) - 1
    assert power[0, :, 50].argmax() == round(expected_band)


def test_encoding_does_not_depend_on_sample_rate_bit_depth_or_channel_count():
    reference = create_chirp(8000)
    encoder = MODALITY.features.create_encoder([reference, reference, create_chirp(44_100)])
    stereo = Audio(np.column_stack([reference, reference]), 8000)
    expected, *others = encoder([reference, create_chirp(22_050), to_int16(reference), stereo])
    for encoded in others:
        assert np.abs(encoded - expected).mean() < 0.01 * expected.std()


def test_short_event_is_encoded_wherever_it_lies_in_a_long_clip():
    noise = np.random.default_rng(0).normal(0, 0.01, 60 * 4000)
    encoder = MODALITY.features.create_encoder([Audio(noise[: 30 * 4000], 4000)])
    noise[-8000:-7800] += np.sin(np.arange(200))
    [encoded] = encoder([Audio(noise, 4000)])
    assert encoded.shape[1] == 512
    assert encoded.max(0).argmax() / 512 == pytest.approx(58 / 60, abs=0.01)


@pytest.mark.parametrize("clips", [[create_chirp(8000)], np.random.default_rng(0).normal(5, 3, (4, 100, 2))])
def test_encoder_is_restored_from_json(clips):
    encoder = MODALITY.features.create_encoder(clips)
    restored = MODALITY.features.load_encoder(json.loads(json.dumps(encoder.to_json())))
    np.testing.assert_array_equal(restored(clips), encoder(clips))


def test_encoding_needs_memory_for_one_clip_at_a_time():
    clips = [to_int16(create_chirp(16_000, seconds=20))] * 30
    encoder = MODALITY.features.create_encoder(clips[:1])
    tracemalloc.start()
    encoder(clips)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < sum(clip.nbytes for clip in clips)


def test_fingerprint_survives_conversion_to_floats():
    clip = to_int16(create_chirp(8000))
    compute_fingerprint = MODALITY.features.compute_fingerprint
    assert compute_fingerprint(clip) == compute_fingerprint(clip / 2**15) != compute_fingerprint(clip[::-1])


def test_version_1_checksum_matches_floats_decoded_from_16_bits():
    clip = np.asarray(to_int16(create_chirp(8000)) / np.float32(2**15))
    provenance = Provenance(training_fingerprints=np.array([zlib.crc32(clip.tobytes())], np.uint32))
    clips = np.stack([clip, clip[::-1]])
    signatures = DatasetLoader(clips, af.signal.preset(), {}).load_dataset(clips).signatures
    assert provenance.was_trained_on(signatures).any(axis=1).tolist() == [True, False]


@pytest.mark.parametrize(
    ("sample_rate", "expected_name"), [(None, "reverse"), (250, "reverse"), (8000, "pitch-shift+1")]
)
def test_default_transforms_follow_the_sample_rate(sample_rate, expected_name):
    catalog = create_modality("signal", {"sample_rate": sample_rate}).catalog
    names = {transform.name for transform in catalog.get_default_transforms(np.zeros((2, 500)), None)}
    assert names & {"reverse", "pitch-shift+1"} == {expected_name}


def test_mixup_aligns_sample_rate_bit_depth_and_length():
    clip = to_int16(create_chirp(8000))
    mixed = MODALITY.mixer.blend_items(clip, -create_chirp(16_000, seconds=2), 0.25)
    assert (mixed.dtype, mixed.sample_rate) == (np.int16, 8000)
    np.testing.assert_allclose(mixed[100:], clip[100:] / 2, atol=30)


def test_preview_of_audio_holds_a_playable_excerpt():
    clip = create_chirp(8000)
    samples, sample_rate = soundfile.read(io.BytesIO(MODALITY.previewer.create_preview(to_int16(clip)).wav))
    assert sample_rate == 8000
    np.testing.assert_allclose(samples, clip, atol=1e-4)


def test_plot_shows_a_gain():
    wave = np.sin(np.arange(200) / 9)

    def measure_height(copy):
        image = MODALITY.previewer.create_copy_preview(copy, wave).astype(int)
        return np.ptp(np.nonzero(image[:, :, 2] - image[:, :, 0] > 60)[0])

    assert measure_height(wave / 4) == pytest.approx(measure_height(wave) / 4, abs=3)


def test_model_trained_at_one_sample_rate_predicts_at_another():
    labels = np.arange(16) % 2

    def create_clips(sample_rate):
        return [create_chirp(sample_rate)[:: -1 if label else 1] for label in labels]

    model = af.train(create_clips(8000), labels, epochs=20)
    assert model.predict(create_clips(11_025)).tolist() == labels.tolist()


def test_a_sample_rate_makes_short_noise_a_signal():
    X = np.random.default_rng(0).normal(size=(12, 64))
    policy = af.learn(X, sample_rate=100, steps=2)
    assert {transform.modality for transform in policy.transforms} == {"signal"}
