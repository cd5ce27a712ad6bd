"""Operations that derive a policy from others: excluding transforms, scaling magnitudes, concatenating, relearning."""

import difflib
import math
import numbers
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from augfit.core.mixing import MixingConfig
from augfit.core.policy_record import PolicyRecord
from augfit.core.provenance import PolicyEdit, ProvenancePart, merge_provenances
from augfit.core.samplers import SequentialSampler
from augfit.core.step_batch import SKIP
from augfit.core.transform import Transform, with_unique_name
from augfit.core.types import Keywords
from augfit.utils.content_hash import compute_content_hash
from augfit.utils.errors import AugfitError

type Patterns = str | Iterable[str]
"""Transform names, family names or glob patterns."""

_MIXING_NAMES = ("mixup", "cutmix")


def exclude_transforms(transforms: Sequence[Transform], patterns: Patterns) -> list[Transform]:
    """Return the transforms that match none of `patterns`. A pattern that matches nothing raises AugfitError."""
    pattern_list = to_pattern_list(patterns)
    known_names = {name for transform in transforms for name in _get_match_names(transform)}.union(_MIXING_NAMES)
    for pattern in pattern_list:
        if not _matches_any(known_names, [pattern]):
            families = sorted({transform.family for transform in transforms})
            close_names = difflib.get_close_matches(pattern, sorted(known_names))
            hint = f"Similar names: {', '.join(close_names)}" if close_names else f"Families: {', '.join(families)}"
            raise AugfitError(f"Cannot exclude {pattern!r}: it matches no transform. {hint}.")
    return [transform for transform in transforms if not _matches_any(_get_match_names(transform), pattern_list)]


def exclude_mixing(mixing: MixingConfig | None, patterns: Patterns) -> MixingConfig | None:
    """Return `mixing` without the methods ("mixup", "cutmix") that match `patterns`."""
    if mixing is None:
        return None
    pattern_list = to_pattern_list(patterns)
    mixup_alpha = 0.0 if _matches_any(["mixup"], pattern_list) else mixing.mixup_alpha
    cutmix_alpha = 0.0 if _matches_any(["cutmix"], pattern_list) else mixing.cutmix_alpha
    return MixingConfig(mixing.probability, mixup_alpha, cutmix_alpha) if mixup_alpha or cutmix_alpha else None


def exclude_from_policy(policy: PolicyRecord, patterns: Patterns) -> PolicyRecord:
    pattern_list = to_pattern_list(patterns)
    remaining = exclude_transforms(policy.transforms, pattern_list)
    # A new search may choose other magnitudes, and so other names, in a family that the user removed entirely.
    removed_families = {member.family for member in policy.transforms} - {member.family for member in remaining}
    return _apply_exclusion(
        policy, PolicyEdit("exclude", tuple(dict.fromkeys([*pattern_list, *sorted(removed_families)])))
    )


def scale_policy(policy: PolicyRecord, factor: float) -> PolicyRecord:
    if not isinstance(factor, numbers.Real) or not 0 <= float(factor) < math.inf:
        raise AugfitError(f"factor must be a non-negative number, not {factor!r}.")
    return policy if factor == 1 else _apply_scaling(policy, PolicyEdit("scale_magnitude", factor=float(factor)))


def set_mixing(policy: PolicyRecord, mixing: MixingConfig | None) -> PolicyRecord:
    if mixing == policy.mixing:
        return policy
    return replace(policy, mixing=mixing, provenance=policy.provenance.with_edit(PolicyEdit("set_mixing")))


def concatenate_policies(first: PolicyRecord, second: PolicyRecord) -> PolicyRecord:
    """Return the steps of `first`, then those of `second`. A different transform with a used name is renamed."""
    transforms = list(first.transforms)
    first_indices = {name: index for index, name in enumerate(first.names)}
    second_indices = []
    for transform in second.transforms:
        index = first_indices.get(transform.name)
        if index is None or not _are_equivalent(transforms[index], transform):
            others = [member for member in second.transforms if member is not transform]
            index = len(transforms)
            transforms.append(with_unique_name(transform, [*transforms, *others]))
        second_indices.append(index)
    second_names = [transforms[index].name for index in second_indices]
    sampler = SequentialSampler(
        [
            first.sampler.reindex(range(len(first.transforms)), len(transforms)),
            second.sampler.reindex(second_indices, len(transforms)),
        ]
    )
    if first.mixing and second.mixing and first.mixing != second.mixing:
        raise AugfitError("The two policies mix items differently. Remove one setting with policy.with_mixing(None).")
    second_provenance = second.provenance.rename_transforms(dict(zip(second.names, second_names, strict=True)))
    provenance = merge_provenances(
        ProvenancePart(first.provenance, tuple(first.names), first.mixing is not None),
        ProvenancePart(second_provenance, tuple(second_names), second.mixing is not None),
    )
    return PolicyRecord(
        tuple(transforms),
        sampler,
        provenance,
        first.mixing or second.mixing,
        _merge_options(first.options, second.options),
        first.label_names or second.label_names,
    )


def reset_policy_state(policy: PolicyRecord) -> PolicyRecord:
    return replace(policy, transforms=tuple(transform.reset_state() for transform in policy.transforms))


def iterate_learned_parts(policy: PolicyRecord) -> Iterator[PolicyRecord]:
    if parts := _split_policy(policy):
        for part in parts:
            yield from iterate_learned_parts(part)
    elif policy.provenance.is_learned:
        yield policy


def relearn_policy(policy: PolicyRecord, search: Callable[[PolicyRecord], PolicyRecord]) -> PolicyRecord:
    """Replace each learned part with `search(part)`, and repeat the user's edits on the result."""
    provenance = policy.provenance
    if not provenance.is_learned or (provenance.given_transform_names == () and not provenance.parts):
        return reset_policy_state(policy)
    operations = {edit.operation for edit in provenance.edits}
    if "manual" in operations:
        raise AugfitError(
            "The policy was learned on these items and its file was then edited by hand, so learning it again "
            "would undo the edit. Compare it on other items, or edit it with exclude() and scale_magnitude()."
        )
    if parts := _split_policy(policy):
        first, second = (relearn_policy(part, search) for part in parts)
        if first.mixing:
            second = replace(second, mixing=None)
        result = concatenate_policies(replace(first, options={}), replace(second, options={}))
        result = replace(result, options={**second.options, **first.options})
    else:
        result = search(reset_policy_state(policy))
        for edit in provenance.edits:
            if edit.operation == "exclude":
                result = _apply_exclusion(result, edit)
            elif edit.operation == "scale_magnitude":
                # The search started from the given transforms, which are already scaled.
                result = _apply_scaling(result, edit, unchanged_names=provenance.given_transform_names or ())
    mixing = policy.mixing if "set_mixing" in operations else result.mixing
    label_names = policy.label_names or result.label_names
    return replace(result, mixing=mixing, options={**result.options, **policy.options}, label_names=label_names)


def _split_policy(policy: PolicyRecord) -> list[PolicyRecord]:
    """Return the two policies that `concatenate_policies` combined, or an empty list."""
    provenance_parts = policy.provenance.parts
    if not isinstance(policy.sampler, SequentialSampler) or len(policy.sampler.parts) != len(provenance_parts):
        return []
    parts = []
    for part, sampler in zip(provenance_parts, policy.sampler.parts, strict=True):
        mixing = policy.mixing if part.has_mixing else None
        whole = replace(policy, sampler=sampler, provenance=part.provenance, mixing=mixing)
        parts.append(_keep_transforms(whole, part.transform_names))
    return parts


def _keep_transforms(policy: PolicyRecord, names: Collection[str]) -> PolicyRecord:
    transforms = tuple(transform for transform in policy.transforms if transform.name in names)
    indices = {transform.name: index for index, transform in enumerate(transforms)}
    sampler = policy.sampler.reindex([indices.get(name, SKIP) for name in policy.names], len(transforms))
    return replace(policy, transforms=transforms, sampler=sampler)


def _apply_exclusion(policy: PolicyRecord, edit: PolicyEdit) -> PolicyRecord:
    removed_names = {
        transform.name for transform in policy.transforms if _matches_any(_get_match_names(transform), edit.patterns)
    }
    provenance = policy.provenance.rename_transforms(dict.fromkeys(removed_names)).with_edit(edit)
    edited = _keep_transforms(policy, set(policy.names) - removed_names)
    return replace(edited, provenance=provenance, mixing=exclude_mixing(policy.mixing, edit.patterns))


def _apply_scaling(policy: PolicyRecord, edit: PolicyEdit, unchanged_names: Collection[str] = ()) -> PolicyRecord:
    transforms: list[Transform] = []
    for transform in policy.transforms:
        scaled = transform if transform.name in unchanged_names else transform.scale_magnitude(edit.factor)
        transforms.append(with_unique_name(scaled, transforms))
    renames = {name: transform.name for name, transform in zip(policy.names, transforms, strict=True)}
    mixing = None
    if policy.mixing and edit.factor:
        # For a small alpha, the mean weight of the other item is proportional to alpha.
        alphas = policy.mixing.mixup_alpha * edit.factor, policy.mixing.cutmix_alpha * edit.factor
        mixing = MixingConfig(policy.mixing.probability, *alphas)
    provenance = policy.provenance.rename_transforms(renames).with_edit(edit)
    return replace(policy, transforms=tuple(transforms), provenance=provenance, mixing=mixing)


def _merge_options(first: Keywords, second: Keywords) -> Keywords:
    options = {**second, **first}
    for name in first.keys() & second.keys():
        values = [list(value) if isinstance(value, tuple) else value for value in (first[name], second[name])]
        if all(isinstance(value, list) and all(isinstance(word, str) for word in value) for value in values):
            options[name] = list(dict.fromkeys(values[0] + values[1]))
        elif first[name] is None:
            options[name] = second[name]
        elif second[name] is not None and values[0] != values[1]:
            raise AugfitError(f"The policies have {name}={first[name]!r} and {name}={second[name]!r}. Use one value.")
    return options


def _are_equivalent(first: Transform, second: Transform) -> bool:
    if first is second:
        return True
    if first.parameters():
        return compute_content_hash(first) == compute_content_hash(second)
    attribute_names = "function", "keeps_geometry", "batched", "variants"
    return hasattr(first, "function") and all(
        getattr(first, name, None) is getattr(second, name, None) for name in attribute_names
    )


def to_pattern_list(patterns: Patterns) -> list[str]:
    pattern_list = list(patterns) if isinstance(patterns, Iterable) and not isinstance(patterns, str) else [patterns]
    for pattern in pattern_list:
        if not isinstance(pattern, str):
            raise AugfitError(f"exclude takes transform names, family names or glob patterns, not {pattern!r}.")
    return pattern_list


def _get_match_names(transform: Transform) -> set[str]:
    """A quarter turn has a family of its own, but its kind is still "rotate"."""
    return {transform.name, transform.family, getattr(transform, "kind", transform.name)}


def _matches_any(names: Collection[str], patterns: Iterable[str]) -> bool:
    return any(name == pattern or fnmatchcase(name, pattern) for pattern in patterns for name in names)
