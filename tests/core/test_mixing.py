import numpy as np
import pytest
import torch
from PIL import Image

import augfit as af
from augfit.core.mixing import MixingConfig

MIXUP = MixingConfig(1, mixup_alpha=1, cutmix_alpha=0)
CUTMIX = MixingConfig(1, mixup_alpha=0, cutmix_alpha=1)
CLASS_LEVELS = np.array([0, 100, 250], np.uint8)
LABELS = np.arange(24) % 3
IMAGES = CLASS_LEVELS[LABELS].reshape(-1, 1, 1, 1) * np.ones((10, 14, 3), np.uint8)
CONVERTERS = {
    "array": lambda images: images,
    "list": list,
    "tensor": lambda images: torch.from_numpy(images).permute(0, 3, 1, 2),
    "pil": lambda images: [Image.fromarray(image) for image in images],
}


def create_policy(mixing):
    return af.Policy.uniform([af.image.FlipHorizontal()], 1, mixing=mixing)


@pytest.mark.parametrize("container", CONVERTERS)
@pytest.mark.parametrize(("mixing", "tolerance"), [(MIXUP, 0.51), (CUTMIX, 1e-3)])
def test_targets_state_the_content_of_each_mixed_image(container, mixing, tolerance):
    X = CONVERTERS[container](IMAGES.copy())
    inputs, targets = create_policy(mixing).apply_batch(X, LABELS, seed=0, return_labels=True)
    assert type(inputs) is type(X)
    assert type(inputs[0]) is type(X[0])
    assert isinstance(targets, torch.Tensor if container == "tensor" else np.ndarray)
    targets = np.asarray(targets)
    assert (targets.shape, targets.dtype) == ((24, 3), np.float32)
    assert targets.sum(1) == pytest.approx(1, abs=1e-6)
    assert targets.max(1).min() < 0.8
    assert [np.asarray(image).mean() for image in inputs] == pytest.approx(targets @ CLASS_LEVELS, abs=tolerance)
    assert [np.asarray(image).mean() for image in X] == CLASS_LEVELS[LABELS].tolist()


def test_cutmix_pastes_all_channels_of_a_tensor():
    inputs, _ = create_policy(CUTMIX).apply_batch(CONVERTERS["tensor"](IMAGES), LABELS, seed=0, return_labels=True)
    assert torch.equal(inputs[:, 0], inputs[:, 2])


def test_mixing_is_keyed_and_acts_only_when_labels_are_returned(tmp_path):
    create_policy(MIXUP).save(tmp_path / "policy.json")
    policy = af.load(tmp_path / "policy.json")
    np.testing.assert_array_equal(policy.apply_batch(IMAGES, LABELS, seed=0), IMAGES)
    first, second, other = (policy.apply_batch(IMAGES, LABELS, 0, epoch=e, return_labels=True)[1] for e in (0, 0, 1))
    np.testing.assert_array_equal(first, second)
    assert not np.array_equal(first, other)


def test_without_mixing_the_labels_are_returned_as_they_are():
    assert create_policy(None).apply_batch(IMAGES, LABELS, return_labels=True)[1] is LABELS


@pytest.mark.parametrize("shape", [(400,), (400, 1), (400, 2)])
def test_numeric_targets_of_signals_are_mixed_with_the_given_probability(shape):
    levels = np.arange(400) + 0.5
    signals = np.repeat(levels[:, None], 32, axis=1)
    y = np.broadcast_to(levels.reshape(400, *[1] * (len(shape) - 1)), shape)
    policy = af.Policy.uniform([af.signal.Gain(0)], 1, mixing=MixingConfig(0.3, 1, 1))
    inputs, targets = policy.apply_batch(signals, y, seed=0, return_labels=True)
    assert targets.shape == shape
    assert targets.reshape(400, -1)[:, 0] == pytest.approx(inputs[:, 0], rel=1e-4)
    assert np.mean(inputs[:, 0] != levels) == pytest.approx(0.3, abs=0.07)


def test_columns_do_not_depend_on_the_classes_in_the_batch():
    policy = create_policy(MIXUP).with_class_names(["owl", "cat", "dog"])
    for labels in (["cat", "cat"], [1, 1]):
        assert policy.apply_batch(IMAGES[:2], labels, return_labels=True)[1].tolist() == [[0, 1, 0]] * 2
    assert create_policy(MIXUP).apply_batch(IMAGES[:1], [0], return_labels=True, class_count=5)[1].shape == (1, 5)


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([IMAGES[0], IMAGES[1, :5]], [0, 1], "one shape"),
        (IMAGES[:2], ["cat", "dog"], "with_class_names"),
        (IMAGES[:2], None, "needs the labels"),
    ],
)
def test_a_batch_that_cannot_be_mixed_is_refused(X, y, message):
    with pytest.raises(af.AugfitError, match=message):
        create_policy(MIXUP).apply_batch(X, y, seed=0, return_labels=True)
