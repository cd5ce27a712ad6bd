"""What the trials measured, as the JSON and the sentences that a policy carries."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from augfit.core.types import FloatArray, IndexArray, JsonObject
from augfit.search.auto.selector import Trial
from augfit.search.auto.space import Candidate
from augfit.search.evaluator import FOLD_COUNT

_DECIMALS = 4


@dataclass(frozen=True)
class MeanEstimate:
    mean: float
    error: float | None
    """The standard error; None for a single independent unit."""
    unit_count: int


def estimate_mean(values: Sequence[FloatArray], units: Sequence[IndexArray]) -> MeanEstimate:
    """Return the mean of `values`, with a standard error that treats values of one unit as dependent."""
    all_values = np.concatenate(values)
    _, unit_indices = np.unique(np.concatenate(units), return_inverse=True)
    unit_residuals = np.bincount(unit_indices, all_values - all_values.mean())
    unit_count = len(unit_residuals)
    if unit_count < 2:
        return MeanEstimate(float(all_values.mean()), None, unit_count)
    variance = unit_count / (unit_count - 1) * np.sum(unit_residuals**2) / len(all_values) ** 2
    return MeanEstimate(float(all_values.mean()), float(np.sqrt(variance)), unit_count)


def describe_trials(trials: Sequence[Trial]) -> list[JsonObject]:
    """Return one entry for each candidate in each round. Only scores of the same round are comparable."""
    entries = []
    for trial in trials:
        estimate = estimate_mean([trial.result.scores], [trial.result.units])
        entries.append(
            {
                "candidate": trial.candidate.name,
                "score": round(estimate.mean, _DECIMALS),
                "error": None if estimate.error is None else round(estimate.error, _DECIMALS),
                "is_baseline": trial.candidate.is_baseline,
                "stage": "screening" if trial.is_screening else "confirmation",
                "round": trial.config.round_index + 1,
                "steps": trial.config.step_count,
            }
        )
    return entries


def measure_gain(
    trials: Sequence[Trial], candidate: Candidate, baseline: Candidate, has_user_score: bool
) -> JsonObject | None:
    """Return the paired gain in the last stage's rounds that ran both, or None if that gives no interval."""
    last_stage = [trial for trial in trials if trial.is_screening == trials[-1].is_screening]
    baseline_trials = {trial.config.round_index: trial for trial in last_stage if trial.candidate.name == baseline.name}
    paired_trials = [
        trial
        for trial in last_stage
        if trial.candidate.name == candidate.name and trial.config.round_index in baseline_trials
    ]
    if not paired_trials:
        return None
    differences = [t.result.scores - baseline_trials[t.config.round_index].result.scores for t in paired_trials]
    estimate = estimate_mean(differences, [trial.result.units for trial in paired_trials])
    if estimate.error is None:
        return None
    half_width = float(stats.t.ppf(0.975, estimate.unit_count - 1)) * estimate.error
    item_count = {} if has_user_score else {"item_count": sum(map(len, differences[:FOLD_COUNT]))}
    return item_count | {
        "baseline": baseline.name,
        "gain": round(estimate.mean, _DECIMALS),
        "low": round(estimate.mean - half_width, _DECIMALS),
        "high": round(estimate.mean + half_width, _DECIMALS),
        "metric": "score" if has_user_score else "smoothed validation score",
        "model": "train_and_score" if has_user_score else paired_trials[0].config.model.name,
    }


def format_outcome(candidate: Candidate, baseline: Candidate, evidence: JsonObject | None) -> str:
    if candidate.is_baseline:
        return f"No gain over the best baseline was measured, so the policy is that baseline: {candidate.name}."
    choice = f"Chosen: {candidate.name}."
    if evidence is None:
        return f"{choice} The budget allowed too few trials to measure its gain over a baseline."
    is_user_score = evidence["metric"] == "score"
    gain, low, high = (
        format(evidence[key], "+.3g") if is_user_score else format(100 * evidence[key], "+.1f")
        for key in ("gain", "low", "high")
    )
    unit = "" if is_user_score else " points"
    significance = "" if evidence["low"] > 0 else ", which is within noise"
    return (
        f"{choice} It scored {gain}{unit} ({low} to {high}) against the best baseline, {baseline.name}{significance}. "
        "That is on the validation folds that chose it; compare gives an independent figure."
    )
