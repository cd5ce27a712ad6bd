"""The stages of the default search, each on synthetic measurements."""

import numpy as np
import pytest
from scipy import stats

import augfit as af
from augfit.data.loader import DatasetLoader
from augfit.models import create_model
from augfit.search.auto.eligibility import Conditions, assess_with_labels
from augfit.search.auto.evidence import estimate_mean
from augfit.search.auto.label_changes import find_label_changes
from augfit.search.auto.selector import CandidateSelector, TrialLength
from augfit.search.auto.sensitivity import TransformPredictions, create_model_scorer
from augfit.search.auto.space import SearchSpace
from augfit.search.auto.step_budget import StepBudget
from augfit.search.evaluator import TrialResult
from augfit.utils.budget import Budget

LABELS = np.arange(200) % 4
TRANSFORMS = [
    af.image.Crop(4),
    af.image.FlipHorizontal(),
    af.image.Rotate(5),
    af.image.Rotate(-5),
    af.image.Rotate(30),
    af.image.Brightness(1.5),
    af.image.Cutout(0.3),
    af.image.Blur(1),
]


def create_predictions(predicted_by_transform, distances=0.5):
    """Both proxies are certain of each predicted class, and right on every unchanged item."""
    predicted_classes = np.tile([LABELS, *predicted_by_transform], (2, 1, 1))
    confidences = (predicted_classes == LABELS)[..., None] - 0.25
    distances = np.ones((len(predicted_by_transform), len(LABELS))) * np.reshape(distances, (-1, 1))
    return TransformPredictions(
        np.arange(200), confidences, predicted_classes, distances, np.zeros(len(distances), bool)
    )


def create_space(predicted_by_transform=None):
    predicted_by_transform = predicted_by_transform or [LABELS] * len(TRANSFORMS)
    predictions = create_predictions(predicted_by_transform, [0.5, 1, 0.1, 0.11, 0.6, 0.3, 0.3, 0.2])
    eligibility = assess_with_labels(TRANSFORMS, predictions, LABELS, Conditions(list("abcd"), LABELS), True)
    return SearchSpace(TRANSFORMS, eligibility, TRANSFORMS[:2], None, {})


def test_a_swap_of_two_classes_is_a_label_change_but_a_fallback_class_is_not():
    swapped = np.array([1, 0, 2, 3])[LABELS]
    changes = find_label_changes(create_predictions([swapped, np.full(200, 2), LABELS]), LABELS)
    assert changes == [[(0, 1), (1, 0)], [], []]


def test_a_fallback_class_does_not_count_as_surviving():
    predictions = create_predictions([np.full(200, 2)])
    eligibility = assess_with_labels(TRANSFORMS[-1:], predictions, LABELS, Conditions(list("abcd"), LABELS), True)
    assert not eligibility.is_eligible[0]


def test_a_mirror_that_swaps_two_classes_is_drawn_for_the_others_only():
    predicted = [LABELS] * len(TRANSFORMS)
    predicted[1] = np.array([1, 0, 2, 3])[LABELS]
    space = create_space(predicted)
    policy = space.create_candidate(space.get_default_levels()).policy
    assert [policy.steps_by_transform(label)["flip-horizontal"] for label in "abcd"] == [0, 0, 0.5, 0.5]
    assert all(baseline.policy.frequencies()["flip-horizontal"] == 0 for baseline in space.create_baselines())


def test_a_harmless_mirror_is_independent_of_a_doubtful_one_and_a_refuted_turn_is_excluded():
    transforms = [af.image.FlipHorizontal(), af.image.FlipVertical(), af.image.Rotate(90)]
    predictions = create_predictions([LABELS] * 3)
    predictions.confidences[:, 1:] *= np.array([1, 0.8, 0.6])[:, None, None]
    space = SearchSpace(transforms, assess_with_labels(transforms, predictions, LABELS, None, True), [], None, {})
    assert [factor.level_names for factor in space.factors] == [("off", "flip-horizontal"), ("off", "flip-vertical")]
    assert list(space.create_candidate(space.get_default_levels()).policy.steps_by_transform().values()) == [0.5, 0, 0]


def test_the_confidence_in_a_mask_does_not_depend_on_the_other_items_of_its_chunk():
    masks = np.eye(16, dtype=np.uint8).reshape(16, 4, 4)
    dataset = DatasetLoader(masks * 255, (), {}).load_dataset(masks * 255, masks, task="segmentation")

    class PerfectModel:
        def predict_outputs(self, items):
            foreground = np.array([item.mask for item in items], float)
            return 50 * np.stack([1 - foreground, foreground], axis=1)

    score_copies = create_model_scorer(PerfectModel(), dataset)
    first_item = dataset.take(np.array([0]))
    assert score_copies(first_item.X, first_item)[0][0] == score_copies(dataset.X, dataset)[0][0] > 0.5


def test_each_level_of_a_group_adds_probability_and_leaves_the_other_groups_alone():
    space = create_space()
    index = [factor.name for factor in space.factors].index("geometry")
    step_counts = []
    for level in range(4):
        levels = list(space.get_default_levels())
        levels[index] = level
        step_counts.append(space.create_candidate(tuple(levels)).policy.steps_by_transform())
    rotations = [sum(count for name, count in counts.items() if "rotate" in name) for counts in step_counts]
    assert rotations == pytest.approx([0, 0.25, 0.5, 0.9], abs=1e-3)
    assert step_counts[1]["rotate+30"] == 0 < step_counts[1]["rotate+5"] == step_counts[1]["rotate-5"]
    assert len({counts["brightness1.5"] for counts in step_counts}) == 1


def test_auxiliary_groups_are_off_by_default_unless_there_is_no_other():
    space = create_space()
    step_counts = space.create_candidate(space.get_default_levels()).policy.steps_by_transform()
    assert step_counts["cutout0.3"] == step_counts["blur1"] == 0 < step_counts["brightness1.5"]

    transforms = TRANSFORMS[-2:]
    eligibility = assess_with_labels(transforms, create_predictions([LABELS] * 2), LABELS, None, True)
    space = SearchSpace(transforms, eligibility, [], None, {})
    assert list(space.create_candidate(space.get_default_levels()).policy.steps_by_transform().values()) == [0.25] * 2


class SimulatedEvaluator:
    """Color gains, geometry loses, and every trial has noise of half of either effect."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.step_count = 0

    @staticmethod
    def get_true_score(policy):
        counts = policy.steps_by_transform()
        return counts["brightness1.5"] - sum(count for name, count in counts.items() if "rotate" in name)

    def evaluate_candidates(self, policies, config):
        for policy in policies:
            self.step_count += config.step_count
            score = self.get_true_score(policy) + 10 * config.round_index + self.rng.normal(0, 0.45)
            yield TrialResult(np.array([score]), np.array([config.round_index]))


class OcclusionEvaluator(SimulatedEvaluator):
    @staticmethod
    def get_true_score(policy):
        return 2 * policy.steps_by_transform()["cutout0.3"]


def run_selector(total_steps, seed, evaluator_class=SimulatedEvaluator):
    problem = type("Problem", (), {"budget": Budget()})
    evaluator, model = evaluator_class(seed), create_model("probe")
    selector = CandidateSelector(create_space(), evaluator, StepBudget(problem, None, None, total_steps), seed)
    selector.screen_candidates(TrialLength(model, 40), [])
    selector.confirm_finalists([TrialLength(model, 100)])
    assert evaluator.step_count <= total_steps
    return evaluator.get_true_score(selector.select_best_candidate().policy)


def test_a_larger_budget_finds_a_better_policy_under_noise():
    small, large = (np.mean([run_selector(total_steps, seed) for seed in range(12)]) for total_steps in (400, 1900))
    assert large > 0.7  # The best possible score is 0.9, and the default levels score 0.
    assert large > small


def test_an_auxiliary_group_is_chosen_on_clear_evidence():
    assert np.mean([run_selector(1900, seed, OcclusionEvaluator) for seed in range(6)]) > 1.4  # Of 1.8.


def test_the_standard_error_treats_repeated_units_as_dependent():
    values, units = np.random.default_rng(0).normal(size=30), np.arange(30)
    assert estimate_mean([values], [units]).error == pytest.approx(stats.sem(values))
    assert estimate_mean([values, values], [units, units]).error == pytest.approx(stats.sem(values))
