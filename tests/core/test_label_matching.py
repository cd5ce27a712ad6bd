import numpy as np
import pandas as pd
import pytest
import torch

import augfit as af
from tests.core.helpers import create_class_policy

pytestmark = pytest.mark.filterwarnings("error")


def apply_to_labels(policy, labels):
    return policy.apply_batch([""] * len(labels), labels, seed=0)


def test_any_scalar_type_selects_its_class():
    policy = create_class_policy([8, 2])
    labels = (8, 8.0, np.int64(8), torch.tensor(8), "8", 2, None, -1)
    assert [policy("", label) for label in labels] == ["a!"] * 5 + ["b!", "!", "!"]


def test_class_names_map_indices_in_any_order_and_survive_saving(tmp_path):
    policy = create_class_policy(["cat", "dog", "owl"]).with_class_names(["owl", "cat"])
    policy.save(tmp_path / "policy.json")
    loaded = af.load(tmp_path / "policy.json", policy.transforms)
    assert apply_to_labels(loaded, [0, 1]) == ["c!", "a!"]
    assert apply_to_labels(loaded, ["dog"]) == ["b!"]
    assert loaded.frequencies(0) == loaded.frequencies("owl")


def test_integers_without_names_select_no_named_class():
    with pytest.warns(UserWarning, match="with_class_names"):
        assert apply_to_labels(create_class_policy(["cat", "dog"]), [0, 1]) == ["!", "!"]


def test_a_numeral_matches_an_integer_only_where_value_and_sorted_index_agree():
    policy = create_class_policy(["0", "1", "10", "2"])
    assert apply_to_labels(policy, [0, 1]) == ["a!", "b!"]
    with pytest.warns(UserWarning, match="not for the labels 2"):
        assert apply_to_labels(policy, [2]) == ["!"]
    assert apply_to_labels(policy.with_class_names(["0", "1", "10", "2"]), [2, 3]) == ["c!", "d!"]


@pytest.mark.parametrize("names", [["cat", "dog", "owl"], ["1", "2", "3"]])
def test_a_policy_learned_on_indices_keeps_reading_them(names):
    policy = create_class_policy([0, 1, 2]).with_class_names(names)
    assert apply_to_labels(policy, [0, 1, 2]) == ["a!", "b!", "c!"]


def test_named_learned_classes_follow_another_numbering():
    policy = create_class_policy([0, 1]).name_learned_classes(["cat", "dog"])
    assert apply_to_labels(policy, [0, 1]) == ["a!", "b!"]
    assert apply_to_labels(policy.with_class_names(["dog", "cat"]), [0, 1]) == ["b!", "a!"]


def test_renumbered_classes_get_only_shared_rules():
    policy = create_class_policy([1, 2, 3])
    with pytest.warns(UserWarning, match="renumbered"):
        assert apply_to_labels(policy, [0, 1, 2]) == ["!"] * 3
    assert apply_to_labels(policy.with_class_names([1, 2, 3]), [0, 1, 2]) == ["a!", "b!", "c!"]


def test_an_index_past_the_class_names_is_a_renumbering():
    with pytest.warns(UserWarning, match="renumbered"):
        assert (
            apply_to_labels(create_class_policy(["cat", "dog"]).with_class_names(["cat", "dog"]), [1, 2]) == ["!"] * 2
        )


def test_an_additional_class_leaves_the_known_ones_their_rules():
    with pytest.warns(UserWarning, match="not for the labels 2"):
        assert apply_to_labels(create_class_policy([0, 1]), [0, 1, 2]) == ["a!", "b!", "!"]


def test_a_function_gets_the_label_as_it_was_passed():
    appender = af.Policy.uniform([lambda text, label: f"{text}{label}"], 1)
    policy = create_class_policy(["cat", "dog"]).with_class_names(["dog", "cat"]).then(appender)
    assert apply_to_labels(policy, [0, 1]) == ["b!0", "a!1"]


@pytest.mark.parametrize("dtype", ["str", "object", "category"])
def test_a_series_is_read_by_position_and_keeps_its_index(dtype):
    texts = pd.Series(["x", "y"], index=[1, 0], name="text", dtype=dtype)
    result = create_class_policy(["cat", "dog"]).apply_batch(texts, pd.Series(["cat", "dog"], index=[1, 0]), seed=0)
    assert (result.tolist(), result.index.tolist(), result.name) == (["xa!", "yb!"], [1, 0], "text")
