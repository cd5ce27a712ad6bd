"""The encoder for a user's `features=` function."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import joblib
import numpy as np
from numpy.typing import NDArray

from augfit.core.modality import Encoder, ItemHandler
from augfit.core.modality_registry import OBJECT_MODALITY, create_modality
from augfit.core.transform import is_tensor
from augfit.core.types import Item, Items
from augfit.utils.errors import AugfitError

type FeatureFunction = Callable[[Item], Any]


@dataclass(frozen=True)
class FunctionEncoder:
    """Calls `function` on each item. The function may be a large model, so vectors of original items are cached."""

    function: FeatureFunction
    items: ItemHandler
    _cached_vectors: dict[str, NDArray[Any]] = field(default_factory=dict, repr=False)

    def __call__(self, batch: Items) -> NDArray[np.float32]:
        vectors = []
        for item in self.items.split_batch(batch):
            cached_vector = self._cached_vectors.get(_hash_item(item)) if self._cached_vectors else None
            vectors.append(self._compute_vector(item) if cached_vector is None else cached_vector)
        return create_modality(OBJECT_MODALITY).features.create_encoder(vectors)(vectors)

    def cache_vectors(self, batch: Items) -> None:
        for item in self.items.split_batch(batch):
            if key := _hash_item(item):
                self._cached_vectors[key] = self._compute_vector(item)

    def fit_encoder(self, batch: Items) -> Encoder:
        return self

    def to_json(self) -> dict[str, Any]:
        raise AugfitError("A model that was trained with features= cannot be saved: a model file holds no code.")

    def _compute_vector(self, item: Item) -> Any:
        vector = self.function(self.items.copy_item(item))
        return vector.detach().cpu().numpy() if is_tensor(vector) else vector


def _hash_item(item: Item) -> str:
    """Return a 128-bit hash of the item's content, or "" if it cannot be pickled."""
    try:
        return str(joblib.hash(item))
    except Exception:  # A user's object may raise anything from __reduce__. It is then not cached.
        return ""
