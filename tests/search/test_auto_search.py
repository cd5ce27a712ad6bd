"""`af.learn` with the default method, on small tasks whose right answer is known."""

import numpy as np
import pandas as pd
import pytest

import augfit as af
from augfit.models.builtin import BuiltinModel
from augfit.search import evaluator
from augfit.search.base import PolicySearch, SearchResult

MILD_TRANSFORMS = [af.image.Rotate(10), af.image.Rotate(-10), af.image.Zoom(1.15), af.image.Contrast(0.75)]


def create_bar_images(count, seed=0):
    """Classes "up" and "down" are each other's vertical mirror; "middle" is its own. All survive a horizontal one."""
    rng = np.random.default_rng(seed)
    X = np.zeros((count, 8, 8), np.uint8)
    y = np.resize(["up", "down", "middle"], count)
    bar_rows = {"up": slice(0, 2), "down": slice(6, 8), "middle": slice(3, 5)}
    for image, label in zip(X, y, strict=True):
        left = rng.integers(0, 4)
        image[:, left + rng.integers(0, 5)] = 200
        image[bar_rows[label], left : left + 5] = 200
    return X + rng.integers(0, 40, X.shape, np.uint8), y


def create_points(count=120):
    """Only the first coordinate decides the class."""
    X = np.random.default_rng(0).normal(size=(count, 2))
    y = np.arange(count) % 2
    X[:, 0] += 6 * y
    return X, y


def jitter_second(point, rng):
    return point + np.array([0, rng.normal()])


def scale_second(point):
    return point * [1, 1.5]


@pytest.fixture(scope="module")
def bar_policy():
    blank = af.transform(lambda image, rng: np.zeros_like(image) if rng.random() < 0.2 else None, name="rare blank")
    transforms = [*MILD_TRANSFORMS, af.image.FlipHorizontal(), af.image.FlipVertical(), af.image.Hue(0.2), blank]
    return af.learn(*create_bar_images(120), transforms=transforms, steps=40)


def test_a_mirror_is_eligible_only_for_the_class_that_survives_it(bar_policy):
    reason = bar_policy.notes["reasons"]["flip-vertical"]
    assert reason["reason"].endswith("safe for middle; changes the label of down (to up), up (to down)")
    assert reason["label_changes"] == [["down", "up"], ["up", "down"]]
    assert bar_policy.frequencies("up")["flip-vertical"] == bar_policy.frequencies("down")["flip-vertical"] == 0
    image = create_bar_images(1)[0][0]
    assert all(step.name != "flip-vertical" for key in range(50) for step in bar_policy.trace(image, key=key))


def test_ineffective_and_destructive_transforms_are_dropped_with_their_reasons(bar_policy):
    reasons = bar_policy.notes["reasons"]
    assert reasons["hue+0.2"]["reason"] == "no gain: it changes next to nothing"
    # It is not applicable four times in five, which must not hide what it does the fifth time.
    assert reasons["rare blank"]["verdict"] == "dropped"
    assert reasons["rare blank"]["confidence_drop"] > 0.7


def test_the_returned_policy_was_evaluated_beside_the_baselines(bar_policy):
    trials = bar_policy.notes["trials"]
    assert bar_policy.notes["chosen"] in [trial["candidate"] for trial in trials if trial["stage"] == "confirmation"]
    assert {"flip", "one uniform step"} <= {trial["candidate"] for trial in trials if trial["is_baseline"]}
    assert "best baseline" in bar_policy.notes["summary"]


@pytest.mark.parametrize(("expected", "rejected"), [("rotate", "contrast"), ("contrast", "rotate")])
def test_groups_move_independently_under_the_users_score(expected, rejected):
    probe = np.zeros((200, 8, 8), np.uint8)
    probe[:, :, 4:] = 200

    def train_and_score(augment, X_train, y_train, X_test, y_test):
        copies = augment(probe, None, 0)
        fractions = {
            "rotate": (copies != copies[:, :1]).any((1, 2)).mean(),
            "contrast": (copies.min((1, 2)) > 0).mean(),
        }
        return fractions[expected] - fractions[rejected]

    transforms = [af.image.Rotate(10), af.image.Contrast(0.75)]
    policy = af.learn(*create_bar_images(60), transforms=transforms, steps=25, train_and_score=train_and_score)
    step_counts = {transform.family: policy.steps_by_transform()[transform.name] for transform in policy.transforms}
    assert step_counts[expected] > 0.8
    assert step_counts[rejected] == 0
    assert policy.notes["evidence"]["gain"] > 0.5


def test_a_baseline_is_returned_when_nothing_beats_it():
    def count_unchanged(augment, X_train, y_train, X_test, y_test):
        return np.mean(augment(X_train, y_train, 0) == X_train)

    transforms = [jitter_second, scale_second]
    policy = af.learn(*create_points(), transforms=transforms, steps=30, train_and_score=count_unchanged)
    assert policy.notes["chosen"] == "no augmentation"
    assert policy.notes["summary"].startswith("No gain over the best baseline")
    assert not any(policy.frequencies().values())


def test_a_quick_score_function_is_called_under_a_time_limit_that_allows_no_full_training():
    X = np.random.default_rng(0).integers(255, size=(600, 16, 16), dtype=np.uint8)
    settings = {"transforms": MILD_TRANSFORMS, "seconds": 3, "seed": np.int64(1)}
    policy = af.learn(X, np.arange(600) % 2, train_and_score=lambda *arguments: 0.5, **settings)
    assert len(policy.notes["trials"]) > 1


def test_a_fine_tuning_shortens_the_trials_of_its_model_but_not_those_of_a_proxy_from_scratch():
    class PretrainedModel(BuiltinModel):
        def get_proxies(self):
            return [BuiltinModel(name="probe")]

    model = PretrainedModel(name="small", is_pretrained=True)
    policy = af.learn(*create_points(), transforms=[jitter_second], model=model, epochs=1)
    step_counts = {trial["stage"]: trial["steps"] for trial in policy.notes["trials"]}
    # Screening takes 40% of 200 epochs on 80 items in batches of 64. One epoch is under the minimum of 40 steps.
    assert step_counts == {"screening": 100, "confirmation": 40}
    assert "screened on the model probe, and chosen on small" in policy.notes["summary"]


def test_a_pretrained_model_is_searched_where_a_proxy_from_scratch_learns_nothing():
    class BlindProxy(BuiltinModel):
        def create_encoder(self, dataset):
            return lambda batch: 0 * dataset.encode(batch)

    class PretrainedModel(BuiltinModel):
        def get_proxies(self):
            return [BlindProxy(name="probe")]

    model = PretrainedModel(name="small", is_pretrained=True)
    policy = af.learn(*create_points(), transforms=[jitter_second], model=model, steps=30)
    assert "screened on the model small, and chosen on it" in policy.notes["summary"]


def test_no_group_is_divided_by_an_inner_split():
    X, y = create_points()
    groups = np.arange(len(X)) // 6
    group_by_value = dict(zip(X[:, 0], groups, strict=True))
    shared_groups = []

    def record_groups(augment, X_train, y_train, X_test, y_test):
        train_groups, test_groups = ({group_by_value[value] for value in part[:, 0]} for part in (X_train, X_test))
        shared_groups.append(train_groups & test_groups)
        return len(test_groups)

    af.learn(X, y, transforms=[jitter_second], groups=groups, steps=30, train_and_score=record_groups)
    assert len(shared_groups) > 3
    assert not any(shared_groups)


@pytest.mark.parametrize("has_labels", [False, True])
def test_without_informative_labels_the_policy_is_conservative(has_labels):
    rng = np.random.default_rng(0)
    X = np.cumsum(rng.normal(size=(60, 64)), axis=1)
    policy = af.learn(X, rng.integers(2, size=60) if has_labels else None, transforms=af.signal.preset(), steps=15)
    assert policy.frequencies()["reverse"] == policy.frequencies()["flip-sign"] == 0
    assert any(policy.frequencies().values())
    assert "conservative" in policy.notes["summary"]
    assert policy.notes["evidence"] is None


def test_a_transform_that_was_left_out_or_excluded_does_not_come_back():
    transforms = [*MILD_TRANSFORMS, af.image.FlipVertical()]
    policy = af.learn(*create_bar_images(30), transforms=transforms, exclude=["rotate*"], steps=3)
    assert policy.names == ["zoom1.15", "contrast0.75", "flip-vertical"]
    assert policy.mixing is None


def test_a_policy_can_be_conditioned_on_features():
    X = np.random.default_rng(0).normal(np.repeat([[-9, 3], [-9, -3], [9, 3], [9, -3]], 100, axis=0), 0.7)
    y = np.repeat(["left", "left", "high", "low"], 100)

    def count_changed(augment, X_train, y_train, X_test, y_test):
        return np.mean(augment(X_train, y_train, 0) != X_train)

    mirror = af.transform(lambda point: point * [1, -1], name="mirror")
    policy = af.learn(X, y, transforms=[mirror], steps=60, condition="features", train_and_score=count_changed)
    is_mirrored = policy.apply_batch(X, seed=0)[:, 1] != X[:, 1]
    assert is_mirrored[:200].mean() > 0.25
    assert not is_mirrored[200:].any()


def test_the_columns_that_decide_the_label_are_never_changed():
    rng = np.random.default_rng(1)
    columns = {"sport": ["run", "swim"], "sex": ["f", "m"], "city": list("abcde"), "age": range(18, 70)}
    frame = pd.DataFrame({name: rng.choice(values, 300) for name, values in columns.items()})

    def get_gear(rows):
        return np.where(rows["sport"] == "run", "shoes", np.where(rows["sex"] == "f", "suit", "trunks"))

    policy = af.learn(frame, get_gear(frame), steps=40)
    assert np.array_equal(get_gear(policy.apply_batch(frame, get_gear(frame), seed=0)), get_gear(frame))
    assert policy.notes["reasons"]["swap sport"]["verdict"] == "dropped"
    assert policy.notes["reasons"]["swap city"]["confidence_drop"] < 0.05


def test_a_transform_that_changes_one_of_several_regression_targets_is_dropped():
    X = np.random.default_rng(0).normal(size=(150, 6))
    negate_first = af.transform(lambda point: point * [-1, 1, 1, 1, 1, 1], name="negate first")
    negate_last = af.transform(lambda point: point * [1, 1, 1, 1, 1, -1], name="negate last")
    policy = af.learn(X, X[:, :5] * 3, transforms=[negate_first, negate_last], task="regression", steps=60)
    assert policy.notes["reasons"]["negate first"]["reason"] == "changes or hides the target"
    assert policy.notes["reasons"]["negate last"]["confidence_drop"] < 0.1


def test_regression_targets_that_teach_nothing_get_no_transform():
    X, _ = create_points()
    policy = af.learn(X, np.random.default_rng(1).normal(size=len(X)), transforms=[jitter_second], steps=5)
    assert policy.frequencies() == {"jitter_second": 0}


def test_a_checkpoint_reuses_finished_trainings_but_not_those_of_other_data(tmp_path, monkeypatch):
    X, y = create_points()
    settings = {"transforms": [jitter_second], "steps": 15, "checkpoint": tmp_path}
    first_policy = af.learn(X, y, **settings)
    monkeypatch.setattr(evaluator, "train_model", lambda *arguments, **keywords: 1 / 0)
    assert af.learn(X, y, **settings).notes["trials"] == first_policy.notes["trials"] != []
    with pytest.raises(ZeroDivisionError):
        af.learn(X + 1, y, **settings)


def test_an_interrupt_returns_the_best_evaluated_candidate():
    scores = []

    def score_then_interrupt(augment, X_train, y_train, X_test, y_test):
        if len(scores) == 3:
            raise KeyboardInterrupt
        scores.append(np.mean(augment(X_train, y_train, 0) != X_train))
        return scores[-1]

    policy = af.learn(*create_points(), transforms=[jitter_second], steps=30, train_and_score=score_then_interrupt)
    assert policy.notes["interrupted"]
    assert policy.notes["chosen"] == policy.notes["trials"][np.argmax(scores)]["candidate"]


def test_a_users_search_method_is_accepted():
    class UniformSearch(PolicySearch):
        def find_policy(self, problem):
            return SearchResult(af.Policy.uniform(problem.transforms, 2), {"summary": "Two uniform steps."})

    policy = af.learn(*create_points(), transforms=[jitter_second], method=UniformSearch())
    assert policy.steps_by_transform() == {"jitter_second": 2}


@pytest.mark.parametrize(
    ("X", "y", "keywords", "message"),
    [
        (np.zeros((0, 8, 8), np.uint8), None, {}, "X is empty"),
        (np.full((4, 8, 8), np.nan), None, {}, "NaN"),
        (np.zeros((4, 8, 8)), [0, 1], {}, "4 items but 2"),
        (np.zeros((4, 8, 8)), None, {"length": 3}, "not of auto"),
        (np.zeros((4, 8, 8)), None, {"seconds": -1}, "positive"),
        (np.zeros((4, 8, 8)), None, {"exclude": ["flip-vertcal"]}, "matches no transform"),
        (np.zeros((4, 8, 8)), None, {"seed": -1}, "seed must be"),
        (np.zeros((4, 8, 8)), None, {"steps": 2.5}, "steps must be"),
        (np.zeros((4, 8, 8)), None, {"model": "smal"}, "smal"),
    ],
)
def test_bad_input_names_its_cause(X, y, keywords, message):
    with pytest.raises(af.AugfitError, match=message):
        af.learn(X, y, **keywords)
