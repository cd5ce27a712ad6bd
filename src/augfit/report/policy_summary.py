"""What a policy does and what was measured, in words, for the terminal and the page."""

from collections import defaultdict
from dataclasses import dataclass

from augfit.core.policy import Policy
from augfit.core.provenance import PolicyEdit
from augfit.core.types import JsonObject
from augfit.utils.formatting import format_names

KEPT = "kept"
KEPT_FOR_SOME = "kept for some"
DROPPED = "dropped"
_MIN_RELATIVE_FREQUENCY = 0.2  # Of the uniform frequency. TANDA's generators never bring a frequency to zero.


@dataclass(frozen=True)
class TransformSummary:
    name: str
    probability: float
    """That one item gets the transform at least once, averaged over the classes."""
    magnitude: str
    status: str
    reason: str
    confidence_drop: float | None
    label_changes: list[list[object]]


def summarize_transforms(policy: Policy) -> list[TransformSummary]:
    """Return the most probable transform first, and among those never drawn, the most destructive."""
    details = policy.provenance.details
    probabilities = policy.get_probabilities()
    frequencies = policy.frequencies()
    summaries = []
    for transform in policy.transforms:
        name = transform.name
        probability = probabilities[name]
        entry = details.get("reasons", {}).get(name)
        # A manual edit can enable a dropped transform, or disable a kept one.
        if entry is None or (entry["verdict"] == DROPPED) == (probability > 0):
            entry = _infer_reason(frequencies[name] * len(frequencies), was_generated="history" in details)
        summaries.append(
            TransformSummary(
                name,
                probability,
                transform.describe_magnitude(),
                entry["verdict"],
                entry["reason"],
                entry.get("confidence_drop", entry.get("damage")),  # Version 1 files have "damage".
                entry.get("label_changes", []),
            )
        )
    return sorted(
        summaries,
        key=lambda summary: (-summary.probability, 0 if summary.probability else -(summary.confidence_drop or 0)),
    )


def _infer_reason(relative_frequency: float, was_generated: bool) -> JsonObject:
    if not was_generated:
        return {"verdict": KEPT, "reason": ""} if relative_frequency else {"verdict": DROPPED, "reason": "not drawn"}
    if relative_frequency >= _MIN_RELATIVE_FREQUENCY:
        return {"verdict": KEPT, "reason": "copies look real"}
    return {"verdict": DROPPED, "reason": "unrealistic: a discriminator tells the copies from real items"}


def format_evidence(policy: Policy) -> str:
    """Return the measured gain over the best baseline with its interval, or that nothing was measured."""
    provenance = policy.provenance
    evidence = provenance.details.get("evidence")
    if evidence and evidence["baseline"] == provenance.details.get("chosen"):
        return f"No gain over the best baseline was measured, so the policy is that baseline ({evidence['baseline']})."
    if evidence:
        metric = evidence.get("metric", "score")
        gain, low, high = (format_score(evidence[key], metric, sign="+") for key in ("gain", "low", "high"))
        unit = "" if metric == "score" else " points"
        conclusion = "" if evidence["low"] > 0 else " That is within noise."
        return (
            f"Measured gain over the best baseline ({evidence['baseline']}): {gain}{unit}, "
            f"95% interval {low} to {high}.{conclusion}"
        )
    if provenance.edits:
        edits = "; ".join(dict.fromkeys(map(_describe_edit, provenance.edits)))
        return (
            f"Nothing was measured for this policy: it was edited after learning ({edits}). Run compare to measure it."
        )
    if provenance.details.get("trials"):
        return "No gain over a baseline was measured for this policy. Run compare to measure it."
    return "Nothing was measured: no trial compared this policy with a baseline. Run compare to measure it."


def format_score(value: float, metric: str, sign: str = "") -> str:
    """Format a fraction in points, and a score of the user's own function as it is."""
    return format(value, f"{sign}.3g") if metric == "score" else format(100 * value, f"{sign}.1f")


def _describe_edit(edit: PolicyEdit) -> str:
    descriptions = {
        "exclude": f"excluded {', '.join(edit.patterns)}",
        "scale_magnitude": f"magnitudes scaled by {edit.factor:g}",
        "set_mixing": "mixing changed",
        "manual": "the file was changed by hand",
    }
    return descriptions[edit.operation]


def format_overview(policy: Policy, summaries: list[TransformSummary]) -> str:
    statuses = [summary.status for summary in summaries]
    kept_count = len(statuses) - statuses.count(DROPPED)
    conditional_count = statuses.count(KEPT_FOR_SOME)
    qualifier = f" ({conditional_count} only for some items)" if conditional_count else ""
    step_count = sum(policy.steps_by_transform().values())
    return (
        f"Kept {kept_count} of {len(statuses)} transforms{qualifier}. An item gets {step_count:.1f} steps on average."
    )


def format_mixing(policy: Policy) -> str:
    mixing = policy.mixing
    if mixing is None:
        return ""
    alphas = {"MixUp": mixing.mixup_alpha, "CutMix": mixing.cutmix_alpha}
    methods = " or ".join(f"{name} (alpha {alpha:g})" for name, alpha in alphas.items() if alpha)
    return f"{methods} mixes {mixing.probability:.0%} of items, in training and in apply_batch(return_labels=True)."


def format_probability(probability: float) -> str:
    return f"{probability:.1%}" if 0 < probability < 0.1 else f"{probability:.0%}"


def describe_class_rules(policy: Policy) -> dict[str, str]:
    """Return, for each transform whose probability depends on the class, its probabilities with their classes."""
    classes_by_name: dict[str, dict[str, list[object]]] = defaultdict(lambda: defaultdict(list))
    for label in policy.sampler.get_classes():
        for name, probability in zip(policy.names, policy.sampler.get_inclusion_probabilities(label), strict=True):
            classes_by_name[name][format_probability(probability)].append(label)
    never = format_probability(0)
    return {
        name: "; ".join(f"{text} for {format_names(labels)}" for text, labels in classes.items() if text != never)
        for name, classes in classes_by_name.items()
        if len(classes) > 1
    }


def format_policy_summary(policy: Policy) -> list[str]:
    """Return the lines that `augfit show` and `augfit learn` print."""
    summaries = summarize_transforms(policy)
    details = policy.provenance.details
    search_summary = "" if policy.provenance.edits else details.get("summary", "")
    # The summary of a measuring search already states the evidence.
    lines = [] if search_summary and "evidence" in details else [format_evidence(policy)]
    lines += [search_summary] if search_summary else []
    lines.append(format_overview(policy, summaries))

    class_rules = describe_class_rules(policy)
    rows = [
        (
            summary.name,
            format_probability(summary.probability),
            summary.magnitude,
            class_rules.get(summary.name, summary.reason if summary.status == KEPT_FOR_SOME else ""),
        )
        for summary in summaries
        if summary.probability
    ]
    if rows:
        rows.insert(0, ("Transform", "Probability", "Magnitude", "By class" if any(row[3] for row in rows) else ""))
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines.append("")
        for name, probability, magnitude, rule in rows:
            lines.append(f"{name:<{widths[0]}}  {probability:>{widths[1]}}  {magnitude:<{widths[2]}}  {rule}".rstrip())
    if policy.mixing:
        lines += ["", format_mixing(policy)]
    if policy.options:
        lines += ["", "Options: " + ", ".join(f"{name}={value!r}" for name, value in policy.options.items())]

    dropped_names: dict[str, list[object]] = defaultdict(list)
    for summary in summaries:
        if summary.status == DROPPED:
            dropped_names[summary.reason].append(summary.name)
    if dropped_names:
        lines += ["", "Dropped:", *(f"  {format_names(names)}: {reason}" for reason, names in dropped_names.items())]
    return lines
