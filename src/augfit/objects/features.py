"""Features and fingerprints of arbitrary objects."""

import joblib
import numpy as np
from numpy.typing import NDArray

from augfit.core.modality import Encoder
from augfit.core.transform import is_tensor
from augfit.core.types import Item, Items, JsonObject
from augfit.utils.errors import AugfitError

_FINGERPRINT_HEX_DIGITS = 8


class VectorEncoder:
    """Flattens each item, which must be an array of numbers."""

    def __call__(self, batch: Items) -> NDArray[np.float32]:
        items = batch.detach().cpu().float().numpy() if is_tensor(batch) else batch
        try:
            vectors = np.array(items, np.float32).reshape(len(items), -1)
        except TypeError, ValueError:
            raise AugfitError(
                "These items are not arrays of numbers of one size. "
                "Pass features=, a function from an item to a vector."
            ) from None
        if not np.isfinite(vectors).all():
            raise AugfitError("The items, or their features, hold NaN or infinite values.")
        return vectors

    def to_json(self) -> JsonObject:
        return {}


class VectorFeatures:
    """The FeatureExtractor for items that are vectors."""

    def create_encoder(self, X: Items, size: int | None = None) -> Encoder:
        return VectorEncoder()

    def load_encoder(self, state: JsonObject) -> Encoder:
        return VectorEncoder()

    def compute_fingerprint(self, item: Item) -> int:
        return compute_object_fingerprint(item)

    def extract_cluster_features(self, X: Items) -> NDArray[np.float32]:
        return VectorEncoder()(X)


def compute_object_fingerprint(item: Item) -> int:
    """Return 32 bits that are equal for equal objects in any process."""
    digest = joblib.hash(item.detach().cpu().numpy() if is_tensor(item) else item)
    return int(digest[:_FINGERPRINT_HEX_DIGITS], 16)
