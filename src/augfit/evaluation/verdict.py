"""Turns the scores of a comparison into rows and a recommendation."""

import math
from collections.abc import Collection, Sequence

import numpy as np

from augfit.evaluation.comparison import Comparison, Row, format_difference
from augfit.evaluation.config import NO_AUGMENTATION
from augfit.evaluation.curves import Curves, compute_curves
from augfit.evaluation.statistics import Estimate, ScoreTable
from augfit.tasks import ClassificationTask, Task
from augfit.tasks.base import Targets

MIN_RELEVANT_PROPORTION = 0.01
"""Nobody would collect more data to decide a difference of less than one point."""
MIN_RELEVANT_MARGIN_FRACTION = 0.25
"""For a metric without a fixed scale, the smallest difference worth deciding, as a fraction of the present margin."""


def summarize_comparison(
    scores: ScoreTable, policy_names: Sequence[str], task: Task, metric_name: str, method: str
) -> Comparison:
    baseline_names = [name for name in scores.outcomes if name not in policy_names and scores.is_complete(name)]
    best_baseline = find_best_name(scores, baseline_names)
    positive_index = get_positive_index(task, scores.targets)
    rows = {
        name: Row(
            name=name,
            is_baseline=name not in policy_names,
            score=scores.estimate_score(name),
            gain=scores.estimate_difference(name, NO_AUGMENTATION),
            lead=scores.estimate_difference(name, best_baseline),
            runs=scores.get_fold_scores(name),
            is_stopped_early=not scores.is_complete(name),
            curves=_compute_row_curves(scores, name, positive_index),
        )
        for name in scores.outcomes
    }
    policy = rows[find_best_name(scores, policy_names)]
    helps = policy.gain.low > 0 and scores.exceeds_chance_level(policy.name)
    if any(scores.exceeds_chance_level(name) for name in (*policy_names, *baseline_names)):
        verdict = _format_verdict(scores, policy, rows[best_baseline], helps)
    else:
        verdict = "No measurable gain: with or without augmentation, the model does no better than chance."
    positive_class = None if positive_index is None or task.classes is None else str(task.classes[positive_index])
    return Comparison(verdict, helps, metric_name, rows, best_baseline, method, _is_proportion(scores), positive_class)


def format_resampling_answer(scores: ScoreTable, resampler_names: Collection[str]) -> str:
    """Return whether the best resampler beats the best experiment that adds no rows."""
    resampler = find_best_name(scores, [name for name in scores.outcomes if name in resampler_names])
    alternative = find_best_name(scores, [name for name in scores.outcomes if name not in resampler_names])
    lead = scores.estimate_difference(resampler, alternative)
    difference = format_difference(lead, _is_proportion(scores))
    if not any(map(scores.exceeds_chance_level, (resampler, alternative))):
        return "Do not resample: with or without resampling, the model does no better than chance."
    if lead.low > 0:
        return f"Resample with {resampler}: it gains {difference} over the best alternative, {alternative}."
    gain = scores.estimate_difference(alternative, NO_AUGMENTATION)
    advice = ""
    if gain.low > 0:
        advice = f" Use {alternative}, which gains {format_difference(gain, _is_proportion(scores))} over none."
    opening = "Do not resample" if lead.high <= 0 else "No measurable gain from resampling"
    comparison = f"the best resampler, {resampler}, is {difference} against {alternative}"
    return f"{opening}: {comparison}.{advice}{_format_noise_advice(scores, lead)}"


def format_split_summary(scores: ScoreTable) -> str:
    fold_count = len(scores.splits)
    folds = "1 fold" if fold_count == 1 else f"{fold_count} folds"
    return f"{scores.test_item_count:,} items were held out, in {folds}; brackets are 95% intervals."


def find_best_name(scores: ScoreTable, names: Sequence[str]) -> str:
    return max(names, key=lambda name: scores.estimate_score(name).mean)


def get_positive_index(task: Task, targets: Targets) -> int | None:
    """Return the class that curves describe: the positive one of two, or the rarest of more."""
    if not isinstance(task, ClassificationTask):
        return None
    return task.positive_index if task.output_count == 2 else int(np.bincount(targets).argmin())


def _is_proportion(scores: ScoreTable) -> bool:
    return scores.metric is not None and scores.metric.is_proportion


def _compute_row_curves(scores: ScoreTable, name: str, positive_index: int | None) -> Curves | None:
    fold_probabilities = (outcome.positive_probabilities for outcome in scores.outcomes[name])
    probabilities = [part for part in fold_probabilities if part is not None]
    if len(probabilities) < len(scores.splits):
        return None
    is_positive = np.concatenate([scores.targets[split.test_indices] for split in scores.splits]) == positive_index
    return compute_curves(is_positive, np.concatenate(probabilities)) if is_positive.any() else None


def _format_verdict(scores: ScoreTable, policy: Row, baseline: Row, helps: bool) -> str:
    gain, lead, baseline_gain = (
        format_difference(estimate, _is_proportion(scores)) for estimate in (policy.gain, policy.lead, baseline.gain)
    )
    if policy.lead.high < 0:
        choice = "no augmentation" if baseline.name == NO_AUGMENTATION else baseline.name
        return f"Use {choice} instead: {policy.name} is {lead} against it."
    if not helps:
        advice = f" Use {baseline.name} instead, which gains {baseline_gain}." if baseline.gain.low > 0 else ""
        noise_advice = _format_noise_advice(scores, policy.gain)
        return f"No measurable gain: {policy.name} is {gain} against none.{advice}{noise_advice}"
    if baseline.name == NO_AUGMENTATION:
        has_other_baselines = len(scores.outcomes) > 2
        return f"Use {policy.name}: it gains {gain} over none" + (
            ", and no baseline gains anything." if has_other_baselines else "."
        )
    if policy.lead.low > 0:
        return f"Use {policy.name}: it gains {gain} over none, and {lead} over the best baseline, {baseline.name}."
    noise_advice = _format_noise_advice(scores, policy.lead)
    return (
        f"{policy.name} gains {gain} over none, but is level with {baseline.name} within noise: {lead}.{noise_advice}"
    )


def _format_noise_advice(scores: ScoreTable, difference: Estimate) -> str:
    """Return what would decide `difference`, or "" if its interval excludes 0 or is already narrow."""
    if not difference.low < 0 < difference.high:
        return ""
    if scores.metric is None:
        fold_count = len(scores.splits)
        return (
            f" This is too noisy to decide from {fold_count} scores: "
            f"more folds, such as folds={max(10, 2 * fold_count)}, or more items would narrow the interval."
        )
    margin = max(difference.high - difference.mean, difference.mean - difference.low)
    min_difference = MIN_RELEVANT_PROPORTION if _is_proportion(scores) else MIN_RELEVANT_MARGIN_FRACTION * margin
    target_difference = max(abs(difference.mean), min_difference)
    if margin <= target_difference or not math.isfinite(margin):
        return ""
    # A standard error falls with the square root of the number of items.
    required_count = math.ceil(scores.test_item_count * (margin / target_difference) ** 2)
    rounding_unit = 10 ** max(0, len(str(required_count)) - 2)
    rounded_count = math.ceil(required_count / rounding_unit) * rounding_unit
    size = f"{100 * target_difference:.1f} points" if _is_proportion(scores) else f"{target_difference:.2g}"
    return (
        f" This is too noisy to decide: a difference of {size} needs about {rounded_count:,} test items, "
        f"and there are {scores.test_item_count:,}."
    )
