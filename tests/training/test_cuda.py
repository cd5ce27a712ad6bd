import numpy as np
import pytest
import torch

import augfit as af

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

KEYWORD_SETS = [
    {},
    {"model": "cnn4"},
    {"optimizer": "adam"},
    {"optimizer": "sgd", "regularization": 0.1, "self_training": 1},
]


@pytest.mark.parametrize("keywords", KEYWORD_SETS, ids=str)
def test_a_seed_repeats_a_training(digits, keywords):
    X, y = digits

    def predict_probabilities():
        return af.train(X[:200], y[:200], pad_and_crop=True, unlabeled=X, epochs=20, **keywords).predict_proba(X)

    first = predict_probabilities()
    assert np.array_equal(first, predict_probabilities())
    assert (first.argmax(1) == y).mean() > 0.5


@pytest.mark.parametrize("method", ["auto", "mean-field", "lstm"])
@pytest.mark.parametrize("padding", [0, 12])
def test_a_seed_repeats_a_policy(digits, method, padding):
    X, y = np.pad(digits[0][:150], [(0, 0), (padding, padding), (padding, padding)]), digits[1][:150]
    first, second = (af.learn(X, y, method=method, steps=30, size=40, device="cuda") for _ in range(2))
    assert first.frequencies() == second.frequencies()


def test_texts_and_signals_train():
    labels = np.arange(80) % 2
    texts = [f"a {'good' if label else 'poor'} film{' indeed' * (index % 5)}" for index, label in enumerate(labels)]
    waves = np.sin(np.outer(1 + labels, np.arange(200) / 5) + np.arange(80)[:, None]).astype(np.float32)
    for X, policy in ((texts, None), (waves, af.Policy.uniform(af.signal.preset(), 0))):
        assert np.array_equal(af.train(X, labels, policy, epochs=60).predict(X), labels)
