"""The concatenation of samplers."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from augfit.core.samplers.base import FloatArray, Sampler, SamplingContext, check_length
from augfit.core.types import IndexArray, JsonObject


@dataclass
class SequentialSampler(Sampler):
    """The steps of each of `parts`, in order."""

    kind = "sequential"
    parts: list[Sampler]

    def __post_init__(self) -> None:
        self.length = check_length(sum(part.length for part in self.parts))
        self.uses_features = any(part.uses_features for part in self.parts)

    def choose_steps(self, random_values: FloatArray, context: SamplingContext) -> IndexArray:
        steps = np.empty(random_values.shape, np.intp)
        start = 0
        for part in self.parts:
            columns = slice(start, start + part.length)
            steps[:, columns] = part.choose_steps(random_values[:, columns], context)
            start = columns.stop
        return steps

    def get_expected_counts(self, label: Hashable = None) -> FloatArray:
        return np.asarray(np.sum([part.get_expected_counts(label) for part in self.parts], axis=0))

    def get_inclusion_probabilities(self, label: Hashable = None) -> FloatArray:
        absence_probabilities = [1 - part.get_inclusion_probabilities(label) for part in self.parts]
        return np.asarray(1 - np.prod(absence_probabilities, axis=0))

    def get_classes(self) -> list[Hashable]:
        return list(dict.fromkeys(label for part in self.parts for label in part.get_classes()))

    def rename_classes(self, new_labels: dict[Hashable, Hashable]) -> Sampler:
        return SequentialSampler([part.rename_classes(new_labels) for part in self.parts])

    def reindex(self, new_indices: Sequence[int], transform_count: int) -> Sampler:
        return SequentialSampler([part.reindex(new_indices, transform_count) for part in self.parts])

    def to_json(self, names: Sequence[str]) -> JsonObject:
        return {"kind": self.kind, "parts": [part.to_json(names) for part in self.parts]}

    @classmethod
    def from_json(cls, data: JsonObject, names: Sequence[str]) -> Sampler:
        return cls([Sampler.from_json(part, names) for part in data["parts"]])
