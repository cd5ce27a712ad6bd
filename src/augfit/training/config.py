"""`TrainingConfig`: the training keywords of `train` and `compare`."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import get_args

from augfit.models.spec import ModelSpec, OptimizerName
from augfit.utils.errors import AugfitError

_MIN_BATCH_SIZE = 2  # Batch normalization needs two items.
_DEFAULT_CLEAN_FRACTION = 1 / 20


@dataclass(frozen=True)
class TrainingConfig:
    """A field that is None takes the model's default."""

    epochs: float | None = None
    batch_size: int | None = None
    p_transform: float = 1.0
    """The probability that an item is augmented."""
    clean_epochs: float | None = None
    """The number of final epochs without augmentation. The default is a twentieth of `epochs`."""
    oversample: bool = False
    """Whether every class is drawn equally often."""
    regularization: float = 0.0
    """The weight of TANDA's transformation regularization on unlabeled items. Ratner et al. use 0.1."""
    self_training: float | None = None
    """The weight of the pseudo-label loss on unlabeled items. The default is 1, or 0 if `regularization` is set."""
    optimizer: OptimizerName | None = None
    learning_rate: float | None = None

    def __post_init__(self) -> None:
        for name in ("epochs", "learning_rate"):
            value = getattr(self, name)
            if value is not None and not (_is_finite(value) and value > 0):
                raise AugfitError(f"{name} must be a positive number, not {value!r}.")
        for name in ("clean_epochs", "regularization", "self_training"):
            value = getattr(self, name)
            if value is not None and not (_is_finite(value) and value >= 0):
                raise AugfitError(f"{name} must be a number that is not negative, not {value!r}.")
        batch_size = self.batch_size
        if batch_size is not None and not (isinstance(batch_size, Integral) and batch_size >= _MIN_BATCH_SIZE):
            raise AugfitError(f"batch_size must be an integer of at least {_MIN_BATCH_SIZE}, not {batch_size!r}.")
        if not (_is_finite(self.p_transform) and 0 <= self.p_transform <= 1):
            raise AugfitError(f"p_transform must be from 0 to 1, not {self.p_transform!r}.")
        optimizer_names = get_args(OptimizerName.__value__)
        if self.optimizer not in (None, *optimizer_names):
            raise AugfitError(f"optimizer must be one of {', '.join(optimizer_names)}, not {self.optimizer!r}.")

    def get_batch_size(self, item_count: int, model: ModelSpec) -> int:
        return max(_MIN_BATCH_SIZE, min(int(self.batch_size or model.defaults.batch_size), item_count))

    def get_epochs(self, item_count: int, model: ModelSpec) -> float:
        min_epochs = model.defaults.min_step_count * self.get_batch_size(item_count, model) / item_count
        return self.epochs or max(model.defaults.epochs, min_epochs)

    def get_step_count(self, item_count: int, model: ModelSpec) -> int:
        """Return the number of steps of a supervised training on `item_count` items."""
        return math.ceil(self.get_epochs(item_count, model) * item_count / self.get_batch_size(item_count, model))

    def get_clean_fraction(self, item_count: int, model: ModelSpec) -> float:
        """Return the final fraction of the steps that is not augmented."""
        if self.clean_epochs is None:
            return _DEFAULT_CLEAN_FRACTION
        return self.clean_epochs / self.get_epochs(item_count, model)

    def get_self_training_weight(self) -> float:
        """Return the weight of the pseudo-label loss, given that there are unlabeled items."""
        if self.self_training is not None:
            return self.self_training
        return 0.0 if self.regularization else 1.0


def _is_finite(value: object) -> bool:
    return isinstance(value, Real) and math.isfinite(value)
