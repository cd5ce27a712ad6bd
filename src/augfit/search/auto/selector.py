"""Spends the budget on trials: short screening rounds, then longer confirmation rounds among a few finalists."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from augfit.models import ModelSpec
from augfit.search.auto.space import Candidate, Levels, SearchSpace
from augfit.search.auto.step_budget import StepBudget
from augfit.search.auto.surrogate import Observation, SurrogateModel, center_by_round
from augfit.search.evaluator import FOLD_COUNT, CandidateEvaluator, TrialConfig, TrialResult

_SCREENING_FRACTION = 0.7  # Of the budget that the sensitivity analysis leaves.
_MIN_SCREENING_TRIALS = 6
_MIN_SCREENING_LENGTH_FRACTION = 0.3  # Trials that are cut shorter would only favor the weakest policy.
_MAX_TRIALS_PER_FACTOR = 4
_MIN_ROUND_SIZE = 4
_MAX_ROUND_SIZE = 8
_MIN_CONFIRMATION_TRIALS = 4
_MAX_FINALIST_COUNT = 5
_LAST_FINALIST_COUNT = 3  # The best baseline and two challengers.
_MAX_PROPOSAL_ATTEMPTS = 50


@dataclass(frozen=True)
class Trial:
    candidate: Candidate
    config: TrialConfig
    is_screening: bool
    result: TrialResult


@dataclass(frozen=True)
class TrialLength:
    model: ModelSpec
    step_count: int


class CandidateSelector:
    """Runs trials and keeps them, so that `select_best_candidate` has an answer whenever it is interrupted."""

    def __init__(self, space: SearchSpace, evaluator: CandidateEvaluator, step_budget: StepBudget, seed: int) -> None:
        self.trials: list[Trial] = []
        self._space = space
        self._evaluator = evaluator
        self._step_budget = step_budget
        self._rng = np.random.default_rng(seed)
        self._round_count = 0
        self._baselines = space.create_baselines()

    def screen_candidates(self, length: TrialLength, extra_candidates: Sequence[Candidate]) -> None:
        """Run the baselines, the default levels and `extra_candidates`, then Thompson samples of the surrogate."""
        step_budget = self._step_budget
        planned_steps = step_budget.total_steps / 2
        step_count = min(length.step_count, int(planned_steps / _MIN_SCREENING_TRIALS))
        available_steps = step_budget.get_remaining_steps()
        if step_count < _MIN_SCREENING_LENGTH_FRACTION * length.step_count or available_steps < 2 * step_count:
            return
        reserved_steps = (1 - _SCREENING_FRACTION) * available_steps
        max_trial_count = _MAX_TRIALS_PER_FACTOR * (len(self._space.factors) + 1) * max(1, step_budget.default_multiple)
        default_candidates = [self._space.create_candidate(self._space.get_default_levels(level)) for level in (1, 0)]
        pending = _remove_duplicates(
            [*self._baselines[:2], *default_candidates, *self._baselines[2:], *extra_candidates]
        )
        planned_count = min(max_trial_count, _SCREENING_FRACTION * available_steps / step_count)
        round_size = int(np.clip(math.ceil(planned_count / FOLD_COUNT), _MIN_ROUND_SIZE, _MAX_ROUND_SIZE))
        while True:
            affordable_count = round((step_budget.get_remaining_steps() - reserved_steps) / step_count)
            count = min(round_size, affordable_count, int(max_trial_count) - len(self.trials))
            candidates = self._propose_candidates(pending[:count], count)
            pending = pending[count:]
            if count < 2 or len(candidates) < 2:
                return
            if not self._run_round(candidates, TrialLength(length.model, step_count), 1, is_screening=True):
                return

    def confirm_finalists(self, lengths: Sequence[TrialLength]) -> None:
        """Run successive halving with the first of `lengths` that the budget allows. The last may be shortened."""
        if not self.trials:
            return
        length, relative_cost = self._select_confirmation_length(lengths)
        trial_cost = relative_cost * length.step_count
        max_round_count = FOLD_COUNT * max(1, round(self._step_budget.default_multiple / 2))
        affordable_count = int(self._step_budget.get_remaining_steps() / trial_cost)
        round_count = int(np.clip(affordable_count // _LAST_FINALIST_COUNT, 1, max_round_count))
        finalists = self._select_finalists(length.model)
        for remaining_rounds in range(round_count, 0, -1):
            affordable_count = int(self._step_budget.get_remaining_steps() / trial_cost)
            if affordable_count < 2:
                return
            count = max(2, affordable_count - _LAST_FINALIST_COUNT * (remaining_rounds - 1))
            finalists = finalists[:count]
            if len(finalists) < 2 or not self._run_round(finalists, length, relative_cost, is_screening=False):
                return
            best_baseline, *challengers = finalists
            challengers.sort(key=self._fit_surrogate().predict_score, reverse=True)
            finalists = [best_baseline, *challengers[: max(_LAST_FINALIST_COUNT - 1, len(challengers) // 2)]]

    def select_best_candidate(self) -> Candidate | None:
        """Return the best of the remaining candidates, or None if no trial has finished."""
        return max(self._get_remaining_candidates(), key=self._fit_surrogate().predict_score, default=None)

    def select_best_baseline(self) -> Candidate:
        baselines = [candidate for candidate in self._get_remaining_candidates() if candidate.is_baseline]
        return max(baselines or self._baselines, key=self._fit_surrogate().predict_score)

    def _get_remaining_candidates(self) -> list[Candidate]:
        """Return the finalists of the last confirmation round, or else every screened candidate."""
        if not self.trials or self.trials[-1].is_screening:
            return [trial.candidate for trial in self.trials]
        return [trial.candidate for trial in self.trials if trial.config is self.trials[-1].config]

    def _propose_candidates(self, candidates: list[Candidate], count: int) -> list[Candidate]:
        surrogate = self._fit_surrogate()
        for _ in range(_MAX_PROPOSAL_ATTEMPTS):
            if len(candidates) >= count:
                break
            candidates = _remove_duplicates(
                [*candidates, self._create_candidate(surrogate.sample_best_levels(self._rng))]
            )
        return candidates

    def _select_finalists(self, model: ModelSpec) -> list[Candidate]:
        """Return the best baseline, the predicted best, a neighbor of it, and the clearest winner of a round.

        The neighbor is stronger, since short trials favor weak policies, or weaker for a pretrained `model`, which
        needs less distortion than a proxy from random weights. The round's winner does not rely on the surrogate, whose
        additive form may be wrong.
        """
        surrogate = self._fit_surrogate()
        best_levels = surrogate.find_best_levels()
        screened = sorted((trial.candidate for trial in self.trials), key=surrogate.predict_score, reverse=True)
        predicted_best = self._create_candidate(best_levels)
        leaders = sorted([predicted_best, screened[0]], key=surrogate.predict_score, reverse=True)
        neighbor = self._create_candidate(self._shift_levels(best_levels, -1 if model.is_pretrained else 1))
        round_winner = self.trials[int(center_by_round(self._get_observations()).argmax())].candidate
        finalists = [self.select_best_baseline(), leaders[0], neighbor, round_winner, leaders[1], *screened]
        return _remove_duplicates(finalists)[:_MAX_FINALIST_COUNT]

    def _shift_levels(self, levels: Levels, offset: int) -> Levels:
        """Add `offset` to each group that is on. If none is, return the groups' default levels."""
        pairs = list(zip(self._space.factors, levels, strict=True))
        if not any(factor.adds_distortion and level for factor, level in pairs):
            return tuple(factor.default_level if factor.adds_distortion else level for factor, level in pairs)
        return tuple(
            min(level + offset, factor.level_count - 1) if factor.adds_distortion and level else level
            for factor, level in pairs
        )

    def _select_confirmation_length(self, lengths: Sequence[TrialLength]) -> tuple[TrialLength, float]:
        for length in lengths[:-1]:
            # Without a time limit, a trial of the user's model counts as one full-length trial of the proxy.
            nominal_cost = lengths[-1].step_count / length.step_count
            relative_cost = self._step_budget.estimate_relative_cost(length.model) or nominal_cost
            if 2 * relative_cost * length.step_count <= self._step_budget.get_remaining_steps():
                return length, relative_cost
        affordable_steps = int(self._step_budget.get_remaining_steps() / _MIN_CONFIRMATION_TRIALS)
        step_count = max(self.trials[0].config.step_count, min(lengths[-1].step_count, affordable_steps))
        return TrialLength(lengths[-1].model, step_count), 1

    def _run_round(
        self, candidates: Sequence[Candidate], length: TrialLength, relative_cost: float, is_screening: bool
    ) -> bool:
        """Return whether every trial finished before the deadline."""
        config = TrialConfig(self._round_count, length.model, length.step_count)
        self._round_count += 1
        trials: list[Trial] = []
        try:
            with self._step_budget.measure_throughput():
                results = self._evaluator.evaluate_candidates([candidate.policy for candidate in candidates], config)
                for candidate, result in zip(candidates, results, strict=True):
                    if result is not None:
                        trials.append(Trial(candidate, config, is_screening, result))
                        self._step_budget.record_steps(relative_cost * length.step_count)
        finally:
            if len(trials) > 1:  # A single trial has nothing to be compared with.
                self.trials += trials
        return len(trials) == len(candidates)

    def _create_candidate(self, levels: Levels) -> Candidate:
        """Return the baseline itself where `levels` give the same policy."""
        return _remove_duplicates([self._baselines[0], self._space.create_candidate(levels)])[-1]

    def _fit_surrogate(self) -> SurrogateModel:
        return SurrogateModel(self._space.factors, self._get_observations())

    def _get_observations(self) -> list[Observation]:
        return [
            Observation(
                trial.candidate, trial.config.round_index, trial.is_screening, float(trial.result.scores.mean())
            )
            for trial in self.trials
        ]


def _remove_duplicates(candidates: Sequence[Candidate]) -> list[Candidate]:
    unique: dict[str, Candidate] = {}
    for candidate in candidates:
        policy = candidate.policy
        unique.setdefault(repr((policy.sampler.to_json(policy.names), policy.mixing)), candidate)
    return list(unique.values())
