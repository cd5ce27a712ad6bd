"""A trained module with its input encoder."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from augfit.core.modality import Encoder, ItemHandler, Modality
from augfit.core.types import Item, Items
from augfit.data.loader import FULL_SIZE
from augfit.models.runtime import get_inference_batch_size, predict_array


@dataclass(frozen=True)
class UnlabeledCheck:
    """The comparison on held-out labels that decides whether a model learns from the unlabeled items."""

    supervised_score: float
    """The task's smooth score, from 0 to 1: for classification, a smoothed balanced accuracy."""
    semi_supervised_score: float
    item_count: int
    is_accepted: bool


@dataclass(frozen=True)
class TrainedModel:
    module: nn.Module
    encode: Encoder
    items: ItemHandler
    device: torch.device
    unlabeled_check: UnlabeledCheck | None = None

    def predict_outputs(self, X: Items) -> NDArray[np.float32]:
        """Return the module's raw outputs for items in the format that it was trained on."""
        chunk_size = get_inference_batch_size(self.encode(self.items.select_items(X, np.arange(1))).size)
        chunks = np.split(np.arange(len(X)), range(chunk_size, len(X), chunk_size))
        inputs = (self.encode(self.items.select_items(X, indices)) for indices in chunks)
        return np.concatenate([predict_array(self.module, chunk, self.device) for chunk in inputs])


def resize_outputs(outputs: Tensor, image: Item, modality: Modality) -> Tensor:
    """Return the spatial `outputs` (K, h, w) of one image at the image's own size, with shape (1, K, H, W)."""
    size = modality.features.create_encoder([image], FULL_SIZE)([image]).shape[2:]
    resized: Tensor = F.interpolate(outputs[None], size, mode="bilinear")
    return resized
