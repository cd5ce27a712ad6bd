"""Nothing about a test item reaches a training, on any modality."""

import cv2
import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsClassifier

import augfit as af
from augfit.core.modality_registry import create_modality, infer_modality_name

DISTINCT_COUNT, COPY_COUNT = 60, 3
IDENTITY = af.Policy.uniform([af.image.Zoom(1)], 1)
QUICK_SEARCH = {"method": "mean-field", "steps": 1, "length": 1}


def create_images(rng):
    rows, columns = np.indices((32, 32))
    mass = np.hypot(rows - 16, columns - 16) < 4
    items = [
        af.image.Annotated(
            rng.integers(0, 200, (32, 32), np.uint8) + 50 * mass.astype(np.uint8), mass & (index % 2 > 0)
        )
        for index in range(DISTINCT_COUNT)
    ]
    return items, af.image.mammography()[8:9]


def create_texts(rng):
    words = ["".join(letters) for letters in rng.choice(list("bdfgklm"), (4 * DISTINCT_COUNT, 8))]
    return ["the {} and {} of {} {}".format(*part) for part in np.reshape(words, (-1, 4))], af.text.preset("sentences")


def create_signals(rng):
    return list(rng.normal(size=(DISTINCT_COUNT, 32)).astype(np.float32)), [af.signal.Noise(0.01)]


def create_rows(rng):
    frame = pd.DataFrame(rng.normal(size=(DISTINCT_COUNT, 3)), columns=list("abc"))
    return frame, af.table.perturbations(frame)


def create_vectors(rng):
    return [list(row) for row in rng.normal(size=(DISTINCT_COUNT, 3))], [
        af.transform(lambda row: [value + 0.01 for value in row], name="shift")
    ]


CREATE_FUNCTIONS = [create_images, create_texts, create_signals, create_rows, create_vectors]


def select_items(X, indices):
    return X.iloc[indices] if isinstance(X, pd.DataFrame) else [X[index] for index in indices]


def compute_fingerprints(X):
    modality = create_modality(infer_modality_name(X))
    return [modality.features.compute_fingerprint(item) for item in modality.items.split_batch(X)]


def create_fitted_policy(transforms, X):
    return af.Policy.uniform(transforms, 2).fitted_to(X)


@pytest.mark.parametrize("create_items", CREATE_FUNCTIONS)
def test_random_labels_score_near_chance_although_items_have_copies(create_items):
    rng = np.random.default_rng(0)
    X, transforms = create_items(rng)
    indices = rng.permutation(np.arange(DISTINCT_COUNT).repeat(COPY_COUNT))
    X, y = select_items(X, indices), rng.permutation(np.arange(DISTINCT_COUNT) % 2)[indices]
    policies = {"mine": create_fitted_policy(transforms, X)}
    result = af.compare(X, y, policies, model=KNeighborsClassifier(1), folds=2, baselines=[])
    assert all(row.score.mean < 0.7 for row in result.rows.values())  # A copy in training would give nearly 1.
    assert not result.helps


@pytest.mark.parametrize("create_items", CREATE_FUNCTIONS)
def test_training_data_does_not_depend_on_the_test_items(create_items):
    """Replace the test items, and fit the policy on everything again. Any state that saw them would change a copy."""
    (X, transforms), (other_items, other_transforms) = (create_items(np.random.default_rng(seed)) for seed in (0, 1))
    train, test = np.arange(40), np.arange(40, DISTINCT_COUNT)
    if isinstance(X, pd.DataFrame):
        changed_X = pd.concat([X.iloc[train], other_items.iloc[test]])
        other_transforms = af.table.perturbations(changed_X)
    else:
        changed_X = select_items(X, train) + select_items(other_items, test)
    trainings = []

    def train_and_score(augment, X_train, y_train, X_test, y_test):
        trainings.append(compute_fingerprints(augment(X_train, y_train, 0)))
        assert set(trainings[-1]).isdisjoint(compute_fingerprints(X_test))
        return 0.5

    for items, policy_transforms in ((X, transforms), (changed_X, other_transforms)):
        policies = {"mine": create_fitted_policy(policy_transforms, items)}
        y = np.arange(DISTINCT_COUNT) % 2
        af.compare(items, y, policies, train_and_score=train_and_score, folds=[(train, test)], baselines=[])
    assert trainings[0] == trainings[2]
    assert trainings[0] != trainings[1]  # The policy changes something.


@pytest.fixture(scope="module")
def learned_policy(digits):
    return af.learn(digits[0][:40], digits[1][:40], transforms=[af.image.Rotate(5)], **QUICK_SEARCH)


def collect_test_items(X, y, policy):
    test_items, copies = [], []

    def train_and_score(augment, X_train, y_train, X_test, y_test):
        test_items.extend(X_test)
        copies.append(augment(X_train, y_train, 0))
        return 0.5

    result = af.compare(X, y, {"mine": policy}, train_and_score=train_and_score, folds=2, baselines=[])
    return result, test_items, copies[:2]


@pytest.mark.parametrize(
    "convert",
    [np.copy, lambda image: np.dstack([image] * 3), lambda image: cv2.resize(image, (32, 32))],
    ids=["same", "rgb", "resized"],
)
def test_items_that_a_policy_was_learned_on_are_not_tested_on(digits, learned_policy, convert):
    X, y = np.stack([convert(image) for image in digits[0][:240]]), digits[1][:240]
    result, test_items, _ = collect_test_items(X, y, IDENTITY.then(learned_policy))
    tested = {item.tobytes() for item in test_items}
    assert sum(image.tobytes() in tested for image in X[:40]) == 0
    assert len(tested) > 150
    assert "only trained on" in result.method


def test_relearning_keeps_the_other_parts_of_a_policy(digits, learned_policy):
    black = learned_policy.then(af.Policy.uniform([af.image.Brightness(0)], 1))
    result, test_items, copies = collect_test_items(digits[0][:40], digits[1][:40] % 2, black)
    assert "learned again inside each fold" in result.method
    assert len(test_items) == 2 * 40
    assert max(batch.max() for batch in copies) == 0


def test_a_policy_that_cannot_be_relearned_is_refused(digits):
    X, y = digits[0][:30], digits[1][:30] % 2
    policy = af.learn(X, y, transforms=[af.image.Rotate(5)], features=np.ravel, **QUICK_SEARCH)
    with pytest.raises(af.AugfitError, match="without its features="):
        collect_test_items(X, y, policy)


def test_a_learning_function_sees_only_training_items(digits):
    X, y, seen_batches = digits[0][:30], digits[1][:30] % 2, []
    _, test_items, _ = collect_test_items(X, y, lambda X, y: seen_batches.append(X) or IDENTITY)
    first_test_fold = {item.tobytes() for item in test_items[: 30 - len(seen_batches[0])]}
    assert first_test_fold | {item.tobytes() for item in seen_batches[0]} == {item.tobytes() for item in X}
