"""Which transforms may be used, and for which items. Trials decide which of them are used."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from augfit.core.transform import Transform
from augfit.core.types import FloatArray, IndexArray
from augfit.search.auto.label_changes import LabelChange, find_fallback_predictions, find_label_changes
from augfit.search.auto.sensitivity import TransformPredictions

type BoolArray = NDArray[np.bool_]

MAX_CONFIDENCE_DROP = 0.5
HARMLESS_CONFIDENCE_DROP = 0.125  # For an invariance, and for any transform where a changed item is another item.
MIN_DISTANCE = 0.01
_MAX_SURVIVOR_DROP = 0.3  # For a class or cluster to count as surviving a transform that ruins another.
_MIN_CONDITION_ITEMS = 5
_MIN_CONDITION_CONFIDENCE = 0.4  # A weaker proxy's favorite classes would seem to survive everything.
_MAX_UNVERIFIED_DISTANCE = 0.6  # Without informative labels, a copy must stay much nearer than another item.


@dataclass(frozen=True)
class Conditions:
    """The classes, or clusters of features, that probabilities may depend on."""

    names: list[Hashable]
    item_conditions: IndexArray
    centroids: NDArray[np.float64] | None = None


@dataclass(frozen=True)
class Eligibility:
    """Arrays have one entry for each transform on their last axis."""

    confidence_drops: FloatArray
    """The fraction of the confidence above chance that the transform removes."""
    distances: FloatArray
    is_permutation: BoolArray
    is_invariance: BoolArray
    """A permutation that is harmless for every item."""
    is_unconditional: BoolArray
    is_eligible_by_condition: BoolArray
    """(conditions, transforms)"""
    conditions: Conditions | None
    label_changes: list[list[LabelChange]]

    @property
    def is_eligible(self) -> BoolArray:
        """Whether any item may get the transform."""
        return np.asarray(self.is_unconditional | self.is_eligible_by_condition.any(0))


def assess_with_labels(
    transforms: Sequence[Transform],
    predictions: TransformPredictions,
    class_indices: IndexArray | None,
    conditions: Conditions | None,
    is_distortion_tolerant: bool,
) -> Eligibility:
    """`predictions` come from a clean-trained proxy, then an augmentation-trained one.

    The first objects to whatever is unfamiliar. The second objects to what it could not learn to ignore.
    """
    labels = None if class_indices is None else class_indices[predictions.item_indices]
    is_changed = predictions.distances > 0
    weights = compute_item_weights(predictions, class_indices) * is_changed
    drops, errors = _estimate_worst_drops(predictions.confidences.mean(0), weights)
    distances = _get_mean_distances(predictions)
    is_permutation = _find_permutations(transforms, predictions) & is_distortion_tolerant

    if is_distortion_tolerant:
        residual_drops, _ = _estimate_drops(predictions.confidences[-1].mean(2), weights)
        is_safe = residual_drops < MAX_CONFIDENCE_DROP
        # A symmetry of the data costs no confidence, however much a proxy overfits. A clear drop refutes it.
        is_safe &= ~is_permutation | (drops - errors < _MAX_SURVIVOR_DROP)
    else:
        is_safe = drops + errors < HARMLESS_CONFIDENCE_DROP
    confidences = predictions.confidences.mean((0, 3))
    label_changes: list[list[LabelChange]] = [[] for _ in transforms]
    if labels is not None:
        label_changes = find_label_changes(predictions, labels)
        is_safe &= [not changes for changes in label_changes]
        confidences = np.where(find_fallback_predictions(predictions, labels), 0, confidences)
    elif not is_distortion_tolerant:
        is_safe &= ~_is_in_harmful_family(transforms, drops - errors > HARMLESS_CONFIDENCE_DROP)

    is_effective = distances >= MIN_DISTANCE
    is_split = np.zeros(len(transforms), bool)
    by_condition = np.zeros((0, len(transforms)), bool)
    if conditions is not None and _can_resolve_conditions(predictions, labels):
        survives, is_ruined = _assess_conditions(
            confidences, is_changed, predictions, conditions, is_distortion_tolerant
        )
        is_split = survives.any(0) & is_ruined.any(0)
        by_condition = np.where(is_split, survives, is_safe) & is_effective
    is_unconditional = is_safe & is_effective & ~is_split
    is_harmless = drops < np.minimum(HARMLESS_CONFIDENCE_DROP + errors, _MAX_SURVIVOR_DROP)
    return Eligibility(
        confidence_drops=drops,
        distances=distances,
        is_permutation=is_permutation,
        is_invariance=is_permutation & is_unconditional & is_harmless,
        is_unconditional=is_unconditional,
        is_eligible_by_condition=by_condition,
        conditions=conditions if is_split.any() else None,
        label_changes=label_changes,
    )


def assess_realism(
    transforms: Sequence[Transform],
    predictions: TransformPredictions,
    basics: Sequence[Transform],
    is_conservative: bool,
) -> Eligibility:
    """`predictions` come from a discriminator, which cannot see a changed label.

    Where no trial will see it either, `is_conservative` excludes mirrors, reversals and other large changes.
    """
    drops, _ = _estimate_drops(predictions.confidences[0].mean(2), (predictions.distances > 0).astype(float))
    distances = _get_mean_distances(predictions)
    is_permutation = _find_permutations(transforms, predictions)
    is_eligible = (drops < MAX_CONFIDENCE_DROP) & (distances >= MIN_DISTANCE)
    if is_conservative:
        is_crop = np.array([any(transform.family == crop.family for crop in basics[:1]) for transform in transforms])
        is_eligible &= ~is_permutation & (is_crop | (distances < _MAX_UNVERIFIED_DISTANCE))
    return Eligibility(
        confidence_drops=drops,
        distances=distances,
        is_permutation=is_permutation,
        is_invariance=np.zeros(len(transforms), bool),
        is_unconditional=is_eligible,
        is_eligible_by_condition=np.zeros((0, len(transforms)), bool),
        conditions=None,
        label_changes=[[] for _ in transforms],
    )


def compute_item_weights(predictions: TransformPredictions, class_indices: IndexArray | None) -> FloatArray:
    """Return weights that sum to 1, and that give every class the same total."""
    weights = np.ones(len(predictions.item_indices))
    if class_indices is not None:
        labels = class_indices[predictions.item_indices]
        weights /= np.bincount(labels)[labels]
    return weights / weights.sum()


def _estimate_drops(confidences: FloatArray, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return each transform's confidence drop and its standard error. `weights` is (transforms, items)."""
    clean_confidences = confidences[0]
    losses = clean_confidences - confidences[1:]
    totals = np.maximum(weights @ clean_confidences, 1e-9)
    drops = (losses * weights).sum(1) / totals
    errors = np.linalg.norm((losses - drops[:, None] * clean_confidences) * weights, axis=1) / totals
    return drops.clip(0, 2), errors


def _estimate_worst_drops(confidences: FloatArray, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return `_estimate_drops` of each transform's worst component, among those that the proxies have learned."""
    clean_confidences = confidences[0].mean(0)
    components = np.flatnonzero(clean_confidences >= min(clean_confidences.mean() / 2, clean_confidences.max()))
    drops, errors = np.stack([_estimate_drops(confidences[:, :, index], weights) for index in components], axis=1)
    worst = (drops - errors).argmax(0), np.arange(len(weights))
    return drops[worst], errors[worst]


def _get_mean_distances(predictions: TransformPredictions) -> FloatArray:
    """Items for which a transform was not applicable do not count."""
    changed_counts = np.count_nonzero(predictions.distances, axis=1)
    return np.asarray(predictions.distances.sum(1) / np.maximum(1, changed_counts))


def _find_permutations(transforms: Sequence[Transform], predictions: TransformPredictions) -> BoolArray:
    # A quarter turn of a non-square image is no exact permutation, but declares itself an invariance.
    return np.asarray(predictions.is_permutation | [transform.group == "invariance" for transform in transforms])


def _is_in_harmful_family(transforms: Sequence[Transform], is_harmful: BoolArray) -> BoolArray:
    """If a high magnitude changes a continuous target, a low one does too, by less than can be measured."""
    families = np.array([transform.family for transform in transforms])
    harmful_families = [family for family in np.unique(families) if is_harmful[families == family].mean() >= 0.5]
    return np.isin(families, harmful_families)


def _can_resolve_conditions(predictions: TransformPredictions, labels: IndexArray | None) -> bool:
    max_confidence = 1.0 if labels is None else 1 - 1 / max(2, len(np.unique(labels)))
    return bool(predictions.confidences[:, 0].mean() > _MIN_CONDITION_CONFIDENCE * max_confidence)


def _assess_conditions(
    confidences: FloatArray,
    is_changed: BoolArray,
    predictions: TransformPredictions,
    conditions: Conditions,
    is_distortion_tolerant: bool,
) -> tuple[BoolArray, BoolArray]:
    """Return whether each condition is shown to survive each transform, and whether it is shown to be ruined."""
    confidences = np.vstack([predictions.confidences[:, 0].mean((0, 2)), confidences[1:]])
    item_conditions = conditions.item_conditions[predictions.item_indices]
    survives = np.zeros((len(conditions.names), len(is_changed)), bool)
    is_ruined = survives.copy()
    max_drop = _MAX_SURVIVOR_DROP if is_distortion_tolerant else HARMLESS_CONFIDENCE_DROP
    for condition in np.unique(item_conditions):
        is_member = item_conditions == condition
        clean_confidences = confidences[0, is_member]
        if clean_confidences.mean() <= 2 * clean_confidences.std() / np.sqrt(len(clean_confidences)):
            continue
        drops, errors = _estimate_drops(confidences[:, is_member], is_changed[:, is_member].astype(float))
        is_measured = is_changed[:, is_member].sum(1) >= _MIN_CONDITION_ITEMS
        survives[condition] = is_measured & (drops < max_drop) & (drops + errors < _MAX_SURVIVOR_DROP)
        is_ruined[condition] = is_measured & (drops - 3 * errors > MAX_CONFIDENCE_DROP)
    return survives, is_ruined
