"""Tables as a modality: an item is a row."""

from collections.abc import Sequence
from numbers import Integral

import narwhals as nw
import pandas as pd

from augfit.core.executor import Executor
from augfit.core.modality import Modality
from augfit.core.modality_registry import check_keywords
from augfit.core.transform import Transform
from augfit.core.types import IndexArray, Item, Items, JsonObject, Keywords, LabelArray
from augfit.objects.catalog import EmptyCatalog
from augfit.objects.containers import SequenceItems
from augfit.objects.modality import DefaultNetworks, ReprPreviewer
from augfit.objects.runtime import FunctionRuntime
from augfit.table.containers import is_frame
from augfit.table.executor import TableExecutor
from augfit.table.row_encoder import RowFeatures
from augfit.table.rows import create_batch, create_row, get_cells, is_row, split_rows, to_pandas_frame
from augfit.table.transforms import Perturbation, load_perturbation, perturbations
from augfit.utils.errors import AugfitError

MODALITY_NAME = "table"
MAX_PREVIEW_LENGTH = 300


class RowItems(SequenceItems):
    def check_batch(self, X: Items) -> None:
        if not is_frame(X) and not (isinstance(X, list | tuple) and all(map(is_row, X))):
            raise AugfitError("Column perturbations need a pandas or Polars frame, or rows that are Series or dicts.")
        if isinstance(X, pd.DataFrame) and X.columns.has_duplicates:
            raise AugfitError(f"Two columns are named {X.columns[X.columns.duplicated()][0]!r}. Rename one.")

    def split_batch(self, X: Items) -> list[Item]:
        return split_rows(X)

    def join_items(self, items: list[Item], template: Items) -> Items:
        if not is_frame(template):
            return super().join_items(items, template)
        return create_batch(to_pandas_frame(items), template) if items else template[:0]

    def select_items(self, X: Items, indices: IndexArray) -> Items:
        if isinstance(X, pd.DataFrame):
            return X.iloc[indices]
        return (
            nw.from_native(X, eager_only=True)[indices].to_native() if is_frame(X) else super().select_items(X, indices)
        )


class RowRuntime(FunctionRuntime):
    def create_executor(self, transforms: Sequence[Transform]) -> Executor:
        return TableExecutor(transforms)

    def validate_output(self, output: Item, item: Item) -> Item:
        if not is_row(output):
            raise AugfitError(f"{type(output).__name__} in place of a row (a Series or a dict)")
        input_cells, output_cells = get_cells(item), get_cells(output)
        if different_names := input_cells.keys() ^ output_cells.keys():
            raise AugfitError(f"a row with other columns (it added or dropped {next(iter(different_names))!r})")
        for name, cell in output_cells.items():
            if isinstance(input_cells[name], Integral) and isinstance(cell, float) and cell % 1 > 0:
                raise AugfitError(f"{cell} for the integer column {name!r} (round it in the function)")
        return create_row(output_cells, item)


class PerturbationCatalog(EmptyCatalog):
    def create_transform(self, parameters: JsonObject) -> Transform:
        return load_perturbation(parameters)

    def fit_state(
        self, transforms: Sequence[Transform], X: Items, labels: LabelArray | None = None
    ) -> Sequence[Transform]:
        pending = {
            index: transform
            for index, transform in enumerate(transforms)
            if isinstance(transform, Perturbation) and transform.needs_values
        }
        if not pending:
            return transforms
        frame = to_pandas_frame(X)
        return [pending[index].fit_values(frame) if index in pending else old for index, old in enumerate(transforms)]

    def get_default_transforms(self, X: Items, y: LabelArray | None) -> list[Transform]:
        if transforms := perturbations(X):
            return transforms
        raise AugfitError("Every column is an identifier or a constant, so there is nothing to perturb.")


class RowPreviewer(ReprPreviewer):
    def create_preview(self, item: Item) -> str:
        return ", ".join(f"{name}={cell}" for name, cell in item.items())[:MAX_PREVIEW_LENGTH]


def create_modality(keywords: Keywords) -> Modality:
    check_keywords(keywords, (), MODALITY_NAME)
    return Modality(
        name=MODALITY_NAME,
        keywords={},
        items=RowItems(),
        runtime=RowRuntime(),
        catalog=PerturbationCatalog(),
        features=RowFeatures(),
        networks=DefaultNetworks(),
        previewer=RowPreviewer(),
        is_distortion_tolerant=False,
    )


def matches_input(X: Items) -> bool:
    return is_frame(X)
