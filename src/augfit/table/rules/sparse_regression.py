"""Find the columns of a matrix that are almost exact linear functions of a few others."""

from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from augfit.core.types import IndexArray

type Matrix = NDArray[np.float64]

MAX_UNEXPLAINED_VARIANCE = 0.01
MAX_PREDICTORS = 32
MIN_ROWS_PER_PREDICTOR = 8
MIN_COMPLETE_ROWS = 50
MAX_ROW_SUBSETS = 6
# Forward selection continues while a predictor removes this fraction of the unexplained variance.
MIN_SELECTION_GAIN = 0.02
# A selected predictor stays if leaving it out would raise the unexplained variance by this fraction.
MIN_RETENTION_LOSS = 0.5
# Variances below this are rounding errors of the computation.
EPSILON = 1e-10


def find_linear_relations(
    design: Matrix, excluded_by_target: Mapping[int, NDArray[np.bool_]]
) -> Iterator[tuple[int, list[int]]]:
    """Yield (target, predictors) as column indices of `design`.

    Args:
        design: Shape (rows, columns), with NaN for missing values.
        excluded_by_target: For each column that may be a target, a mask of the columns that must not predict it.
    """
    for rows, columns in _select_complete_subsets(~np.isnan(design)):
        subset = design[np.ix_(rows, columns)]
        is_varying = np.ptp(subset, axis=0) > 0
        columns, subset = columns[is_varying], subset[:, is_varying]
        if len(columns) < 2:
            continue
        subset -= subset.mean(axis=0)
        subset /= np.abs(subset).max(axis=0)
        subset /= np.linalg.norm(subset, axis=0)
        correlations = subset.T @ subset
        # The diagonal of the inverse gives each column's unexplained variance given all the others.
        unexplained = 1 / np.linalg.inv(correlations + EPSILON * np.eye(len(columns))).diagonal()
        candidates = {
            int(columns[index]): int(index) for index in np.flatnonzero(unexplained < MAX_UNEXPLAINED_VARIANCE)
        }
        max_count = min(MAX_PREDICTORS, len(rows) // MIN_ROWS_PER_PREDICTOR)
        for target, is_excluded in excluded_by_target.items():
            if target not in candidates:
                continue
            selected = _select_predictors(correlations, candidates[target], is_excluded[columns], max_count)
            if predictors := _prune_predictors(correlations, candidates[target], selected):
                yield target, sorted(columns[predictors].tolist())


def _select_complete_subsets(is_present: NDArray[np.bool_]) -> Iterator[tuple[IndexArray, IndexArray]]:
    """Yield (rows, columns) without missing values. Each subset starts from a column that no earlier one holds."""
    min_rows = min(MIN_COMPLETE_ROWS, len(is_present) // 2)
    present_counts = is_present.sum(axis=0)
    is_pending = present_counts >= max(min_rows, 2 * MIN_ROWS_PER_PREDICTOR)
    order = np.argsort(-present_counts, kind="stable")
    for _ in range(MAX_ROW_SUBSETS):
        if not is_pending.any():
            return
        is_complete = is_present[:, order[is_pending[order]][0]]
        # A column joins the subset if this many complete rows remain.
        required_count = max(min_rows, int(is_complete.sum()) // MIN_ROWS_PER_PREDICTOR)
        columns = []
        for column in order.tolist():
            narrowed = is_complete & is_present[:, column]
            if np.count_nonzero(narrowed) >= required_count:
                is_complete = narrowed
                columns.append(column)
        is_pending[columns] = False
        yield np.flatnonzero(is_complete), np.array(columns)


def _select_predictors(correlations: Matrix, target: int, is_excluded: NDArray[np.bool_], max_count: int) -> list[int]:
    """Forward selection by an incremental Cholesky factorization. Returns [] if too much variance is unexplained."""
    variances = np.where(is_excluded, 0.0, 1.0)
    covariances = correlations[target].copy()
    factors = np.zeros((max_count, len(correlations)))
    selected: list[int] = []
    unexplained = 1.0
    while len(selected) < max_count and unexplained > EPSILON:
        gains = np.where(variances > EPSILON, covariances**2 / variances.clip(EPSILON), 0)
        best = int(gains.argmax())
        if gains[best] < MIN_SELECTION_GAIN * unexplained:
            break
        factor = (correlations[best] - factors[:, best] @ factors) / np.sqrt(variances[best])
        factors[len(selected)] = factor
        covariances -= factor * factor[target]
        variances -= factor**2
        unexplained -= gains[best]
        selected.append(best)
    return selected if unexplained < MAX_UNEXPLAINED_VARIANCE else []


def _prune_predictors(correlations: Matrix, target: int, predictors: list[int]) -> list[int]:
    """Backward elimination of the predictors that later ones made redundant."""
    while len(predictors) > 1:
        inverse = np.linalg.inv(correlations[np.ix_(predictors, predictors)])
        coefficients = inverse @ correlations[predictors, target]
        unexplained = float(1 - coefficients @ correlations[predictors, target])
        losses = coefficients**2 / inverse.diagonal()
        if losses.min() > max(MIN_RETENTION_LOSS * unexplained, EPSILON):
            break
        predictors = np.delete(predictors, losses.argmin()).tolist()
    return predictors
