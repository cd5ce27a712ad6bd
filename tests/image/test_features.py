import json
import zlib

import numpy as np
import pytest
from PIL import Image

import augfit as af
from augfit.image.modality import create_modality
from tests.image.images import convert_to_uint8, create_noise_image, create_smooth_image

MODALITY = create_modality({})
FEATURES = MODALITY.features


def test_fingerprint_is_equal_for_lossless_conversions_only():
    gray = create_noise_image()[:, :, 0]
    copies = [gray, gray / 255, gray.astype(np.uint16) * 257, *map(Image.fromarray(gray).convert, ("RGB", "RGBA"))]
    assert len(set(map(FEATURES.compute_fingerprint, copies))) == 1
    dark_scans = [np.full((8, 8), level, np.uint16) for level in range(100)]
    assert len(set(map(FEATURES.compute_fingerprint, dark_scans))) == 100


def test_signatures_hold_the_version_1_checksum_of_gray_and_rgb_forms():
    gray = create_noise_image()[:, :, 0].copy()
    rgb = np.dstack([gray] * 3)
    for image in (gray, rgb, rgb / 255):
        assert {zlib.crc32(gray.data), zlib.crc32(rgb.data)} <= set(FEATURES.compute_signatures(image))


def test_signatures_match_resized_copies_and_no_other_image():
    coarse_images = [Image.fromarray(create_noise_image(10, 12, seed)) for seed in range(60)]
    images = [image.resize((96, 80), Image.Resampling.BICUBIC) for image in coarse_images]
    stored = {signature for image in images[:30] for signature in FEATURES.compute_signatures(image)}
    for convert in (lambda image: image.resize((64, 64)), lambda image: image.convert("L").resize((200, 150))):
        matches = [not stored.isdisjoint(FEATURES.compute_signatures(convert(image))) for image in images]
        assert matches == [True] * 30 + [False] * 30


@pytest.mark.parametrize(
    ("shape", "expected"),
    [((90, 120), (32, 43)), ((20, 20), (20, 20)), ((32, 640), (12, 248)), ((1, 30000), (1, 3072))],
)
def test_downsampled_size_is_bounded(shape, expected):
    X = np.zeros((2, *shape), np.uint8)
    assert MODALITY.downsampler.create_downsampler(X)(X).shape == (2, *expected, 1)


def test_downsampler_resizes_annotations_with_the_image():
    mask = np.zeros((64, 128), np.int64)
    mask[16:32, 40:80] = 300
    items = [af.image.Annotated((mask > 0).astype(np.float32), mask, [[40, 16, 80, 32]])]
    (output,) = MODALITY.downsampler.create_downsampler(items)(items)
    np.testing.assert_array_equal(output.mask, 300 * output.image[:, :, 0])
    assert output.boxes == [[20, 8, 40, 16]]


def test_encoder_converts_mixed_formats_and_survives_json():
    image = create_smooth_image(64, 64)
    X = [convert_to_uint8(image), af.image.Annotated(image), Image.fromarray(convert_to_uint8(image)).convert("RGBA")]
    encoder = FEATURES.load_encoder(json.loads(json.dumps(FEATURES.create_encoder(X[:1]).to_json())))
    expected = image.reshape(32, 2, 32, 2, 3).mean((1, 3)).transpose(2, 0, 1)
    np.testing.assert_allclose(encoder(X), [expected] * 3, atol=1.5 / 255)


def test_encoder_concatenates_frames_as_channels():
    clips = np.broadcast_to(np.arange(16, dtype=np.uint8)[:, None, None], (2, 16, 8, 8))
    encoded = create_modality({"frames": True}).features.create_encoder(clips)(clips)
    np.testing.assert_allclose(encoded[0, :, 0, 0] * 255, np.arange(1, 16, 2), atol=1e-4)
