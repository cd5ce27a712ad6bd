"""Apply column perturbations to batches of rows."""

from collections.abc import Hashable, Sequence
from functools import partial

import numpy as np
import pandas as pd

from augfit.core.executor import Executor
from augfit.core.keyed_rng import uniform
from augfit.core.step_batch import SKIP, StepBatch, StepSequence
from augfit.core.transform import Transform
from augfit.core.types import IndexArray, Item, Items
from augfit.table.cells import is_missing
from augfit.table.containers import is_frame, to_supported_dtype
from augfit.table.rows import cast_cells, create_batch, create_row, get_cells, to_pandas_frame
from augfit.table.transforms import UNCHANGED, Perturbation

# Up to this many rows, building a frame costs more than it saves.
MAX_ROWS_WITHOUT_FRAME = 16


class TableExecutor(Executor):
    """Tracks which stored value each cell ends up with, and then writes each column once."""

    def __init__(self, transforms: Sequence[Transform]) -> None:
        super().__init__(transforms)
        self._perturbations = {
            index: transform for index, transform in enumerate(transforms) if isinstance(transform, Perturbation)
        }

    def apply(self, X: Items, draw: StepBatch) -> Items:
        if not is_frame(X) and len(X) <= MAX_ROWS_WITHOUT_FRAME:
            return type(X)(map(self._transform_row, X, draw.to_sequences(1), strict=True))
        frame = to_pandas_frame(X).reset_index(drop=True)
        candidates, offsets = self._collect_candidates(frame, np.unique(draw.steps[draw.steps != SKIP]).tolist())
        selections = {name: np.arange(len(frame)) for name in candidates}

        def get_current_cells(rows: IndexArray, name: Hashable) -> pd.Series:
            is_changed = name in candidates
            return to_supported_dtype(
                candidates[name].take(selections[name][rows]) if is_changed else frame[name].take(rows)
            )

        for steps, keys in zip(draw.steps.T, draw.keys.T, strict=True):
            for step in np.unique(steps[steps != SKIP]).tolist():
                transform, rows = self._perturbations[step], np.flatnonzero(steps == step)
                selected = transform.select_values(
                    partial(get_current_cells, rows), frame, uniform(keys[rows], 1)[:, 0]
                )
                is_selected = selected != UNCHANGED
                for name in transform.columns:
                    selections[name][rows[is_selected]] = offsets[step, name] + selected[is_selected]
        for name, cells in candidates.items():
            frame[name] = cells.take(selections[name]).reset_index(drop=True)
        return frame.set_axis(X.index) if isinstance(X, pd.DataFrame) else create_batch(frame, X)

    def _collect_candidates(
        self, frame: pd.DataFrame, steps: list[int]
    ) -> tuple[dict[Hashable, pd.Series], dict[tuple[int, Hashable], int]]:
        """Return each changed column's cells followed by the values of `steps`, and where each step's values start."""
        candidates: dict[Hashable, pd.Series] = {}
        offsets = {}
        for step in steps:
            transform = self._perturbations[step]
            transform.check_columns(frame)
            for name in transform.columns:
                cells = candidates.get(name, frame[name])
                template = next((cell for cell in frame[name].array if not is_missing(cell)), None)
                values = pd.Series(transform.get_values(name, template), dtype=object, name=name)
                offsets[step, name] = len(cells)
                candidates[name] = pd.concat([cells, cast_cells(values, cells.dtype)], ignore_index=True)
        return candidates, offsets

    def _transform_row(self, row: Item, sequence: StepSequence) -> Item:
        cells = get_cells(row)
        for step, numbers in sequence:
            transform = self._perturbations[step]
            transform.check_columns(cells)
            [selected] = transform.select_values(
                lambda name: pd.Series([cells[name]], dtype=object), cells, np.array(numbers)
            )
            for name in transform.columns if selected != UNCHANGED else ():
                template = None if is_missing(cells[name]) else cells[name]
                cells[name] = transform.get_values(name, template)[selected]
        return create_row(cells, row)
