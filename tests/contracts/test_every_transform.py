"""What every transform of every preset must do."""

import pickle

import augfit as af
from tests.contracts.cases import select_items, to_nested_lists


def get_inputs(case):
    """Some text transforms act only around spans."""
    return select_items(
        case.annotated_items if isinstance(case.X, list) and case.annotated_items else case.X, slice(12)
    )


def test_each_transform_changes_a_copy_as_its_key_determines(case, subtests):
    X = get_inputs(case)
    original = to_nested_lists(X)
    for transform in case.transforms:
        with subtests.test(transform.name):
            policy = af.Policy.uniform([transform], length=1)
            result = policy.apply_batch(X, seed=3)
            assert type(result) is type(X)
            outputs = to_nested_lists(result)
            assert outputs != original
            assert to_nested_lists(policy(select_items(X, 5), key=(3, 0, 5))) == outputs[5]
    assert to_nested_lists(X) == original


def test_each_transform_survives_saving_and_pickling(case, subtests, tmp_path):
    item = select_items(get_inputs(case), 0)
    policy = af.Policy.uniform(case.transforms)
    policy.save(tmp_path / "policy.json")
    copies = af.load(tmp_path / "policy.json", case.user_transforms), pickle.loads(pickle.dumps(policy))
    for name in policy.names:
        with subtests.test(name):
            expected = to_nested_lists(policy.replay(item, [(name, 7)]))
            assert [to_nested_lists(copy.replay(item, [(name, 7)])) for copy in copies] == [expected, expected]
