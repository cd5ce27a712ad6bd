"""Chooses splits whose test items no candidate has seen."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from augfit.core.policy import Policy
from augfit.core.types import IndexArray
from augfit.data.prepared import EXACT_SIGNATURE_COUNT
from augfit.data.splits import Split
from augfit.evaluation.candidates import Candidate, PolicyRelearner, get_policies

MIN_UNSEEN_ITEM_COUNT = 100
"""With fewer test items, differences of under 5 points are noise."""
MIN_UNSEEN_COUNT_PER_STRATUM = 5
MIN_UNSEEN_FRACTION = 0.8
"""This fraction of the items also suffices, so that a few chance matches in a small dataset cause no relearning."""
MAX_CHANCE_MATCH_FRACTION = 0.05
"""Perceptual hashes match about 1% of different items among digits or traffic signs."""
RESIZED_DATASET_FRACTION = 0.5
"""If more items than this match perceptually, the others are probably resized copies that the hashes missed."""


@dataclass(frozen=True)
class HoldoutPlan:
    splits: list[Split]
    candidates: dict[str, Candidate]
    note: str
    """A sentence for the method, or ""."""


def plan_holdout(
    candidates: Mapping[str, Candidate],
    signatures: NDArray[np.uint32],
    strata: IndexArray,
    groups: IndexArray,
    create_splits: Callable[[NDArray[np.bool_] | None], list[Split]],
    create_relearner: Callable[[Policy], PolicyRelearner],
) -> HoldoutPlan:
    """Keep the items that a policy was learned on out of the test folds or, if too few others remain, relearn it.

    `create_splits` takes the mask of the items that may be tested on.
    """
    policies = get_policies(candidates)
    is_seen = np.zeros(len(strata), bool)
    seen_names = []
    for name, policy in policies.items():
        matches = _find_seen_items(policy, signatures)
        is_seen |= np.isin(groups, groups[matches])
        if matches.any():
            seen_names.append(name)
    if not seen_names:
        return HoldoutPlan(create_splits(None), dict(candidates), "")
    if _has_sufficient_holdout(strata, ~is_seen):
        note = f"The {np.count_nonzero(is_seen):,} items that a policy was chosen on were only trained on."
        return HoldoutPlan(create_splits(~is_seen), dict(candidates), note)
    relearners = {name: create_relearner(policies[name]) for name in seen_names}
    for name, relearner in relearners.items():
        relearner.check_repeatable(name)
    note = f"As it was chosen on these items, {' and '.join(seen_names)} was learned again inside each fold."
    return HoldoutPlan(create_splits(None), {**candidates, **relearners}, note)


def _find_seen_items(policy: Policy, signatures: NDArray[np.uint32]) -> NDArray[np.bool_]:
    matches = policy.provenance.was_trained_on(signatures)
    is_exact_match: NDArray[np.bool_] = matches[:, :EXACT_SIGNATURE_COUNT].any(axis=1)
    is_perceptual_match = matches.any(axis=1) & ~is_exact_match
    if is_perceptual_match.mean() > RESIZED_DATASET_FRACTION:
        return np.ones(len(signatures), bool)
    if is_perceptual_match.mean() > MAX_CHANCE_MATCH_FRACTION:
        return is_exact_match | is_perceptual_match
    return is_exact_match


def _has_sufficient_holdout(strata: IndexArray, is_unseen: NDArray[np.bool_]) -> bool:
    stratum_sizes = np.bincount(strata)
    unseen_counts = np.bincount(strata[is_unseen], minlength=len(stratum_sizes))
    is_large = unseen_counts.sum() >= MIN_UNSEEN_ITEM_COUNT
    has_every_stratum = (unseen_counts >= np.minimum(MIN_UNSEEN_COUNT_PER_STRATUM, stratum_sizes)).all()
    is_nearly_all = is_unseen.mean() >= MIN_UNSEEN_FRACTION and (2 * unseen_counts >= stratum_sizes).all()
    return bool(is_nearly_all or (is_large and has_every_stratum))
