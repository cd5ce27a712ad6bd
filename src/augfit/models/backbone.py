"""`Backbone`: a pretrained feature extractor from another library, with the preprocessing that it expects."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Self

from torch import Tensor, nn

from augfit.core.types import Keywords
from augfit.utils.errors import AugfitError

if TYPE_CHECKING:
    from tokenizers import Tokenizer

CONFIG_FILE_NAME = "config.json"

BACKBONE_TYPES: dict[str, type[Backbone]] = {}
"""Every subclass of `Backbone` by source name. Defining a subclass registers it."""


@dataclass(frozen=True)
class ImageInput:
    size: int
    """The side of the training images, in pixels."""
    mean: tuple[float, ...]
    deviation: tuple[float, ...]
    """With `mean`, the normalization of each channel, for values from 0 to 1."""
    needs_square: bool


@dataclass(frozen=True)
class TextInput:
    tokenizer: Tokenizer
    max_token_count: int


class Backbone(nn.Module, ABC):
    """Maps normalized images (N, C, H, W), or token ids (N, L) padded with -1, to features (N, D)."""

    source_name: ClassVar[str]

    def __init_subclass__(cls) -> None:
        BACKBONE_TYPES[cls.source_name] = cls

    @classmethod
    def find_repository(cls, name: str) -> str | None:
        """Return the Hugging Face repository of the library's own short `name`, or None if it has no such model."""
        return None

    @classmethod
    @abstractmethod
    def matches_config(cls, config: Keywords) -> bool:
        """Return whether a model directory with this config.json belongs to the library."""

    @classmethod
    @abstractmethod
    def from_directory(cls, directory: Path, *, load_weights: bool) -> Self:
        """Build the model of `directory`. No code from the directory runs, and only safetensors files are read."""

    @classmethod
    @abstractmethod
    def from_module(cls, module: nn.Module) -> Self | None:
        """Return a backbone around a copy of `module`, or None if the library did not create it."""

    @abstractmethod
    def get_input_format(self) -> ImageInput | TextInput: ...

    @abstractmethod
    def save_config(self, directory: Path) -> None:
        """Write what `from_directory(directory, load_weights=False)` needs."""

    def set_image_size(self, size: int) -> None:
        """Prepare for images of another size than the training size, or raise AugfitError if that cannot be done."""

    def extract_feature_maps(self, images: Tensor) -> list[Tensor]:
        """Return maps of shape (N, D, h, w) for segmentation, from the finest to the coarsest."""
        raise AugfitError(f"A {self.source_name} model cannot be trained for segmentation. Use a timm model.")
