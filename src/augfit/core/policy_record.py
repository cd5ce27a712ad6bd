"""The data of a policy, which editing, serialization and export work on."""

from collections.abc import Hashable
from dataclasses import dataclass

from augfit.core.mixing import MixingConfig
from augfit.core.provenance import Provenance
from augfit.core.samplers import Sampler
from augfit.core.transform import Transform
from augfit.core.types import Keywords


@dataclass(frozen=True)
class PolicyRecord:
    transforms: tuple[Transform, ...]
    sampler: Sampler
    provenance: Provenance
    mixing: MixingConfig | None
    options: Keywords
    label_names: tuple[Hashable, ...] | None = None
    """The class that each integer label stands for."""

    @property
    def names(self) -> list[str]:
        return [transform.name for transform in self.transforms]
