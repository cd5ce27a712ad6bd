"""Exported source is compared with the policy's own output."""

import ast

import numpy as np
import pytest
import torch
from PIL import Image
from scipy import stats
from torchvision import tv_tensors

import augfit as af
from augfit.core.samplers import CategoricalSampler, SequentialSampler, StagewiseSampler
from augfit.image.transforms.base import ImageTransform

DETERMINISTIC_TRANSFORMS = [
    *(af.image.Rotate(25), af.image.Rotate(90), af.image.Zoom(0.8), af.image.Stretch(1.3), af.image.Swirl(0.5)),
    *(af.image.Shear(0.2), af.image.ShearY(-0.2), af.image.ShiftX(0.2), af.image.ShiftY(-0.1)),
    *(af.image.FlipHorizontal(), af.image.FlipVertical(), af.image.Invert(), af.image.Autocontrast()),
    *(af.image.Brightness(1.4), af.image.Contrast(1.6), af.image.Saturation(0.3), af.image.Hue(0.1)),
    *(af.image.Gamma(0.7), af.image.Solarize(0.5), af.image.Posterize(3), af.image.Equalize()),
    *(af.image.Blur(0.7), af.image.Sharpen(1.5), af.image.Erode(), af.image.Dilate()),
]
ELASTIC_TRANSFORMS = [af.image.Elastic(1.5), af.image.Bend(1)]
RANDOM_TRANSFORMS = [
    *(
        af.image.Crop(4),
        af.image.ResizedCrop(0.3),
        af.image.Shading((0.1, 0.5)),
    ),
    *(af.image.Cutout((0.2, 0.6)), af.image.Noise((0.02, 0.1)), af.image.Zoom((0.3, 3)), af.image.Hue((-0.1, 0.3))),
]
MIN_P_VALUE = 1e-4  # The seeds are fixed, so this does not make a test flaky.


@pytest.fixture(params=["albumentations", "torchvision"])
def target(request):
    pytest.importorskip(request.param)
    return request.param


def create_image(height=32, width=40):
    coarse = np.random.default_rng(0).integers(20, 220, (6, 6, 3), np.uint8)
    return np.array(Image.fromarray(coarse).resize((width, height), Image.Resampling.BICUBIC))


def load_transform(policy, target):
    namespace = {}
    exec(policy.export_source(target), namespace)
    return namespace["transform"]


def run_export(policy, target, image, count=1):
    transform = load_transform(policy, target)
    if target == "albumentations":
        transform.set_random_seed(0)
        return np.stack([transform(image=image)["image"] for _ in range(count)])
    torch.manual_seed(0)
    return np.stack([transform(Image.fromarray(image)) for _ in range(count)])


def assert_same_distribution(policy, target, count):
    image = create_image()

    def compute_statistics(outputs):
        differences = outputs.astype(float) - image
        left_half = differences[:, :, :20]
        return [np.abs(differences).mean((1, 2, 3)), left_half[..., 0].mean((1, 2)), outputs.std((1, 2, 3))]

    exported = compute_statistics(run_export(policy, target, image, count))
    expected = compute_statistics(np.stack(policy.apply_batch([image] * count, seed=0)))
    rng = np.random.default_rng(0)
    for values, expected_values in zip(exported, expected, strict=True):
        # The jitter hides differences of rounding between equal outcomes.
        jitter = rng.normal(0, 0.05, (2, count))
        assert stats.ks_2samp(values + jitter[0], expected_values + jitter[1]).pvalue > MIN_P_VALUE


def test_every_builtin_kind_is_tested():
    builtin_kinds = {kind for kind, type_ in ImageTransform.kinds.items() if type_.__module__.startswith("augfit.")}
    tested_kinds = {member.kind for member in DETERMINISTIC_TRANSFORMS + RANDOM_TRANSFORMS + ELASTIC_TRANSFORMS}
    assert builtin_kinds - {"transplant"} == tested_kinds


@pytest.mark.parametrize("transform", DETERMINISTIC_TRANSFORMS, ids=lambda transform: transform.name)
def test_a_deterministic_transform_gives_the_same_pixels(transform, target):
    policy = af.Policy.uniform([transform], length=1, border="reflect")
    for image in (create_image(64, 80), create_image()[:, :, 0].copy()):
        differences = np.abs(run_export(policy, target, image)[0].astype(int) - policy(image))
        assert differences.mean() < 0.6
        assert differences.max() <= 4


@pytest.mark.parametrize("border", ["replicate", "reflect", "constant"])
def test_a_sequence_is_fused_as_in_the_policy(border, target):
    steps = [
        af.image.Brightness(2),
        af.image.ShiftX(0.3),
        af.image.Contrast(0.4),
        af.image.Rotate(40),
        af.image.Gamma(2),
    ]
    policy = af.Policy(steps, SequentialSampler([CategoricalSampler(row, 1) for row in np.eye(5)]), border=border)
    image = create_image()
    np.testing.assert_allclose(run_export(policy, target, image)[0].astype(int), policy(image), atol=3)


@pytest.mark.parametrize("transform", RANDOM_TRANSFORMS, ids=lambda transform: transform.name)
def test_a_random_transform_has_the_same_distribution(transform, target):
    assert_same_distribution(af.Policy.uniform([transform], length=1), target, count=150)


@pytest.mark.parametrize("transform", ELASTIC_TRANSFORMS, ids=lambda transform: transform.name)
def test_an_elastic_transform_displaces_as_far(transform, target):
    policy = af.Policy.uniform([transform], length=1)
    ramp = np.tile(np.arange(80, dtype=np.uint8) * 3, (64, 1))
    outputs = run_export(policy, target, ramp, count=20), np.stack(policy.apply_batch([ramp] * 20, seed=0))
    exported, expected = ((images.astype(float) - ramp).std() for images in outputs)
    assert exported == pytest.approx(expected, rel=0.15)


def test_stages_and_mixed_steps_have_the_same_distribution(target):
    steps = [af.image.Crop(4), af.image.FlipHorizontal(), af.image.Rotate(-20), af.image.Rotate(20), af.image.Invert()]
    sampler = StagewiseSampler([[0], [1], [2, 3], [4]], np.array([[1, 0.5, 0.2, 0.2, 0.3]]), [])
    assert_same_distribution(af.Policy(steps, sampler, border="reflect"), target, count=300)
    mixed = af.Policy(steps[1::3], CategoricalSampler(np.array([0.15, 0.45]), 2))
    assert_same_distribution(mixed, target, count=300)


def test_size_and_normalization(target):
    policy = af.Policy.uniform([af.image.FlipVertical()], length=1, size=(16, 20), normalize=([0.5] * 3, [0.25] * 3))
    output = run_export(policy, target, create_image())[0]
    channels_first = output.transpose(2, 0, 1) if target == "albumentations" else output
    assert np.abs(channels_first - policy(create_image())).mean() < 0.05
    cropping = af.Policy.basic(size=24, crop_area=(0.3, 1))
    assert run_export(cropping, target, create_image()).shape == (1, 24, 24, 3)


@pytest.mark.parametrize("transform", [af.image.Rotate(20), af.image.Swirl(0.3)], ids=lambda transform: transform.name)
def test_annotations_follow(transform, target):
    mask = np.zeros((32, 40), np.uint8)
    mask[10:20, 12:26] = 3
    policy = af.Policy.uniform([transform], length=1)
    expected = policy(af.image.Annotated(create_image(), mask, [[12.0, 10, 26, 20]], keypoints=[[15.5, 11.5]]))
    exported = load_transform(policy, target)
    if target == "albumentations":
        import albumentations as A

        parameters = {"bbox_params": A.BboxParams("pascal_voc"), "keypoint_params": A.KeypointParams("xy")}
        targets = {"mask": mask, "bboxes": [[12, 10, 26, 20]], "keypoints": [[15, 11]]}
        output = A.Compose(exported.transforms, **parameters)(image=create_image(), **targets)
        new_mask, boxes, points = (output[name] for name in targets)
    else:
        boxes = tv_tensors.BoundingBoxes([[12.0, 10, 26, 20]], format="XYXY", canvas_size=(32, 40))
        points = tv_tensors.KeyPoints([[15.0, 11]], canvas_size=(32, 40))
        _, new_mask, boxes, points = exported(Image.fromarray(create_image()), tv_tensors.Mask(mask), boxes, points)
    assert np.count_nonzero(np.asarray(new_mask) != expected.mask) <= 2
    tolerance = 1e-3 if transform.kind == "rotate" else 1.5  # Both libraries round a distorted coordinate to pixels.
    np.testing.assert_allclose(boxes, expected.boxes, atol=tolerance)
    np.testing.assert_allclose(np.asarray(points) + 0.5, expected.keypoints, atol=tolerance)


def test_what_has_no_equivalent_is_named_and_stays_text(target):
    text = '"""\nraise SystemExit\r# coding: utf-7\u2028\0'
    steps = [af.image.Rotate(180), af.transform(np.copy, name=text)]
    sampler = StagewiseSampler([[0], [1]], np.array([[0, 0.5], [0.5, 0.5]]), [text])
    policy = af.Policy(steps, sampler, mixing=af.MixingConfig(0.5, 0.2, 1))
    source = policy.export_source(target)
    assert source.count(repr(text)) == 2
    assert all(words in source for words in ("Class rules", "'rotate+180'", "MixUp"))
    assert not any(isinstance(node, ast.Raise) for node in ast.walk(ast.parse(source)))
    np.testing.assert_array_equal(run_export(policy, target, create_image())[0], create_image())


def test_bad_targets_and_modalities_are_refused():
    with pytest.raises(af.AugfitError, match="albumentations"):
        af.Policy.basic().export_source("kornia")
    with pytest.raises(af.AugfitError, match="image"):
        af.Policy.uniform(af.signal.preset()).export_source("torchvision")


def test_the_command_needs_no_user_code_and_prints_limitations(augfit, tmp_path):
    policy = af.Policy.uniform([af.image.Rotate(5), af.transform(np.copy, name="mine")], length=1)
    policy.save(tmp_path / "policy.json")
    printed = augfit("export", tmp_path / "policy.json", "--to", "torchvision", "-o", tmp_path / "transform.py")
    assert "'mine' is omitted" in printed
    source = (tmp_path / "transform.py").read_text()
    assert source == policy.export_source("torchvision")
    assert "import augfit" not in source
    augfit("export", tmp_path / "policy.json", "--to", "torchvision", "-o", tmp_path / "policy.json", fails=True)
