"""What a policy must do in every modality."""

import numpy as np
import pytest

import augfit as af
from tests.contracts.cases import LABELS, select_items, to_nested_lists


def test_a_keyed_draw_is_independent_of_the_batch(case):
    policy = af.Policy.uniform(case.transforms, length=4)
    expected = to_nested_lists(policy.apply_batch(case.X, LABELS, seed=7, epoch=2))
    part = policy.apply_batch(select_items(case.X, slice(10, 20)), seed=7, epoch=2, indices=np.arange(10, 20))
    assert to_nested_lists(part) == expected[10:20]
    assert to_nested_lists(policy.apply_batch(case.X, LABELS, seed=7, epoch=3)) != expected
    item = select_items(case.X, 11)
    assert to_nested_lists(policy.replay(item, policy.trace(item, key=(7, 2, 11)))) == expected[11]


def test_unkeyed_calls_differ_and_an_empty_batch_is_accepted(case):
    policy = af.Policy.uniform(case.transforms, length=4)
    assert len({repr(to_nested_lists(policy(select_items(case.X, 0)))) for _ in range(20)}) > 5
    assert len(policy.apply_batch(select_items(case.X, slice(0)))) == 0


@pytest.mark.parametrize("batched", [False, True])
def test_a_function_gets_the_users_type_and_may_return_none(case, batched):
    arguments = []
    function = (lambda items: [arguments.append(item) for item in items]) if batched else arguments.append
    policy = af.Policy.uniform([af.transform(function, name="record", batched=batched)], length=1)
    assert to_nested_lists(policy.apply_batch(case.X)) == to_nested_lists(case.X) == to_nested_lists(arguments)
    assert {type(item) for item in arguments} == {type(select_items(case.X, 0))}


def test_a_cached_function_is_called_once_for_each_variant(case):
    arguments = []
    policy = af.Policy.uniform([af.transform(arguments.append, name="record", variants=2)], length=1)
    for seed in range(12):
        policy.apply_batch(select_items(case.X, slice(3)), seed=seed)
    assert len(arguments) == 6


def test_a_function_that_raises_is_named_with_its_item(case):
    policy = af.Policy.uniform([af.transform(lambda item: 1 / 0, name="divide")], length=1)
    with pytest.raises(af.TransformError, match=r"divide.*item 31"):
        policy.apply_batch(select_items(case.X, slice(1)), seed=0, indices=[31])


@pytest.mark.parametrize("method", ["mean-field", "lstm"])
def test_a_generator_is_learned_reproducibly(case, method):
    keywords = {"transforms": case.transforms[::20], "method": method, "steps": 2, "length": 2, "items": 4}
    first, second = (af.learn(case.X, LABELS, **keywords, **case.keywords) for _ in range(2))
    assert first.sampler.to_json(first.names) == second.sampler.to_json(second.names)
