"""A fixed order of stages, with probabilities by class or by cluster."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from augfit.core.samplers.base import (
    PROBABILITY_TOLERANCE,
    FloatArray,
    Sampler,
    SamplingContext,
    check_length,
    check_probabilities,
    get_transform_index,
    reindex_columns,
    to_probability_array,
    to_probability_dict,
)
from augfit.core.step_batch import SKIP
from augfit.core.types import IndexArray, JsonObject
from augfit.utils.errors import AugfitError


@dataclass
class StagewiseSampler(Sampler):
    """Each stage applies one of its transforms or is skipped, with probabilities that may depend on the item's group.

    `probabilities` has the shape (1 + group count, transform count). Row 0 is safe for every group, and applies to
    items whose label is missing or unknown. Row 1 + g applies to the class `groups[g]` or, if there are `centroids`,
    to the items whose features are nearest to `centroids[g]`.
    """

    kind = "stagewise"
    stages: list[list[int]]
    probabilities: FloatArray
    groups: list[Hashable]
    centroids: FloatArray | None = None

    def __post_init__(self) -> None:
        self.length = check_length(len(self.stages))
        self.uses_features = self.centroids is not None
        if self.centroids is not None and (self.centroids.ndim != 2 or len(self.centroids) != len(self.groups)):
            raise AugfitError(f"centroids must have one row for each of the {len(self.groups)} groups.")
        self._row_indices = {group: row_index for row_index, group in enumerate(self.groups, start=1)}
        # One sorted array of bin edges serves all rows and stages: each pair has its own unit interval.
        bin_edges = [np.zeros(0)]
        outcomes = [SKIP]
        for interval_index, (row, stage) in enumerate(product(self.probabilities, self.stages)):
            check_probabilities(row[stage])
            bin_edges.append(interval_index + np.append(0, row[stage].cumsum().clip(max=1)))
            outcomes += [*stage, SKIP]
        self._bin_edges = np.concatenate(bin_edges)
        self._outcomes = np.array(outcomes)
        staged_indices = np.array([index for stage in self.stages for index in stage], np.intp)
        self._stage_counts = np.bincount(staged_indices, minlength=self.probabilities.shape[1])

    def choose_steps(self, random_values: FloatArray, context: SamplingContext) -> IndexArray:
        interval_indices = np.arange(self.length)
        if self.centroids is not None and context.features is not None:
            row_indices = 1 + find_nearest_centroids(self.centroids, context.features)
            interval_indices = interval_indices + self.length * row_indices[:, None]
        elif self.centroids is None and context.labels is not None and self.groups:
            row_indices = np.array([self._row_indices.get(label, 0) for label in context.labels.tolist()], np.intp)
            interval_indices = interval_indices + self.length * row_indices[:, None]
        values = interval_indices + random_values * (1 - PROBABILITY_TOLERANCE)
        return self._outcomes[self._bin_edges.searchsorted(values, side="right")]

    def _get_rows(self, label: Hashable) -> FloatArray:
        if self.groups and (label is None or self.uses_features):
            return self.probabilities[1:]
        return self.probabilities[[self._row_indices.get(label, 0)]]

    def get_expected_counts(self, label: Hashable = None) -> FloatArray:
        return np.asarray(self._get_rows(label).mean(0) * self._stage_counts)

    def get_inclusion_probabilities(self, label: Hashable = None) -> FloatArray:
        return np.asarray(np.mean(1 - (1 - self._get_rows(label)) ** self._stage_counts, axis=0))

    def get_classes(self) -> list[Hashable]:
        return [] if self.uses_features else list(self.groups)

    def rename_classes(self, new_labels: dict[Hashable, Hashable]) -> Sampler:
        if self.uses_features:
            return self
        return replace(self, groups=[new_labels.get(group, group) for group in self.groups])

    def reindex(self, new_indices: Sequence[int], transform_count: int) -> Sampler:
        # An empty stage stays, so that the later stages keep their random keys.
        stages = [[new_indices[index] for index in stage if new_indices[index] != SKIP] for stage in self.stages]
        probabilities = reindex_columns(self.probabilities, new_indices, transform_count)
        return replace(self, stages=stages, probabilities=probabilities)

    def to_json(self, names: Sequence[str]) -> JsonObject:
        shared_row, *group_rows = (to_probability_dict(row, names) for row in self.probabilities)
        groups = [{"label": label, "probabilities": row} for label, row in zip(self.groups, group_rows, strict=True)]
        stages = [[names[index] for index in stage] for stage in self.stages]
        data = {"kind": self.kind, "stages": stages, "probabilities": shared_row, "groups": groups}
        return data if self.centroids is None else data | {"centroids": self.centroids.tolist()}

    @classmethod
    def from_json(cls, data: JsonObject, names: Sequence[str]) -> Sampler:
        stages = [[get_transform_index(name, names) for name in stage] for stage in data["stages"]]
        groups = data.get("groups", [])
        staged_names = {name for stage in data["stages"] for name in stage}
        rows = []
        for entry in (data, *groups):
            rows.append(to_probability_array(entry["probabilities"], names))
            for name, probability in entry["probabilities"].items():
                if probability and name not in staged_names:
                    raise AugfitError(f"{name!r} has a probability, but is in none of the sampler's stages.")
        centroids = np.array(data["centroids"], float) if "centroids" in data else None
        return cls(stages, np.array(rows), [group["label"] for group in groups], centroids)


def find_nearest_centroids(centroids: FloatArray, features: FloatArray) -> IndexArray:
    if features.shape[1] != centroids.shape[1]:
        raise AugfitError(f"This policy reads {centroids.shape[1]} features of an item, not {features.shape[1]}.")
    relative_distances = (centroids**2).sum(1) - 2 * features @ centroids.T
    return np.asarray(relative_distances.argmin(1))
