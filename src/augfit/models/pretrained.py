"""Fine-tuning a pretrained backbone: its inputs, its defaults and its proxies."""

import copy
from dataclasses import dataclass, replace

import numpy as np
from torch import nn

from augfit.core.modality import Encoder
from augfit.data.prepared import PreparedDataset
from augfit.models.backbone import Backbone, ImageInput, TextInput
from augfit.models.builtin import ProbeProxy
from augfit.models.pretrained_network import ImageAdaptation, PretrainedNetwork
from augfit.models.spec import ModelSpec, TrainingDefaults
from augfit.models.token_encoder import TokenEncoder
from augfit.utils.errors import AugfitError

# Batch normalization tolerates a high rate. Transformers take the rate of Devlin et al. (2019), and a faster head.
_CONVOLUTIONAL_DEFAULTS = TrainingDefaults(
    epochs=30, batch_size=32, min_step_count=200, learning_rate=1e-3, max_self_training_factor=3
)
_TRANSFORMER_DEFAULTS = replace(_CONVOLUTIONAL_DEFAULTS, learning_rate=5e-5, head_rate_factor=40)
_TEXT_DEFAULTS = replace(_TRANSFORMER_DEFAULTS, epochs=5, batch_size=16)

_PROXY_SIZES = (128, 64)  # Multiples of 32, the total stride of most backbones.
_TOKEN_COUNT_RANGE = (64, 256)  # The default length: the longest training text, within these bounds.
_LENGTH_SAMPLE_SIZE = 1024


@dataclass(frozen=True, kw_only=True, eq=False)
class PretrainedModel(ModelSpec):
    backbone: Backbone
    """A template, which every training copies."""
    input_format: ImageInput | TextInput
    is_pretrained: bool = True
    is_half_frozen: bool = False

    def create_module(self, dataset: PreparedDataset) -> nn.Module:
        self._check_dataset(dataset)
        task, _ = dataset.get_supervision()
        backbone = copy.deepcopy(self.backbone)
        adaptation = None
        if isinstance(self.input_format, ImageInput):
            backbone.set_image_size(self.input_format.size)
            sample = dataset.encode(dataset.modality.items.select_items(dataset.X, np.arange(1)))
            adaptation = ImageAdaptation(self.input_format, channel_count=sample.shape[1])
        if self.is_half_frozen:
            parameters = list(backbone.parameters())
            for parameter in parameters[: len(parameters) // 2]:
                parameter.requires_grad_(False)
        return PretrainedNetwork(backbone, adaptation, task.output_count, task.has_spatial_outputs)

    def create_encoder(self, dataset: PreparedDataset) -> Encoder:
        self._check_dataset(dataset)
        if isinstance(self.input_format, ImageInput):
            return dataset.encode
        tokenizer_json, max_token_count = self.input_format.tokenizer.to_str(), self.input_format.max_token_count
        token_count = self.input_size
        if token_count is None:
            indices = np.unique(np.linspace(0, len(dataset) - 1, _LENGTH_SAMPLE_SIZE).astype(np.intp))
            texts = dataset.modality.items.select_items(dataset.X, indices)
            token_ids = TokenEncoder(tokenizer_json, _TOKEN_COUNT_RANGE[1])(texts)
            token_count = int(np.clip((token_ids >= 0).sum(1).max(), *_TOKEN_COUNT_RANGE))
        return TokenEncoder(tokenizer_json, min(token_count, max_token_count))

    def get_proxies(self) -> list[ModelSpec]:
        if self.is_half_frozen:
            return []
        if isinstance(self.input_format, TextInput):
            return [self._freeze_first_half()]
        sizes = [size for size in _PROXY_SIZES if size < self.input_format.size and self._can_resize(size)]
        resized = [replace(self.with_input_size(size), name=f"{self.name} at {size} px") for size in sizes]
        frozen = [model._freeze_first_half() for model in resized or [self]]
        return [*resized[:1], *frozen, ProbeProxy()]

    def with_input_size(self, size: int) -> PretrainedModel:
        if isinstance(self.input_format, ImageInput):
            return replace(self, input_size=size, input_format=replace(self.input_format, size=size))
        if size > self.input_format.max_token_count:
            raise AugfitError(f"{self.name} reads at most {self.input_format.max_token_count} tokens, not size={size}.")
        return replace(self, input_size=size)

    def without_normalization(self) -> ModelSpec:
        if isinstance(self.input_format, TextInput):
            return self
        channel_count = len(self.input_format.mean)
        identity = replace(self.input_format, mean=(0.0,) * channel_count, deviation=(1.0,) * channel_count)
        return replace(self, input_format=identity)

    def _freeze_first_half(self) -> PretrainedModel:
        return replace(self, name=f"{self.name} with its first half frozen", is_half_frozen=True)

    def _can_resize(self, size: int) -> bool:
        assert isinstance(self.input_format, ImageInput)
        if not self.input_format.needs_square:
            return True
        # Models with patches or windows have their own limits on the size, which only a forward pass shows.
        backbone = copy.deepcopy(self.backbone)
        adaptation = ImageAdaptation(replace(self.input_format, size=size), channel_count=1)
        try:
            backbone.set_image_size(size)
            PretrainedNetwork(backbone, adaptation, output_count=1, has_spatial_outputs=False)
        except AugfitError:
            return False
        return True

    def _check_dataset(self, dataset: PreparedDataset) -> None:
        modality_name = "image" if isinstance(self.input_format, ImageInput) else "text"
        if dataset.modality.name != modality_name:
            raise AugfitError(f"{self.name} reads {modality_name} data, but X holds {dataset.modality.name} data.")
        if dataset.has_own_features:
            raise AugfitError(f"features cannot be used with {self.name}, which computes its own.")


def create_pretrained_model(name: str, backbone: Backbone) -> PretrainedModel:
    input_format = backbone.get_input_format()
    backbone.cpu()
    if isinstance(input_format, TextInput):
        return PretrainedModel(name=name, backbone=backbone, input_format=input_format, defaults=_TEXT_DEFAULTS)
    has_batch_norm = any(isinstance(layer, nn.BatchNorm2d) for layer in backbone.modules())
    defaults = _CONVOLUTIONAL_DEFAULTS if has_batch_norm else _TRANSFORMER_DEFAULTS
    return PretrainedModel(
        name=name, backbone=backbone, input_format=input_format, input_size=input_format.size, defaults=defaults
    )
