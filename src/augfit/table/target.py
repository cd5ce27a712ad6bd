"""Encode and check the class labels of a table."""

from dataclasses import dataclass
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from augfit.core.labels import encode_class_labels
from augfit.core.types import IndexArray, Items
from augfit.table.containers import is_frame, take_rows
from augfit.utils.errors import AugfitError

MAX_CLASSES = 500
# More classes than this, with fewer than three rows each, indicate a continuous target or an identifier.
MAX_CLASSES_IN_SMALL_TABLES = 20
MIN_MEAN_CLASS_SIZE = 3


@dataclass(frozen=True)
class Target:
    classes: NDArray[Any]
    class_indices: IndexArray
    class_labels: Items
    """One label of each class, in the type of the user's target."""

    @property
    def class_counts(self) -> IndexArray:
        return np.bincount(self.class_indices)

    def decode_labels(self, class_indices: IndexArray) -> Items:
        return take_rows(self.class_labels, class_indices)


def encode_target(y: Items, row_count: int) -> Target:
    labels = _to_series(y)
    if len(labels) != row_count:
        raise AugfitError(f"The table has {row_count:,} rows but the target has {len(labels):,}.")
    # Only the distinct labels are checked and sorted, which is much faster for a million strings.
    codes, distinct_labels = pd.factorize(labels)
    if len(missing := np.flatnonzero(codes < 0)):
        raise AugfitError(f"The target is missing in {len(missing):,} rows, first at index {missing[0]}.")
    if any(isinstance(label, float) and not label.is_integer() for label in distinct_labels.tolist()):
        raise AugfitError("Unknown label type: the target is continuous. Bin it into classes first.")
    classes, class_by_code = encode_class_labels(np.asarray(distinct_labels), len(distinct_labels))
    if len(classes) < 2:
        raise AugfitError(f"The target has only one class, {classes.tolist()[0]!r}: there is nothing to balance.")
    if len(classes) > min(MAX_CLASSES, max(MAX_CLASSES_IN_SMALL_TABLES, row_count // MIN_MEAN_CLASS_SIZE)):
        raise AugfitError(
            f"The target has {len(classes):,} different values in {row_count:,} rows, so it looks continuous or like "
            f"an identifier. Bin it into classes first (at most {MAX_CLASSES})."
        )
    class_indices = class_by_code[codes]
    example_rows = np.empty(len(classes), dtype=np.intp)
    example_rows[class_indices] = np.arange(row_count)
    return Target(classes, class_indices, take_rows(y, example_rows))


def _to_series(y: Items) -> pd.Series:
    if is_frame(y) or nw.dependencies.is_into_series(y):
        y = y if isinstance(y, pd.Series | pd.DataFrame) else nw.from_native(y, allow_series=True).to_pandas()
    if isinstance(y, pd.Series):
        return y
    frame = pd.DataFrame(y)
    if frame.shape[1] == 1:
        return frame.iloc[:, 0]
    indicators = frame.to_numpy()
    if not frame.shape[1] or not np.isin(indicators, (0, 1)).all() or (indicators.sum(axis=1) != 1).any():
        raise AugfitError("Multilabel and multioutput targets are not supported. Pass one class label for each row.")
    return pd.Series(indicators.argmax(axis=1))
