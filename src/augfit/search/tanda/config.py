"""The keywords of TANDA's methods."""

from dataclasses import dataclass
from typing import Literal

from augfit.core.samplers import check_length
from augfit.search.tanda.discriminator import DiscriminatorArgument
from augfit.utils.errors import AugfitError


@dataclass(frozen=True)
class TandaConfig:
    """The keywords of `af.learn` for "mean-field" and "lstm". The symbols of Ratner et al. are in the comments."""

    length: int = 10  # L
    items: int = 32  # n, in a batch
    sequences: int = 5  # m, for each item
    discount: float = 0.5  # gamma
    diversity: float = 1e-3  # alpha
    distance: Literal["raw", "features"] = "raw"  # d
    entropy: float = 0.01
    cell: Literal["lstm", "gru"] = "lstm"
    bound: float = 4.0  # r
    optimizer: Literal["adam", "sgd"] = "adam"
    generator_rate: float = 0.1
    discriminator_rate: float = 2e-3
    split: bool = False
    """Whether the generator and the discriminator get separate items."""
    discriminator: DiscriminatorArgument = None

    def __post_init__(self) -> None:
        for name, choices in ("distance", ("raw", "features")), ("optimizer", ("adam", "sgd")):
            if getattr(self, name) not in choices:
                raise AugfitError(f"{name} must be one of {choices}, not {getattr(self, name)!r}.")
        check_length(self.length)
        for name in "length", "items", "sequences", "bound", "generator_rate", "discriminator_rate":
            if not getattr(self, name) > 0:
                raise AugfitError(f"{name} must be positive, not {getattr(self, name)!r}.")
        if not 0 <= self.discount <= 1 or self.diversity < 0 or self.entropy < 0:
            raise AugfitError("discount must be from 0 to 1, and diversity and entropy must not be negative.")
