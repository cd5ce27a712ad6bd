"""Image and text backbones from Hugging Face transformers."""

import copy
import inspect
import json
import sys
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from augfit.core.types import Keywords
from augfit.models.backbone import CONFIG_FILE_NAME, Backbone, ImageInput, TextInput
from augfit.utils.errors import AugfitError
from augfit.utils.hub import find_model_directory
from augfit.utils.transformers_loading import load_config, load_network, load_tokenizer

_IMAGENET_SIZE = 224
_IMAGENET_MEAN, _IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_DEFAULT_MAX_TOKEN_COUNT = 512


class TransformersBackbone(Backbone):
    source_name = "transformers"

    def __init__(self, model: Any, location: str) -> None:
        """`location` is the name or directory that holds the model's tokenizer or image processor."""
        super().__init__()
        self.model = model.float()  # The library's annotations do not cover every architecture.
        self.location = location
        self._reads_text = self.model.main_input_name == "input_ids"
        if not self._reads_text and self.model.main_input_name != "pixel_values":
            raise AugfitError(f"{type(model).__name__} reads neither images nor text, so augfit cannot train it.")
        if self._reads_text:
            # Few labels update few rows of the table, yet the optimizer would step over all of them.
            self.model.get_input_embeddings().requires_grad_(False)
        self._can_interpolate = "interpolate_pos_encoding" in inspect.signature(self.model.forward).parameters

    @classmethod
    def matches_config(cls, config: Keywords) -> bool:
        return "model_type" in config

    @classmethod
    def from_directory(cls, directory: Path, *, load_weights: bool) -> Self:
        from transformers import AutoModel

        config = load_config(directory)
        if load_weights:
            model = load_network(AutoModel, directory, config)
        else:
            model = AutoModel.from_config(config, trust_remote_code=False)  # type: ignore[no-untyped-call]
        return cls(model, str(directory))

    @classmethod
    def from_module(cls, module: nn.Module) -> Self | None:
        transformers = sys.modules.get("transformers")
        if transformers is None or not isinstance(module, transformers.PreTrainedModel):
            return None
        return cls(copy.deepcopy(module.base_model), module.name_or_path)

    def get_input_format(self) -> ImageInput | TextInput:
        directory = find_model_directory(self.location, with_weights=False) if self.location else None
        return self._load_text_format(directory) if self._reads_text else self._load_image_format(directory)

    def save_config(self, directory: Path) -> None:
        (directory / CONFIG_FILE_NAME).write_text(self.model.config.to_json_string(use_diff=False), "utf-8")

    def forward(self, inputs: Tensor) -> Tensor:
        return self._extract_text_features(inputs) if self._reads_text else self._extract_image_features(inputs)

    def _extract_text_features(self, token_ids: Tensor) -> Tensor:
        is_token = token_ids >= 0
        if token_ids.is_cpu:
            # On a GPU, reading the length would wait for every queued kernel.
            length = int(is_token.sum(1).max().clamp(min=1))
            token_ids, is_token = token_ids[:, :length], is_token[:, :length]
        encoder = self.model.get_encoder() if self.model.config.is_encoder_decoder else self.model
        token_ids = token_ids.long().where(is_token, getattr(self.model.config, "pad_token_id", None) or 0)
        states: Tensor = encoder(input_ids=token_ids, attention_mask=is_token.long()).last_hidden_state
        # The mean over tokens suits sentence encoders and decoders too, whose first token summarizes nothing.
        return (states * is_token[:, :, None]).sum(1) / is_token.sum(1, keepdim=True).clamp(min=1)

    def _extract_image_features(self, images: Tensor) -> Tensor:
        outputs = self.model(images, interpolate_pos_encoding=True) if self._can_interpolate else self.model(images)
        states: Tensor = outputs.last_hidden_state
        if states.ndim == 3:
            return torch.cat([states[:, 0], states.mean(1)], 1)  # The class token and the mean, as in DINOv2.
        pooled: Tensor | None = getattr(outputs, "pooler_output", None)
        return states.mean((2, 3)) if pooled is None else pooled.flatten(1)

    def _load_text_format(self, directory: Path | None) -> TextInput:
        if directory is None:
            raise AugfitError("The transformers model has no tokenizer. Save both to a directory, and pass its path.")
        tokenizer = load_tokenizer(directory, self.model.config)
        if len(tokenizer) <= len(tokenizer.all_special_tokens) or not hasattr(tokenizer, "backend_tokenizer"):
            raise AugfitError(f"{self.location} holds no tokenizer.json or vocabulary for its text model.")
        position_count = getattr(self.model.config, "max_position_embeddings", _DEFAULT_MAX_TOKEN_COUNT)
        return TextInput(tokenizer.backend_tokenizer, min(tokenizer.model_max_length, position_count))

    def _load_image_format(self, directory: Path | None) -> ImageInput:
        path = directory and directory / "preprocessor_config.json"
        processor = json.loads(path.read_bytes()) if path and path.exists() else {}
        size = processor.get("crop_size") or processor.get("size") or getattr(self.model.config, "image_size", None)
        size = min(filter(None, size.values())) if isinstance(size, dict) else int(np.min(size or _IMAGENET_SIZE))
        mean, deviation = processor.get("image_mean", _IMAGENET_MEAN), processor.get("image_std", _IMAGENET_DEVIATION)
        if not processor.get("do_normalize", True):
            mean, deviation = 0, 1
        channel_count = getattr(self.model.config, "num_channels", len(_IMAGENET_MEAN))
        mean, deviation = (tuple(np.resize(values, channel_count).tolist()) for values in (mean, deviation))
        return ImageInput(size, mean, deviation, needs_square=hasattr(self.model.config, "patch_size"))
