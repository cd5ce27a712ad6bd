"""Each task against scikit-learn, NumPy or a known answer."""

import json
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import expit, softmax
from sklearn import metrics

from augfit import AugfitError
from augfit.tasks import create_task, load_task

ITEM_COUNT = 120


def create_case(name, seed=0):
    """Return a task, its batch targets, and outputs that predict them perfectly."""
    rng = np.random.default_rng(seed)
    if name == "classification":
        task, targets = create_task(None, rng.choice(list("abc"), ITEM_COUNT, p=[0.7, 0.2, 0.1]))
        return task, targets, 8 * np.eye(3)[targets]
    if name == "multilabel":
        task, targets = create_task(None, rng.random((ITEM_COUNT, 3)) < [0.5, 0.2, 0.1])
        return task, targets, 16 * targets - 8
    if name == "regression":
        y = rng.normal([1e6, 0], [10, 1e-3], (ITEM_COUNT, 2))
        return *create_task(None, y), (y - y.mean(0)) / y.std(0)
    masks = np.zeros((ITEM_COUNT, 12, 12), np.uint8)
    for mask, (row, column) in zip(masks, rng.integers(0, 9, (ITEM_COUNT, 2)), strict=True):
        mask[row : row + 4, column : column + 4] = 1 + row % 2
    task, targets = create_task(None, masks)
    pixel_targets = task.get_batch_targets([SimpleNamespace(mask=mask) for mask in masks], targets, (12, 12))
    return task, pixel_targets, 8 * np.moveaxis(np.eye(3)[masks], -1, 1)


TASK_NAMES = ["classification", "multilabel", "regression", "segmentation"]


@pytest.mark.parametrize("name", TASK_NAMES)
def test_scores_and_losses_separate_correct_from_shuffled_outputs(name):
    task, targets, outputs = create_case(name)
    shuffled_outputs = np.random.default_rng(1).permutation(outputs)
    chance_score = task.get_chance_scores(targets).mean()
    assert task.name == name
    assert task.score_samples(outputs, targets).mean() > 0.95
    assert task.score_samples(shuffled_outputs, targets).mean() < chance_score + 0.08 < 0.65
    assert task.compute_metric(task.default_metric, outputs, targets) == pytest.approx(1)
    losses = [task.compute_loss(torch.tensor(values), torch.tensor(targets)) for values in (outputs, shuffled_outputs)]
    assert 2 * losses[0] < losses[1]


@pytest.mark.parametrize("name", TASK_NAMES)
def test_no_constant_output_beats_the_chance_scores(name):
    task, targets, outputs = create_case(name)
    constant_scores = [
        task.score_samples(np.broadcast_to(constant, outputs.shape), targets).mean()
        for constant in (outputs.mean(axis=0), *outputs[:10])
    ]
    assert max(constant_scores) <= task.get_chance_scores(targets).mean() + 0.02


@pytest.mark.parametrize("name", TASK_NAMES)
def test_a_task_survives_json(name):
    task, _, outputs = create_case(name)
    loaded_task = load_task(json.loads(json.dumps(task.to_json())))
    np.testing.assert_array_equal(loaded_task.decode_outputs(outputs), task.decode_outputs(outputs))


@pytest.mark.parametrize(
    ("y", "expected_name"),
    [
        ([0, 1, 1, 2], "classification"),
        ([0.0, 1.0, 1.0], "classification"),
        (np.array([["a"], ["b"]]), "classification"),
        (np.arange(100).repeat(2), "classification"),
        ([0.5, 1, 2], "regression"),
        (pd.Series([0.5, 1.0], dtype="Float64", index=[1, 0]), "regression"),
        (torch.tensor([[3, 40], [5, 6]]), "regression"),
        ([[0, 1], [1, 1]], "multilabel"),
        ([["cat"], ["cat", "dog"], []], "multilabel"),
        ([["cat", "dog"], ["cat", "bird"]], "multilabel"),
        (pd.Series([{"a"}, {"a", "b"}]), "multilabel"),
        ([np.eye(3, dtype=bool), np.eye(4, dtype=bool)], "segmentation"),
        (torch.eye(3).long().expand(2, 1, 3, 3), "segmentation"),
    ],
)
@pytest.mark.filterwarnings("error")
def test_plain_targets_are_inferred(y, expected_name):
    assert create_task(None, y)[0].name == expected_name


def test_integer_measurements_are_never_silently_classes():
    rng = np.random.default_rng(0)
    ages, counts = rng.integers(18, 68, 400), rng.integers(0, 50, 400)
    with pytest.raises(AugfitError, match="task='regression'"):
        create_task(None, ages)
    with pytest.warns(UserWarning, match="read as 50 classes"):
        create_task(None, counts)
    task, targets = create_task("regression", ages)
    np.testing.assert_array_equal(task.decode_targets(targets), ages)


@pytest.mark.parametrize(
    ("name", "y", "message"),
    [
        (None, np.eye(3), "one-hot"),
        ("regression", [1.5, np.nan], "item 1 is missing"),
        ("regression", ["a", "b"], "must hold a number"),
        ("multilabel", [0, 1], "matrix of 0 and 1"),
        ("segmentation", np.arange(512).reshape(2, 16, 16) % 256, "JPEG"),
        ("segmentation", np.zeros((2, 4, 4)), "at least two classes"),
        ("ranking", [0, 1], "task must be one of"),
    ],
)
def test_invalid_targets_are_refused(name, y, message):
    with pytest.raises(AugfitError, match=message):
        create_task(name, y)


def test_classification_metrics_match_scikit_learn():
    rng = np.random.default_rng(0)
    task, targets, outputs = create_case("classification")
    outputs, weights = outputs + rng.normal(0, 6, outputs.shape), rng.random(ITEM_COUNT)
    predictions, probabilities = outputs.argmax(1), softmax(outputs, axis=1)
    expected_scores = {
        "accuracy": metrics.accuracy_score(targets, predictions, sample_weight=weights),
        "balanced_accuracy": metrics.balanced_accuracy_score(targets, predictions, sample_weight=weights),
        "f1_macro": metrics.f1_score(targets, predictions, average="macro", sample_weight=weights),
        "matthews_corrcoef": metrics.matthews_corrcoef(targets, predictions, sample_weight=weights),
        "roc_auc": metrics.roc_auc_score(targets, probabilities, multi_class="ovr", sample_weight=weights),
        "neg_log_loss": -metrics.log_loss(targets, probabilities, sample_weight=weights),
    }
    for name, expected_score in expected_scores.items():
        assert task.compute_metric(name, outputs, targets, weights) == pytest.approx(expected_score), name


def test_the_positive_class_is_the_rare_one_unless_a_scorer_names_it():
    rng = np.random.default_rng(0)
    y = rng.choice(["churn", "stay"], ITEM_COUNT, p=[0.2, 0.8])
    task, targets = create_task(None, y)
    outputs = np.eye(2)[targets] + rng.normal(size=(ITEM_COUNT, 2))
    predictions = task.decode_outputs(outputs)
    expected_precision = metrics.average_precision_score(y == "churn", softmax(outputs, axis=1)[:, 0])
    assert task.compute_metric("average_precision", outputs, targets) == pytest.approx(expected_precision)
    assert task.compute_metric("f1", outputs, targets) == metrics.f1_score(y, predictions, pos_label="churn")
    scorer = metrics.make_scorer(metrics.recall_score, pos_label="stay")
    assert task.compute_metric(scorer, outputs, targets) == metrics.recall_score(y, predictions, pos_label="stay")


def test_multilabel_and_regression_metrics_match_scikit_learn():
    rng = np.random.default_rng(0)
    task, targets, outputs = create_case("multilabel")
    outputs = outputs + rng.normal(0, 10, outputs.shape)
    assert task.compute_metric("f1_micro", outputs, targets) == metrics.f1_score(targets, outputs > 0, average="micro")
    expected_precision = metrics.average_precision_score(targets, expit(outputs))
    assert task.compute_metric("average_precision", outputs, targets) == pytest.approx(expected_precision)
    task, y, outputs = create_case("regression")
    expected_error = np.mean(0.5 * y.std(axis=0))
    assert task.compute_metric("neg_mean_absolute_error", outputs + 0.5, y) == pytest.approx(-expected_error)


def test_a_changed_target_shows_in_its_own_score_component():
    task, targets, outputs = create_case("regression")
    first_score, second_score = task.score_components(outputs * [-1, 1], targets).mean(axis=0)
    assert first_score < task.get_chance_scores(targets).mean()
    assert second_score == pytest.approx(1)


@pytest.mark.parametrize(
    ("values", "expected_classes"),
    [([0, 255], [0, 255]), ([0, 1, 255], [0, 1]), ([0, 128, 255], [0, 128, 255]), ([-1, 0, 7], [0, 7])],
)
def test_the_void_value_is_ignored_only_where_it_is_no_class(values, expected_classes):
    assert create_task("segmentation", np.resize(values, (2, 3, 3)))[0].classes.tolist() == expected_classes


def test_ignored_pixels_affect_neither_overlap_nor_loss():
    rng = np.random.default_rng(0)
    masks = rng.choice([0, 1, 2, 255], (6, 8, 8))
    task, targets = create_task("segmentation", masks)
    outputs = torch.tensor(rng.normal(size=(6, 3, 8, 8)), requires_grad=True)
    pixel_targets = task.get_batch_targets([SimpleNamespace(mask=mask) for mask in masks], targets, outputs.shape)
    is_labeled, logits = masks != 255, outputs.detach().numpy()
    for name, score_function in {"dice": metrics.f1_score, "iou": metrics.jaccard_score}.items():
        expected = score_function(masks[is_labeled], logits.argmax(1)[is_labeled], labels=[1, 2], average="macro")
        assert task.compute_metric(name, logits, pixel_targets) == pytest.approx(expected)
    task.compute_loss(outputs, torch.tensor(pixel_targets)).backward()
    np.testing.assert_array_equal(outputs.grad.abs().sum(1).numpy() > 0, is_labeled)


def test_tasks_import_without_torch():
    subprocess.run([sys.executable, "-c", "import sys, augfit.tasks; assert 'torch' not in sys.modules"], check=True)


@pytest.mark.parametrize("name", ["multilabel", "regression", "segmentation"])
def test_confidences_do_not_depend_on_the_batch_size(name):
    task, targets, outputs = create_case(name)
    compute_confidences = task.create_confidence_function(outputs, targets)
    confidences = compute_confidences(outputs, targets)
    single_confidences = [compute_confidences(outputs[[index]], targets[[index]])[0] for index in range(5)]
    np.testing.assert_allclose(single_confidences, confidences[:5], atol=1e-6)
    assert confidences.mean() == pytest.approx(1 - task.get_chance_scores(targets).mean(), abs=0.05)
