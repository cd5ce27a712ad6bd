"""A policy as a Keras 3 dataset."""

from typing import TYPE_CHECKING, Any

from augfit.core.policy import Policy
from augfit.core.types import Items

if TYPE_CHECKING:
    from augfit.integrations.keras_dataset import AugmentedBatches

_PYDATASET_KEYWORDS = ("workers", "use_multiprocessing", "max_queue_size")


def for_keras(
    policy: Policy, X: Items, y: Items, *, batch_size: int = 32, seed: int | None = None, **options: Any
) -> AugmentedBatches:
    """Return a Keras 3 `PyDataset` of shuffled, augmented batches.

    Args:
        policy: The policy to apply.
        X: The items: an array of shape `(N, ...)`, or a list.
        y: The targets, which are passed on: labels of shape `(N,)`, or one-hot rows `(N, K)`. Masks of shape
            `(N, H, W)` or `(N, H, W, K)` follow their images.
        batch_size: The number of items in a batch.
        seed: Makes the order and the draws of every epoch reproducible.
        **options: PyDataset's `workers`, `use_multiprocessing` and `max_queue_size`, and the keywords of
            `Policy.wrap`.

    Returns:
        A picklable dataset of `(inputs, targets)` arrays.

    Example:
        `model.fit(af.integrations.for_keras(policy, X, y, batch_size=64, workers=2), epochs=10)`
    """
    from augfit.integrations.keras_dataset import AugmentedBatches

    loader_keywords = {name: options.pop(name) for name in _PYDATASET_KEYWORDS if name in options}
    return AugmentedBatches(policy, X, y, batch_size, seed, options, loader_keywords)
