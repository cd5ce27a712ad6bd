import numpy as np
import pytest
import torch
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from torch import nn
from torchvision.transforms import v2

import augfit as af

NEAREST_NEIGHBOR = KNeighborsClassifier(1)
IDENTITY = af.Policy.uniform([af.image.Rotate(0)], 1)
ROTATION = af.Policy.uniform(
    [af.transform(lambda point, rng: rng.permutation(point) * rng.choice([-1, 1], 4), name="rotate")], 1
)


def create_rings(count, seed=0):
    """The class is the distance from the origin, so a rotation keeps it."""
    y = np.arange(count) % 2
    directions = np.random.default_rng(seed).normal(size=(count, 4))
    return directions / np.linalg.norm(directions, axis=1, keepdims=True) * (1 + 0.3 * y[:, None]), y


def create_squares(count, side=16):
    """Return images with one bright square, and its masks and column."""
    rng = np.random.default_rng(0)
    masks = np.zeros((count, side, side), np.uint8)
    corners = rng.integers(0, side - 5, (count, 2))
    for mask, (row, column) in zip(masks, corners, strict=True):
        mask[row : row + 6, column : column + 6] = 1
    return 200 * masks + rng.integers(0, 40, masks.shape, np.uint8), masks, corners[:, 1]


def record_calls(X, y, policies, **keywords):
    """Return the result, and (augmented, X_train, X_test) of each training. The policies' trainings come first."""
    calls = []

    def train_and_score(augment, X_train, y_train, X_test, y_test):
        calls.append((augment(X_train, y_train, 0), X_train, X_test))
        return 0.5

    return af.compare(X, y, policies, train_and_score=train_and_score, folds=2, **keywords), calls


def test_a_helpful_policy_is_recommended():
    result = af.compare(*create_rings(600), {"rotation": ROTATION}, model=NEAREST_NEIGHBOR, baselines=["none"])
    assert list(result.rows) == ["rotation", "none"]
    assert result.helps
    assert result.rows["rotation"].gain.low > 0.05
    assert result.verdict.startswith("Use rotation: it gains +")


def test_a_policy_that_changes_nothing_gains_exactly_nothing(digits):
    X, y = digits[0][:90], digits[1][:90]
    result = af.compare(X, y, {"identity": IDENTITY}, model="probe", epochs=3, folds=2, baselines=[])
    assert result.rows["identity"].runs == result.rows["none"].runs
    assert not result.helps


def test_hopeless_baselines_stop_after_one_fold_unless_they_are_named(digits):
    X, y = digits[0][:200], digits[1][:200]
    zoom = af.Policy.uniform([af.image.Zoom(8)], 1)

    class MeanImageClassifier(KNeighborsClassifier):
        def fit(self, X, y):
            return super().fit([X[y == label].mean(0) for label in range(10)], range(10))

    result = af.compare(X, y, {"zoom": zoom}, model=MeanImageClassifier(1), folds=2)
    assert set(result.rows) == {"zoom", "none", "basic", "basic with flip", "uniform", "TrivialAugment", "RandAugment"}
    assert (len(result.rows["uniform"].runs), len(result.rows["zoom"].runs)) == (1, 2)
    assert "instead" in result.verdict
    result = af.compare(X, y, {"zoom": zoom}, model=MeanImageClassifier(1), folds=2, baselines=["uniform"])
    assert len(result.rows["uniform"].runs) == 2


def test_a_policys_size_applies_to_it_and_to_no_baseline():
    images, _, columns = create_squares(20)
    resizing = af.Policy.uniform([af.image.Rotate(0)], 1, size=8, crop_area=(0.5, 1))
    _, calls = record_calls(images, columns > 4, {"resizing": resizing})
    assert [augmented.shape[1:] for augmented, _, _ in calls] == [(8, 8)] * 2 + [(16, 16)] * 12

    input_shapes = []

    def create_module(output_count):
        module = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(1, output_count))
        module.register_forward_pre_hook(lambda _, inputs: input_shapes.append(inputs[0].shape[-1]))
        return module

    af.compare(images, columns > 4, {"resizing": resizing}, model=create_module, epochs=1, folds=2, baselines=[])
    assert input_shapes == sorted(input_shapes)
    assert input_shapes.count(8) == input_shapes.count(16) == len(input_shapes) / 2


def test_a_pipeline_runs_as_written_and_test_items_get_its_preprocessing():
    images, _, columns = create_squares(20)
    steps = [
        v2.RandomHorizontalFlip(1),
        v2.ToImage(),
        v2.ToDtype(torch.float32, scale=True),
        v2.Normalize([0.5], [0.5]),
    ]
    _, calls = record_calls(images, columns > 4, {"mine": v2.Compose(steps)}, baselines=[])
    (augmented, X_train, preprocessed), (_, _, X_test) = calls[0], calls[2]
    np.testing.assert_allclose(augmented[:, 0], X_train[:, :, ::-1] / 127.5 - 1, atol=1e-5)
    np.testing.assert_allclose(preprocessed[:, 0], X_test / 127.5 - 1, atol=1e-5)


@pytest.mark.parametrize("keywords", [{"model": "probe", "epochs": 15}, {"model": KNeighborsClassifier(9)}])
def test_a_pipeline_that_swaps_the_classes_loses(keywords):
    images, _, columns = create_squares(80)
    steps = [v2.ToImage(), v2.ToDtype(torch.float32, scale=True), v2.Normalize([0.5], [0.5])]
    policies = {"mirror": v2.Compose([v2.RandomHorizontalFlip(1), *steps]), "plain": v2.Compose(steps)}
    rows = af.compare(images, columns > 5, policies, folds=2, baselines=[], **keywords).rows
    assert rows["mirror"].score.mean < 0.55 < 0.75 < rows["plain"].score.mean


def test_a_mirror_loses_where_the_target_is_a_position():
    images, _, columns = create_squares(120)
    policies = {"mirror": af.image.FlipHorizontal(), "upside down": af.image.FlipVertical()}
    result = af.compare(images, columns, policies, task="regression", model=Ridge(), baselines=[])
    assert result.metric == "r2"
    assert result.rows["mirror"].score.high < 0 < 0.9 < result.rows["upside down"].score.low
    labels = np.column_stack([columns > 5, columns < 3, columns % 10 == 0])
    rows = af.compare(images, labels, policies, model=KNeighborsClassifier(), baselines=[]).rows
    assert rows["mirror"].gain.high < -0.1


def test_segmentation_is_scored_by_dice_with_masks_that_follow():
    images, masks, _ = create_squares(24)
    result = af.compare(images, masks, {"mirror": af.image.FlipHorizontal()}, epochs=25, folds=2, baselines=[])
    assert result.metric == "dice"
    assert result.rows["mirror"].score.mean > 0.85


def test_detection_passes_transformed_boxes_to_the_users_function():
    images, _, _ = create_squares(8)
    items = [af.image.Annotated(image, boxes=np.array([[1.0, 2, 5, 9]])) for image in images]
    policies = {"mirror": af.image.FlipHorizontal()}
    _, calls = record_calls(items, None, policies)
    assert [item.boxes.tolist() for item in calls[0][0]] == [[[11, 2, 15, 9]]] * 4
    with pytest.raises(af.AugfitError, match="train_and_score"):
        af.compare(items, policies=policies)


def test_a_text_pipeline_gets_the_texts():
    texts = [f"{'good' if index % 2 else 'bad'} film number {index}" for index in range(30)]
    model = make_pipeline(CountVectorizer(), MultinomialNB())
    result = af.compare(texts, np.arange(30) % 2, {"upper": str.upper}, model=model, baselines=[])
    assert result.rows["none"].score.mean == 1


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"model": NEAREST_NEIGHBOR, "epochs": 3}, "epochs= has no effect"),
        ({"model": NEAREST_NEIGHBOR, "unlabeled": np.ones((3, 4))}, "unlabeled= has no effect"),
        ({"train_and_score": print, "metric": "accuracy"}, "metric= has no effect"),
        ({"train_and_score": print, "model": "small"}, "model= has no effect"),
        ({"baselines": ["mixup"]}, "'none', 'uniform'"),
        ({"metric": "dice"}, "Unknown metric"),
        ({"metric": "f1_samples"}, "cannot score"),
        ({"folds": 1}, "at least 2"),
    ],
)
def test_unusable_arguments_are_refused(keywords, message):
    with pytest.raises(af.AugfitError, match=message):
        af.compare(*create_rings(30), {"rotation": ROTATION}, **keywords)


def test_a_comparison_resumes_only_from_its_own_checkpoint(tmp_path):
    X, y = create_rings(60)

    def compare(policy, checkpoint):
        return af.compare(X, y, {"mine": policy}, model=NEAREST_NEIGHBOR, checkpoint=checkpoint, baselines=[])

    first_result = compare(ROTATION, tmp_path)
    modification_times = {path: path.stat().st_mtime_ns for path in tmp_path.iterdir()}
    assert len(modification_times) == 6
    assert compare(ROTATION, tmp_path) == first_result
    assert {path: path.stat().st_mtime_ns for path in tmp_path.iterdir()} == modification_times
    edited = af.Policy.uniform([af.transform(lambda point: point * 1.3, name="rotate")], 1)
    assert compare(edited, tmp_path) == compare(edited, None) != first_result
