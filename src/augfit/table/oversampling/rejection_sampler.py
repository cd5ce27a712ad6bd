"""Propose and validate rows until the classes are full or the budget is exhausted, then add copies."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax

from augfit.core.types import FloatArray, IndexArray, Items
from augfit.data.stratification import rank_within_class
from augfit.table.encoded_table import SOURCE, DonorIndices
from augfit.table.oversampling.acceptance_rules import AcceptanceRule, EnsembleRule
from augfit.table.oversampling.proposals import Proposal, RowPool
from augfit.table.oversampling.training_set import ValidatorTrainingSet
from augfit.table.rules.rule import hash_rows
from augfit.utils.errors import AugfitError

PROPOSALS_PER_ROW = 2
# Small classes gain most from synthetic rows, and their proposals are cheap, so budgets have a minimum.
MIN_PROPOSALS_PER_CLASS = 10_000
MIN_TOTAL_PROPOSALS = 40_000
# Batches are this much larger than the acceptance rate so far requires, so that one usually suffices.
BATCH_MARGIN = 1.2
MAX_BATCH_ROWS = 16_384
MAX_BATCH_CELLS = 4_000_000
SOFT_LABEL_REPEATS = 4

type Constraint = Callable[[Items], ArrayLike]


@dataclass(frozen=True)
class NewRows:
    donors: DonorIndices
    labels: IndexArray
    scores: FloatArray

    def select_rows(self, selection: IndexArray | NDArray[np.bool_]) -> NewRows:
        return NewRows(self.donors[selection], self.labels[selection], self.scores[selection])

    @classmethod
    def concatenate(cls, parts: Sequence[NewRows]) -> Self:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))


@dataclass(frozen=True)
class SamplerConfig:
    proposal: Proposal
    rule: AcceptanceRule
    constraint: Constraint | None
    copy_weights: FloatArray | None = None
    """How often each real row is copied, relative to the others of its class."""
    requires_novel_rows: NDArray[np.bool_] | None = None
    """By class, whether to discard a proposal that equals a real row."""


class RejectionSampler:
    def __init__(
        self, training_set: ValidatorTrainingSet, class_names: Sequence[object], config: SamplerConfig
    ) -> None:
        self._training_set = training_set
        self._class_names = class_names
        self._config = config
        self._data = data = training_set.data
        self._table = table = data.table
        self._pool = RowPool(data, data.usable_indices)
        self._batch_size = max(1, min(MAX_BATCH_ROWS, MAX_BATCH_CELLS // len(table.names)))
        hashes = hash_rows(table.columns, table.values)
        self._real_hashes = np.sort(hashes)
        self._labeled_hashes = np.sort(hashes + data.class_indices.astype(np.uint64))

    def sample_synthetic_rows(
        self, target_counts: IndexArray, budgets: IndexArray, rng: np.random.Generator
    ) -> tuple[NewRows, IndexArray]:
        """Return up to `target_counts` accepted rows of each class, and the discarded proposals' count by class.

        At most `budgets` proposals are made for each class.
        """
        class_count = len(target_counts)
        parts = [self._create_empty_rows()]
        added, proposed, discarded = np.zeros((3, class_count), dtype=np.intp)
        while True:
            remaining_counts = (target_counts - added).clip(0)
            estimates = np.ceil(BATCH_MARGIN * remaining_counts * (proposed + 1) / (added + 1))
            batch_counts = np.minimum(estimates, budgets - proposed)
            if not batch_counts.any():
                return NewRows.concatenate(parts), discarded
            batch_counts = np.ceil(batch_counts * min(1, self._batch_size / batch_counts.sum())).astype(np.intp)
            source_labels = np.repeat(np.arange(class_count), batch_counts)
            donors = self._config.proposal.propose_rows(source_labels, rng)
            result = self._config.rule.validate_rows(self._training_set.encode_rows(donors), source_labels, rng)
            rows = NewRows(donors, result.labels, result.scores)
            accepted_indices = np.flatnonzero(result.is_accepted)
            rows = rows.select_rows(accepted_indices)
            is_usable = self._finalize_rows(rows, rng)
            rows = rows.select_rows(is_usable)
            proposed += batch_counts
            discarded += batch_counts - np.bincount(source_labels[accepted_indices[is_usable]], minlength=class_count)
            parts.append(rows.select_rows(rank_within_class(rows.labels, rng) < remaining_counts[rows.labels]))
            added += np.bincount(parts[-1].labels, minlength=class_count)

    def sample_soft_labeled_rows(self, row_count: int, rule: EnsembleRule, rng: np.random.Generator) -> NewRows:
        """Return up to `row_count` rows whose labels are distributed as the ensemble's probabilities.

        Each proposal is repeated, with labels by systematic sampling. That conveys a probability to a model that takes
        only hard labels, with less noise than independent draws.
        """
        class_count = len(self._class_names)
        parts = [self._create_empty_rows()]
        source_labels = np.arange(row_count // SOFT_LABEL_REPEATS) % class_count
        for batch in self._split_batches(source_labels):
            donors = self._config.proposal.propose_rows(batch, rng)
            scores = rule.ensemble.predict_log_probabilities(self._training_set.encode_rows(donors))
            boundaries = softmax(scores + rule.offsets, axis=1).cumsum(axis=1)[:, :-1]
            phases = rng.random((len(batch), 1))
            for repeat in range(SOFT_LABEL_REPEATS):
                labels = np.count_nonzero(boundaries < (repeat + phases) / SOFT_LABEL_REPEATS, axis=1)
                rows = NewRows(donors.copy(), labels, np.exp(scores[np.arange(len(labels)), labels]))
                parts.append(rows.select_rows(self._finalize_rows(rows, rng)))
        return NewRows.concatenate(parts)

    def sample_copies(self, counts: IndexArray, rng: np.random.Generator) -> NewRows:
        """Return `counts` copies of real rows of each class."""
        parts = [self._create_empty_rows()]
        for label in np.flatnonzero(counts).tolist():
            indices = np.flatnonzero((self._data.class_indices == label) & (self._data.weights > 0))
            is_allowed = [
                self._meets_constraint(self._table.create_copies(part)) for part in self._split_batches(indices)
            ]
            indices = rng.permutation(indices[np.concatenate(is_allowed)])
            if not len(indices):
                raise AugfitError(
                    f"Class {self._class_names[label]!r} cannot be filled: the constraint refuses all of its real rows."
                )
            weights = np.ones(len(indices)) if self._config.copy_weights is None else self._config.copy_weights[indices]
            # Systematic sampling gives each row its expected number of copies, which independent draws only approach.
            quantiles = (np.arange(counts[label]) + 0.5) / counts[label]
            selected = indices[np.searchsorted(np.cumsum(weights), quantiles * weights.sum())]
            distinct_indices, inverse = np.unique(selected, return_inverse=True)
            scores = [self._score_real_rows(part, label) for part in self._split_batches(distinct_indices)]
            labels = np.full(len(selected), label)
            parts.append(NewRows(self._table.create_copies(selected), labels, np.concatenate(scores)[inverse]))
        return NewRows.concatenate(parts)

    def find_copies(self, rows: NewRows) -> NDArray[np.bool_]:
        """Return whether each row equals a real row of its class."""
        return _is_member(self._hash_rows(rows.donors) + rows.labels.astype(np.uint64), self._labeled_hashes)

    def _finalize_rows(self, rows: NewRows, rng: np.random.Generator) -> NDArray[np.bool_]:
        """Give relabeled rows an identifier of their new class, in place. Return which rows are usable."""
        is_usable = np.ones(len(rows.labels), dtype=bool)
        if self._table.has_identifiers:
            is_relabeled = self._data.class_indices[rows.donors[:, SOURCE]] != rows.labels
            if self._table.has_source_features:  # Another source row would change what was validated.
                is_usable = ~is_relabeled
            else:
                rows.donors[is_relabeled, SOURCE:] = self._pool.draw_from_classes(rows.labels[is_relabeled], 1, rng)
        if self._config.requires_novel_rows is not None:
            is_real = _is_member(self._hash_rows(rows.donors), self._real_hashes)
            is_usable &= ~(is_real & self._config.requires_novel_rows[rows.labels])
        return is_usable & self._meets_constraint(rows.donors)

    def _meets_constraint(self, donors: DonorIndices) -> NDArray[np.bool_]:
        if self._config.constraint is None or not len(donors):
            return np.ones(len(donors), dtype=bool)
        results = np.asarray(self._config.constraint(self._table.assemble_rows(donors)))
        if results.shape != (len(donors),):
            raise AugfitError(
                f"constraint is given {len(donors):,} rows at once and must return one True or False for each, "
                f'as `lambda rows: rows["start"] <= rows["end"]` does. It returned shape {results.shape}.'
            )
        # A comparison with a missing value is null in Polars or a nullable dtype, and False in NumPy.
        return pd.Series(results).astype("boolean").to_numpy(bool, na_value=False)

    def _score_real_rows(self, indices: IndexArray, label: int) -> FloatArray:
        features = self._training_set.encode_rows(self._table.create_copies(indices))
        return self._config.rule.score_rows(features, np.full(len(indices), label))

    def _hash_rows(self, donors: DonorIndices) -> NDArray[np.uint64]:
        return hash_rows(self._table.columns, self._table.gather_values(donors))

    def _split_batches(self, indices: IndexArray) -> Iterable[IndexArray]:
        return (indices[start : start + self._batch_size] for start in range(0, len(indices), self._batch_size))

    def _create_empty_rows(self) -> NewRows:
        return NewRows(self._table.create_copies(np.arange(0)), np.arange(0), np.zeros(0))


def compute_proposal_budgets(target_counts: IndexArray) -> IndexArray:
    min_count = min(MIN_PROPOSALS_PER_CLASS, MIN_TOTAL_PROPOSALS // len(target_counts))
    return np.maximum(PROPOSALS_PER_ROW * target_counts, min_count)


def _is_member(hashes: NDArray[np.uint64], sorted_hashes: NDArray[np.uint64]) -> NDArray[np.bool_]:
    indices = np.searchsorted(sorted_hashes, hashes).clip(max=len(sorted_hashes) - 1)
    is_member: NDArray[np.bool_] = sorted_hashes[indices] == hashes
    return is_member
