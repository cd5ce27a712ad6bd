"""The search space: a few factors, each with a few ordered levels, and the policy for each combination."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from augfit.core.mixing import MixingConfig
from augfit.core.policy import Policy
from augfit.core.samplers import CategoricalSampler, Sampler, SequentialSampler, StagewiseSampler
from augfit.core.transform import Transform
from augfit.core.types import FloatArray, Keywords
from augfit.search.auto.eligibility import Eligibility

type Levels = tuple[int, ...]
type Stage = list[int]
"""Indices of transforms, of which an item gets at most one."""

# For each level of a group: its name, the probability of a group with one family, and whether it has every magnitude.
_GROUP_LEVELS = ("low", 0.25, False), ("medium", 0.5, True), ("high", 0.9, True)
_LOW_MAGNITUDE_FRACTION = 0.6  # Of the largest distance in the family.
_MAX_GROUP_COUNT = 10  # A few dozen trials cannot resolve more factors, so further groups are merged.
_MAX_STAGES_PER_GROUP = 10
_RARE_INVARIANCE_PROBABILITY = 0.15
_OFF = "off"
_INVARIANCES = "invariances"
_DOUBTFUL_INVARIANCES = "doubtful invariances"
_CONDITIONAL_INVARIANCES = "conditional invariances"


@dataclass(frozen=True)
class Factor:
    name: str
    level_names: tuple[str, ...]
    default_level: int
    adds_distortion: bool = False
    has_strong_prior: bool = False
    """Whether it leaves its default level only on clear evidence."""
    is_auxiliary: bool = False
    """Whether it is a group that is off by default, and is expected to lower the score."""

    @property
    def level_count(self) -> int:
        return len(self.level_names)


@dataclass(frozen=True)
class Candidate:
    name: str
    policy: Policy
    levels: Levels
    """Its coordinates in the space, or the nearest ones for a policy outside it."""
    is_baseline: bool = False


@dataclass(frozen=True)
class _Axis:
    """A factor, with the probabilities that it gives its transforms at each level."""

    factor: Factor
    stages: list[Stage]
    probabilities: list[FloatArray]
    """For each level, one probability for each transform."""


class SearchSpace:
    """`basics` are the modality's customary transforms: the crop, then the mirrors that baselines use."""

    def __init__(
        self,
        transforms: Sequence[Transform],
        eligibility: Eligibility,
        basics: Sequence[Transform],
        mixing: MixingConfig | None,
        policy_keywords: Keywords,
    ) -> None:
        self._transforms = transforms
        self._eligibility = eligibility
        self._mixing = mixing
        self._policy_keywords = policy_keywords
        self._mirror_names = {transform.name for transform in basics[1:]}

        crop_families = {transform.family for transform in basics[:1]}
        eligible = np.flatnonzero(eligibility.is_eligible).tolist()
        self._crops = [index for index in eligible if transforms[index].family in crop_families]
        self._crops.sort(key=lambda index: eligibility.distances[index])
        permutations = [index for index in eligible if eligibility.is_permutation[index] and index not in self._crops]
        self._distortions = [index for index in eligible if index not in self._crops and index not in permutations]

        self._axes = [
            *self._create_crop_axes(),
            *self._create_invariance_axes(permutations),
            *self._create_group_axes(),
        ]
        self.factors = [axis.factor for axis in self._axes]
        if mixing is not None:
            self.factors.append(Factor("mixing", (_OFF, "on"), default_level=0, has_strong_prior=True))

    def create_candidate(self, levels: Levels) -> Candidate:
        probabilities = np.zeros(len(self._transforms))
        for axis, level in zip(self._axes, levels, strict=False):
            probabilities += axis.probabilities[level]
        stages = [stage for axis in self._axes for stage in axis.stages]
        mixing = self._mixing if self._mixing is not None and levels[-1] else None
        level_names = {
            factor.name: factor.level_names[level] for factor, level in zip(self.factors, levels, strict=True)
        }
        parts = [f"{name} {level_name}" for name, level_name in level_names.items() if level_name != _OFF]
        policy = self._create_policy(self._create_stagewise_sampler(stages, probabilities), mixing)
        return Candidate(", ".join(parts) or "no augmentation", policy, levels)

    def get_default_levels(self, group_level: int = 1) -> Levels:
        """Return the crop and the invariances, with groups at `group_level` and auxiliary ones a level lower."""
        return tuple(
            max(0, group_level - factor.is_auxiliary) if factor.adds_distortion else factor.default_level
            for factor in self.factors
        )

    def create_baselines(self) -> list[Candidate]:
        """Return crop-and-flip, and that followed by one uniform step (as in TrivialAugment) or three."""
        basic_sampler, basic_name = self._create_basic_sampler()
        baselines = [Candidate(basic_name, self._create_policy(basic_sampler), self._get_basic_levels(0), True)]
        families = self._group_by_family(self.get_unconditional_distortions())
        if not families:
            return baselines
        probabilities = np.zeros(len(self._transforms))
        for family in families:
            probabilities[family] = 1 / (len(families) * len(family))
        for name, length, group_level in ("one uniform step", 1, 1), ("three uniform steps", 3, 2):
            policy = self._create_policy(SequentialSampler([basic_sampler, CategoricalSampler(probabilities, length)]))
            baselines.append(Candidate(name, policy, self._get_basic_levels(group_level), True))
        return baselines

    def create_sequence_candidate(self, name: str, policy: Policy) -> Candidate:
        """Return the crop and the invariances, followed by the steps of `policy`."""
        start = self.create_candidate(self.get_default_levels(0))
        return Candidate(name, start.policy.then(policy), self.get_default_levels(2))

    def get_unconditional_distortions(self) -> list[int]:
        """Return the indices of the transforms, other than crops and invariances, that every item may get."""
        return [index for index in self._distortions if self._eligibility.is_unconditional[index]]

    def _create_crop_axes(self) -> list[_Axis]:
        if not self._crops:
            return []
        level_names = (_OFF, *(self._transforms[index].name for index in self._crops))
        probabilities = [self._fill_probabilities([], 0), *(self._fill_probabilities([i], 1) for i in self._crops)]
        return [_Axis(Factor("padding", level_names, len(self._crops)), [self._crops], probabilities)]

    def _create_invariance_axes(self, permutations: list[int]) -> list[_Axis]:
        """Harmless families have a factor of their own, so that trials of a harmful one do not count against them."""
        eligibility = self._eligibility
        families = self._group_by_family(permutations)
        conditional = [family for family in families if not eligibility.is_unconditional[family].any()]
        unconditional = [family for family in families if family not in conditional]
        unconditional.sort(key=lambda family: eligibility.confidence_drops[family].mean())
        harmless = [family for family in unconditional if eligibility.is_invariance[family].all()]
        doubtful = [family for family in unconditional if family not in harmless]
        axes = []
        if harmless:
            axes.append(self._create_nested_axis(_INVARIANCES, harmless, is_on=True))
        if doubtful:
            axes.append(self._create_nested_axis(_DOUBTFUL_INVARIANCES, doubtful, is_on=False))
        if conditional:
            axes.append(self._create_conditional_axis(conditional))
        return axes

    def _create_nested_axis(self, name: str, families: list[Stage], is_on: bool) -> _Axis:
        """Each level adds one family. With `is_on`, all are used unless trials clearly disagree."""
        names = [self._transforms[family[0]].family for family in families]
        level_names = (_OFF, *(" + ".join(names[: count + 1]) for count in range(len(names))))
        levels = [self._get_invariance_probabilities(families[:count]) for count in range(len(level_names))]
        factor = Factor(name, level_names, default_level=len(families) if is_on else 0, has_strong_prior=is_on)
        return _Axis(factor, families, levels)

    def _create_conditional_axis(self, families: list[Stage]) -> _Axis:
        """The low level keeps only the family that suits the most conditions, and draws it rarely."""
        is_eligible = self._eligibility.is_eligible_by_condition
        widest_family = max(families, key=lambda family: int(is_eligible[:, family].sum(0).max()))
        levels = [
            self._fill_probabilities(widest_family, _RARE_INVARIANCE_PROBABILITY),
            self._get_invariance_probabilities(families),
        ]
        factor = Factor(_CONDITIONAL_INVARIANCES, ("rare", "on"), default_level=1, has_strong_prior=True)
        return _Axis(factor, families, levels)

    def _get_invariance_probabilities(self, families: list[Stage]) -> FloatArray:
        """Each member of a family is as likely as the unchanged item."""
        probabilities = np.zeros(len(self._transforms))
        for family in families:
            probabilities[family] = 1 / (len(family) + 1)
        return probabilities

    def _create_group_axes(self) -> list[_Axis]:
        groups = _partition(self._distortions, lambda index: self._transforms[index].group)
        if len(groups) > _MAX_GROUP_COUNT:
            groups.sort(key=lambda group: self._eligibility.confidence_drops[group].mean())
        return [self._create_group_axis(group) for group in _merge_neighbors(groups, _MAX_GROUP_COUNT)]

    def _create_group_axis(self, group: list[int]) -> _Axis:
        stages = _merge_neighbors(self._group_by_family(group), _MAX_STAGES_PER_GROUP)
        levels = [self._fill_probabilities([], 0)]
        for _, probability, has_every_magnitude in _GROUP_LEVELS:
            level = np.zeros(len(self._transforms))
            for stage in stages:
                members = stage if has_every_magnitude else self._select_low_magnitudes(stage)
                level += self._fill_probabilities(members, probability / math.sqrt(len(stages)))
            levels.append(level)
        name = " + ".join(dict.fromkeys(self._transforms[index].group for index in sorted(group)))
        level_names = (_OFF, *(level_name for level_name, _, _ in _GROUP_LEVELS))
        # Where every group is auxiliary, the user has asked for nothing else.
        is_auxiliary = self._are_auxiliary(group) and not self._are_auxiliary(self._distortions)
        factor = Factor(name, level_names, int(not is_auxiliary), adds_distortion=True, is_auxiliary=is_auxiliary)
        return _Axis(factor, stages, levels)

    def _are_auxiliary(self, indices: list[int]) -> bool:
        return all(self._transforms[index].is_auxiliary for index in indices)

    def _select_low_magnitudes(self, stage: Stage) -> Stage:
        """Return the members that move an item little, without leaving out the opposite direction of one."""
        distances = self._eligibility.distances[stage]
        limit = max(_LOW_MAGNITUDE_FRACTION * distances.max(), distances.min() / _LOW_MAGNITUDE_FRACTION)
        return [index for index, distance in zip(stage, distances, strict=True) if distance <= limit]

    def _create_basic_sampler(self) -> tuple[Sampler, str]:
        crops = [index for index in self._crops[-1:] if self._eligibility.is_unconditional[index]]
        mirrors = self._get_basic_mirrors()
        probabilities = self._fill_probabilities(crops, 1) + self._fill_probabilities(mirrors, 0.5)
        name = " and ".join(name for name, indices in (("crop", crops), ("flip", mirrors)) if indices)
        return self._create_stagewise_sampler([crops, mirrors], probabilities), name or "no augmentation"

    def _get_basic_mirrors(self) -> list[int]:
        invariances = np.flatnonzero(self._eligibility.is_invariance).tolist()
        return [index for index in invariances if self._transforms[index].name in self._mirror_names]

    def _get_basic_levels(self, group_level: int) -> Levels:
        invariance_levels = {_INVARIANCES: min(1, len(self._get_basic_mirrors())), _CONDITIONAL_INVARIANCES: 0}
        pairs = zip(self.factors, self.get_default_levels(group_level), strict=True)
        return tuple(invariance_levels.get(factor.name, level) for factor, level in pairs)

    def _create_stagewise_sampler(self, stages: list[Stage], probabilities: FloatArray) -> StagewiseSampler:
        """Stages run in the order of the user's list of transforms."""
        eligibility = self._eligibility
        probabilities = np.floor(probabilities * 1e4) / 1e4  # Readable in the file, with sums of at most 1.
        stages = sorted([index for index in stage if probabilities[index]] for stage in stages)
        stages = [stage for stage in stages if stage]
        shared_row = probabilities * eligibility.is_unconditional
        conditions = eligibility.conditions
        if conditions is None or np.array_equal(shared_row, probabilities):
            return StagewiseSampler(stages, shared_row[None], [])
        rows = np.vstack([shared_row, probabilities * eligibility.is_eligible_by_condition])
        return StagewiseSampler(stages, rows, conditions.names, conditions.centroids)

    def _create_policy(self, sampler: Sampler, mixing: MixingConfig | None = None) -> Policy:
        return Policy(self._transforms, sampler, mixing=mixing, **self._policy_keywords)

    def _fill_probabilities(self, indices: list[int], total: float) -> FloatArray:
        probabilities = np.zeros(len(self._transforms))
        probabilities[indices] = total / max(1, len(indices))
        return probabilities

    def _group_by_family(self, indices: Iterable[int]) -> list[Stage]:
        return _partition(indices, lambda index: self._transforms[index].family)


def _partition(indices: Iterable[int], get_key: Callable[[int], str]) -> list[list[int]]:
    parts = defaultdict(list)
    for index in indices:
        parts[get_key(index)].append(index)
    return list(parts.values())


def _merge_neighbors(parts: list[list[int]], max_count: int) -> list[list[int]]:
    if len(parts) <= max_count:
        return parts
    chunks = np.array_split(np.arange(len(parts)), max_count)
    return [[index for part_index in chunk for index in parts[part_index]] for chunk in chunks]
