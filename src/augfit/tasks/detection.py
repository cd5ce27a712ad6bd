"""Object detection. Boxes travel inside `Annotated` items, and the user's `train_and_score` supplies the model."""

from dataclasses import dataclass
from typing import Any, Never, Self

import numpy as np

from augfit.tasks.base import Targets, Task, UserTargets
from augfit.utils.errors import AugfitError

NO_DETECTOR_MESSAGE = (
    "augfit has no model for task='detection'. Pass train_and_score=, a function "
    "(augment, X_train, y_train, X_test, y_test) -> score whose Annotated items carry the boxes."
)


@dataclass(frozen=True)
class DetectionTask(Task):
    """The encoded target of an item is its number of boxes."""

    name = "detection"
    default_metric = "score"
    annotation_field = "boxes"
    is_trainable = False

    @classmethod
    def matches_targets(cls, y: UserTargets) -> bool:
        return False  # Boxes come only inside items.

    @classmethod
    def encode_targets(cls, y: UserTargets) -> tuple[Self, Targets]:
        return cls(), np.array([0 if boxes is None else len(boxes) for boxes in y])

    @classmethod
    def from_json(cls, state: dict[str, Any]) -> Self:
        return cls()

    def to_json(self) -> dict[str, Any]:
        return {"name": self.name}

    def decode_targets(self, targets: Targets) -> None:
        return None

    @property
    def output_count(self) -> int:
        raise AugfitError(NO_DETECTOR_MESSAGE)

    def _raise_unsupported(self, *arguments: object) -> Never:
        raise AugfitError(NO_DETECTOR_MESSAGE)

    compute_loss = _raise_unsupported  # type: ignore[assignment]
    score_components = _raise_unsupported  # type: ignore[assignment]
    get_chance_scores = _raise_unsupported  # type: ignore[assignment]
    decode_outputs = _raise_unsupported  # type: ignore[assignment]
    create_metric = _raise_unsupported  # type: ignore[assignment]
