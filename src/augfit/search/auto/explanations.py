"""Why each transform was kept or dropped, in words."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augfit.core.policy import Policy
from augfit.core.transform import Transform
from augfit.core.types import JsonObject
from augfit.search.auto.eligibility import MAX_CONFIDENCE_DROP, MIN_DISTANCE, Eligibility
from augfit.utils.formatting import format_names


@dataclass(frozen=True)
class Explainer:
    eligibility: Eligibility
    classes: NDArray[Any] | None
    has_informative_labels: bool
    has_trials: bool

    def explain_transforms(self, transforms: Sequence[Transform], policy: Policy) -> JsonObject:
        """Return each transform's "verdict" ("kept", "kept for some" or "dropped"), "reason" and measurements."""
        step_counts = policy.steps_by_transform()
        explanations = {}
        for index, transform in enumerate(transforms):
            verdict, reason = (
                self._explain_use(index) if step_counts[transform.name] else ("dropped", self._explain_omission(index))
            )
            explanations[transform.name] = {
                "verdict": verdict,
                "reason": reason,
                "confidence_drop": round(float(self.eligibility.confidence_drops[index]), 3),
                "label_changes": self._get_label_changes(index),
            }
        return explanations

    def _explain_use(self, index: int) -> tuple[str, str]:
        eligibility = self.eligibility
        if not eligibility.is_unconditional[index]:
            return "kept for some", self._describe_conditions(index)
        if not self.has_informative_labels:
            return "kept", "copies look real"
        if eligibility.is_invariance[index]:
            return "kept", "an invariance: nothing is lost, and labels survive"
        return "kept", "labels survive"

    def _explain_omission(self, index: int) -> str:
        eligibility = self.eligibility
        if eligibility.distances[index] < MIN_DISTANCE:
            return "no gain: it changes next to nothing"
        if not eligibility.is_eligible[index]:
            return self._describe_harm(index)
        cause = "no gain in trials" if self.has_trials else "not in the default policy, and no trial ran"
        return cause if eligibility.is_unconditional[index] else f"{cause}; {self._describe_conditions(index)}"

    def _describe_conditions(self, index: int) -> str:
        conditions = self.eligibility.conditions
        assert conditions is not None
        safe_indices = np.flatnonzero(self.eligibility.is_eligible_by_condition[:, index])
        if conditions.centroids is not None:
            return f"safe for {len(safe_indices)} of {len(conditions.names)} clusters of similar items"
        safe_names = format_names([conditions.names[condition] for condition in safe_indices])
        return f"safe for {safe_names}; {self._describe_harm(index)}"

    def _describe_harm(self, index: int) -> str:
        is_destructive = self.eligibility.confidence_drops[index] >= MAX_CONFIDENCE_DROP
        if not self.has_informative_labels:
            if is_destructive:
                return "unrealistic: a discriminator tells the copies from real items"
            return "no label shows that it is safe"
        if changes := self._get_label_changes(index):
            return "changes the label of " + format_names([f"{source} (to {target})" for source, target in changes])
        if self.classes is None:
            return "changes or hides the target"
        if is_destructive:
            return "unrealistic: the class can no longer be recognized"
        if self.eligibility.is_permutation[index]:
            return "not an invariance: real items are seldom arranged this way"
        return "changes or hides the label of some items"

    def _get_label_changes(self, index: int) -> list[list[object]]:
        if self.classes is None:
            return []
        return [self.classes[list(change)].tolist() for change in self.eligibility.label_changes[index]]
