"""A metric in two stages, so that it can be recomputed on any subset of items without the model's outputs."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from augfit.core.types import FloatArray

type MetricSpec = str | Callable[..., float]
"""The name of a metric, or a scikit-learn scorer."""


@dataclass(frozen=True)
class Metric:
    """A score of predictions. Higher is better."""

    name: str
    summarize: Callable[[FloatArray, NDArray[Any]], NDArray[Any]]
    """From outputs and targets to what the metric needs of each item, such as its predicted class."""
    aggregate: Callable[[NDArray[Any], NDArray[Any], FloatArray | None], float]
    """From summaries, targets and optional item weights to the score."""
    low: float = -math.inf
    high: float = math.inf
    uses_probabilities: bool = False
    is_permutable: bool = True
    """Whether a summary depends on the outputs alone, so that shuffling summaries gives the chance level."""

    @property
    def is_proportion(self) -> bool:
        return (self.low, self.high) == (0, 1)
