"""Ablations of the selector's and the surrogate's constants, on simulated trials. No network is trained.

Scores are in standard deviations of one trial. The distribution of effects is a rounded hierarchical fit to the trials
of searches on the development image sets; the effects of shading and hue are assumed. `disagreement` is how far a
group's effect in a short trial departs from its effect at full length.
"""

import contextlib
from itertools import product
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pandas as pd

from augfit.search.auto import selector, surrogate
from augfit.search.auto.space import Candidate, Factor, SearchSpace

PROBLEM_COUNT = 200
FULL_STEP_COUNT = 1000
TRIAL_BUDGET = 13.5 * FULL_STEP_COUNT  # What the sensitivity analysis leaves of the default budget.
GROUP_SLOPES = {  # The mean and standard deviation of each group's effect.
    "shift": (0, 1),
    "geometry": (0.1, 1),
    "color": (0.2, 2.5),
    "shading": (0, 1),
    "hue": (-0.6, 0.8),
    "tone": (-0.6, 0.8),
    "occlusion": (-0.8, 0.8),
}
GROUP_COUNT = len(GROUP_SLOPES)
MODEL = SimpleNamespace(is_pretrained=False)
ABLATIONS = {
    "default": {},
    "screening takes 50% of the budget": {"_SCREENING_FRACTION": 0.5},
    "screening takes 85% of the budget": {"_SCREENING_FRACTION": 0.85},
    "rounds of 4 trials": {"_MAX_ROUND_SIZE": 4},
    "2 finalists": {"_MAX_FINALIST_COUNT": 2},
    "narrow prior on slopes": {"_FACTOR_SLOPE": (0, 0.5)},
    "wide prior on slopes": {"_FACTOR_SLOPE": (0, 4.5)},
    "no pull to default levels": {"_FACTOR_CURVATURE": (0, 1)},
    "no prior against auxiliary groups": {"_AUXILIARY_SLOPE": (0, 1.5)},
    "no strong priors": {"_STRONG_PRIOR_CURVATURE": (-1, 1)},
    "no term for the total distortion": {"_TOTAL_SLOPE": (0, 1e-3), "_TOTAL_CURVATURE": (0, 1e-3)},
    "short trials are trusted": {"_SCREENING_FACTOR_SLOPE": (0, 1e-3), "_SCREENING_TOTAL_SLOPE": (0, 1e-3)},
    "no offset for each candidate": {"_CANDIDATE_OFFSET": (0, 1e-3)},
    "no pooling across candidates": {"_CANDIDATE_OFFSET": (0, 30)},
}


class SimulatedProblem:
    """Stands for the search space, the evaluator and the budget of a `CandidateSelector`."""

    default_multiple = 1
    total_steps = TRIAL_BUDGET
    measure_throughput = contextlib.nullcontext
    factors = (
        Factor("padding", tuple("012"), 2),
        Factor("invariances", tuple("012"), 2, has_strong_prior=True),
        Factor("doubtful invariances", tuple("01"), 0),
        *(
            Factor(name, tuple("0123"), int(mean >= 0), adds_distortion=True, is_auxiliary=mean < 0)
            for name, (mean, _) in GROUP_SLOPES.items()
        ),
        Factor("mixing", tuple("01"), 0, has_strong_prior=True),
    )

    def __init__(self, seed, disagreement):
        self._rng = rng = np.random.default_rng(seed)
        self._remaining_steps = TRIAL_BUDGET
        means, deviations = np.transpose(list(GROUP_SLOPES.values()))
        self._slopes = rng.normal(means, np.exp(rng.normal(0, 0.5)) * deviations) + rng.normal(0, 0.5)
        self._curvatures = rng.normal(0.6, 1.4, GROUP_COUNT)
        self._total_curvature, self._padding, self._mixing = rng.normal([-0.05, 0.35, -0.8], [0.06, 0.35, 0.5])
        self._invariances = rng.normal([0.5, 0.5, -0.3], 0.6)
        self._baseline_offsets = [0, *rng.normal(0, 0.5, 2)]
        self._short_trial_errors = disagreement * rng.normal(-0.25, 1, GROUP_COUNT)

    def compute_score(self, policy, is_short=False):
        padding, invariance_count, doubtful_count, *group_levels, mixing = policy.levels
        strengths = np.array(group_levels) / 3
        slopes = self._slopes + is_short * self._short_trial_errors + self._curvatures * (1 - strengths)
        score = slopes @ strengths + self._total_curvature * strengths.sum() ** 2 + policy.offset
        score += self._invariances[-1] * doubtful_count
        return score + self._padding * padding + self._invariances[:invariance_count].sum() + self._mixing * mixing

    def create_candidate(self, levels, offset=0, is_baseline=False):
        name = f"{levels} {is_baseline}"
        sampler = SimpleNamespace(to_json=lambda _: name)
        policy = SimpleNamespace(levels=levels, offset=offset, sampler=sampler, names=(), mixing=None)
        return Candidate(name, policy, levels, is_baseline)

    get_default_levels = SearchSpace.get_default_levels

    def create_baselines(self):
        offsets = enumerate(self._baseline_offsets)
        return [
            self.create_candidate((2, 1, *self.get_default_levels(level)[2:]), offset, True)
            for level, offset in offsets
        ]

    def evaluate_candidates(self, policies, config):
        is_short = config.step_count < FULL_STEP_COUNT
        return [SimpleNamespace(scores=self._rng.normal(self.compute_score(each, is_short), 1, 1)) for each in policies]

    def get_remaining_steps(self):
        return self._remaining_steps

    def record_steps(self, step_count):
        self._remaining_steps -= step_count


def list_cells():
    return [{"ablation": name, "disagreement": disagreement} for name, disagreement in product(ABLATIONS, (0.4, 1.5))]


def measure_gain(seed, disagreement):
    """Return the true gain of the chosen candidate over the truly best baseline."""
    problem = SimulatedProblem(seed, disagreement)
    candidate_selector = selector.CandidateSelector(problem, problem, problem, seed)
    candidate_selector.screen_candidates(selector.TrialLength(MODEL, round(0.4 * FULL_STEP_COUNT)), [])
    candidate_selector.confirm_finalists([selector.TrialLength(MODEL, FULL_STEP_COUNT)])
    best_baseline_score = max(problem.compute_score(baseline.policy) for baseline in problem.create_baselines())
    return problem.compute_score(candidate_selector.select_best_candidate().policy) - best_baseline_score


def run_cell(cell, context):
    with contextlib.ExitStack() as stack:
        for name, value in ABLATIONS[cell["ablation"]].items():
            stack.enter_context(mock.patch.object(selector if hasattr(selector, name) else surrogate, name, value))
        gains = [measure_gain(seed, cell["disagreement"]) for seed in range(PROBLEM_COUNT)]
    return {"gain": round(np.mean(gains), 2), "standard_error": round(np.std(gains) / PROBLEM_COUNT**0.5, 2)}


def summarize(records: pd.DataFrame) -> str:
    gains = records.pivot_table("gain", "ablation", "disagreement", sort=False)
    return "\n".join(f"| {name} | {' | '.join(map('{:.2f}'.format, row))} |" for name, row in gains.iterrows())
