"""Image backbones from timm."""

import copy
import sys
from pathlib import Path
from typing import Any, Self

import numpy as np
from torch import Tensor, nn

from augfit.core.types import Keywords
from augfit.models.backbone import CONFIG_FILE_NAME, Backbone, ImageInput
from augfit.utils.errors import AugfitError

_MAX_FEATURE_MAP_COUNT = 5  # One for each stride from 2 to 32. A transformer has one for each of its blocks.


class TimmBackbone(Backbone):
    source_name = "timm"

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model  # timm's models share methods, but no base class.
        self.model.reset_classifier(0)

    @classmethod
    def find_repository(cls, name: str) -> str | None:
        import timm

        if not timm.is_model(name):
            return None
        if "." not in name and not timm.is_model_pretrained(name):
            raise AugfitError(f"timm has no pretrained weights for {name!r}.")
        return f"timm/{name}" if "." in name else timm.get_pretrained_cfg(name).hf_hub_id  # type: ignore[union-attr]

    @classmethod
    def matches_config(cls, config: Keywords) -> bool:
        return "architecture" in config

    @classmethod
    def from_directory(cls, directory: Path, *, load_weights: bool) -> Self:
        import timm

        return cls(timm.create_model(f"local-dir:{directory}", pretrained=load_weights))

    @classmethod
    def from_module(cls, module: nn.Module) -> Self | None:
        is_timm = "timm" in sys.modules and hasattr(module, "pretrained_cfg") and hasattr(module, "reset_classifier")
        return cls(copy.deepcopy(module)) if is_timm else None

    def get_input_format(self) -> ImageInput:
        from timm.data.model_config import resolve_input_data_config

        config = resolve_input_data_config(self.model)
        channel_count, height, _ = config["input_size"]
        mean, deviation = (tuple(np.resize(config[key], channel_count).tolist()) for key in ("mean", "std"))
        # A square of the requested size divides into patches, and a rectangle may not.
        return ImageInput(height, mean, deviation, self._has_fixed_size() or hasattr(self.model, "patch_embed"))

    def set_image_size(self, size: int) -> None:
        trained_size = self.get_input_format().size
        if size == trained_size or not self._has_fixed_size():
            return
        if not hasattr(self.model, "set_input_size"):
            raise AugfitError(f"This timm model takes only images of {trained_size} px, not size={size}.")
        self.model.set_input_size(img_size=(size, size))

    def save_config(self, directory: Path) -> None:
        from timm.models._hub import save_config_for_hf

        save_config_for_hf(self.model, str(directory / CONFIG_FILE_NAME))

    def forward(self, images: Tensor) -> Tensor:
        features: Tensor = self.model(images)
        return features

    def extract_feature_maps(self, images: Tensor) -> list[Tensor]:
        if not hasattr(self.model, "forward_intermediates"):
            raise AugfitError("This timm model has no forward_intermediates method, which segmentation needs.")
        maps: list[Tensor] = self.model.forward_intermediates(images, intermediates_only=True)
        indices = np.linspace(0, len(maps) - 1, min(len(maps), _MAX_FEATURE_MAP_COUNT)).round().astype(int)
        return [maps[index] for index in indices]

    def _has_fixed_size(self) -> bool:
        return bool(self.model.pretrained_cfg.get("fixed_input_size"))
