"""Inputs with their targets, as augmenters return them and training loops read them."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from augfit.core.types import Items


@dataclass(frozen=True, slots=True)
class Batch:
    inputs: Items
    targets: NDArray[Any] | None
    """Encoded by the task, one row for each item. After label mixing, class indices become class probabilities."""
