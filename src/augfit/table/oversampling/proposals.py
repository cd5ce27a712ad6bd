"""Proposal distributions for new rows. Each returns donor indices, so that no cell can be malformed."""

from typing import Protocol

import numpy as np

from augfit.core.types import FloatArray, IndexArray
from augfit.table.columns import NumericColumn
from augfit.table.encoded_table import SOURCE, DonorIndices
from augfit.table.oversampling.training_set import LabeledTable, ValidatorTrainingSet

SWAPPED_FRACTION_RANGE = (0.2, 0.8)
ANY_CLASS_DONOR_PROBABILITY = 0.9
MAX_ANY_CLASS_SOURCE_PROBABILITY = 0.7


class Proposal(Protocol):
    def propose_rows(self, classes: IndexArray, rng: np.random.Generator) -> DonorIndices:
        """Return one row that meets the table's rules for each class index in `classes`."""


class RowPool:
    """Draws random real rows, from `row_indices` only."""

    def __init__(self, data: LabeledTable, row_indices: IndexArray) -> None:
        labels = data.class_indices[row_indices]
        self._counts = np.bincount(labels)
        self._starts = np.cumsum(self._counts) - self._counts
        self._sorted_indices = row_indices[np.argsort(labels, kind="stable")].astype(np.int32)

    def draw_from_classes(self, classes: IndexArray, count: int, rng: np.random.Generator) -> DonorIndices:
        """Return an array of shape (len(classes), count)."""
        offsets = rng.random((count, len(classes))) * self._counts[classes]
        indices: DonorIndices = self._sorted_indices[self._starts[classes] + offsets.astype(np.intp)]
        return indices.T

    def draw_from_all(self, shape: tuple[int, ...], rng: np.random.Generator) -> DonorIndices:
        return self._sorted_indices[rng.integers(len(self._sorted_indices), size=shape, dtype=np.int32)]


class SwapProposal:
    """Copies a row and replaces a random fraction of its column groups, mostly with cells of rows of any class.

    The accepted rows then differ from the rest of the table only where the class requires it, which shows a model
    which columns are irrelevant.

    Args:
        separation: By class, from 0 to 1. The rows of an overlapping class are noisy examples of it, so most of its
            proposals start from a row of any class instead.
    """

    def __init__(self, data: LabeledTable, pool: RowPool, separation: FloatArray) -> None:
        self._any_class_source_probabilities = MAX_ANY_CLASS_SOURCE_PROBABILITY * (1 - separation)
        self._table = data.table
        self._pool = pool

    def propose_rows(self, classes: IndexArray, rng: np.random.Generator) -> DonorIndices:
        donors = self._pool.draw_from_classes(classes, self._table.group_count + 1, rng)
        has_any_source = rng.random(len(classes)) < self._any_class_source_probabilities[classes]
        donors[has_any_source, SOURCE] = self._pool.draw_from_all((int(has_any_source.sum()),), rng)
        # Shape (groups, rows), which is the memory order of `donors`.
        variable_donors = donors[:, :SOURCE].T
        uniform = rng.random(variable_donors.shape, np.float32)
        swapped_fractions = rng.uniform(*SWAPPED_FRACTION_RANGE, len(classes)).astype(np.float32)
        is_any_class = uniform < ANY_CLASS_DONOR_PROBABILITY * swapped_fractions
        swapped = np.where(is_any_class, self._pool.draw_from_all(variable_donors.shape, rng), variable_donors)
        variable_donors[:] = np.where(uniform < swapped_fractions, swapped, donors[:, SOURCE])
        self._table.enforce_rules(donors)
        return donors


class GaussianProposal:
    """Draws each column group from its class's mean and standard deviation.

    A category is drawn by its frequency in the class, which is what the moments of its indicator describe. A number
    is rounded to the nearest value of a training row, which keeps it whole, in bounds, or a valid date. With
    `perturbation` under 1, the row stays near its source row.
    """

    def __init__(self, training_set: ValidatorTrainingSet, pool: RowPool, perturbation: float) -> None:
        self._table = table = training_set.data.table
        self._pool = pool
        self._perturbation = perturbation
        self._distributions = {
            group: _NumericDistribution(values, training_set)
            for group, column, values in zip(table.column_groups, table.columns, table.values, strict=True)
            if group != SOURCE
            and isinstance(column, NumericColumn)
            and not np.isnan(values[training_set.row_indices]).all()
        }

    def propose_rows(self, classes: IndexArray, rng: np.random.Generator) -> DonorIndices:
        donors = self._pool.draw_from_classes(classes, self._table.group_count + 1, rng)
        if self._perturbation < 1:
            is_unchanged = rng.random(donors.shape, np.float32) >= self._perturbation
            is_unchanged[:, list(self._distributions)] = True
            np.copyto(donors, donors[:, SOURCE:], where=is_unchanged)
        correlation = np.sqrt(1 - self._perturbation**2)
        for group, distribution in self._distributions.items():
            initial, means = distribution.values[donors[:, group]], distribution.means[classes]
            noise = self._perturbation * distribution.deviations[classes] * rng.standard_normal(len(classes))
            numbers = means + correlation * (initial - means) + noise
            is_present = ~np.isnan(initial)
            donors[is_present, group] = distribution.find_nearest_rows(numbers[is_present])
        self._table.enforce_rules(donors)
        return donors


class _NumericDistribution:
    """One numeric column's moments by class, and the rows that hold its values."""

    def __init__(self, values: FloatArray, training_set: ValidatorTrainingSet) -> None:
        self.values = values
        indices = training_set.row_indices[~np.isnan(values[training_set.row_indices])]
        numbers, labels = values[indices], training_set.data.class_indices[indices]
        class_count = len(training_set.data.class_counts)
        counts = np.bincount(labels, minlength=class_count).clip(1)
        self.means = np.bincount(labels, numbers, class_count) / counts
        self.deviations = np.sqrt(np.bincount(labels, (numbers - self.means[labels]) ** 2, class_count) / counts)
        levels, first_occurrences = np.unique(numbers, return_index=True)
        self._midpoints = (levels[1:] + levels[:-1]) / 2
        self._row_indices = indices[first_occurrences]

    def find_nearest_rows(self, numbers: FloatArray) -> IndexArray:
        return self._row_indices[np.searchsorted(self._midpoints, numbers)]
