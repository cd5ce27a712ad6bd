import numpy as np

import augfit as af

LABELS = np.arange(200) % 2
POINTS = np.random.default_rng(0).normal(np.column_stack([4.0 * LABELS, 0 * LABELS]), 0.5)
SETTINGS = {
    "transforms": [
        af.transform(lambda point: point + 0.01, name="small shift"),
        af.transform(lambda point: point + np.array([4, 0]), name="shift to the other class"),
    ],
    "method": "mean-field",
    "steps": 60,
    "items": 6,
    "epochs": 20,
    "clean_epochs": 0,
}


def test_select_returns_the_generator_that_learned():
    policy = af.select(POINTS, LABELS, grid={"generator_rate": [1e-6, 0.3]}, length=4, **SETTINGS)
    assert policy.frequencies()["small shift"] > 0.9
    assert len(policy.notes["selection"]) == 2


def test_calibrate_length_scores_a_generator_above_uniform_steps():
    accuracies = af.calibrate_length(POINTS, LABELS, lengths=[4], generator_rate=0.3, **SETTINGS)
    assert accuracies["mean-field"][4] > accuracies["uniform"][4] + 0.2
