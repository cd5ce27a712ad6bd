"""`af.explain`: the page about a policy."""

from collections import defaultdict

import numpy as np

from augfit.core import keyed_rng
from augfit.core.policy import Policy
from augfit.core.step_batch import SKIP
from augfit.core.types import Items, JsonObject
from augfit.report import charts, policy_summary
from augfit.report.page import Chart, Page, PreviewRow, Section, Table
from augfit.report.policy_summary import DROPPED, KEPT_FOR_SOME, TransformSummary, format_probability, format_score
from augfit.report.previews import PolicyPreviews
from augfit.tasks.base import UserTargets

_MAX_ILLUSTRATED_TRANSFORMS = 6
_MAX_BAR_COUNT = 25
_MAX_HEATMAP_SIZE = 16
_TOP_CURVE_COUNT = 4
_BOTTOM_CURVE_COUNT = 2
_TRANSITION_SEQUENCE_COUNT = 8192
_NORMAL_QUANTILE_95 = 1.96


def explain(policy: Policy, X: Items, y: UserTargets | None = None, *, seed: int = 0, task: str | None = None) -> Page:
    """Return a report on a policy: the measured gain, the trials, examples, and why transforms were dropped.

    Args:
        policy: The policy to describe.
        X: Items in any form that `af.learn` takes. The page embeds a few of them.
        y: Their labels or other targets. Without labels, the examples show only what is safe for every class.
        seed: Selects the items and the draws.
        task: What `y` holds, where that cannot be inferred. The default is the task that the policy was learned for.

    Returns:
        A page with `save(path)`. It displays itself in a notebook.

    Example:
        >>> af.explain(policy, images, labels).save("report.html")
    """
    sections = create_policy_sections(policy, X, y, seed, task)
    return Page("augfit policy", policy_summary.format_evidence(policy), sections)


def create_policy_sections(
    policy: Policy, X: Items, y: UserTargets | None, seed: int = 0, task: str | None = None
) -> list[Section]:
    previews = PolicyPreviews(policy, X, y, seed, task)
    summaries = policy_summary.summarize_transforms(policy)
    details = policy.provenance.details
    sections = [
        _create_trials_section(details),
        _create_probabilities_section(policy, summaries),
        Section("Originals and copies", "Each copy is captioned with its steps.", previews.create_copy_rows()),
        _create_conditional_section(policy, previews, summaries),
        _create_dropped_section(previews, summaries),
        _create_transitions_section(policy) if "history" in details else None,
        _create_curves_section(details.get("history"), summaries),
    ]
    return [section for section in sections if section]


def _create_trials_section(details: JsonObject) -> Section | None:
    trials = details.get("trials") or []
    text = details.get("summary", "")
    if "evidence" not in details:  # The summary of a version 1 file lacks this caveat.
        text += " These short trainings chose the policy, so they are not a held-out test."
    chosen_name = details.get("chosen") or ""
    if len(trials) > 1 and all("lead" in trial for trial in trials):  # A version 1 file has paired differences.
        intervals = {trial["candidate"]: _compute_interval(trial["lead"], trial.get("error") or 0) for trial in trials}
        axis_label = f"points against {trials[0]['candidate']}, with 95% intervals"
        return Section("Trials", text, [charts.plot_intervals(intervals, [chosen_name], axis_label)])
    stages: dict[object, dict[str, list[JsonObject]]] = defaultdict(lambda: defaultdict(list))
    for trial in trials:
        if trial.get("score") is not None:
            stages[trial.get("stage", "all")][trial["candidate"]].append(trial)
    if not stages:
        return None
    metric = (details.get("evidence") or {}).get("metric", "score")
    tables: list[Table] = []
    for stage, trials_by_candidate in reversed(stages.items()):
        rounds = list(dict.fromkeys(str(t.get("round", 1)) for group in trials_by_candidate.values() for t in group))
        rows = []
        for name, candidate_trials in trials_by_candidate.items():
            cells = {str(trial.get("round", 1)): _format_trial(trial, metric) for trial in candidate_trials}
            roles = {"chosen": name == chosen_name, "baseline": candidate_trials[0].get("is_baseline")}
            role = ", ".join(role for role, applies in roles.items() if applies)
            rows.append([name, role, *(cells.get(round_name, "") for round_name in rounds)])
        headings = [f"Candidate ({stage})", "", *(f"Round {round_name}" for round_name in rounds)]
        tables.append(Table(headings, rows, f"Earlier stage: {stage}" if tables else None))
    text += " A cell is a validation score with its standard error. Only scores of one round are comparable."
    return Section("Trials", text, tables)


def _compute_interval(mean: float, standard_error: float) -> list[float]:
    """Return the mean and its 95% interval, in points."""
    half_width = _NORMAL_QUANTILE_95 * standard_error
    return [100 * mean, 100 * (mean - half_width), 100 * (mean + half_width)]


def _format_trial(trial: JsonObject, metric: str) -> str:
    score = format_score(trial["score"], metric)
    return score if trial.get("error") is None else f"{score} ± {format_score(trial['error'], metric)}"


def _create_probabilities_section(policy: Policy, summaries: list[TransformSummary]) -> Section:
    rows = [
        [
            summary.name,
            format_probability(summary.probability),
            summary.magnitude,
            "" if summary.confidence_drop is None else f"{summary.confidence_drop:.0%}",
            summary.status,
            summary.reason,
        ]
        for summary in summaries
    ]
    headings = ["Transform", "Probability", "Magnitude", "Confidence drop", "Status", "Reason"]
    blocks: list[Chart | Table] = [Table(headings, rows, f"All {len(summaries)} transforms, with magnitudes")]
    percentages = {
        summary.name: 100 * summary.probability for summary in summaries[:_MAX_BAR_COUNT] if summary.probability
    }
    if percentages:
        blocks.insert(0, charts.plot_bars(percentages, "% of items that get the transform"))
    details = policy.provenance.details
    sentences = [
        policy_summary.format_overview(policy, summaries),
        policy_summary.format_mixing(policy),
        "" if details.get("trials") or policy.provenance.edits else details.get("summary", ""),
    ]
    if any(summary.confidence_drop is not None for summary in summaries):
        sentences.append("The confidence drop is the fraction of a model's confidence that one step removes.")
    return Section("Frequencies", " ".join(filter(None, sentences)), blocks)


def _illustrate_transforms(previews: PolicyPreviews, summaries: list[TransformSummary]) -> list[PreviewRow]:
    """Show each distinct reason before a second example of any, on the classes whose label changes."""
    first_names = {summary.reason: summary.name for summary in reversed(summaries)}.values()
    ordered = sorted(summaries, key=lambda summary: (summary.name not in first_names, not summary.label_changes))
    return [
        previews.create_transform_row(
            summary.name, f"{summary.name}: {summary.reason}", [source for source, _ in summary.label_changes]
        )
        for summary in ordered[:_MAX_ILLUSTRATED_TRANSFORMS]
    ]


def _create_conditional_section(
    policy: Policy, previews: PolicyPreviews, summaries: list[TransformSummary]
) -> Section | None:
    class_rules = policy_summary.describe_class_rules(policy)
    conditional = [summary for summary in summaries if summary.status == KEPT_FOR_SOME or summary.name in class_rules]
    if not conditional:
        return None
    rows = [[summary.name, class_rules.get(summary.name, ""), summary.reason] for summary in conditional]
    examples = _illustrate_transforms(previews, [summary for summary in conditional if summary.label_changes])
    text = "These are drawn only for the items whose label they keep."
    text += " The examples show the classes that do not get them." if examples else ""
    return Section("Kept for some items", text, [Table(["Transform", "Probability", "Reason"], rows), *examples])


def _create_dropped_section(previews: PolicyPreviews, summaries: list[TransformSummary]) -> Section | None:
    dropped = [summary for summary in summaries if summary.status == DROPPED]
    if not dropped:
        return None
    rows = [[summary.name, summary.reason] for summary in dropped]
    table = Table(["Transform", "Reason"], rows, f"All {len(dropped)} dropped transforms")
    return Section("Dropped, and why", "Each is shown alone.", [*_illustrate_transforms(previews, dropped), table])


def _create_transitions_section(policy: Policy) -> Section | None:
    steps = policy.sampler.draw(keyed_rng.item_keys(0, 0, np.arange(_TRANSITION_SEQUENCE_COUNT))).steps
    sequence_indices = np.nonzero(steps != SKIP)[0]
    applied_steps = steps[steps != SKIP]
    is_same_sequence = sequence_indices[1:] == sequence_indices[:-1]
    if not is_same_sequence.any():
        return None
    transform_indices, occurrence_counts = np.unique(applied_steps, return_counts=True)
    common_indices = transform_indices[np.argsort(-occurrence_counts, kind="stable")[:_MAX_HEATMAP_SIZE]]
    counts = np.zeros((len(policy.transforms), len(policy.transforms)))
    np.add.at(counts, (applied_steps[:-1][is_same_sequence], applied_steps[1:][is_same_sequence]), 1)
    probabilities = counts / counts.sum(1, keepdims=True).clip(min=1)
    names = [policy.names[index] for index in common_indices]
    chart = charts.plot_heatmap(
        probabilities[np.ix_(common_indices, common_indices)], names, names, "step", "next step"
    )
    return Section("Transitions", "The probability of each next step, among the most frequent transforms.", [chart])


def _create_curves_section(history: list[JsonObject] | None, summaries: list[TransformSummary]) -> Section | None:
    if not history:
        return None

    def get_curves(keys_by_name: dict[str, str]) -> dict[str, list[float]]:
        return {name: [record[key] for record in history] for name, key in keys_by_name.items()}

    names = [summary.name for summary in summaries[:_TOP_CURVE_COUNT] + summaries[-_BOTTOM_CURVE_COUNT:]]
    panels = {
        "Discriminator loss": get_curves({"learned": "loss", "random sequences": "random_loss"}),
        "Diversity": get_curves({"Jaccard distance": "jaccard_distance", "unique trigrams": "unique_ngram_ratio"}),
        "Fraction of steps": {name: [record["frequencies"].get(name, 0) for record in history] for name in names},
    }
    text = "A good generator has a lower loss than random sequences, and keeps its diversity."
    return Section("Learning curves", text, [charts.plot_curves([record["update"] for record in history], panels)])
