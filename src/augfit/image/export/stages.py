"""Reads a policy as a list of stages, and records what no other library can express."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

from augfit.core.policy_record import PolicyRecord
from augfit.core.samplers import CategoricalSampler, Sampler, SequentialSampler, StagewiseSampler
from augfit.core.transform import Transform
from augfit.image.transforms.base import DisplacementField, Filter, GeometricTransform, ImageTransform
from augfit.image.transforms.transplant import Transplant

_MAX_LISTED_CLASSES = 20
_PROBABILITY_DECIMALS = 6


class StepType(StrEnum):
    """The name of the class in the templates that applies a transform."""

    WARP = "Warp"
    DISTORT = "Distort"
    ADJUST = "Adjust"


@dataclass(frozen=True)
class Option:
    """Equally probable transforms of one kind. They have fixed magnitudes, or there is only one."""

    transforms: tuple[ImageTransform, ...]
    probability: float

    @property
    def step_type(self) -> StepType:
        if isinstance(self.transforms[0], DisplacementField):
            return StepType.DISTORT
        return StepType.WARP if isinstance(self.transforms[0], GeometricTransform) else StepType.ADJUST

    @property
    def is_filter(self) -> bool:
        return isinstance(self.transforms[0], Filter)


type Stage = tuple[Option, ...]
"""One of its options is drawn, or none if their probabilities sum to less than 1."""


class StageReader:
    def __init__(self, policy: PolicyRecord) -> None:
        self._transforms = policy.transforms
        self.limitations: dict[str, None] = {}
        """Sentences of one line, in order and without duplicates. Users' text in them is quoted with `repr`."""
        stages = map(self._create_stage, self._read_probabilities(policy.sampler))
        self.stages = _move_geometry_first([stage for stage in stages if stage])

    def _read_probabilities(self, sampler: Sampler) -> Iterator[dict[int, float]]:
        """Yield each stage's probabilities by transform index."""
        if isinstance(sampler, SequentialSampler):
            for part in sampler.parts:
                yield from self._read_probabilities(part)
        elif isinstance(sampler, StagewiseSampler):
            self._record_class_rules(sampler)
            for stage in sampler.stages:
                yield {index: float(sampler.probabilities[0][index]) for index in stage}
        elif sampler.length:
            if not isinstance(sampler, CategoricalSampler):
                self._add_limitation(
                    "Recurrent sampler: its steps are drawn independently, with their mean frequencies."
                )
            probabilities = sampler.get_expected_counts() / sampler.length
            yield from [dict(enumerate(probabilities.tolist()))] * sampler.length

    def _record_class_rules(self, sampler: StagewiseSampler) -> None:
        shared, *rows = sampler.probabilities
        groups = [group for group, row in zip(sampler.groups, rows, strict=True) if (row != shared).any()]
        if not groups:
            return
        names = ", ".join(map(repr, groups[:_MAX_LISTED_CLASSES])) + (", ..." if groups[_MAX_LISTED_CLASSES:] else "")
        subject = "Cluster rules" if sampler.uses_features else f"Class rules for {names}"
        self._add_limitation(f"{subject}: every image gets the probabilities that are safe for all.")
        omitted_indices = ((sampler.probabilities[1:] > 0).any(0) & (shared == 0)).nonzero()[0]
        if len(omitted_indices):
            omitted_names = ", ".join(repr(self._transforms[index].name) for index in omitted_indices)
            self._add_limitation(f"Transforms that only those rules draw are omitted: {omitted_names}.")

    def _create_stage(self, probabilities: dict[int, float]) -> Stage:
        members: dict[tuple[str, float], list[ImageTransform]] = defaultdict(list)
        for index, probability in probabilities.items():
            transform = self._transforms[index]
            if probability <= 0:
                continue
            if isinstance(transform, ImageTransform) and _is_exportable(transform):
                group_name = transform.name if transform.has_random_magnitude else transform.kind
                members[group_name, round(probability, _PROBABILITY_DECIMALS * 2)].append(transform)
            else:
                self._add_limitation(f"The transform {transform.name!r} is omitted: its steps are skipped.")
        return tuple(Option(tuple(group), probability * len(group)) for (_, probability), group in members.items())

    def _add_limitation(self, limitation: str) -> None:
        self.limitations[limitation] = None


def _is_exportable(transform: Transform) -> bool:
    """A subclass that a user wrote has no function in the templates."""
    return type(transform).__module__.startswith("augfit.") and not isinstance(transform, Transplant)


def _move_geometry_first(stages: Sequence[Stage]) -> list[Stage]:
    """A policy resamples before the color steps of a segment, and only a filter ends a segment."""
    ordered: list[Stage] = []
    insertion_index = 0
    for stage in stages:
        step_types = {option.step_type for option in stage}
        is_geometry = StepType.ADJUST not in step_types
        ordered.insert(insertion_index if is_geometry else len(ordered), stage)
        if is_geometry:
            insertion_index += 1
        elif len(step_types) > 1 or any(option.is_filter for option in stage):
            insertion_index = len(ordered)
    return ordered
