"""A user's pipeline runs as written, and its evaluation preprocessing is derived from it."""

import json
import pickle

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision import transforms as v1
from torchvision.transforms import v2

import augfit as af
from augfit.integrations.pipelines import create_pipeline_runner
from augfit.integrations.preprocessing import load_preprocessing

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
NORMALIZE = v1.Compose([v1.ToTensor(), v1.Normalize(MEAN, STD)])


@pytest.fixture
def image(smooth):
    return (smooth(48, 64) * 255).astype(np.uint8)


def create_pipeline(name):
    """Return a training pipeline, and the evaluation pipeline that its library's users write."""
    center_crop = v1.Compose([v1.Resize(32), v1.CenterCrop(28), NORMALIZE])
    if name == "timm":
        from timm.data import create_transform

        return create_transform(28, is_training=True, auto_augment="rand-m9", re_prob=0.5, re_mode="pixel"), center_crop
    if name == "albumentations":
        A = pytest.importorskip("albumentations")
        return A.Compose(
            [A.SmallestMaxSize(32), A.RandomCrop(28, 28), A.Blur(), A.Normalize(), A.ToTensorV2()]
        ), center_crop
    if name == "kornia":
        K = pytest.importorskip("kornia.augmentation")
        steps = K.RandomResizedCrop((28, 28)), K.RandomInvert(), K.Normalize(torch.tensor(MEAN), torch.tensor(STD))
        return K.AugmentationSequential(*steps), center_crop
    to_float = [v2.ToImage(), v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, STD)]
    jitter = v1.Compose([v1.RandomResizedCrop(28), v1.ColorJitter(0.4), NORMALIZE])
    return {
        "v1": (v1.Compose([v1.ToPILImage(), v1.RandomResizedCrop(28), v1.RandAugment(), NORMALIZE]), center_crop),
        "v2": (v2.Compose([v2.Resize(32), v2.RandomCrop(28), *to_float, v2.RandomErasing()]), center_crop),
        "padded": (v1.Compose([v1.RandomCrop((48, 64), padding=4), NORMALIZE]), NORMALIZE),
        "function": (lambda image: jitter(image), v1.Compose([v1.Resize((28, 28)), NORMALIZE])),
    }[name]


@pytest.mark.parametrize("name", ["v1", "v2", "padded", "function", "timm", "albumentations", "kornia"])
def test_the_preprocessing_matches_the_usual_evaluation_pipeline(name, image):
    pipeline, evaluation_pipeline = create_pipeline(name)
    runner = create_pipeline_runner(pipeline, image, {})
    expected = evaluation_pipeline(Image.fromarray(image)).numpy()
    assert (runner.is_normalized, runner.output_size) == (True, expected.shape[1:])
    loaded = load_preprocessing(json.loads(json.dumps(runner.preprocessing.to_json())), {})
    for preprocessing in (runner, loaded):
        np.testing.assert_allclose(preprocessing.preprocess_items([image])[0], expected, atol=0.1)
    outputs = np.stack(runner.augment_items([image] * 4, seed=0))
    assert (outputs.dtype, outputs.shape[1:]) == (np.float32, expected.shape)
    assert len({output.tobytes() for output in outputs}) > 1
    np.testing.assert_array_equal(runner.augment_items([image] * 4, seed=0), outputs)


def test_a_pipeline_runs_in_order_and_returns_the_format_of_the_items(image):
    pipeline = v2.Compose([v2.RandomInvert(1), v2.Pad(2), v2.RandomHorizontalFlip(1)])
    item = image.transpose(2, 0, 1) / 127.5 - 1
    runner = pickle.loads(
        pickle.dumps(create_pipeline_runner(pipeline, item, {"channels": "first", "value_range": (-1, 1)}))
    )
    expected = np.pad(-item, [(0, 0), (2, 2), (2, 2)], constant_values=-1)[:, :, ::-1]
    assert (runner.is_normalized, runner.output_size) == (False, None)
    np.testing.assert_allclose(runner.augment_items([item], seed=0)[0], expected, atol=1e-5)
    np.testing.assert_array_equal(runner.preprocess_items([item])[0], item)


def test_a_deterministic_step_of_the_user_is_also_applied_for_evaluation(image):
    steps = [v1.RandomHorizontalFlip(), v1.Grayscale(3), v1.ToTensor(), lambda x: (x - x.mean()) / x.std()]
    runner = create_pipeline_runner(v1.Compose(steps), image, {})
    expected = v1.Compose(steps[1:])(Image.fromarray(image))
    np.testing.assert_allclose(runner.preprocess_items([image])[0], expected, atol=1e-4)
    with pytest.raises(af.AugfitError, match="cannot be saved"):
        runner.preprocessing.to_json()


def test_gray_items_reach_a_pipeline_for_rgb(image):
    runner = create_pipeline_runner(NORMALIZE, image[:, :, 0], {})
    expected = NORMALIZE(Image.fromarray(image[:, :, 0]).convert("RGB"))
    for outputs in (runner.augment_items([image[:, :, 0]], seed=0), runner.preprocess_items([image[:, :, 0]])):
        np.testing.assert_allclose(outputs[0], expected, atol=1e-4)


def test_a_mask_follows_a_pipeline(A, image):
    item = af.image.Annotated(image, image[:, :, 0].astype(np.int64))
    for library in (A, v2):
        crop = A.RandomCrop(20, 30) if library is A else v2.RandomCrop((20, 30))
        runner = create_pipeline_runner(library.Compose([crop]), item, {})
        for result in (*runner.augment_items([item], seed=0), *runner.preprocess_items([item])):
            assert result.mask.shape == (20, 30)
            np.testing.assert_array_equal(result.mask, result.image[:, :, 0])


def test_other_modalities_and_failures(image):
    runner = create_pipeline_runner(str.upper, "a sentence", {})
    assert (runner.augment_items(["a b"], seed=0), runner.preprocess_items(["a b"])) == (["A B"], ["a b"])
    with pytest.raises(af.AugfitError, match="crop size"):
        create_pipeline_runner(v1.RandomCrop(500), image, {})
    with pytest.raises(af.AugfitError, match="invalid"):
        load_preprocessing({"operations": [{"type": "CallStep"}], "is_normalized": True}, {})
