"""Feature vectors for validators and networks. Their length is bounded, whatever the width of the table."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from augfit.core.types import FloatArray, IndexArray
from augfit.table.columns import CategoricalColumn, Column, NumericColumn, Values

MAX_FEATURES = 320
MAX_LEVELS = 50

type FeatureMatrix = NDArray[np.float32]


@dataclass(frozen=True)
class _Feature:
    column_index: int
    function: Literal["level", "lookup", "magnitude", "missing"]
    parameters: Sequence[float] = ()
    """The level's code, a value for each code, or the mean and the scale."""

    def compute_values(self, values: Values) -> Values:
        match self.function:
            case "level":
                return np.equal(values, self.parameters[0])
            case "lookup":
                return np.array(self.parameters, dtype=np.float32)[values]
            case "missing":
                return np.isnan(values)
            case "magnitude":
                mean, scale = self.parameters
                # arcsinh is linear near zero, and limits the influence of outliers.
                scores = np.arcsinh(((values - mean) / scale).astype(np.float32))
                return np.where(np.isnan(scores), 0, scores)


@dataclass(frozen=True)
class FeatureEncoder:
    """Indicators of the commonest levels, ranks, magnitudes and indicators of missing values."""

    features: Sequence[_Feature]

    @classmethod
    def fit(cls, columns: Sequence[Column], values: Sequence[Values], class_indices: IndexArray | None = None) -> Self:
        features = [
            feature
            for index, column in enumerate(columns)
            for feature in _create_features(index, column, values[index])
        ]
        if len(features) > MAX_FEATURES:
            columns_values = (feature.compute_values(values[feature.column_index]) for feature in features)
            scores = [_score_feature(column.astype(np.float32), class_indices) for column in columns_values]
            features = [features[index] for index in np.sort(np.argsort(scores, kind="stable")[-MAX_FEATURES:])]
        return cls(features)

    @property
    def column_indices(self) -> list[int]:
        return sorted({feature.column_index for feature in self.features})

    def encode_values(self, values: Sequence[Values]) -> FeatureMatrix:
        """Return a matrix of shape (rows, features), with at least one feature."""
        matrix = np.zeros((max(1, len(self.features)), len(values[0])), dtype=np.float32)
        for index, feature in enumerate(self.features):
            matrix[index] = feature.compute_values(values[feature.column_index])
        return matrix.T

    def to_json(self) -> list[dict[str, Any]]:
        return [asdict(feature) | {"parameters": list(feature.parameters)} for feature in self.features]

    @classmethod
    def from_json(cls, data: list[dict[str, Any]]) -> Self:
        return cls([_Feature(entry["column_index"], entry["function"], entry["parameters"]) for entry in data])


def _create_features(index: int, column: Column, values: Values) -> list[_Feature]:
    if isinstance(column, NumericColumn):
        present = values[~np.isnan(values)]
        if not len(present):
            return []
        # Two standard deviations give a magnitude the spread of an indicator.
        magnitude = _Feature(index, "magnitude", [float(present.mean()), 2 * float(present.std()) or 1.0])
        return [magnitude] if len(present) == len(values) else [magnitude, _Feature(index, "missing")]
    if not isinstance(column, CategoricalColumn):
        return []
    counts = np.bincount(values)
    codes = np.argsort(-counts, kind="stable")[: min(MAX_LEVELS, np.count_nonzero(counts))].tolist()
    if len(codes) <= 2:  # One indicator determines the other.
        codes = codes[1:]
    features = [_Feature(index, "level", [code]) for code in codes]
    if column.level_ranks is not None:
        ranks = column.level_ranks - np.nanmean(column.level_ranks)
        features.append(_Feature(index, "lookup", np.nan_to_num(ranks / (np.nanstd(ranks) or 1)).tolist()))
    return features


def _score_feature(feature: FloatArray, class_indices: IndexArray | None) -> float:
    """Return the fraction of the variance that lies between classes, or without classes the variance."""
    centered = feature - feature.mean()
    if class_indices is None or not centered.any():
        return float(centered.var())
    between_classes = (np.bincount(class_indices, centered) ** 2 / np.bincount(class_indices)).sum()
    return float(between_classes / (centered**2).sum())
