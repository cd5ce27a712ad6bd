import numpy as np
import pytest
import torch

import augfit as af
from augfit.search.tanda import diagnostics, policy_gradient
from augfit.search.tanda.trainer import AdversarialTrainer


def sample_unit_ball(count, seed=0):
    rng = np.random.default_rng(seed)
    angles = rng.uniform(0, 2 * np.pi, count)
    return np.sqrt(rng.random((count, 1))) * np.stack([np.cos(angles), np.sin(angles)], 1)


def is_in_unit_ball(point):
    return float(point @ point < 1)


def create_shifts(lengths, prefix, decay=0):
    angles = np.linspace(0, 2 * np.pi, len(lengths), endpoint=False)
    vectors = np.array(lengths)[:, None] * np.stack([np.cos(angles), np.sin(angles)], 1)

    def create_shift(vector):
        return lambda point: point + vector * np.exp(-decay * max(0, np.hypot(*point) - 1))

    return [af.transform(create_shift(vector), name=f"{prefix}{index}") for index, vector in enumerate(vectors)]


GOOD_AND_BAD = create_shifts([0.05] * 4, "good") + create_shifts([1.5] * 4, "bad")
SMALL_BATCHES = {"length": 3, "items": 12, "sequences": 3}


def get_bad_frequency(policy):
    return sum(frequency for name, frequency in policy.frequencies().items() if name.startswith("bad"))


@pytest.mark.parametrize(
    "settings",
    [
        {"method": "mean-field", "discriminator": is_in_unit_ball},
        {"method": "mean-field", "distance": "features", "split": True},
        {"method": "mean-field", "discriminator": is_in_unit_ball, "optimizer": "sgd", "generator_rate": 0.5},
        {"method": "lstm", "cell": "gru", "discriminator": is_in_unit_ball},
    ],
)
def test_good_versus_bad_is_solved(settings):
    policy = af.learn(sample_unit_ball(300), transforms=GOOD_AND_BAD, steps=120, **SMALL_BATCHES, **settings)
    assert get_bad_frequency(policy) < 0.05
    assert policy.notes["history"][-1]["loss"] < policy.notes["history"][-1]["random_loss"]


def test_on_lossy_transforms_the_lstm_keeps_more_points_in_the_ball():
    inside = {}
    for method in ("mean-field", "lstm"):
        settings = {
            "method": method,
            "discriminator": is_in_unit_ball,
            "length": 6,
            "items": 12,
            "sequences": 3,
            "discount": 0.9,
        }
        policy = af.learn(
            sample_unit_ball(300), transforms=create_shifts([0.3] * 4, "step", decay=5), steps=150, **settings
        )
        inside[method] = np.mean(list(map(is_in_unit_ball, policy.apply_batch(sample_unit_ball(1000, seed=1), seed=0))))
    assert inside["lstm"] > inside["mean-field"] + 0.15


def test_a_convolutional_discriminator_drops_destructive_transforms(digits):
    bad = [af.transform(lambda x: 255 - x, name="bad invert"), af.transform(lambda x: x // 50, name="bad black")]
    transforms = [*af.image.preset("mnist")[:8], *bad]
    assert (
        get_bad_frequency(af.learn(digits[0], transforms=transforms, method="mean-field", steps=80, **SMALL_BATCHES))
        < 0.03
    )


def test_objects_are_learned_through_features_and_the_users_own_module():
    words = ["a" * length for length in range(3, 9)] * 5
    transforms = [af.transform(lambda word: word + "a", name="good"), af.transform(str.upper, name="bad")]
    module = torch.nn.Linear(1, 1)
    before = module.weight.clone()
    settings = {"features": lambda word: [10.0 * (word != word.lower())], "discriminator": module}
    policy = af.learn(
        words,
        transforms=transforms,
        method="mean-field",
        steps=150,
        discriminator_rate=0.05,
        diversity=0,
        **SMALL_BATCHES,
        **settings,
    )
    assert get_bad_frequency(policy) < 0.05
    assert torch.equal(module.weight, before)


def interrupt_after(monkeypatch, updates):
    update, calls = AdversarialTrainer._update_networks, iter(range(10**6))

    def update_or_interrupt(self, progress):
        if next(calls) == updates:
            raise KeyboardInterrupt
        update(self, progress)

    monkeypatch.setattr(AdversarialTrainer, "_update_networks", update_or_interrupt)
    return calls


def test_ctrl_c_keeps_a_policy_and_a_checkpoint_resumes_to_the_same_result(monkeypatch, tmp_path):
    settings = {"transforms": GOOD_AND_BAD, "method": "lstm", "steps": 60, **SMALL_BATCHES}
    uninterrupted = af.learn(sample_unit_ball(100), **settings)
    calls = interrupt_after(monkeypatch, 45)
    partial = af.learn(sample_unit_ball(100), checkpoint=tmp_path, **settings)
    assert partial.notes["interrupted"]
    assert get_bad_frequency(partial) < 0.4
    resumed = af.learn(sample_unit_ball(100), checkpoint=tmp_path, **settings)
    assert next(calls) < 46 + 20
    assert (
        resumed.frequencies()
        == uninterrupted.frequencies()
        != af.learn(sample_unit_ball(100), seed=1, **settings).frequencies()
    )


def test_advantages_are_discounted_future_rewards_less_the_batch_mean():
    scores = torch.tensor([[0.0, 1, 3], [0, -1, -1]])
    # Rewards are (1, 2) and (-1, 0), so returns are (2, 2) and (-1, 0), with means (0.5, 1).
    assert policy_gradient.compute_advantages(scores, 0.5).tolist() == [[1.5, 1], [-1.5, -1]]


def test_diagnostics_match_a_hand_calculation():
    steps = np.array([[0, 0, 1], [0, 1, 2]])
    assert diagnostics.compute_jaccard_distance(steps) == pytest.approx(1 - 2 / 4)
    assert diagnostics.compute_unique_ngram_ratio(steps, transform_count=3, n=2) == pytest.approx(3 / 4)


@pytest.mark.parametrize(("shape", "expected_shape"), [((300, 400, 3), (300, 400, 3)), ((1024, 2048), (256, 512))])
def test_a_users_function_sees_the_items_own_form_unless_it_is_huge(shape, expected_shape):
    formats = set()
    spy = af.transform(lambda image: formats.add((image.shape, image.dtype.name)), name="spy")
    af.learn(np.zeros((2, *shape), np.uint16), transforms=[spy], method="mean-field", steps=1, length=1, items=1)
    assert formats == {(expected_shape, "uint16")}
