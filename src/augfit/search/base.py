"""The interface that every search method implements."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import torch

from augfit.core.mixing import MixingConfig
from augfit.core.policy import Policy
from augfit.core.transform import FunctionTransform, Transform
from augfit.core.types import JsonObject, Keywords
from augfit.data.prepared import PreparedDataset
from augfit.models import ModelArgument, ModelSpec
from augfit.training.result_cache import ResultCache
from augfit.utils.budget import Budget


@dataclass(frozen=True, kw_only=True)
class SearchProblem:
    dataset: PreparedDataset
    """The items of `X`, with their targets if there are any."""
    all_items: PreparedDataset
    """Those items and the unlabeled ones."""
    transforms: Sequence[Transform]
    mixing: MixingConfig | None
    """The label mixing that a policy may use."""
    model: ModelSpec | None
    """The model that the user will train, if they named one."""
    size: int | None
    """The resolution that the user asked for."""
    policy_keywords: Keywords
    """The user's keywords that set what a policy does, such as `border`."""
    budget: Budget
    cache: ResultCache
    device: torch.device
    seed: int

    @property
    def requires_one_process(self) -> bool:
        """Whether trainings must stay in this process: they share a GPU, or a transform's cache of results."""
        has_cache = any(isinstance(step, FunctionTransform) and step.variants is not None for step in self.transforms)
        return has_cache or self.device.type != "cpu"


@dataclass(frozen=True)
class SearchResult:
    policy: Policy
    details: JsonObject
    """What `policy.notes` shows. It has at least a "summary"."""


@dataclass(frozen=True)
class PolicySearch(ABC):
    """A search method, whose fields are its settings. `af.learn` takes an instance as `method=`."""

    method_name: ClassVar[str]

    def get_model_argument(self) -> ModelArgument | None:
        """Return the model that the user named, which decides the resolution of the items."""
        return None

    def requires_original_items(self) -> bool:
        """Return whether the items must keep the size and format that the user passed."""
        return False

    @abstractmethod
    def find_policy(self, problem: SearchProblem) -> SearchResult:
        """Search within `problem.budget`. On KeyboardInterrupt, return the best policy so far."""
