import math

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torchvision.transforms import v2

import augfit as af
from augfit.training import checkpoint
from augfit.training.optimizers import orthogonalize_matrix


class RecordingNetwork(torch.nn.Module):
    """Records the batches that it is trained on."""

    def __init__(self, output_count):
        super().__init__()
        self.layer = torch.nn.Linear(1, output_count)
        self.batches = []

    def forward(self, inputs):
        if self.training:
            self.batches.append(inputs.numpy().copy())
        return self.layer(inputs.flatten(1).mean(1, keepdim=True))


def record_inputs(X, y, policy, **keywords):
    return np.concatenate(af.train(X, y, policy, model=RecordingNetwork, batch_size=16, **keywords).module.batches)


def create_offset_policy():
    return af.Policy.uniform([af.transform(lambda item, rng: item + rng.uniform(1, 2), name="offset")], 1)


def test_draws_are_fresh_and_follow_p_transform_until_the_clean_epochs():
    X, y = np.zeros((128, 1)), np.arange(128) % 2
    inputs = record_inputs(X, y, create_offset_policy(), epochs=10, clean_epochs=2, p_transform=0.25).ravel()
    augmented, clean = np.split(inputs, [8 * 128])
    assert (augmented > 0).mean() == pytest.approx(0.25, abs=0.04)
    assert len(set(augmented[augmented > 0])) == (augmented > 0).sum()
    assert not clean.any()


def test_the_order_of_items_does_not_depend_on_the_policy():
    X, y = 10.0 * np.arange(40)[:, None], np.arange(40) % 2
    plain, augmented = (record_inputs(X, y, policy, epochs=8) for policy in (None, create_offset_policy()))
    assert np.array_equal(plain // 10, augmented // 10)


def test_oversampling_draws_the_classes_equally_often():
    y = np.arange(100) < 10
    assert record_inputs(y[:, None] * 1.0, y, None, epochs=10, oversample=True).mean() == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize("keywords", [{}, {"model": "cnn4", "optimizer": "sgd"}], ids=str)
def test_builtin_models_learn_digits(digits, keywords):
    X, y = digits
    model = af.train(X[:200], y[:200], size=8, epochs=12, **keywords)
    assert model.score(X[1500:], y[1500:]) > 0.7
    assert model.robustness(X[1500:], y[1500:], [af.image.Rotate(90)])["rotate+90"] < 0.5


def test_regression_and_multilabel_targets_are_learned():
    X = np.random.default_rng(0).normal(size=(200, 3))
    prices, tags = 1000 + 50 * X[:, 0], (X[:, :2] > 0).astype(int)
    regression = af.train(X[:150], prices[:150], epochs=30)
    assert np.abs(regression.predict(X[150:]) - prices[150:]).mean() < 5
    assert regression.score(X[150:], prices[150:]) > 0.95
    assert (af.train(X[:150], tags[:150], epochs=30).predict(X[150:]) == tags[150:]).mean() > 0.9


def test_masks_follow_the_policy_and_are_predicted_at_the_size_of_each_image(squares):
    images, masks, _ = squares
    model = af.train(images[:32], masks[:32], af.Policy.basic(flip=True), epochs=25, batch_size=16)
    assert (model.predict(images[32:], views=4) == masks[32:]).mean() > 0.95
    assert model.score(images[32:], masks[32:]) > 0.8
    assert [mask.shape for mask in model.predict([images[0], images[1].repeat(2, 0)])] == [(16, 16), (32, 16)]


def test_mixing_combines_with_p_transform(squares):
    images, _, y = squares
    policy = af.Policy.basic().with_mixing(af.MixingConfig(1.0, 1.0, 1.0))
    assert af.train(images, y, policy, size=8, epochs=15, p_transform=0.5).score(images, y) > 0.9


def test_a_policy_sets_the_input_size_and_crops():
    X, y = np.tile(np.linspace(0, 1, 40), (16, 40, 1)), np.arange(16) % 2
    policy = af.Policy.uniform([af.image.Brightness(1)], 1, size=12, crop_area=(0.1, 0.2))
    inputs = record_inputs(X, y, policy, epochs=1, clean_epochs=0)
    assert inputs.shape[1:] == (1, 12, 12)
    assert np.ptp(inputs, axis=(1, 2, 3)).max() < 0.6


def test_a_normalizing_pipeline_runs_as_written_and_its_preprocessing_predicts(tmp_path):
    y = np.arange(16) % 2
    X = np.full((16, 20, 20, 3), 255, np.uint8) * y.astype(np.uint8)[:, None, None, None]
    steps = [v2.ToImage(), v2.RandomResizedCrop(8), v2.ToDtype(torch.float32, scale=True)]
    pipeline = v2.Compose([*steps, v2.Normalize([0.5] * 3, [0.25] * 3)])
    model = af.train(X, y, pipeline, model=RecordingNetwork, epochs=16, clean_epochs=8, learning_rate=0.3)
    inputs = np.concatenate(model.module.batches)
    assert inputs.shape[1:] == (3, 8, 8)
    assert np.allclose(np.abs(inputs), 2, atol=0.02)
    model.save(tmp_path)
    assert np.array_equal(af.load_model(tmp_path, model=RecordingNetwork).predict(X), y)


@pytest.mark.parametrize("uses_unlabeled", [False, True])
def test_an_interrupted_training_resumes_to_the_same_weights(squares, tmp_path, monkeypatch, uses_unlabeled):
    images, _, y = squares
    keywords = {"model": "cnn4", "epochs": 14, "batch_size": 8, "unlabeled": images if uses_unlabeled else None}
    expected = af.train(images[:16], y[:16], af.Policy.basic(), **keywords).predict_proba(images)
    saved_steps = []
    save_state = checkpoint.Checkpoint.save_state

    def save_and_interrupt(self, step_count):
        save_state(self, step_count)
        saved_steps.append((self.stage_name, step_count))
        if step_count == 8 and self.stage_name in ("supervised", "final"):
            raise KeyboardInterrupt

    monkeypatch.setattr(checkpoint, "SAVE_INTERVAL_SECONDS", 0)
    monkeypatch.setattr(checkpoint.Checkpoint, "save_state", save_and_interrupt)
    with pytest.raises(KeyboardInterrupt):
        af.train(images[:16], y[:16], af.Policy.basic(), checkpoint=tmp_path, **keywords)
    interrupted_at = saved_steps[-1]
    resumed = af.train(images[:16], y[:16], af.Policy.basic(), checkpoint=tmp_path, **keywords)
    assert saved_steps.count(interrupted_at) == 1
    assert np.array_equal(resumed.predict_proba(images), expected)


class HostReadCounter(TorchDispatchMode):
    """Counts the operations that copy a tensor's value to the host, each of which would wait for a GPU."""

    count = 0

    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        self.count += any(name in str(function) for name in ("_local_scalar_dense", "nonzero", "masked_select"))
        return function(*arguments, **(keywords or {}))


def test_no_step_reads_a_value_from_the_device(squares):
    images, _, y = squares
    counts = []
    for epochs in (1, 10):
        with HostReadCounter() as counter:
            af.train(
                images[:8], y[:8], model="cnn4", unlabeled=images[:8], regularization=1, self_training=1, epochs=epochs
            )
        counts.append(counter.count)
    assert counts[0] == counts[1]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"epochs": float("nan")}, "epochs must be"),
        ({"batch_size": 1}, "batch_size must be"),
        ({"optimizer": "lion"}, "optimizer must be"),
        ({"self_training": 1}, "need unlabeled"),
        ({"strong_view": af.Policy.basic()}, "strong_view applies"),
        ({"policy": "policy.json"}, "af.load"),
        ({"device": "cuda:99"}, "not available"),
        ({"model": lambda count: RecordingNetwork(count + 1)}, r"shape \(48, 2\)"),
        ({"model": "cnn4", "optimizer": "sgd", "learning_rate": 1e30}, "diverged"),
    ],
)
def test_invalid_arguments_are_named(squares, keywords, message):
    images, _, y = squares
    with pytest.raises(af.AugfitError, match=message):
        af.train(images, y, **{"epochs": 4, **keywords})


def test_orthogonalization_applies_the_polynomial_to_each_singular_value():
    matrix = torch.randn(6, 40, generator=torch.Generator().manual_seed(0))
    left, values, right = torch.linalg.svd(matrix / matrix.norm(), full_matrices=False)
    for _ in range(3):
        values = 3.4445 * values - 4.775 * values**3 + 2.0315 * values**5
    assert torch.allclose(orthogonalize_matrix(matrix), left * values @ right, atol=1e-4)


def test_both_public_losses_match_a_manual_calculation():
    clean, copies = torch.tensor([[3.0, 0], [0.1, 0]], requires_grad=True), torch.zeros(2, 2, requires_grad=True)
    assert af.losses.transformation_regularization(clean, copies).item() == pytest.approx((9 + 0.01) / 4)
    loss = af.losses.self_training(clean, copies)
    assert loss.item() == pytest.approx(math.log(2) / 2)  # Only the first item is confident enough.
    loss.backward()
    assert clean.grad is None
