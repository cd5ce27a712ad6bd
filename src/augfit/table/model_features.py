"""Convert a frame to the numeric and categorical columns that an evaluation model reads."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from augfit.table.column_inference import infer_column
from augfit.table.columns import CategoricalColumn, Column, NumericColumn, Values
from augfit.table.containers import create_container
from augfit.table.parsing import CALENDAR_FIELDS, extract_calendar_field


@dataclass(frozen=True)
class FeatureConverter:
    """The column types of a training frame."""

    columns: tuple[Column, ...]

    def convert_frame(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Return the features of `frame`, whose columns are matched by index.

        Numbers, ordinals, dates and their calendar fields become float64 columns, with NaN for missing values.
        Categories become text. Identifiers and constants are left out.
        """
        container = create_container(frame)
        features = {}
        for index, column in enumerate(self.columns):
            cells = container.get_column(index)
            if isinstance(column, NumericColumn):
                values = features[f"{index}"] = column.encode_cells(cells)
                for field in CALENDAR_FIELDS if column.value_type == "date" else ():
                    features[f"{index} {field}"] = extract_calendar_field(values, field)
            elif isinstance(column, CategoricalColumn):
                features[f"{index}"] = _convert_levels(column, cells)
        return pd.DataFrame(features or {"constant": np.zeros(len(frame))})


def fit_feature_converter(training_frame: pd.DataFrame) -> FeatureConverter:
    """Infer the column types from `training_frame`, which must hold training rows only."""
    container = create_container(training_frame)
    names = enumerate(container.column_names)
    return FeatureConverter(tuple(infer_column(name, container.get_column(index))[0] for index, name in names))


def _convert_levels(column: CategoricalColumn, cells: pd.Series) -> Values:
    if column.level_ranks is None:
        return column.encode_cells(cells).astype(str)
    if column.value_format is None:
        return column.level_ranks[column.encode_cells(cells)]
    # A count keeps its value, even one that no training row has.
    return column.value_format.parse_cells(cells)
