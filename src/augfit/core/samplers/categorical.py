"""Independent steps from one distribution."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from augfit.core.samplers.base import (
    FloatArray,
    Sampler,
    SamplingContext,
    check_length,
    check_probabilities,
    reindex_columns,
    to_probability_array,
    to_probability_dict,
)
from augfit.core.step_batch import SKIP
from augfit.core.types import IndexArray, JsonObject


@dataclass
class CategoricalSampler(Sampler):
    """TANDA's mean-field model: `length` independent steps. A step is skipped with probability 1 - sum."""

    kind = "categorical"
    probabilities: FloatArray
    length: int

    def __post_init__(self) -> None:
        check_length(self.length)
        check_probabilities(self.probabilities)
        self._cumulative_probabilities = np.cumsum(self.probabilities)
        self._outcomes = np.append(np.arange(len(self.probabilities)), SKIP)

    def choose_steps(self, random_values: FloatArray, context: SamplingContext) -> IndexArray:
        return self._outcomes[self._cumulative_probabilities.searchsorted(random_values, side="right")]

    def get_expected_counts(self, label: Hashable = None) -> FloatArray:
        return self.probabilities * self.length

    def get_inclusion_probabilities(self, label: Hashable = None) -> FloatArray:
        return 1 - (1 - self.probabilities) ** self.length

    def reindex(self, new_indices: Sequence[int], transform_count: int) -> Sampler:
        return replace(self, probabilities=reindex_columns(self.probabilities, new_indices, transform_count))

    def to_json(self, names: Sequence[str]) -> JsonObject:
        return {
            "kind": self.kind,
            "length": int(self.length),
            "probabilities": to_probability_dict(self.probabilities, names),
        }

    @classmethod
    def from_json(cls, data: JsonObject, names: Sequence[str]) -> Sampler:
        return cls(to_probability_array(data["probabilities"], names), data["length"])
