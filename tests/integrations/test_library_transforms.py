"""Other libraries' transforms in a policy, and a policy in an Albumentations Compose."""

import pickle

import cv2
import numpy as np
import pytest
import torch
from PIL import Image
from torchvision import transforms as v1
from torchvision.transforms import v2

import augfit as af

PIXELS = np.random.default_rng(0).integers(0, 256, (24, 36, 3), np.uint8)
MODULE_NAMES = {"albumentations": "albumentations", "kornia": "kornia.augmentation"}
FORMATS = {
    "array": (lambda pixels: pixels, {}),
    "gray": (lambda pixels: pixels[:, :, 0], {}),
    "pil": (Image.fromarray, {}),
    "tensor": (lambda pixels: torch.from_numpy(pixels).permute(2, 0, 1) / 255, {}),
    "channels first": (lambda pixels: pixels.transpose(2, 0, 1), {"channels": "first"}),
    "signed": (lambda pixels: pixels / 127.5 - 1, {"value_range": (-1, 1)}),
    "12 bits": (lambda pixels: pixels.astype(np.uint16) * 16, {"value_range": (0, 4080)}),
    "16 bits": (lambda pixels: pixels.astype(np.uint16) * 257, {}),
}


def create_step(library, name):
    """Return the library's "VerticalFlip" or "Invert", with a probability of 1."""
    module = pytest.importorskip(MODULE_NAMES[library]) if library in MODULE_NAMES else {"v1": v1, "v2": v2}[library]
    return getattr(module, name.replace("Invert", "InvertImg") if library == "albumentations" else f"Random{name}")(p=1)


@pytest.mark.parametrize("library", ["albumentations", "kornia", "v1", "v2"])
@pytest.mark.parametrize("format_name", FORMATS)
def test_a_library_transform_honors_the_data_format(library, format_name):
    convert, options = FORMATS[format_name]
    for name, expected in (("VerticalFlip", PIXELS[::-1].copy()), ("Invert", 255 - PIXELS)):
        result = af.Policy.uniform([create_step(library, name)], length=1, **options)(convert(PIXELS))
        assert type(result) is type(convert(PIXELS))
        assert np.asarray(result).dtype == np.asarray(convert(PIXELS)).dtype
        np.testing.assert_allclose(np.asarray(result, float), np.asarray(convert(expected), float), atol=1e-5)


@pytest.mark.parametrize("library", ["albumentations", "kornia", "v2"])
def test_annotations_follow_a_library_transform(library):
    mask = PIXELS[:, :, 0].astype(np.int64)
    item = af.image.Annotated(PIXELS, mask, [[1.0, 2, 5, 8]], ["cat"], [[3.5, 4.5], [6, 7]], mirror_pairs=[(0, 1)])
    result = af.Policy.uniform([create_step(library, "VerticalFlip")], length=1)(item)
    np.testing.assert_array_equal(result.mask, mask[::-1], strict=True)
    np.testing.assert_allclose(result.boxes, [[1, 16, 5, 22]], atol=1e-3)
    np.testing.assert_allclose(result.keypoints, [[6, 17], [3.5, 19.5]], atol=1e-3)
    assert result.box_labels == ["cat"]


def test_a_library_crop_drops_boxes_with_their_labels(A):
    item = af.image.Annotated(PIXELS, boxes=[[0.0, 0, 4, 4], [12, 8, 16, 10]], box_labels=["corner", "center"])
    for step in (A.CenterCrop(12, 18), v2.CenterCrop((12, 18))):
        result = af.Policy.uniform([step], length=1)(item)
        np.testing.assert_allclose(result.boxes, [[6, 4, 14, 8]], atol=1e-3)
        assert result.box_labels == ["center"]
    shift = A.Affine(translate_px=(10, 10), border_mode=cv2.BORDER_REFLECT_101, p=1)
    np.testing.assert_allclose(af.Policy.uniform([shift], length=1)(item).boxes, np.add(item.boxes, 10), atol=1e-3)
    with pytest.raises(af.TransformError, match="v2"):
        af.Policy.uniform([v1.RandomRotation(5)], length=1)(item)


@pytest.mark.parametrize("scale", [1, 1 / 255])
def test_a_step_gets_the_scale_that_its_parameters_assume(scale):
    image = PIXELS if scale == 1 else PIXELS * scale
    solarized = np.where(PIXELS >= 128, 255 - PIXELS, PIXELS)
    pipelines = [
        ([v2.RandomSolarize(128, p=1)], solarized),
        ([v2.RandomSolarize(0.5, p=1)], solarized),
        ([v2.RandomAffine((0, 0), scale=(0.001, 0.001), fill=100)], np.full_like(PIXELS, 100)),
        (v1.Compose([v1.ToTensor(), v1.Lambda(lambda tensor: 1 - tensor)]), 255 - PIXELS),
        (v1.Compose([v1.Lambda(lambda pil: pil.rotate(180)), v1.ToTensor()]), PIXELS[::-1, ::-1]),
    ]
    for pipeline, expected in pipelines:
        np.testing.assert_allclose(af.Policy.uniform(pipeline, length=1)(image) / scale, expected, atol=1e-3)
    with pytest.raises(af.TransformError, match="after the policy"):
        af.Policy.uniform([v2.ToDtype(torch.float32)], length=1)(PIXELS)


def test_a_color_transform_preserves_alpha():
    image = np.dstack([PIXELS, PIXELS[:, :, 0]])
    result = af.Policy.uniform([v2.RandomInvert(1)], length=1)(image)
    np.testing.assert_array_equal(result, np.dstack([255 - PIXELS, PIXELS[:, :, 0]]))


def test_a_library_transform_draws_from_the_key(A):
    kornia = pytest.importorskip("kornia.augmentation")
    for step in (A.Rotate(p=1), kornia.RandomRotation(40, p=1), v2.RandomResizedCrop(16)):
        policy = af.Policy.uniform([step], length=1)
        results = policy.apply_batch([PIXELS] * 4, seed=0)
        assert len({result.tobytes() for result in results}) == 4
        np.testing.assert_array_equal(pickle.loads(pickle.dumps(policy)).apply_batch([PIXELS] * 4, seed=0), results)


def test_a_compose_keeps_its_order_and_pairs(tmp_path):
    steps = [v2.Pad(4), v2.RandomCrop((24, 36)), v2.RandomRotation(8), v2.Compose([v2.RandomRotation(90)])]
    pipeline = v2.Compose([v2.ToImage(), *steps, v2.ToDtype(torch.float32, scale=True), v2.Normalize([0.5], [0.5])])
    policy = af.Policy.uniform(pipeline, length=1)
    assert policy.names == ["RandomCrop", "RandomRotation", "RandomRotation 2"]
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(PIXELS, [(4, 4), (4, 4), (0, 0)]), PIXELS.shape)
    crops = {policy.replay(PIXELS, [("RandomCrop", key)]).tobytes() for key in range(20)}
    assert len(crops) > 10
    assert crops <= {window.tobytes() for window in windows.reshape(-1, *PIXELS.shape)}
    policy.save(tmp_path / "policy.json")
    np.testing.assert_array_equal(af.load(tmp_path / "policy.json", pipeline)(PIXELS, key=1), policy(PIXELS, key=1))


def test_a_container_keeps_its_probability(A):
    invert = A.InvertImg(p=1)
    pipelines = [
        A.Compose([invert], p=0.25),
        A.Compose([A.Compose([invert], p=0.25)]),
        A.Compose([A.Sequential([invert], p=0.25)], bbox_params=A.BboxParams("coco", label_fields=["names"])),
        A.OneOf([invert], p=0.25),
        v2.RandomApply([v2.RandomInvert(1)], p=0.25),
    ]
    for pipeline in pipelines:
        results = af.Policy.uniform(pipeline, length=1).apply_batch(np.zeros((200, 4, 4, 3), np.uint8), seed=0)
        assert results.mean() / 255 == pytest.approx(0.25, abs=0.1)


def test_audiomentations_gets_each_clip_with_its_rate():
    audiomentations = pytest.importorskip("audiomentations")
    mono = np.sin(np.arange(400) / 9).astype(np.float32) * 0.3
    policy = af.Policy.uniform(audiomentations.Compose([audiomentations.Gain(6, 6, p=1)]), length=1)
    for clip in (mono, np.stack([mono, -mono], 1), (mono * 32767).astype(np.int16), torch.from_numpy(mono)[None]):
        result = policy(clip)
        assert (type(result), result.dtype) == (type(clip), clip.dtype)
        np.testing.assert_allclose(result, np.asarray(clip) * 10 ** (6 / 20), atol=np.abs(np.asarray(clip)).max() / 1e3)
    shift = audiomentations.Shift(0.01, 0.01, shift_unit="seconds", fade_duration=0, p=1)
    for transform, clip in (
        (shift, af.signal.Audio(mono, 8000)),
        (af.integrations.from_audiomentations(shift, 8000), mono),
    ):
        np.testing.assert_array_equal(af.Policy.uniform([transform], length=1)(clip), np.roll(mono, 80))


def test_a_snorkel_function_keeps_its_name():
    augmentation = pytest.importorskip("snorkel.augmentation")

    @augmentation.transformation_function()
    def to_uppercase(text):
        return text.upper() if text else None

    policy = af.Policy.uniform([to_uppercase], length=1)
    assert (policy.names, policy.apply_batch(["a", ""])) == (["to_uppercase"], ["A", ""])


@pytest.mark.parametrize("create_policy_step", [lambda policy: policy, af.integrations.for_albumentations])
def test_a_policy_in_a_compose_matches_the_native_flip(A, create_policy_step):
    targets = {
        "image": PIXELS,
        "mask": PIXELS[:, :, 0],
        "masks": [PIXELS[:, :, 1]] * 2,
        "bboxes": [[1, 2, 5, 8], [7, 7, 2, 2]],
        "names": ["cat", "dog"],
        "keypoints": [[3, 4, 30], [0, 0, 100]],
    }
    parameters = {
        "bbox_params": A.BboxParams("coco", label_fields=["names"]),
        "keypoint_params": A.KeypointParams("xya"),
    }
    step = create_policy_step(af.Policy.uniform([af.image.FlipHorizontal()], length=1))
    result = A.Compose([step], **parameters)(**targets)
    expected = A.Compose([A.HorizontalFlip(p=1)], **parameters)(**targets)
    assert result.pop("names") == expected.pop("names")
    for name, value in expected.items():
        np.testing.assert_allclose(result[name], value, atol=1e-3, err_msg=name)
    shift = create_policy_step(af.Policy.uniform([af.image.ShiftX(-0.17)], length=1))
    result = A.Compose([shift], **parameters)(**targets)
    assert (result["names"], len(result["masks"])) == (["dog"], 2)
    assert A.Compose([step], **parameters)(**targets | {"bboxes": [], "names": [], "keypoints": []})["names"] == []


def test_for_albumentations_takes_its_seed_from_the_compose(A):
    def run_pipeline(seed):
        step = af.integrations.for_albumentations(af.Policy.uniform([af.image.Noise(0.1)], length=1))
        pipeline = A.Compose([step], additional_targets={"other": "image"}, seed=seed, strict=True)
        return [pipeline(image=PIXELS, other=PIXELS, label=1) for _ in range(2)]

    first, second = run_pipeline(0)
    np.testing.assert_array_equal(first["image"], first["other"])
    np.testing.assert_array_equal(second["image"], run_pipeline(0)[1]["image"])
    assert not np.array_equal(first["image"], second["image"])
