"""Models by name, with their preprocessing and training defaults."""

from augfit.models.factory import ModelArgument, create_model
from augfit.models.spec import ModelSpec, TrainingDefaults

__all__ = ["ModelArgument", "ModelSpec", "TrainingDefaults", "create_model"]
