"""The interface of samplers, and the handling of probabilities that they share."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from augfit.core import keyed_rng
from augfit.core.step_batch import StepBatch
from augfit.core.types import IndexArray, JsonObject, LabelArray
from augfit.utils.errors import AugfitError

FloatArray = NDArray[np.float64]
MAX_LENGTH = 1000
PROBABILITY_TOLERANCE = 1e-9


class SamplingContext(NamedTuple):
    """What a sampler may know about the items that it draws for."""

    labels: LabelArray | None
    features: FloatArray | None


class Sampler(ABC):
    kind: ClassVar[str]
    length: int
    uses_features = False
    _subclasses_by_kind: ClassVar[dict[str, type[Sampler]]] = {}

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            cls._subclasses_by_kind[cls.kind] = cls

    @abstractmethod
    def choose_steps(self, random_values: FloatArray, context: SamplingContext) -> IndexArray:
        """Return a transform index or SKIP for each of the (item count, length) uniform values."""

    @abstractmethod
    def get_expected_counts(self, label: Hashable = None) -> FloatArray:
        """Return how often each transform occurs in one sequence, on average."""

    @abstractmethod
    def get_inclusion_probabilities(self, label: Hashable = None) -> FloatArray:
        """Return the probability that each transform occurs in one sequence at least once."""

    @abstractmethod
    def reindex(self, new_indices: Sequence[int], transform_count: int) -> Sampler:
        """Return a sampler in which transform i has the index `new_indices[i]`. SKIP removes the transform."""

    @abstractmethod
    def to_json(self, names: Sequence[str]) -> JsonObject: ...

    @classmethod
    def from_json(cls, data: JsonObject, names: Sequence[str]) -> Sampler:
        return cls._subclasses_by_kind[data["kind"]].from_json(data, names)

    def get_classes(self) -> list[Hashable]:
        """Return the classes that have probabilities of their own."""
        return []

    def rename_classes(self, new_labels: dict[Hashable, Hashable]) -> Sampler:
        return self

    def draw(
        self, keys: keyed_rng.KeyArray, labels: LabelArray | None = None, features: FloatArray | None = None
    ) -> StepBatch:
        step_keys = keyed_rng.derive_subkeys(keys, self.length)
        steps = self.choose_steps(keyed_rng.to_unit_interval(step_keys), SamplingContext(labels, features))
        return StepBatch(steps, step_keys, labels, keys)


def check_length(length: int) -> int:
    if not isinstance(length, int | np.integer) or not 0 <= length <= MAX_LENGTH:
        raise AugfitError(f"length must be an integer from 0 to {MAX_LENGTH}, not {length!r}.")
    return length


def check_probabilities(probabilities: FloatArray) -> None:
    if not (probabilities >= 0).all() or not probabilities.sum() <= 1 + PROBABILITY_TOLERANCE:
        raise AugfitError(
            "The probabilities of one step must be non-negative and sum to at most 1, "
            f"but their sum is {probabilities.sum():g}."
        )


def reindex_columns(probabilities: FloatArray, new_indices: Sequence[int], column_count: int) -> FloatArray:
    columns = np.zeros((*probabilities.shape[:-1], column_count + 1))  # The last column receives SKIP.
    columns[..., list(new_indices)] = probabilities
    return columns[..., :-1]


def get_transform_index(name: str, names: Sequence[str]) -> int:
    if name not in names:
        raise AugfitError(f"The sampler refers to {name!r}, which is not among the transforms.")
    return names.index(name)


def to_probability_dict(probabilities: FloatArray, names: Sequence[str]) -> dict[str, float]:
    return {name: value for name, value in zip(names, probabilities.tolist(), strict=True) if value}


def to_probability_array(probabilities: dict[str, float], names: Sequence[str]) -> FloatArray:
    row = np.zeros(len(names))
    for name, probability in probabilities.items():
        row[get_transform_index(name, names)] = probability
    return row
