"""Every entry point, for every modality and form of input. The plain form is the reference for the others."""

import functools
import html
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsClassifier

import augfit as af
from tests.contracts.cases import CASE_FACTORIES, ITEM_COUNT, LABELS, get_case, select_items, to_nested_lists

LABELED_COUNT = 32
CLASS_NAMES = np.array(["no", "yes"])[LABELS]
SHUFFLED_INDEX = np.random.default_rng(0).permutation(LABELED_COUNT)
CELLS = [
    (modality_name, form)
    for modality_name in CASE_FACTORIES
    for form in ("plain", "annotated", "series", "unlabeled", "then")
    if form != "annotated" or modality_name in ("image", "text")
]

pytestmark = pytest.mark.parametrize(("modality_name", "form"), CELLS)


@dataclass(frozen=True)
class Inputs:
    X: object
    y: object
    test_items: object
    keywords: dict = field(default_factory=dict)


def create_inputs(modality_name, form):
    case = get_case(modality_name)
    items = case.annotated_items if form == "annotated" else case.X
    X, y = select_items(items, slice(LABELED_COUNT)), CLASS_NAMES[:LABELED_COUNT]
    test_items = select_items(items, slice(LABELED_COUNT, ITEM_COUNT))
    if form == "series":
        X = X.set_axis(SHUFFLED_INDEX) if modality_name == "table" else pd.Series(list(X), SHUFFLED_INDEX)
        y = pd.Series(y, SHUFFLED_INDEX)
    return Inputs(X, y, test_items, case.keywords | ({"unlabeled": test_items} if form == "unlabeled" else {}))


def create_policy(modality_name, form):
    policy = af.Policy.uniform(get_case(modality_name).mild_transforms, length=1)
    return learn_policy(modality_name, "plain").then(policy) if form == "then" else policy


@functools.cache
def learn_policy(modality_name, form):
    inputs = create_inputs(modality_name, form)
    transforms = get_case(modality_name).mild_transforms
    if form == "then":  # The transforms of a combined policy are a valid search space.
        transforms = create_policy(modality_name, form).transforms
    return af.learn(inputs.X, inputs.y, transforms=transforms, steps=2, **inputs.keywords)


def test_learn(modality_name, form, tmp_path):
    learn_policy(modality_name, form).save(tmp_path / "policy.json")
    policy = af.load(tmp_path / "policy.json", get_case(modality_name).user_transforms)
    assert policy.provenance.class_names == ("no", "yes")
    reference = learn_policy(modality_name, "plain")
    assert policy.provenance.was_trained_on(reference.provenance.training_fingerprints).all()
    if form == "unlabeled":
        assert len(policy.provenance.training_fingerprints) > len(reference.provenance.training_fingerprints)
    if form == "series":
        assert policy.notes["trials"] == reference.notes["trials"]


def test_apply(modality_name, form):
    inputs, policy = create_inputs(modality_name, form), create_policy(modality_name, form)
    original = to_nested_lists(inputs.X)
    result = policy.apply_batch(inputs.X, inputs.y, seed=1)
    assert type(result) is type(inputs.X)
    assert to_nested_lists(inputs.X) == original != to_nested_lists(result)
    expected = [policy(select_items(inputs.X, index), CLASS_NAMES[index], key=(1, 0, index)) for index in range(4)]
    assert to_nested_lists(result)[:4] == to_nested_lists(expected)


def test_wrap(modality_name, form):
    inputs, policy = create_inputs(modality_name, form), create_policy(modality_name, form)
    samples = [(select_items(inputs.X, index), CLASS_NAMES[index]) for index in range(4)]
    dataset = policy.wrap(pd.Series(samples, [3, 2, 1, 0]) if form == "series" else samples, seed=1)
    dataset.set_epoch(2)
    for index, (item, label) in enumerate(samples):
        assert dataset[index][1] == label
        assert to_nested_lists(dataset[index][0]) == to_nested_lists(policy(item, label, key=(1, 2, index)))


@functools.cache
def compare_policy(modality_name, form):
    inputs = create_inputs(modality_name, form)
    model_keywords = {"epochs": 1} if form == "unlabeled" else {"model": KNeighborsClassifier(1)}
    keywords = inputs.keywords | model_keywords
    if modality_name == "table":
        keywords = {"model": KNeighborsClassifier(1)}
    policies = {"mine": create_policy(modality_name, form)}
    return af.compare(inputs.X, inputs.y, policies, baselines=["none"], folds=2, **keywords)


def test_compare(modality_name, form):
    result = compare_policy(modality_name, form)
    assert set(result.rows) == {"mine", "none"}
    assert ("learned again" in str(result)) == (form == "then")
    if form in ("annotated", "series", "then"):
        assert result.rows["none"].score == compare_policy(modality_name, "plain").rows["none"].score


@functools.cache
def predict_probabilities(modality_name, form):
    inputs = create_inputs(modality_name, form)
    model = af.train(inputs.X, inputs.y, create_policy(modality_name, form), epochs=2, **inputs.keywords)
    assert list(model.classes) == ["no", "yes"]
    return model.predict_proba(inputs.test_items)


def test_train(modality_name, form):
    probabilities = predict_probabilities(modality_name, form)
    assert probabilities.sum(1) == pytest.approx(np.ones(ITEM_COUNT - LABELED_COUNT), abs=1e-5)
    if form == "series":
        np.testing.assert_array_equal(probabilities, predict_probabilities(modality_name, "plain"))


def test_explain(modality_name, form):
    inputs, policy = create_inputs(modality_name, form), create_policy(modality_name, form)
    page = af.explain(policy, inputs.X, inputs.y)
    rows = next(section.blocks for section in page.sections if section.heading == "Originals and copies")
    assert sorted(row.title for row in rows) == ["no"] * 3 + ["yes"] * 3
    assert html.escape(policy.names[0]) in page.html()
