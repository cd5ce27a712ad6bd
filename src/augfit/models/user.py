"""A user's own module, or a function that creates one."""

import copy
from collections.abc import Callable
from dataclasses import dataclass

from torch import nn

from augfit.data.prepared import PreparedDataset
from augfit.models.builtin import ProbeProxy
from augfit.models.spec import ModelSpec
from augfit.utils.errors import AugfitError

type ModuleFactory = Callable[[int], nn.Module]
"""From the number of outputs to a new module."""


@dataclass(frozen=True, kw_only=True, eq=False)
class UserModel(ModelSpec):
    source: nn.Module | ModuleFactory
    is_user_defined: bool = True

    def create_module(self, dataset: PreparedDataset) -> nn.Module:
        task, _ = dataset.get_supervision()
        return create_user_module(self.source, task.output_count)

    def get_proxies(self) -> list[ModelSpec]:
        return [ProbeProxy()]


def create_user_module(source: nn.Module | ModuleFactory, output_count: int) -> nn.Module:
    module = copy.deepcopy(source) if isinstance(source, nn.Module) else source(output_count)
    if not isinstance(module, nn.Module):
        raise AugfitError(f"The function passed as model must return a torch module, not {type(module).__name__}.")
    return module
