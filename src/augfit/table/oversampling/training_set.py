"""The real rows that validators are fitted on."""

from bisect import bisect_right
from dataclasses import dataclass
from typing import Self

import numpy as np

from augfit.core.types import FloatArray, IndexArray
from augfit.data.stratification import subsample_per_class
from augfit.table.encoded_table import DonorIndices, EncodedTable
from augfit.table.features import FeatureEncoder, FeatureMatrix


@dataclass(frozen=True)
class LabeledTable:
    table: EncodedTable
    class_indices: IndexArray
    weights: FloatArray
    """The user's weight of each row."""
    class_counts: IndexArray
    """The class sizes of the whole data, of which `table` may be a sample."""

    @property
    def usable_indices(self) -> IndexArray:
        """The rows that new rows may be made from."""
        return np.flatnonzero(self.weights)

    @property
    def log_priors(self) -> FloatArray:
        mean_weights = np.bincount(self.class_indices, self.weights) / np.bincount(self.class_indices)
        totals = self.class_counts * mean_weights
        return np.log(totals / totals.sum())


@dataclass(frozen=True)
class ValidatorTrainingSet:
    """All rows of the small classes, and a random sample of the large ones."""

    data: LabeledTable
    row_indices: IndexArray
    encoder: FeatureEncoder
    features: FeatureMatrix

    @classmethod
    def from_table(cls, data: LabeledTable, max_row_count: int, rng: np.random.Generator) -> Self:
        usable = data.usable_indices
        labels = data.class_indices[usable]
        indices = usable[subsample_per_class(labels, compute_class_cap(np.bincount(labels), max_row_count), rng)]
        values = [column_values[indices] for column_values in data.table.values]
        encoder = FeatureEncoder.fit(data.table.columns, values, data.class_indices[indices])
        return cls(data, indices, encoder, encoder.encode_values(values))

    @property
    def labels(self) -> IndexArray:
        return self.data.class_indices[self.row_indices]

    @property
    def weights(self) -> FloatArray:
        return self.data.weights[self.row_indices]

    def encode_rows(self, donors: DonorIndices) -> FeatureMatrix:
        return self.encoder.encode_values(self.data.table.gather_values(donors))


def compute_class_cap(class_counts: IndexArray, max_row_count: int) -> int:
    """Return the highest limit on the rows of each class that leaves at most `max_row_count` rows."""
    caps = range(1, class_counts.max() + 1)
    return max(1, bisect_right(caps, max_row_count, key=lambda cap: np.minimum(class_counts, cap).sum()))
