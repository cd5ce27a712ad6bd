"""Gaussian label validation as a gate on a policy: keep, relabel or redraw each augmented item."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from sklearn.decomposition import PCA

from augfit.core.labels import to_label_array
from augfit.core.policy import Policy
from augfit.core.types import FloatArray, Item, Items
from augfit.data.loader import DatasetLoader
from augfit.utils.errors import AugfitError
from augfit.validators.gaussian import GaussianValidator

# Enough to estimate a Gaussian of a few dozen dimensions for each class.
MAX_TRAINING_ITEMS = 5000


class Gate:
    """Validates a policy's augmented copies by their Mahalanobis distance to each class.

    A copy is kept if it is nearest to its own class, or to the class that its original is nearest to (there the
    validator is in error, not the transform). Any other copy is drawn again, and after `tries` draws the original is
    returned.

    Args:
        policy: The policy whose copies are validated.
        X: Training items, in any container that the policy accepts.
        y: Shape (items,). Their class labels.
        features: From an item to a vector. The default is what the modality's networks read.
        dimensions: The number of principal components that the Gaussians are fitted on.
        tries: The maximum number of draws for each item.

    Example:
        >>> gate = af.Gate(policy, X, y)
        >>> copies, labels = gate.apply_batch(X, y, seed=0, return_labels=True)
    """

    def __init__(
        self,
        policy: Policy,
        X: Items,
        y: ArrayLike | None,
        *,
        features: Callable[[Item], ArrayLike] | None = None,
        dimensions: int = 40,
        tries: int = 3,
    ) -> None:
        if y is None:
            raise AugfitError("A gate needs class labels as y.")
        if tries < 1 or dimensions < 1:
            raise AugfitError(f"tries and dimensions must be at least 1, not {tries} and {dimensions}.")
        self.policy = policy
        self.tries = tries
        loader = DatasetLoader(X, policy.transforms, policy.options, features=features, reduce=False)
        self._dataset = loader.load_dataset(X, y, task="classification", limit=MAX_TRAINING_ITEMS)
        vectors = self._encode_items(self._dataset.X)
        self._projection = PCA(min(dimensions, *vectors.shape), random_state=0).fit(vectors)
        self.validator = GaussianValidator(random_state=0)
        self.validator.fit(self._projection.transform(vectors), np.asarray(self._dataset.labels))

    def apply_batch(self, X: Items, y: ArrayLike, seed: int | None = None, *, return_labels: bool = False) -> Items:
        """Return one validated copy of each item, in the container type of `X`.

        Args:
            X: The items.
            y: Shape (items,). Their class labels.
            seed: Makes the result reproducible.
            return_labels: Return (copies, labels), and relabel a copy that lies well inside another class.
        """
        handler, labels = self._dataset.modality.items, to_label_array(y, len(X)).copy()
        items = [handler.copy_item(item) for item in handler.split_batch(X)]
        pending = np.arange(len(X))
        original_predictions = self.validator.predict(self._project_items(X)) if len(X) else labels
        for attempt in range(self.tries):
            if not len(pending):
                break
            originals = handler.select_items(X, pending)
            copies = self.policy.apply_batch(originals, labels[pending], seed, epoch=attempt, indices=pending)
            result = self.validator.verdicts(self._project_items(copies), labels[pending])
            is_final = (result.labels == labels[pending]) | (result.labels == original_predictions[pending])
            if return_labels:
                is_relabeled = result.is_accepted & ~is_final
                labels = labels.astype(np.result_type(labels, result.labels))
                labels[pending[is_relabeled]] = result.labels[is_relabeled]
                is_final |= is_relabeled
            for index, copy, is_used in zip(pending, handler.split_batch(copies), is_final, strict=True):
                if is_used:
                    items[index] = copy
            pending = pending[~is_final]
        batch = handler.join_items(items, X)
        return (batch, labels) if return_labels else batch

    def _project_items(self, batch: Items) -> FloatArray:
        return np.asarray(self._projection.transform(self._encode_items(batch)))

    def _encode_items(self, batch: Items) -> FloatArray:
        return self._dataset.encode(batch).reshape(len(batch), -1)
