"""The networks that need no download."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn

from augfit.core.modality import Encoder, NetworkFactory
from augfit.data.prepared import PreparedDataset
from augfit.models.spec import ModelSpec, TrainingDefaults
from augfit.utils.errors import AugfitError

BUILTIN_NAMES = ("small", "medium", "cnn4", "resnet56", "probe")

_SEGMENTATION_NETWORKS = {"small": "unet", "probe": "probe-unet"}
_MLP_NAMES = ("small", "probe", "discriminator")
_MLP_WIDTH = 128
_STATISTICS_SAMPLE_SIZE = 256
_DEFAULTS = TrainingDefaults(optimizer=None)


@dataclass(frozen=True, kw_only=True, eq=False)
class BuiltinModel(ModelSpec):
    defaults: TrainingDefaults = _DEFAULTS

    def create_module(self, dataset: PreparedDataset) -> nn.Module:
        task, _ = dataset.get_supervision()
        name = get_network_name(self.name, task.has_spatial_outputs)
        return create_default_network(replace(dataset, encode=self.create_encoder(dataset)), name, task.output_count)

    def get_proxies(self) -> list[ModelSpec]:
        return [] if self.name == "probe" else [ProbeProxy(input_size=self.input_size)]


@dataclass(frozen=True, kw_only=True, eq=False)
class ProbeProxy(BuiltinModel):
    """The cheapest proxy of any model. It downsamples images that were loaded for a larger model."""

    name: str = "probe"

    def create_encoder(self, dataset: PreparedDataset) -> Encoder:
        if dataset.modality.downsampler is None or dataset.has_own_features:
            return dataset.encode
        task, _ = dataset.get_supervision()
        return dataset.modality.features.create_encoder(dataset.X, self.input_size or task.default_size)


def get_network_name(model_name: str, has_spatial_outputs: bool) -> str:
    """Return the modality's name for the network that the built-in model `model_name` uses."""
    if not has_spatial_outputs:
        return model_name
    if model_name not in _SEGMENTATION_NETWORKS:
        raise AugfitError(f'model={model_name!r} cannot segment. Use "small" (a U-Net), a timm model or your own.')
    return _SEGMENTATION_NETWORKS[model_name]


def create_default_network(dataset: PreparedDataset, name: str, output_count: int) -> nn.Module:
    """Return the modality's network `name` for the items of `dataset`, or an MLP if they are encoded as vectors."""
    indices = np.linspace(0, len(dataset) - 1, min(len(dataset), _STATISTICS_SAMPLE_SIZE)).astype(np.intp)
    sample = torch.tensor(dataset.encode(dataset.modality.items.select_items(dataset.X, indices)))
    networks = None if dataset.has_own_features else dataset.modality.networks
    return create_builtin_network(networks, name, sample, output_count)


def create_builtin_network(networks: NetworkFactory | None, name: str, sample: Tensor, output_count: int) -> nn.Module:
    """Return the network `name` for inputs like the batch `sample`."""
    network = None if networks is None else networks.create_network(name, tuple(sample.shape[1:]), output_count)
    if network is not None:
        return network
    if name not in _MLP_NAMES:
        raise AugfitError(f'model={name!r} needs images. For vectors, use "small" (an MLP) or your own module.')
    vectors = sample.flatten(1)
    return nn.Sequential(
        nn.Flatten(),
        _Standardization(vectors),
        nn.Linear(vectors.shape[1], _MLP_WIDTH),
        nn.LeakyReLU(0.2),
        nn.Linear(_MLP_WIDTH, _MLP_WIDTH),
        nn.LeakyReLU(0.2),
        nn.Linear(_MLP_WIDTH, output_count),
    )


class _Standardization(nn.Module):
    def __init__(self, sample: Tensor) -> None:
        super().__init__()
        deviation = sample.std(0, correction=0)
        self.mean = nn.Buffer(sample.mean(0))
        self.deviation = nn.Buffer(torch.where(deviation > 0, deviation, 1))

    def forward(self, vectors: Tensor) -> Tensor:
        return (vectors - self.mean) / self.deviation
