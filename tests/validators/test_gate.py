import numpy as np
import pytest

import augfit as af


def test_copies_that_cross_into_another_class_are_redrawn_or_relabeled():
    y = np.repeat(["left", "right"], 200)
    X = np.random.default_rng(0).normal(np.where(y == "left", -6, 6)[:, None] * [1, 0])
    policy = af.Policy.uniform([af.transform(np.negative), af.transform(lambda point: point + 0.1, name="shift")], 1)
    gate = af.Gate(policy, X, y)
    copies = gate.apply_batch(X, y, seed=0)
    assert np.array_equal(copies[:, 0] < 0, y == "left")
    assert (copies != X).any(axis=1).mean() == pytest.approx(1 - 0.5**3, abs=0.06)
    copies, labels = gate.apply_batch(X, y, seed=0, return_labels=True)
    assert np.array_equal(copies[:, 0] < 0, labels == "left")
    assert (labels != y).mean() > 0.2
