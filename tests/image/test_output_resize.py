"""The keywords `size`, `crop_area` and `normalize`, and JPEG decoding at a reduced scale."""

import cv2
import numpy as np
import pytest
import torch
from PIL import ExifTags, Image, ImageOps

import augfit as af
from augfit.image.lazy_jpeg import LazyJpeg
from augfit.utils.errors import UnreadableError
from tests.image.images import compute_max_difference, convert_to_uint8, create_noise_image, create_smooth_image

IDENTITY = af.Policy.uniform([af.image.Brightness(1)], 1)
IDENTITY_FUNCTION = af.transform(lambda image: image, name="identity")
MEAN, STD = (0.4, 0.5, 0.6), (0.2, 0.25, 0.3)


def write_jpeg(path, pixels, orientation=1, **options):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(pixels).save(path, quality=95, exif=exif, **options)
    return path


@pytest.mark.parametrize("size", [(20, 30), (60, 50), (96, 200)])
@pytest.mark.parametrize("functions", [[], [IDENTITY_FUNCTION]])
def test_size_is_a_resize_before_the_steps(size, functions):
    X = np.stack([create_smooth_image(96, 120, seed) for seed in range(12)])
    transforms = [*af.image.preset("cifar")[:14:3], af.image.Gamma(0.8), af.image.Blur(1), *functions]
    policy = af.Policy.uniform(transforms, 3)
    resized = np.stack([cv2.resize(image, size[::-1], interpolation=cv2.INTER_AREA) for image in X])
    difference = policy.apply_batch(X, seed=0, size=size) - policy.apply_batch(resized, seed=0)
    assert np.abs(difference[:, 4:-4, 4:-4]).max() * 255 < 4


@pytest.mark.parametrize("shape", [(90, 30), (10, 30)])
def test_downscaling_averages_fine_detail(shape):
    stripes = np.tile(np.array([0, 255, 255], np.uint8), shape)
    assert np.ptp(IDENTITY(stripes[:, :-3], size=(10, 29))) <= 1


@pytest.mark.parametrize("border", ["replicate", "reflect", "constant"])
def test_pil_image_is_resized_as_its_array_is(border):
    array = create_noise_image(150, 203)
    policy = af.Policy.uniform([af.image.Rotate((-40, 40)), af.image.ShiftX((-1, 1))], 2, border=border)
    keywords = {"seed": 0, "size": 24, "crop_area": (0.01, 1)}
    outputs = [np.stack(policy.apply_batch([image] * 30, **keywords)) for image in (array, Image.fromarray(array))]
    assert compute_max_difference(*outputs) <= 2


@pytest.mark.parametrize("executor", ["opencv", "torch"])
@pytest.mark.parametrize("size", [9, 100])
def test_constant_border_does_not_darken_the_edge_of_a_resize(executor, size):
    policy = af.Policy.uniform([af.image.FlipHorizontal(), af.image.Gamma(1)], 1, border="constant", size=size)
    assert policy.apply_batch(torch.ones(6, 3, 47, 39), seed=0, executor=executor).min() > 0.999


def test_crop_area_is_uniform_between_its_limits():
    rows, columns = np.indices((100, 100), np.float32) / 100
    X = np.stack([np.dstack([rows, columns, rows])] * 200)
    crops = IDENTITY.apply_batch(X, seed=0, size=50, crop_area=(0.2, 0.6))
    areas = np.ptp(crops[..., 0], axis=(1, 2)) * np.ptp(crops[..., 1], axis=(1, 2)) * (50 / 49) ** 2
    assert [areas.min(), areas.mean(), areas.max()] == pytest.approx([0.2, 0.4, 0.6], abs=0.025)
    assert crops[:, 0, 0, 0].std() > 0.08


def test_resized_crop_keeps_the_detail_of_the_source():
    stripes = np.tile(np.array([0, 0, 255, 255], np.uint8), (128, 32))
    outputs = af.Policy.uniform([af.image.ResizedCrop(0.01)], 1).apply_batch([stripes] * 60, seed=0, size=32)
    assert max(np.ptp(output) for output in outputs) > 200


@pytest.mark.parametrize("functions", [[], [IDENTITY_FUNCTION]])
@pytest.mark.parametrize("convert", [np.stack, list, lambda X: torch.from_numpy(np.stack(X)).permute(0, 3, 1, 2)])
def test_normalize_acts_after_the_last_step(functions, convert):
    images = [create_noise_image(seed=seed) for seed in range(8)]
    policy = af.Policy.uniform([af.image.Rotate(10), af.image.Gamma(0.7), *functions], 3, size=(10, 14))
    expected = (np.stack(policy.apply_batch(images, seed=0)) / 255 - MEAN) / STD
    actual = np.asarray(policy.apply_batch(convert(images), seed=0, normalize=(MEAN, STD)))
    assert actual.dtype == np.float32
    np.testing.assert_allclose(actual, expected.transpose(0, 3, 1, 2), atol=1e-5)


def test_three_means_give_three_channels_for_gray_and_alpha_images():
    images = [Image.new("L", (6, 4), 51), Image.new("RGBA", (6, 4), (51, 51, 51, 9)), np.full((4, 6), 0.2)]
    outputs = np.stack(IDENTITY.apply_batch(images, normalize=(MEAN, STD)))
    assert outputs.shape == (3, 3, 4, 6)
    assert compute_max_difference(outputs, ((0.2 - np.array(MEAN)) / STD)[:, None, None]) < 1e-5
    with pytest.raises(af.AugfitError, match="3 means, but the image has 5 channels"):
        IDENTITY(np.zeros((8, 8, 5), np.uint8), normalize=(MEAN, STD))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_lazy_jpeg_gives_the_result_of_the_decoded_image(tmp_path, orientation):
    pixels = convert_to_uint8(np.clip(3 * create_smooth_image(403, 531) - 0.8, 0, 1))
    options = [{}, {"progressive": True}, {"restart_marker_rows": 1}][orientation % 3]
    path = write_jpeg(tmp_path / "photo.jpg", pixels[:, :, 0] if orientation == 4 else pixels, orientation, **options)
    lazy, decoded = LazyJpeg.open(path), np.asarray(ImageOps.exif_transpose(Image.open(path)))
    transforms = [af.image.Rotate((-30, 30)), af.image.FlipVertical(), af.image.Swirl(0.3), af.image.Crop(4)]
    policy = af.Policy.uniform([*transforms, af.image.Contrast(1.2), IDENTITY_FUNCTION], 2, border="reflect")
    np.testing.assert_array_equal(policy.apply_batch([lazy] * 6, seed=0), policy.apply_batch([decoded] * 6, seed=0))
    keywords = {"seed": 0, "size": (36, 44), "crop_area": (0.02, 1)}
    actual, expected = (np.stack(policy.apply_batch([item] * 16, **keywords)).astype(float) for item in (lazy, decoded))
    assert np.abs(actual - expected).reshape(16, -1).mean(1).max() < 2.5


def test_omitted_rows_do_not_change_the_others(tmp_path):
    lazy = LazyJpeg.open(write_jpeg(tmp_path / "photo.jpg", create_noise_image(200, 120)))
    top_rows = lazy.decode(2, row_count=30)
    assert top_rows.shape == (30, 60, 3)
    np.testing.assert_array_equal(top_rows[:28], lazy.decode(2)[:28])


@pytest.mark.parametrize("size", [33, 43, 66, 90, 120])
def test_reduced_decoding_aliases_no_more_than_area_resizing(tmp_path, size):
    columns = np.arange(500)
    # Stripes at 1.6 times the output's Nyquist frequency, which an ideal resize removes.
    stripes = convert_to_uint8(np.tile(0.5 + 0.5 * np.sin(2 * np.pi * 0.8 * size * columns / 500), (500, 1)))
    output = IDENTITY(LazyJpeg.open(write_jpeg(tmp_path / "stripes.jpg", stripes)), size=size)
    assert output[:, 2:-2].std() < 1.3 * cv2.resize(stripes, (size, size), interpolation=cv2.INTER_AREA)[:, 2:-2].std()


def test_lazy_jpeg_carries_annotations_in_upright_full_size_coordinates(tmp_path):
    lazy = LazyJpeg.open(write_jpeg(tmp_path / "photo.jpg", create_noise_image(100, 200), orientation=6))
    output = IDENTITY(af.image.Annotated(lazy, boxes=[[10, 20, 50, 200]]), size=20)
    assert output.boxes == [[2, 2, 10, 20]]


def test_other_and_damaged_files(tmp_path):
    Image.new("RGB", (8, 8)).save(tmp_path / "png.jpg", "PNG")
    Image.new("CMYK", (8, 8)).save(tmp_path / "cmyk.jpg")
    assert [LazyJpeg.open(tmp_path / name) for name in ("png.jpg", "cmyk.jpg", "missing.jpg")] == [None] * 3
    path = write_jpeg(tmp_path / "truncated.jpg", create_noise_image(200, 200))
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(UnreadableError, match=r"truncated\.jpg"):
        IDENTITY(LazyJpeg.open(path), size=20)
