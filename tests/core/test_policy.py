import inspect
import pickle
from collections import Counter

import numpy as np
import pytest
import torch

import augfit as af
from augfit.core.keyed_rng import item_keys
from augfit.core.samplers import StagewiseSampler
from augfit.search.tanda.generators import RecurrentGenerator
from tests.core.helpers import create_appenders


@af.transform
def darken(image, rng):
    return (image * rng.uniform(0.7, 0.9)).astype(image.dtype)


def test_a_keyed_draw_is_independent_of_the_batch(photos):
    policy = af.Policy.uniform([*af.image.preset("wide")[::6], darken], 5)
    expected = policy.apply_batch(photos, seed=3, epoch=2)
    np.testing.assert_array_equal(policy.apply_batch(photos[5:], seed=3, epoch=2, indices=[5, 6, 7]), expected[5:])
    for index, photo in enumerate(photos):
        np.testing.assert_array_equal(policy(photo, key=(3, 2, index)), expected[index])
        np.testing.assert_array_equal(policy.replay(photo, policy.trace(photo, key=(3, 2, index))), expected[index])
    assert not np.array_equal(policy.apply_batch(photos, seed=3, epoch=3), expected)


def test_unkeyed_calls_do_not_repeat_even_in_a_copy(photos):
    policy = af.Policy.uniform(af.image.preset("wide"), 8)
    policy(photos[0])
    policies = [policy, pickle.loads(pickle.dumps(policy))]
    assert len({member(photos[0]).tobytes() for member in policies for _ in range(40)}) == 80


def test_reported_probabilities_and_counts_match_the_draws():
    appenders = create_appenders("abc")
    stagewise = af.Policy(appenders, StagewiseSampler([[0, 1], [2], [2]], np.array([[0.1, 0.3, 0.4]]), []))
    policy = stagewise.then(af.Policy.uniform(appenders[1:], 2))
    outputs = policy.apply_batch([""] * 2000, seed=0)
    counts = Counter("".join(outputs))
    assert policy.steps_by_transform() == pytest.approx({name: counts[name] / 2000 for name in "abc"}, abs=0.06)
    assert policy.frequencies() == pytest.approx({name: counts[name] / counts.total() for name in "abc"}, abs=0.02)
    observed = {name: np.mean([name in output for output in outputs]) for name in "abc"}
    assert policy.get_probabilities() == pytest.approx(observed, abs=0.03)


@pytest.mark.parametrize("cell", ["lstm", "gru"])
def test_the_numpy_sampler_draws_with_the_probabilities_of_the_torch_generator(cell):
    torch.manual_seed(0)
    generator = RecurrentGenerator(3, 2, cell, bound=2)
    for weight in generator.parameters():
        torch.nn.init.normal_(weight, std=0.6)
    pairs = torch.cartesian_prod(torch.arange(3), torch.arange(3))
    expected = generator(pairs).gather(2, pairs[..., None]).sum((1, 2)).exp().detach().numpy()
    steps = generator.to_sampler().draw(item_keys(0, 0, np.arange(40_000))).steps
    assert np.bincount(steps @ [3, 1], minlength=9) / len(steps) == pytest.approx(expected, abs=0.01)


def test_each_prefix_equals_the_truncated_draw(photos):
    policy = af.Policy.uniform([af.image.Rotate(10), af.image.Zoom(1.2), darken], 4)
    dispatcher = policy.get_dispatcher(photos)
    draw = policy.sampler.draw(item_keys(0, 0, np.arange(len(photos))))
    prefixes = list(dispatcher.iterate_prefixes(photos, draw))
    for length in range(1, 5):
        expected = dispatcher.apply(photos, draw.mask_steps(np.arange(4) < length))
        np.testing.assert_array_equal(prefixes[length - 1], expected)


def test_public_signatures_can_be_inspected():
    assert "dataset" in inspect.signature(af.Policy.basic().wrap).parameters
