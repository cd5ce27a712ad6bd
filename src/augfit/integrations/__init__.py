"""Adapters for other libraries' conventions. None of those libraries is imported until it is used."""

from augfit.integrations.albumentations_adapter import for_albumentations
from augfit.integrations.huggingface import for_datasets
from augfit.integrations.keras_adapter import for_keras
from augfit.integrations.torch_adapters import collate, for_torchvision
from augfit.integrations.transform_adapters import from_audiomentations

__all__ = ["collate", "for_albumentations", "for_datasets", "for_keras", "for_torchvision", "from_audiomentations"]
