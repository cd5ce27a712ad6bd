"""A label validator's decisions on generated rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augfit.core.types import FloatArray

KEPT, RELABELED, DISCARDED = "kept", "relabelled", "discarded"


@dataclass(frozen=True)
class ValidationResult:
    """One decision for each row.

    Attributes:
        source_labels: Shape (rows,). The label that each row came with.
        labels: Shape (rows,). The label that the validator assigns.
        is_accepted: Shape (rows,). False for the rows to discard.
        scores: Shape (rows,). The validator's score of each row under its assigned label.
    """

    source_labels: NDArray[Any]
    labels: NDArray[Any]
    is_accepted: NDArray[np.bool_]
    scores: FloatArray

    @property
    def names(self) -> NDArray[np.str_]:
        """The verdict of each row: "kept", "relabelled" or "discarded"."""
        return np.where(self.is_accepted, np.where(self.labels == self.source_labels, KEPT, RELABELED), DISCARDED)
