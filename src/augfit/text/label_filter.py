"""Rejects generated texts that Gaussian label validation assigns to another class than their source."""

import functools
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from augfit.text.hub_models import embed_texts
from augfit.utils.errors import AugfitError

if TYPE_CHECKING:
    from augfit.validators.gaussian import GaussianValidator

_MAX_ITEMS_PER_CLASS = 100
_MAX_DIMENSION_COUNT = 16
_DECIMALS = 4  # Keeps the policy file small.


class LabelFilter:
    """A GaussianValidator on sentence embeddings, projected onto the directions in which the class means differ.

    It is stored as its training vectors, and refitted on first use.
    """

    def __init__(self, projection: ArrayLike, vectors: ArrayLike, class_indices: ArrayLike) -> None:
        self.projection = np.asarray(projection, np.float64)
        self.vectors = np.asarray(vectors, np.float64)
        self.class_indices = np.asarray(class_indices, np.intp)
        is_consistent = (
            self.projection.ndim == 2
            and self.class_indices.ndim == 1
            and self.vectors.shape == (len(self.class_indices), self.projection.shape[1])
        )
        if not is_consistent or not np.isfinite(self.projection).all() or not np.isfinite(self.vectors).all():
            raise AugfitError("The label filter's projection, vectors and class_indices must be finite, and match.")

    @classmethod
    def fit(cls, texts: list[str], labels: NDArray[Any]) -> Self | None:
        """Return a filter for the classes in `labels`, or None if there are fewer than two."""
        classes, class_indices = np.unique(labels, return_inverse=True)
        if len(classes) < 2:
            return None
        members = [np.flatnonzero(class_indices == index)[:_MAX_ITEMS_PER_CLASS] for index in range(len(classes))]
        selected = np.concatenate(members)
        embeddings = embed_texts([texts[index] for index in selected])
        class_embeddings = np.split(embeddings, np.cumsum([len(indices) for indices in members[:-1]]))
        means = np.array([rows.mean(0) for rows in class_embeddings])
        directions = np.linalg.svd(means - means.mean(0), full_matrices=False).Vh
        projection = directions[: min(len(classes) - 1, _MAX_DIMENSION_COUNT)].T.astype(np.float64).round(_DECIMALS)
        return cls(projection, (embeddings @ projection).round(_DECIMALS), class_indices[selected])

    def predict_classes(self, embeddings: NDArray[np.float32]) -> NDArray[np.intp]:
        if embeddings.shape[1] != len(self.projection):
            raise AugfitError(f"The label filter has {len(self.projection)} inputs, not {embeddings.shape[1]}.")
        return np.asarray(self._validator.predict(embeddings @ self.projection))

    def to_json(self) -> dict[str, Any]:
        return {
            "projection": self.projection.tolist(),
            "vectors": self.vectors.tolist(),
            "class_indices": self.class_indices.tolist(),
        }

    @functools.cached_property
    def _validator(self) -> GaussianValidator:
        from augfit.validators.gaussian import GaussianValidator

        # A few labels per class support only one covariance for all classes.
        return GaussianValidator(shrinkage=1.0, random_state=0).fit(self.vectors, self.class_indices, check=False)
