"""The default search: a sensitivity analysis says what may be used, and trainings decide what is used."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from sklearn.cluster import KMeans

from augfit.core.policy import Policy
from augfit.core.samplers import find_nearest_centroids
from augfit.core.types import JsonObject
from augfit.data.prepared import PreparedDataset
from augfit.data.splits import Split
from augfit.models import ModelArgument, ModelSpec, create_model
from augfit.search.auto import analysis, evidence
from augfit.search.auto.eligibility import (
    Conditions,
    Eligibility,
    assess_realism,
    assess_with_labels,
    compute_item_weights,
)
from augfit.search.auto.explanations import Explainer
from augfit.search.auto.selector import CandidateSelector, TrialLength
from augfit.search.auto.sensitivity import TransformPredictions
from augfit.search.auto.space import Candidate, SearchSpace
from augfit.search.auto.step_budget import StepBudget
from augfit.search.base import PolicySearch, SearchProblem, SearchResult
from augfit.search.evaluator import CandidateEvaluator, TrainAndScore, create_search_splits
from augfit.search.tanda.search import MeanFieldSearch, RecurrentSearch
from augfit.search.tanda.trainer import DEFAULT_UPDATE_COUNT
from augfit.training.config import TrainingConfig
from augfit.utils.errors import AugfitError

# A trial trains on two thirds of the items, and a proxy step costs a third of a step of `small`. So this many
# full-length trials cost about four trainings of `small`.
_DEFAULT_FULL_TRIALS = 16
_TRIALS_WITH_GIVEN_STEPS = 30
_SCREENING_LENGTH_FRACTION = 0.4
_MIN_TRIAL_STEPS = 40
_MAX_TRIAL_STEPS = 2000
_MIN_MULTIPLE_FOR_GENERATORS = 2
_GENERATOR_LENGTH = 3
_GENERATOR_SECONDS_FRACTION = 0.05
_CLUSTER_COUNT = 10


@dataclass(frozen=True)
class AutoSearch(PolicySearch):
    """The keywords of `af.learn` for `method="auto"`."""

    method_name = "auto"

    epochs: float | None = None
    """How long the user will train. The default is the model's."""
    condition: Literal["class", "features"] | None = "class"
    model: ModelArgument | None = None
    train_and_score: TrainAndScore | None = None

    def __post_init__(self) -> None:
        if self.condition not in ("class", "features", None):
            raise AugfitError(f'condition must be "class", "features" or None, not {self.condition!r}.')
        if self.model is not None and self.train_and_score is not None:
            raise AugfitError("Pass model or train_and_score, not both.")
        if self.train_and_score is not None and not callable(self.train_and_score):
            raise AugfitError(f"train_and_score must be a function, not {self.train_and_score!r}.")
        TrainingConfig(epochs=self.epochs)

    def get_model_argument(self) -> ModelArgument | None:
        return self.model

    def requires_original_items(self) -> bool:
        return self.train_and_score is not None

    def find_policy(self, problem: SearchProblem) -> SearchResult:
        # A border that is reflected leaves no streaks, whatever the turn or shift.
        if "border" in problem.dataset.modality.policy_keywords:
            problem = replace(problem, policy_keywords={"border": "reflect", **problem.policy_keywords})
        if self.condition == "features":
            _check_cluster_features(problem.dataset)
        return _AutoSearchRun(self, problem).find_policy()


def _check_cluster_features(dataset: PreparedDataset) -> None:
    try:
        dataset.modality.features.extract_cluster_features(dataset.take(np.arange(1)).X)
    except AugfitError:
        raise AugfitError(
            'condition="features" needs images, text, signals or arrays of numbers, '
            "since a saved policy holds no features= function."
        ) from None


def _has_fragile_targets(dataset: PreparedDataset) -> bool:
    """A distorted image keeps its class, and its annotations follow. A quantity, or one of many labels, may change."""
    return dataset.task is not None and dataset.classes is None and dataset.task.annotation_field is None


def _create_empty_details() -> JsonObject:
    return {"interrupted": False, "evidence": None, "trials": [], "invariances": [], "reasons": {}}


class _AutoSearchRun:
    def __init__(self, config: AutoSearch, problem: SearchProblem) -> None:
        self._config = config
        self._problem = problem
        self._splits: Sequence[Split] = create_search_splits(problem.dataset, problem.seed)
        self._can_train = bool(self._splits) and problem.dataset.get_supervision()[0].is_trainable
        user_model = problem.model
        proxies = (user_model or create_model("small")).get_proxies()
        self._models = proxies if user_model is None else [user_model, *proxies]
        """From the most faithful to the cheapest."""
        self._has_informative_labels = False

    def find_policy(self) -> SearchResult:
        problem = self._problem
        try:
            eligibility = self._assess_transforms()
        except KeyboardInterrupt:
            summary = "Interrupted before the transforms were analyzed, so none of them is used."
            return SearchResult(
                Policy.uniform(problem.transforms, 0),
                _create_empty_details() | {"summary": summary, "interrupted": True},
            )
        basics = problem.dataset.modality.catalog.get_basic_transforms()
        space = SearchSpace(problem.transforms, eligibility, basics, problem.mixing, problem.policy_keywords)
        default_candidate = space.create_candidate(space.get_default_levels())
        if not self._splits or not (self._has_informative_labels or self._config.train_and_score):
            summary = (
                f"{self._describe_missing_labels()}, so no trial ran with any model. "
                "This is a conservative policy: at most small changes that look realistic."
            )
            return self._create_result(default_candidate, eligibility, {"summary": summary})

        if self._config.train_and_score is not None:
            self._step_budget.discard_timing()
        evaluator = CandidateEvaluator(problem, self._splits, self._config.train_and_score)
        selector = CandidateSelector(space, evaluator, self._step_budget, problem.seed)
        is_interrupted = False
        try:
            selector.screen_candidates(self._get_screening_length(), self._train_generators(space))
            selector.confirm_finalists([self._get_full_length(model) for model in self._models])
        except KeyboardInterrupt:
            is_interrupted = True
        best_candidate = selector.select_best_candidate()
        details = self._describe_trials(selector, best_candidate, len(space.factors))
        if is_interrupted:
            outcome = details["summary"] if best_candidate else "No trial had finished, so no gain was measured."
            details |= {"interrupted": True, "summary": f"The search was interrupted. {outcome}"}
        return self._create_result(best_candidate or default_candidate, eligibility, details)

    def _assess_transforms(self) -> Eligibility:
        problem, dataset = self._problem, self._problem.dataset
        if self._can_train and (predictions := self._predict_with_informative_proxy()):
            self._has_informative_labels = True
            is_tolerant = dataset.modality.is_distortion_tolerant and not _has_fragile_targets(dataset)
            conditions = self._find_conditions(dataset)
            return assess_with_labels(problem.transforms, predictions, dataset.class_indices, conditions, is_tolerant)
        is_conservative = self._config.train_and_score is None or not self._splits
        basics = dataset.modality.catalog.get_basic_transforms()
        eligibility = assess_realism(problem.transforms, analysis.predict_realism(problem), basics, is_conservative)
        if is_conservative and _has_fragile_targets(dataset):
            return replace(eligibility, is_unconditional=np.zeros(len(problem.transforms), bool))
        return eligibility

    def _predict_with_informative_proxy(self) -> TransformPredictions | None:
        """Labels that are too few for a proxy from random weights may suffice for a pretrained one."""
        problem, length = self._problem, self._get_screening_length()
        predictions = analysis.predict_with_proxies(
            problem, self._splits, length.model, length.step_count, self._step_budget
        )
        if predictions.is_informative(compute_item_weights(predictions, problem.dataset.class_indices)):
            return predictions
        if length.model.is_pretrained or not self._models[0].is_pretrained or problem.budget.is_exhausted():
            return None
        self._models.pop()
        del self._step_budget
        if self._step_budget.get_remaining_steps() < 2 * _MIN_TRIAL_STEPS:
            return None
        return self._predict_with_informative_proxy()

    @functools.cached_property
    def _step_budget(self) -> StepBudget:
        problem, proxy = self._problem, self._models[-1]
        default_steps = _DEFAULT_FULL_TRIALS * self._get_full_length(proxy).step_count
        if problem.budget.steps is not None:
            default_steps = _TRIALS_WITH_GIVEN_STEPS * problem.budget.steps
        elif self._can_train:
            default_steps = max(default_steps, 10 * analysis.MIN_PROXY_STEPS)
        calibration_model = proxy if self._can_train else None
        return StepBudget(problem, calibration_model, analysis.create_exposure_policy(problem), default_steps)

    def _get_full_length(self, model: ModelSpec) -> TrialLength:
        """Return the length at which a fold's items are seen as often as in the user's training."""
        item_count = len(self._splits[0].train_indices)
        # The few epochs of a fine-tuning would leave a proxy that starts from random weights untrained.
        is_fine_tuning = self._models[0].is_pretrained
        epochs = None if is_fine_tuning and not model.is_pretrained else self._config.epochs
        step_count = TrainingConfig(epochs=epochs).get_step_count(item_count, model)
        given_steps = self._problem.budget.steps
        if given_steps is not None and epochs is None:
            return TrialLength(model, given_steps)
        return TrialLength(model, min(max(step_count, _MIN_TRIAL_STEPS), given_steps or _MAX_TRIAL_STEPS))

    def _get_screening_length(self) -> TrialLength:
        full_length = self._get_full_length(self._models[-1])
        if self._problem.budget.steps is not None or self._config.train_and_score is not None:
            return full_length
        step_count = max(_MIN_TRIAL_STEPS, round(_SCREENING_LENGTH_FRACTION * full_length.step_count))
        return replace(full_length, step_count=step_count)

    def _find_conditions(self, dataset: PreparedDataset) -> Conditions | None:
        if self._config.condition == "features":
            features = dataset.modality.features.extract_cluster_features(dataset.X)
            cluster_count = min(_CLUSTER_COUNT, len(np.unique(features, axis=0)))
            clustering = KMeans(cluster_count, random_state=self._problem.seed % 2**32).fit(features)
            centroids = clustering.cluster_centers_.astype(float).round(5)
            return Conditions(list(range(cluster_count)), find_nearest_centroids(centroids, features), centroids)
        if self._config.condition is None or dataset.classes is None or dataset.class_indices is None:
            return None
        return Conditions(dataset.classes.tolist(), dataset.class_indices)

    def _train_generators(self, space: SearchSpace) -> list[Candidate]:
        """Return TANDA's generators over the eligible transforms, if the budget is large."""
        problem = self._problem
        transforms = [problem.transforms[index] for index in space.get_unconditional_distortions()]
        if self._step_budget.default_multiple < _MIN_MULTIPLE_FOR_GENERATORS or len(transforms) < 2:
            return []
        candidates = []
        for search in MeanFieldSearch(length=_GENERATOR_LENGTH), RecurrentSearch(length=_GENERATOR_LENGTH):
            budget = problem.budget.create_sub_budget(DEFAULT_UPDATE_COUNT, _GENERATOR_SECONDS_FRACTION)
            result = search.find_policy(replace(problem, transforms=transforms, budget=budget))
            if result.details["interrupted"]:
                raise KeyboardInterrupt
            candidates.append(space.create_sequence_candidate(f"TANDA {search.method_name}", result.policy))
        return candidates

    def _describe_missing_labels(self) -> str:
        dataset = self._problem.dataset
        if dataset.task is None:
            return "There are no labels"
        if dataset.classes is not None and len(dataset.classes) < 2:
            return "There is only one class"
        if not self._splits:
            return f"The {len(dataset)} labeled items that were read are too few, or in too few groups, to hold any out"
        if not self._can_train:
            return "This task needs train_and_score"
        return "A proxy model learned nothing from the labels within the budget"

    def _describe_trials(
        self, selector: CandidateSelector, best_candidate: Candidate | None, factor_count: int
    ) -> JsonObject:
        if best_candidate is None:
            cause = "The budget allowed no trial with any model" if factor_count else "No transform is safe to try"
            return {"summary": f"{cause}, so no gain was measured. The policy rests on the sensitivity analysis alone."}
        best_baseline = selector.select_best_baseline()
        has_user_score = self._config.train_and_score is not None
        gain = evidence.measure_gain(selector.trials, best_candidate, best_baseline, has_user_score)
        summary = evidence.format_outcome(best_candidate, best_baseline, gain)
        if self._problem.model is not None:
            screening_model, last_model = (selector.trials[index].config.model.name for index in (0, -1))
            last_model = "it" if last_model == screening_model else last_model
            summary += f" Candidates were screened on the model {screening_model}, and chosen on {last_model}."
        return {"summary": summary, "evidence": gain, "trials": evidence.describe_trials(selector.trials)}

    def _create_result(self, candidate: Candidate, eligibility: Eligibility, details: JsonObject) -> SearchResult:
        transforms, policy = self._problem.transforms, candidate.policy
        explainer = Explainer(
            eligibility, self._problem.dataset.classes, self._has_informative_labels, "trials" in details
        )
        step_counts = policy.steps_by_transform()
        invariance_names = [transforms[index].name for index in np.flatnonzero(eligibility.is_invariance).tolist()]
        findings = {
            "chosen": candidate.name,
            "invariances": [name for name in invariance_names if step_counts[name]],
            "reasons": explainer.explain_transforms(transforms, policy),
        }
        return SearchResult(policy, _create_empty_details() | details | findings)
