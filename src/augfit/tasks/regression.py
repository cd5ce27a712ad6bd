"""Regression. A target is a row of numbers in the user's units; a network outputs them standardized."""

import functools
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from augfit.core.types import FloatArray, IndexArray
from augfit.tasks import scorers
from augfit.tasks.arrays import get_column_names, to_array
from augfit.tasks.base import Targets, Task, UserTargets
from augfit.tasks.metric import Metric, MetricSpec
from augfit.utils.errors import AugfitError

if TYPE_CHECKING:
    from torch import Tensor

STRATUM_COUNT = 5
"""Folds are stratified by quintile of the first target."""
MIN_STRATUM_SIZE = 10
"""Fewer strata are used for few items, so that each reaches every fold."""
HALF_SCORE_ERROR = 0.5
"""The error, in standard deviations, that scores 0.5. The best constant then scores about 0.45 on normal targets."""
CONSTANT_CANDIDATE_COUNT = 21
"""The best constant prediction is searched among this many quantiles."""


@dataclass(frozen=True, eq=False)
class RegressionTask(Task):
    name = "regression"
    default_metric = "r2"

    means: FloatArray
    scales: FloatArray
    is_scalar: bool
    """Whether the user's `y` is 1-D."""
    target_names: list[str] | None = None

    @classmethod
    def matches_targets(cls, y: UserTargets) -> bool:
        array = to_array(y)
        if array.ndim not in (1, 2) or array.dtype.kind not in "iuf":
            return False
        values = array[np.isfinite(array)]
        has_many_targets = array.ndim == 2 and array.shape[1] > 1
        if has_many_targets:
            return not np.isin(values, (0, 1)).all()
        return bool((values != np.rint(values)).any())

    @classmethod
    def encode_targets(cls, y: UserTargets) -> tuple[Self, Targets]:
        try:
            values = to_array(y).astype(np.float64)
        except (TypeError, ValueError) as error:
            raise AugfitError(f"For task='regression', y must hold a number for every item: {error}.") from None
        if values.ndim not in (1, 2) or not values.size:
            raise AugfitError(f"For task='regression', y must have shape (n,) or (n, targets), not {values.shape}.")
        targets = values.reshape(len(values), -1)
        invalid_indices = np.flatnonzero(~np.isfinite(targets).all(axis=1))
        if len(invalid_indices):
            raise AugfitError(f"The target of item {invalid_indices[0]} is missing or infinite.")
        task = cls(np.zeros(0), np.ones(0), values.ndim == 1, get_column_names(y))
        return task.fit_state(targets), targets

    @classmethod
    def from_json(cls, state: dict[str, Any]) -> Self:
        return cls(np.array(state["means"]), np.array(state["scales"]), state["is_scalar"], state["target_names"])

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "means": self.means.tolist(),
            "scales": self.scales.tolist(),
            "is_scalar": self.is_scalar,
            "target_names": self.target_names,
        }

    @property
    def output_count(self) -> int:
        return len(self.means)

    def fit_state(self, targets: Targets) -> Self:
        is_constant = (targets == targets[0]).all(axis=0)
        return replace(self, means=targets.mean(axis=0), scales=np.where(is_constant, 1, targets.std(axis=0)))

    def get_strata(self, targets: Targets) -> IndexArray:
        stratum_count = min(STRATUM_COUNT, len(targets) // MIN_STRATUM_SIZE)
        edges = np.quantile(targets[:, 0], np.linspace(0, 1, stratum_count + 1)[1:-1])
        return np.searchsorted(edges, targets[:, 0])

    def decode_targets(self, targets: Targets) -> FloatArray:
        return targets[:, 0] if self.is_scalar else targets

    def compute_loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        import torch

        # A blocking copy would make every step wait for the device.
        statistics = torch.tensor(np.stack([self.means, self.scales]), dtype=targets.dtype)
        means, scales = statistics.to(targets.device, non_blocking=True)
        standardized = (targets - means) / scales
        return torch.nn.functional.huber_loss(outputs, standardized.to(outputs.dtype))

    def score_components(self, outputs: FloatArray, targets: Targets) -> FloatArray:
        errors = outputs - self._standardize_targets(targets)
        scores: FloatArray = 1 / (1 + (errors / HALF_SCORE_ERROR) ** 2)
        return scores

    def get_chance_scores(self, targets: Targets) -> FloatArray:
        constants = np.quantile(self._standardize_targets(targets), np.linspace(0, 1, CONSTANT_CANDIDATE_COUNT), axis=0)
        mean_scores = np.array([self.score_components(constant, targets).mean(axis=0) for constant in constants])
        best_constant = constants[mean_scores.argmax(axis=0), np.arange(self.output_count)]
        return self.score_samples(best_constant, targets)

    def decode_outputs(self, outputs: FloatArray) -> FloatArray:
        return self.decode_targets(outputs * self.scales + self.means)

    def create_metric(self, spec: MetricSpec) -> Metric:
        aggregate = functools.partial(self._apply_scorer, scorers.resolve_scorer(spec))
        low, high = scorers.get_scorer_range(spec)
        return Metric(scorers.get_scorer_name(spec), self._summarize_predictions, aggregate, low, high)

    def _standardize_targets(self, targets: Targets) -> FloatArray:
        return (targets - self.means) / self.scales

    def _summarize_predictions(self, outputs: FloatArray, targets: Targets) -> FloatArray:
        return self.decode_outputs(outputs)

    def _apply_scorer(
        self, scorer: scorers.Scorer, predictions: NDArray[Any], targets: Targets, weights: FloatArray | None
    ) -> float:
        return scorers.apply_scorer(scorer, predictions, self.decode_targets(targets), weights)
