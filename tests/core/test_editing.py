import numpy as np
import pytest

import augfit as af
from augfit.core.keyed_rng import item_keys
from augfit.core.mixing import MixingConfig
from tests.compatibility.test_version_1_policies import load_fixture
from tests.core.helpers import create_appenders, mark_as_learned


def create_policy(degrees=20):
    transforms = [af.image.FlipHorizontal(), af.image.FlipVertical(), af.image.Rotate(degrees), af.image.Zoom(1.44)]
    return af.Policy.uniform(transforms, 3)


@pytest.mark.parametrize("stem", ["image_lstm", "image_class_names", "image_clusters", "image_learned"])
def test_exclusion_removes_the_steps_and_leaves_every_other_draw(stem, photos, tmp_path):
    policy = load_fixture(stem)
    excluded_name = max(policy.frequencies(), key=policy.frequencies().get)
    policy.exclude(excluded_name).save(tmp_path / "policy.json")
    edited = af.load(tmp_path / "policy.json")
    label = "cat" if stem == "image_class_names" else 0
    traces = [policy.trace(photos[0], label, key=key) for key in range(30)]
    assert any(step.name == excluded_name for trace in traces for step in trace)
    for key, trace in enumerate(traces):
        assert edited.trace(photos[0], label, key=key) == [step for step in trace if step.name != excluded_name]


@pytest.mark.parametrize(
    ("patterns", "expected_names"),
    [
        (["flip-*"], ["rotate+20", "zoom1.44"]),
        (["rotate", ["zoom1.44", "flip-vertical"]], ["flip-horizontal"]),
        (["*"], []),
    ],
)
def test_patterns_are_names_families_or_globs(patterns, expected_names, photos):
    edited = create_policy().exclude(*patterns)
    assert edited.names == expected_names
    assert edited.apply_batch(photos).shape == photos.shape


def test_exclusion_keeps_the_probabilities_of_the_other_transforms():
    assert create_policy().exclude("flip-*").steps_by_transform() == {"rotate+20": 0.75, "zoom1.44": 0.75}


def test_an_unmatched_pattern_is_an_error_with_a_suggestion():
    with pytest.raises(af.AugfitError, match=r"'flip-verticle'.*flip-vertical"):
        create_policy().exclude("flip-verticle")


def test_mixing_methods_can_be_excluded():
    policy = create_policy().with_mixing(MixingConfig(0.5, 0.2, 1))
    assert policy.exclude("cutmix").mixing == MixingConfig(0.5, 0.2, 0)
    assert policy.exclude("cutmix", "mixup").mixing is None


def test_magnitudes_scale_about_their_neutral_values(photos):
    assert create_policy().scale_magnitude(0.5).names[2:] == ["rotate+10", "zoom1.2"]
    assert create_policy((-20, 10)).scale_magnitude(100).names[2] == "rotate-360..+360"
    opposite_steps = af.Policy.uniform([af.image.Rotate(20), af.image.Rotate(-20), af.image.Contrast(0)], 3)
    np.testing.assert_array_equal(opposite_steps.scale_magnitude(0).apply_batch(photos), photos)


def test_a_range_is_uniform_and_a_range_of_factors_log_uniform():
    keys = item_keys(0, 0, np.arange(4000))
    quartiles = [0.25, 0.5, 0.75]
    assert np.quantile(af.image.Rotate((-20, 20)).sample_magnitudes(keys), quartiles) == pytest.approx(
        [-10, 0, 10], abs=1
    )
    assert np.quantile(af.image.Zoom((0.25, 4)).sample_magnitudes(keys), quartiles) == pytest.approx(
        [0.5, 1, 2], rel=0.08
    )


@pytest.mark.parametrize("magnitude", [(5, -5), (0, 999), (1, 2, 3), "5", float("nan"), None])
def test_an_invalid_magnitude_is_refused(magnitude):
    with pytest.raises(af.AugfitError, match="rotate needs a magnitude"):
        af.image.Rotate(magnitude)


@pytest.mark.parametrize(
    "edit", [lambda p: p.exclude("rotate"), lambda p: p.scale_magnitude(0.5), lambda p: p.then(af.Policy.basic())]
)
def test_an_edit_removes_the_evidence_and_keeps_the_fingerprints(edit):
    original = mark_as_learned(create_policy())
    edited = edit(original)
    assert edited.notes["evidence"] is None
    assert "3.1" not in edited.notes["summary"]
    assert set(edited.notes["reasons"]) <= set(edited.names)
    assert edited.provenance.was_trained_on(np.array([2, 3], np.uint32)).tolist() == [True, False]
    assert original.notes["evidence"]["gain"] == 0.031


def test_then_runs_two_functions_of_one_name_and_loads_them_again(tmp_path):
    functions = [lambda vector: vector + 1, lambda vector: vector * 10]
    policy = af.Policy.uniform(functions[:1], 1).then(af.Policy.uniform(functions[1:], 1))
    policy.save(tmp_path / "policy.json")
    assert policy(np.ones(1)) == af.load(tmp_path / "policy.json", functions)(np.ones(1)) == 20


def test_then_shares_equal_transforms_and_merges_provenances():
    combined = mark_as_learned(create_policy(), [1]).then(mark_as_learned(create_policy(5), [7]))
    assert combined.names == [*create_policy().names, "rotate+5"]
    assert combined.provenance.training_fingerprints.tolist() == [1, 7]
    assert len(combined.get_learned_parts()) == 2


def test_then_refuses_conflicting_options():
    with pytest.raises(af.AugfitError, match="size=8 and size=16"):
        af.Policy.basic(size=8).then(af.Policy.basic(size=16))


def test_relearning_repeats_edits_and_keeps_the_other_parts(tmp_path):
    learned = mark_as_learned(create_policy())
    combined = af.Policy.uniform([af.image.Shear(0.4)], 1, size=8).then(learned)
    combined.exclude("rotate+20", "flip-vertical").scale_magnitude(0.5).save(tmp_path / "policy.json")
    relearned = af.load(tmp_path / "policy.json").relearn(lambda part: mark_as_learned(create_policy(40), [9]))
    assert relearned.names == ["shear+0.2", "flip-horizontal", "zoom1.2"]
    assert relearned.options == {"size": 8}
    assert relearned.provenance.training_fingerprints.tolist() == [9]


def test_relearning_does_not_scale_given_transforms_twice():
    policy = create_policy()
    scaled = mark_as_learned(policy, given_transform_names=tuple(policy.names)).scale_magnitude(0.5)
    assert scaled.relearn(lambda part: af.Policy.uniform(part.transforms)).names == scaled.names


def test_a_policy_that_was_not_learned_is_not_relearned():
    policy = af.Policy.uniform(create_appenders("ab"))
    assert policy.relearn(pytest.fail).names == ["a", "b"]
