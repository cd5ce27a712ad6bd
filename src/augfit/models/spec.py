"""`ModelSpec`: how to build a network, what inputs it expects, and how it is trained by default."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Literal

from torch import nn

from augfit.core.modality import Encoder
from augfit.data.prepared import PreparedDataset

type OptimizerName = Literal["muon", "adam", "sgd"]


@dataclass(frozen=True)
class TrainingDefaults:
    """The values of the training keywords that a user leaves out."""

    epochs: float = 200
    batch_size: int = 64
    min_step_count: int = 1
    """Raises the default epochs on small data sets, where a fixed number of epochs is too few steps to converge."""
    optimizer: OptimizerName | None = "adam"
    """None selects Muon for a network with batch normalization, and AdamW for any other."""
    learning_rate: float | None = None
    """The peak rate of `optimizer`. None selects that optimizer's own default."""
    head_rate_factor: float = 1
    """Multiplies the rate of the module's `head`, which starts untrained."""
    max_self_training_factor: float = 8
    """Self-training takes up to this many times the steps of a supervised training, as unlabeled items allow."""


@dataclass(frozen=True, kw_only=True, eq=False)
class ModelSpec(ABC):
    """Describes a model. An instance of a subclass can be passed as `model=`."""

    name: str
    input_size: int | None = None
    """The shorter side of images in pixels, or the length of texts in tokens. None leaves it to the modality."""
    is_pretrained: bool = False
    is_user_defined: bool = False
    """Whether the user wrote the network, which then receives items at their full size."""
    defaults: TrainingDefaults = TrainingDefaults()

    @abstractmethod
    def create_module(self, dataset: PreparedDataset) -> nn.Module:
        """Return a new module from encoded items to `dataset.task.output_count` outputs."""

    def create_encoder(self, dataset: PreparedDataset) -> Encoder:
        """Return the function from a batch of items to the module's input."""
        return dataset.encode

    def get_proxies(self) -> list[ModelSpec]:
        """Return cheaper models of the same kind for a policy search, from most to least faithful."""
        return []

    def with_input_size(self, size: int) -> ModelSpec:
        return replace(self, input_size=size)

    def without_normalization(self) -> ModelSpec:
        """Return the model for images that the user's pipeline has already normalized."""
        return self
