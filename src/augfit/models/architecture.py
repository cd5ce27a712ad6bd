"""Describes a trained module as JSON, and rebuilds it from that description without any download."""

from dataclasses import asdict
from pathlib import Path

import torch
from torch import nn

from augfit.core.modality import NetworkFactory
from augfit.core.types import JsonObject
from augfit.models.backbone import BACKBONE_TYPES, ImageInput
from augfit.models.builtin import BuiltinModel, create_builtin_network, get_network_name
from augfit.models.pretrained_network import ImageAdaptation, PretrainedNetwork
from augfit.models.spec import ModelSpec
from augfit.tasks import Task

BUILTIN_SOURCE = "builtin"
USER_SOURCE = "user"
"""The user's own code, which no file holds."""


def describe_architecture(model: ModelSpec, module: nn.Module) -> JsonObject:
    if isinstance(module, PretrainedNetwork):
        adaptation = None if module.adaptation is None else asdict(module.adaptation)
        return {"source": module.backbone.source_name, "name": model.name, "adaptation": adaptation}
    return {"source": BUILTIN_SOURCE if isinstance(model, BuiltinModel) else USER_SOURCE, "name": model.name}


def rebuild_module(
    architecture: JsonObject, directory: Path, networks: NetworkFactory | None, shape: tuple[int, ...], task: Task
) -> nn.Module:
    """Return an untrained module for encoded items of `shape`. `directory` holds a backbone's config file."""
    if architecture["source"] == BUILTIN_SOURCE:
        name = get_network_name(architecture["name"], task.has_spatial_outputs)
        return create_builtin_network(networks, name, torch.zeros(1, *shape), task.output_count)
    backbone = BACKBONE_TYPES[architecture["source"]].from_directory(directory, load_weights=False)
    adaptation = None
    if state := architecture["adaptation"]:
        adaptation = ImageAdaptation(ImageInput(**state["target"]), state["channel_count"])
    return PretrainedNetwork(backbone, adaptation, task.output_count, task.has_spatial_outputs)
