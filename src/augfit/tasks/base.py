"""The interface between a kind of target and the code that searches, trains and compares."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from augfit.core.types import FloatArray, IndexArray, Items
from augfit.tasks.metric import Metric, MetricSpec

if TYPE_CHECKING:
    from torch import Tensor

type Targets = NDArray[Any]
"""Encoded targets, one row for each item."""
type UserTargets = Any
"""`y` as the user passed it: an array, tensor, Series, frame or list."""

type ConfidenceFunction = Callable[[FloatArray, Targets], FloatArray]
"""From outputs and targets to scores above chance level, with shape (items, components)."""

TASK_TYPES: dict[str, type[Task]] = {}
"""Every subclass of `Task` by name. Defining a subclass registers it."""


class Task(ABC):
    """What a model predicts, and how its outputs are trained and scored. Instances are immutable.

    `outputs` are a network's raw outputs, of shape (items, output_count), followed by (height, width) if
    `has_spatial_outputs`. Every method that takes `outputs` and `targets` expects the result of `get_batch_targets`.
    """

    name: ClassVar[str]
    default_metric: ClassVar[str]
    annotation_field: ClassVar[str | None] = None
    """The field of `Annotated` that holds the target, for tasks whose target follows the item's geometry."""
    default_size: ClassVar[int | None] = None
    """The resolution that built-in networks see, if the modality's default does not suit the task."""
    has_spatial_outputs: ClassVar[bool] = False
    supports_mixing: ClassVar[bool] = False
    """Whether a blend of two items has the same blend of their targets, as MixUp and CutMix assume."""
    is_trainable: ClassVar[bool] = True
    """Whether augfit can train a model for the task. Otherwise it needs the user's `train_and_score`."""

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            TASK_TYPES[cls.name] = cls

    @classmethod
    @abstractmethod
    def matches_targets(cls, y: UserTargets) -> bool:
        """Return whether `y` plainly belongs to this task. Targets that no task matches are class labels."""

    @classmethod
    @abstractmethod
    def encode_targets(cls, y: UserTargets) -> tuple[Self, Targets]:
        """Return the task for `y` and the encoded targets, or raise AugfitError if `y` is invalid."""

    @classmethod
    @abstractmethod
    def from_json(cls, state: dict[str, Any]) -> Self:
        """Return the task that `to_json` saved."""

    @abstractmethod
    def to_json(self) -> dict[str, Any]:
        """Return the task's state as JSON types, with its name under "name"."""

    @property
    @abstractmethod
    def output_count(self) -> int:
        """The size of axis 1 of a network's outputs."""

    @property
    def classes(self) -> NDArray[Any] | None:
        """The class or label that each output stands for."""
        return None

    def fit_state(self, targets: Targets) -> Self:
        """Return the task with its statistics (a target scaler) fitted on `targets` alone."""
        return self

    def get_strata(self, targets: Targets) -> IndexArray:
        """Return a small integer for each item. Folds and subsamples keep the proportions of these."""
        return np.zeros(len(targets), np.intp)

    def get_class_labels(self, targets: Targets) -> NDArray[Any] | None:
        """Return the label that selects a policy's class rules for each item, or None if items have no one class."""
        return None

    def decode_targets(self, targets: Targets) -> NDArray[Any] | None:
        """Return `targets` as a user's function expects `y`, or None if they are inside the items."""
        return targets

    def get_batch_targets(self, items: Items, targets: Targets, output_shape: Sequence[int]) -> Targets:
        """Return the targets of augmented `items`, aligned with outputs of `output_shape`."""
        return targets

    @abstractmethod
    def compute_loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Return the mean loss of a batch. If `supports_mixing`, `targets` may be probabilities."""

    @abstractmethod
    def score_components(self, outputs: FloatArray, targets: Targets) -> FloatArray:
        """Return `score_samples` for each of an item's independent targets, with shape (items, components)."""

    def score_samples(self, outputs: FloatArray, targets: Targets) -> FloatArray:
        """Return a smooth, scale-free score for each item. The mean is class-balanced and runs from 0 to 1."""
        scores: FloatArray = self.score_components(outputs, targets).mean(axis=1)
        return scores

    @abstractmethod
    def get_chance_scores(self, targets: Targets) -> FloatArray:
        """Return `score_samples` of the best constant prediction."""

    def create_confidence_function(
        self, reference_outputs: FloatArray, reference_targets: Targets
    ) -> ConfidenceFunction:
        """Return a function that scores a batch of any size, with the chance level of the reference items."""
        chance_score = self.get_chance_scores(reference_targets).mean()
        return lambda outputs, targets: self.score_components(outputs, targets) - chance_score

    @abstractmethod
    def decode_outputs(self, outputs: FloatArray) -> NDArray[Any]:
        """Return predictions in the form of the user's `y`."""

    def compute_probabilities(self, outputs: FloatArray) -> FloatArray | None:
        """Return a probability for each output, or None if the task has no classes."""
        return None

    @abstractmethod
    def create_metric(self, spec: MetricSpec) -> Metric:
        """Return the metric for a name or a scikit-learn scorer, or raise AugfitError if it does not apply."""

    def compute_metric(
        self, name: MetricSpec, outputs: FloatArray, targets: Targets, weights: FloatArray | None = None
    ) -> float:
        """Return a metric of `outputs`, higher being better, with an optional weight for each item."""
        metric = self.create_metric(name)
        return metric.aggregate(metric.summarize(outputs, targets), targets, weights)
