import numpy as np
import pytest
import torch

import augfit as af
from augfit.api.inputs import create_loader
from augfit.models import create_model
from augfit.models.spec import TrainingDefaults
from augfit.training.augmentation import create_policy_augmenter
from augfit.training.self_training import ClassTeacher
from augfit.training.semi_supervised import plan_stages
from augfit.training.unlabeled_views import create_unlabeled_views, strengthen_policy

NOISE_POLICY = af.Policy.uniform([af.transform(lambda point, rng: point + rng.normal(0, 0.5, 30), name="noise")], 1)


def sample_clusters(count, rng):
    """Two clusters in 30 dimensions. A few labels show their direction only roughly."""
    y = np.arange(count) % 2
    return rng.normal(size=(count, 30)) + 0.4 * (2 * y[:, None] - 1), y


def test_unlabeled_items_move_the_boundary_into_the_gap_between_classes():
    rng = np.random.default_rng(0)
    (X, y), (unlabeled, _), (X_test, y_test) = (sample_clusters(count, rng) for count in (12, 300, 1000))
    supervised = af.train(X, y, NOISE_POLICY, epochs=20)
    semi_supervised = af.train(X, y, NOISE_POLICY, unlabeled=unlabeled, epochs=20)
    assert semi_supervised.unlabeled_check.is_accepted
    assert 1 - semi_supervised.score(X_test, y_test) < 0.7 * (1 - supervised.score(X_test, y_test))


def test_harmful_self_training_falls_back_to_the_supervised_model():
    rng = np.random.default_rng(0)
    (X, y), (unlabeled, _) = sample_clusters(40, rng), sample_clusters(100, rng)
    swap_classes = af.Policy.uniform([af.transform(np.negative)], 1)
    model = af.train(X, y, unlabeled=unlabeled, strong_view=swap_classes, self_training=20, epochs=30, clean_epochs=0)
    assert not model.unlabeled_check.is_accepted
    assert np.array_equal(model.predict_proba(X), af.train(X, y, epochs=30).predict_proba(X))


def test_skewed_items_and_identical_views_require_a_gain():
    rng = np.random.default_rng(0)
    (X, y), (unlabeled, classes) = sample_clusters(40, rng), sample_clusters(80, rng)
    X, unlabeled = X + 3 * y[:, None], unlabeled + 3 * classes[:, None]  # So far apart that nothing is left to gain.
    assert af.train(X, y, NOISE_POLICY, unlabeled=unlabeled, epochs=20).unlabeled_check.is_accepted
    assert not af.train(X, y, NOISE_POLICY, unlabeled=unlabeled[classes == 0], epochs=20).unlabeled_check.is_accepted
    assert not af.train(X, y, unlabeled=unlabeled, epochs=20).unlabeled_check.is_accepted


def test_text_edits_are_no_consistency_signal():
    texts, y = ["a good film", "a dull film"], [0, 1]
    policy = af.Policy.uniform([af.text.DeleteRare(0.5)], 1).fitted_to(texts)
    dataset = create_loader(texts, [policy], {}, model=create_model()).load_dataset(texts, y)
    assert not create_unlabeled_views(create_policy_augmenter(policy, dataset), None, dataset).has_consistency_signal


def test_uncertain_predictions_of_a_rare_class_get_no_pseudo_label():
    X, y = sample_clusters(4, np.random.default_rng(0))
    dataset = create_loader(X, [NOISE_POLICY], {}, model=create_model()).load_dataset(X, y)
    views = create_unlabeled_views(create_policy_augmenter(NOISE_POLICY, dataset), None, dataset)
    teacher = ClassTeacher(torch.nn.Linear(30, 2), dataset, views, weight=1)
    probabilities = torch.tensor([[0.99, 0.01]] * 18 + [[0.6, 0.4], [0.45, 0.55], [0.2, 0.8]])
    assert teacher.create_targets(probabilities.log()).tolist() == [[1, 0]] * 18 + [[0, 0], [0, 0], [0, 1]]


@pytest.mark.parametrize(
    ("step_count", "expected_baseline", "expected_fallback"), [(24, 54, 72), (100, 150, 200), (400, 300, 400)]
)
def test_short_training_moves_steps_to_the_baseline(step_count, expected_baseline, expected_fallback):
    defaults = TrainingDefaults(min_step_count=200, max_self_training_factor=3)
    steps = plan_stages(step_count, train_count=72, labeled_count=96, unlabeled_count=5000, defaults=defaults)
    assert (steps.baseline, steps.fallback) == (expected_baseline, expected_fallback)
    assert steps.baseline + steps.trial + steps.final == pytest.approx(3.75 * step_count, abs=1)


def test_unlabeled_items_are_left_out_when_no_group_can_be_held_out():
    X, y = sample_clusters(20, np.random.default_rng(0))
    with pytest.warns(UserWarning, match="too few distinct"):
        assert af.train(X, y, unlabeled=X, groups=np.zeros(20), epochs=1).unlabeled_check is None


@pytest.mark.parametrize("task", ["segmentation", "regression", "multilabel"])
def test_every_task_self_trains(squares, task):
    images, masks, channels = squares
    y = {"segmentation": masks, "regression": channels + 0.5, "multilabel": np.eye(2, dtype=int)[channels]}[task]
    model = af.train(
        images[:24], y[:24], af.Policy.basic(), task=task, unlabeled=images[24:], epochs=10, batch_size=8, size=12
    )
    assert model.unlabeled_check.item_count == 6
    assert model.score(images[24:], y[24:]) > 0.5


def test_the_strong_view_keeps_exclusions(squares):
    images, _, y = squares
    dataset = create_loader(images, [], {}, model=create_model()).load_dataset(images, y)
    policy = af.Policy.uniform([af.image.Rotate(30), af.image.Crop(2)], 1).with_details(summary="Learned.")
    assert any("rotate" in name for name in strengthen_policy(policy.exclude("crop*"), dataset).names)
    assert not any("rotate" in name for name in strengthen_policy(policy.exclude("rotate+30"), dataset).names)
