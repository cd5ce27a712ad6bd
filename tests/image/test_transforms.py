"""Every built-in transform against Pillow or SciPy, and fused sequences against their steps."""

import math

import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageOps
from scipy import fft, ndimage, stats
from scipy.spatial.transform import Rotation

import augfit as af
from augfit.image.transforms.base import ImageTransform, ToneCurve
from tests.image.images import (
    apply_in_order,
    compute_max_difference,
    convert_to_uint8,
    create_noise_image,
    create_smooth_image,
)

PRESET_TRANSFORMS = {
    transform.name: transform for name in ("wide", "mnist", "cifar", "basic") for transform in af.image.preset(name)
} | {"autocontrast": af.image.Autocontrast()}
CROSS = ndimage.generate_binary_structure(2, 1)[:, :, None]


def sample_source(image, compute_source, mode="nearest"):
    """`compute_source(x, y)` takes and returns coordinates from the image center."""
    center = (np.array(image.shape[:2]) - 1) / 2
    y, x = np.indices(image.shape[:2]) - center[:, None, None]
    x, y = compute_source(x, y)
    planes = image.transpose(2, 0, 1)
    return np.dstack([ndimage.map_coordinates(p, [y + center[0], x + center[1]], order=1, mode=mode) for p in planes])


def compute_swirl_source(x, y, magnitude):
    angles = np.arctan2(y, x) + magnitude * np.exp(-np.hypot(x, y) / (20 * math.log(2)))
    return np.hypot(x, y) * np.cos(angles), np.hypot(x, y) * np.sin(angles)


def wrap_pillow(function):
    return lambda image, magnitude: np.asarray(function(Image.fromarray(convert_to_uint8(image)), magnitude)) / 255


def blur_image(image, sigma):
    return ndimage.gaussian_filter(image, (sigma, sigma, 0), mode="nearest")


def equalize_image(image, _):
    return stats.rankdata(image.reshape(-1, 3), "max", axis=0).reshape(image.shape) / image[:, :, 0].size


# Kind: (reference, largest difference in levels of 255).
REFERENCES = {
    "rotate": (lambda image, m: ndimage.rotate(image, m, reshape=False, order=1, mode="nearest"), 0.5),
    "zoom": (lambda image, m: sample_source(image, lambda x, y: (x / m, y / m)), 0.5),
    "stretch": (lambda image, m: sample_source(image, lambda x, y: (x / m**0.5, y * m**0.5)), 0.5),
    "shear": (lambda image, m: sample_source(image, lambda x, y: (x - math.tan(m) * y, y)), 0.5),
    "shear-y": (lambda image, m: sample_source(image, lambda x, y: (x, y - math.tan(m) * x)), 0.5),
    "flip-horizontal": (wrap_pillow(lambda image, m: ImageOps.mirror(image)), 0.01),
    "flip-vertical": (wrap_pillow(lambda image, m: ImageOps.flip(image)), 0.01),
    "shift-x": (lambda image, m: ndimage.shift(image, (0, round(32 * m), 0), order=0, mode="nearest"), 0.01),
    "shift-y": (lambda image, m: ndimage.shift(image, (round(32 * m), 0, 0), order=0, mode="nearest"), 0.01),
    "swirl": (lambda image, m: sample_source(image, lambda x, y: compute_swirl_source(x, y, m)), 1),
    "hue": (lambda image, m: image @ Rotation.from_rotvec(np.full(3, 2 * math.pi * m / 3**0.5)).as_matrix().T, 0.01),
    "brightness": (wrap_pillow(lambda image, m: ImageEnhance.Brightness(image).enhance(m)), 1.01),
    "contrast": (wrap_pillow(lambda image, m: ImageEnhance.Contrast(image).enhance(m)), 1.3),
    "saturation": (wrap_pillow(lambda image, m: ImageEnhance.Color(image).enhance(m)), 1.3),
    "gamma": (np.power, 0.01),
    "solarize": (wrap_pillow(lambda image, m: ImageOps.solarize(image, 255 * m)), 0.01),
    "posterize": (wrap_pillow(lambda image, m: ImageOps.posterize(image, int(m))), 0.01),
    "invert": (wrap_pillow(lambda image, m: ImageOps.invert(image)), 0.01),
    "autocontrast": (wrap_pillow(lambda image, m: ImageOps.autocontrast(image)), 1.01),
    "equalize": (equalize_image, 3),
    "erode": (lambda image, m: ndimage.grey_erosion(image, footprint=CROSS), 0.01),
    "dilate": (lambda image, m: ndimage.grey_dilation(image, footprint=CROSS), 0.01),
    "blur": (blur_image, 0.1),
    "sharpen": (lambda image, m: image + m * (image - blur_image(image, 1)), 0.1),
}
RANDOM_KINDS = {"crop", "resized-crop", "elastic", "bend", "cutout", "noise", "shading"}


def test_every_public_transform_has_a_reference_or_a_statistical_test():
    assert {getattr(af.image, name).kind for name in af.image.__all__ if hasattr(getattr(af.image, name), "kind")} == (
        set(REFERENCES) | RANDOM_KINDS
    )
    assert [len(af.image.preset(name)) for name in ("mnist", "cifar")] == [25, 33]


@pytest.mark.parametrize("transform", [t for t in PRESET_TRANSFORMS.values() if t.kind in REFERENCES], ids=repr)
def test_transform_agrees_with_its_reference(transform):
    levels = convert_to_uint8(create_smooth_image(32, 32))
    image = (levels / 255).astype(np.float32)
    reference, tolerance = REFERENCES[transform.kind]
    expected = reference(image, transform.magnitude).clip(0, 1) * 255
    assert compute_max_difference(transform(image) * 255, expected) <= tolerance
    assert compute_max_difference(transform(levels), expected) <= tolerance + 1.5


@pytest.mark.parametrize("shape", [(20, 30), (70, 110)])
@pytest.mark.parametrize(
    ("border", "mode"), [("replicate", "nearest"), ("reflect", "mirror"), ("constant", "grid-constant")]
)
def test_border_agrees_with_scipy_for_every_warp_path(shape, border, mode):
    image = create_noise_image(*shape)
    cosine, sine = math.cos(0.3), math.sin(0.3)
    shift_x, shift_y, half_width = round(0.2 * shape[1]), round(0.1 * shape[0]), round(0.7 * shape[1])
    turn, flip = af.image.Rotate(90), af.image.FlipHorizontal()
    cases = [
        ([af.image.Rotate(math.degrees(0.3))], lambda x, y: (cosine * x - sine * y, sine * x + cosine * y)),
        ([af.image.Zoom(0.25)], lambda x, y: (4 * x, 4 * y)),
        ([af.image.Zoom(1.25)], lambda x, y: (0.8 * x, 0.8 * y)),
        ([turn], lambda x, y: (-y, x)),
        ([turn, flip, af.image.ShiftY(0.1)], lambda x, y: (shift_y - y, -x)),
        ([af.image.Rotate(-90), af.image.ShiftX(0.2)], lambda x, y: (y, shift_x - x)),
        ([af.image.ShiftX(0.2), flip], lambda x, y: (-x - shift_x, y)),
        ([af.image.Rotate(180), af.image.ShiftY(-0.1)], lambda x, y: (-x, -y - shift_y)),
        ([af.image.ShiftX(0.7)], lambda x, y: (x - half_width, y)),
    ]
    for transforms, compute_source in cases:
        expected = sample_source(image.astype(float), compute_source, mode)
        assert compute_max_difference(apply_in_order(image, *transforms, border=border), expected) < 1, transforms


def test_crop_is_a_window_of_the_padded_image():
    image = create_noise_image(32, 32)
    padded = np.pad(image, ((4, 4), (4, 4), (0, 0)), "reflect")
    windows = {padded[top : top + 32, left : left + 32].tobytes() for top in range(9) for left in range(9)}
    outputs = af.Policy.basic(border="reflect").apply_batch(np.stack([image] * 1000), seed=0)
    assert {output.tobytes() for output in outputs} == windows


def test_resized_crop_lies_inside_the_image_with_a_uniform_area():
    rows, columns = np.indices((40, 60), np.float32)
    X = np.stack([np.dstack([rows / 40, columns / 60, np.ones_like(rows)])] * 300)
    crops = af.Policy.uniform([af.image.ResizedCrop(min_area=0.3)], 1, border="constant").apply_batch(X, seed=0)
    heights = np.ptp(crops[:, 5:-5, 30, 0], axis=1) * 40 / 29
    widths = np.ptp(crops[:, 20, 5:-5, 1], axis=1) * 60 / 49
    assert stats.kstest(heights * widths, stats.uniform(0.3, 0.7).cdf).pvalue > 0.01
    assert np.abs(np.log(heights / widths)).max() == pytest.approx(math.log(4 / 3), abs=0.02)
    assert crops[:, 1:-1, 1:-1, 2].min() > 0.999


@pytest.mark.parametrize(
    ("transform", "recover_magnitudes", "distribution"),
    [
        (af.image.Brightness((0.5, 2)), lambda outputs: outputs[:, 0, 0] / 0.25, stats.loguniform(0.5, 2)),
        (af.image.Gamma((0.5, 2)), lambda outputs: np.log(outputs[:, 0, 0]) / np.log(0.25), stats.loguniform(0.5, 2)),
        (af.image.Noise((0.01, 0.05)), lambda outputs: outputs.std((1, 2)), stats.uniform(0.01, 0.04)),
    ],
)
def test_magnitude_range_has_its_distribution(transform, recover_magnitudes, distribution):
    # The second transform checks that the magnitude is independent of the choice between transforms.
    policy = af.Policy.uniform([transform, af.image.FlipVertical()], 1)
    outputs = policy.apply_batch(np.full((800, 32, 32), 0.25, np.float32), seed=0)
    assert stats.kstest(recover_magnitudes(outputs[outputs[:, 0, 0] != 0.25]), distribution.cdf).pvalue > 0.01


def test_rotation_range_is_uniform():
    item = af.image.Annotated(np.zeros((21, 21), np.uint8), keypoints=[[18.5, 10.5]])
    outputs = af.Policy.uniform([af.image.Rotate((-10, 30))], 1).apply_batch([item] * 300, seed=0)
    x, y = (np.array([output.keypoints[0] for output in outputs]) - 10.5).T
    assert stats.kstest(np.degrees(np.arctan2(-y, x)), stats.uniform(-10, 40).cdf).pvalue > 0.01


def test_only_flips_and_quarter_turns_are_invariances():
    invariances = {name for name, transform in PRESET_TRANSFORMS.items() if transform.group == "invariance"}
    assert invariances == {"flip-horizontal", "flip-vertical", "rotate+90", "rotate-90", "rotate+180"}
    assert af.image.Rotate((-90, 90)).group == "geometry"
    assert af.image.Rotate(90).scale_magnitude(0.5).magnitude == 90


@pytest.mark.parametrize(
    ("transform", "sigma", "gain"), [(af.image.Elastic(1.5), 1, 1.5), (af.image.Bend(1), 4, 24.56)]
)
def test_elastic_displacements_have_the_statistics_of_blurred_noise(transform, sigma, gain):
    ramp = np.tile(np.arange(32, dtype=np.float32) / 32, (300, 32, 1))
    shifts = (af.Policy.uniform([transform], 1).apply_batch(ramp, seed=0) - ramp)[:, :, 6:-6] * 32
    expected = gain * ndimage.gaussian_filter(np.random.default_rng(0).uniform(-1, 1, (600, 600)), sigma)
    assert shifts.std() == pytest.approx(expected.std(), rel=0.12)
    assert np.diff(shifts, axis=1).std() == pytest.approx(np.diff(expected).std(), rel=0.15)


def test_noise_is_gaussian():
    image = create_smooth_image(64, 64)
    noise = af.image.Noise(0.03)(image, np.random.default_rng(0)) - image
    assert stats.kstest(noise.ravel(), stats.norm(0, 0.03).cdf).pvalue > 0.001


def test_shading_is_a_smooth_log_normal_gain_that_keeps_the_hue():
    images = np.tile(np.float32([0.04, 0.02, 0.01]), (400, 24, 36, 1))
    log_gains = np.log(af.Policy.uniform([af.image.Shading(0.3)], 1).apply_batch(images, seed=0) / images)
    assert np.ptp(log_gains, axis=3).max() < 1e-4
    assert (log_gains.mean(), log_gains.std()) == pytest.approx((0, 0.3), abs=0.015)
    spectrum = fft.dctn(log_gains[..., 0], axes=(1, 2), norm="ortho") ** 2
    assert spectrum[:, :3, :3].sum() == pytest.approx(spectrum.sum())
    assert spectrum[:, :3, :3].mean(0) == pytest.approx(0.3**2 * 24 * 36 / 9, rel=0.25)


def test_cutout_is_a_square_of_the_mean_color():
    image = create_smooth_image(64, 64)
    outputs = af.Policy.uniform([af.image.Cutout(0.25)], 1).apply_batch(np.stack([image] * 20), seed=0)
    is_changed = (outputs != image).any(3)
    assert is_changed.sum((1, 2)).max() == 16 * 16
    assert compute_max_difference(outputs[is_changed], image.mean((0, 1))) < 1e-5


@pytest.mark.parametrize(("side", "magnitude"), [(200, 1), (230, 2), (301, 3)])
def test_wide_blur_on_a_reduced_copy_agrees_with_scipy(side, magnitude):
    image = create_noise_image(side, side + 13)
    image[: side // 3] = 255
    image[:, -5:] = 0
    expected = ndimage.gaussian_filter(image.astype(float), magnitude * side / 32, mode="nearest", axes=(0, 1))
    assert compute_max_difference(af.image.Blur(magnitude)(image), expected) < 2


@pytest.mark.parametrize("side", [100, 830, 1500])
def test_dilating_a_point_gives_a_disk_of_one_unit(side):
    image = np.zeros((side, side), np.uint8)
    image[side // 2, side // 3] = 255
    rows, columns = np.ogrid[:side, :side]
    distances = np.hypot(rows - side // 2, columns - side // 3) / round(side / 32)
    dilated = af.image.Dilate()(image)
    assert dilated[distances <= 0.95].min() == 255
    assert dilated[distances > 1.06].max() == 0
    np.testing.assert_array_equal(af.image.Erode()(255 - image), 255 - dilated)


@pytest.mark.parametrize("seed", range(12))
def test_fused_sequence_agrees_with_its_steps(seed):
    excluded_names = ("zoom0.75", "brightness1.5", "saturation1.5")  # They read beyond the border, or clip.
    transforms = [transform for transform in af.image.preset("cifar") if transform.name not in excluded_names]
    extras = [af.image.Elastic(1), af.image.Gamma((0.8, 1.2)), af.image.Blur(0.5), af.image.Rotate((-5, 5))]
    policy = af.Policy.uniform([*transforms, *extras], 8)
    expected = image = create_smooth_image(seed=seed)
    trace = policy.trace(image, key=seed)
    for step in trace:
        expected = policy.replay(expected, [step])
    interior = np.s_[12:-12, 12:-12]
    assert compute_max_difference(policy.replay(image, trace)[interior], expected[interior]) * 255 < 5


def test_one_subclass_adds_a_transform_to_both_backends_and_to_policy_files(tmp_path, monkeypatch):
    import torch

    monkeypatch.setattr(ImageTransform, "kinds", dict(ImageTransform.kinds))

    class Offset(ToneCurve):
        kind = "offset"
        magnitude_range = (0, 1)

        @staticmethod
        def apply_curve(values, magnitude):
            return values + magnitude

    af.Policy.uniform([Offset(0.2)], 1).save(tmp_path / "policy.json")
    policy = af.load(tmp_path / "policy.json")
    assert policy(np.array([[0, 100, 250]], np.uint8)).tolist() == [[51, 151, 255]]
    assert policy(torch.tensor([[0, 100, 250]], dtype=torch.uint8), executor="torch").tolist() == [[51, 151, 255]]
