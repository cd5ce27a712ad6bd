"""Feature vectors and fingerprints of rows, for the search and for training."""

import zlib
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from augfit.core.modality import Encoder
from augfit.core.types import Item, Items, JsonObject
from augfit.objects.features import VectorFeatures
from augfit.table.cells import canonicalize_cell, deserialize_cell, serialize_cell
from augfit.table.columns import Column, deserialize_column, serialize_column
from augfit.table.containers import to_supported_dtype
from augfit.table.encoded_table import ColumnConfig, EncodedTable
from augfit.table.features import FeatureEncoder
from augfit.table.rows import get_cells, to_pandas_frame
from augfit.utils.errors import AugfitError


@dataclass(frozen=True)
class RowEncoder:
    """Finds its columns by name, so a batch may have them in any order and beside others."""

    names: Sequence[Hashable]
    columns: Sequence[Column]
    features: FeatureEncoder

    def __call__(self, batch: Items) -> NDArray[np.float32]:
        frame = to_pandas_frame(batch)
        # Columns without a feature, such as identifiers, are not required.
        values = [np.zeros(len(frame))] * len(self.names)
        for index in self.features.column_indices:
            name = self.names[index]
            if name not in frame:
                raise AugfitError(f"The rows have no column {name!r}, which the training rows had.")
            values[index] = self.columns[index].encode_cells(to_supported_dtype(frame[name]))
        return np.ascontiguousarray(self.features.encode_values(values))

    def to_json(self) -> JsonObject:
        return {
            "names": list(map(serialize_cell, self.names)),
            "columns": list(map(serialize_column, self.columns)),
            "features": self.features.to_json(),
        }


class RowFeatures(VectorFeatures):
    """The FeatureExtractor for rows."""

    def create_encoder(self, X: Items, size: int | None = None) -> Encoder:
        table = EncodedTable(to_pandas_frame(X), ColumnConfig(infer_rules=False))
        return RowEncoder(table.names, table.columns, FeatureEncoder.fit(table.columns, table.values))

    def load_encoder(self, state: JsonObject) -> Encoder:
        names, columns = list(map(deserialize_cell, state["names"])), list(map(deserialize_column, state["columns"]))
        return RowEncoder(names, columns, FeatureEncoder.from_json(state["features"]))

    def compute_fingerprint(self, item: Item) -> int:
        """Equal rows get one fingerprint, whatever their container, dtypes and column order."""
        cells = get_cells(item)
        return zlib.crc32(repr([canonicalize_cell(cells[name]) for name in sorted(cells, key=str)]).encode())

    def compute_signatures(self, item: Item) -> list[int]:
        """Return the fingerprint, and the checksum by which version 1 policy files identify their training rows.

        That checksum depends on the dtypes and the column order.
        """
        texts = [None if pd.isna(cell) is True else str(cell) for _, cell in item.items()]
        return [self.compute_fingerprint(item), zlib.crc32(repr(texts).encode())]
