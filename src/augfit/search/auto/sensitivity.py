"""Sensitivity analysis: what each transform does, alone, to items that a proxy model was not trained on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from augfit.core import keyed_rng
from augfit.core.dispatcher import TransformDispatcher
from augfit.core.policy import Policy
from augfit.core.step_batch import SKIP, StepBatch
from augfit.core.types import FloatArray, IndexArray, Items
from augfit.data.prepared import PreparedDataset
from augfit.training.augmentation import create_policy_augmenter
from augfit.training.trained_model import TrainedModel
from augfit.utils.budget import Budget

type Scorer = Callable[[Items, PreparedDataset], tuple[FloatArray, IndexArray]]
"""From copies and their sources to confidences above chance (copies, components) and predicted class indices."""

_MAX_CHUNK_COPIES = 1024
_MAX_CHUNK_BYTES = 16 * 2**20
_MIN_INFORMATIVE_ITEMS = 8
_INFORMATIVE_Z_SCORE = 3


@dataclass(frozen=True)
class TransformPredictions:
    """Along an axis of 1 + transforms, index 0 is the unchanged item."""

    item_indices: IndexArray
    confidences: FloatArray
    """(scorers, 1 + transforms, items, components): a component is one label or one regression target."""
    predicted_classes: IndexArray
    """(scorers, 1 + transforms, items)"""
    distances: FloatArray
    """(transforms, items): from each copy to its item, where 1 is the mean distance between two items."""
    is_permutation: NDArray[np.bool_]
    """(transforms,): whether it only reorders the values of an item."""

    @classmethod
    def concatenate(cls, parts: Sequence[TransformPredictions]) -> TransformPredictions:
        return cls(
            np.concatenate([part.item_indices for part in parts]),
            np.concatenate([part.confidences for part in parts], axis=2),
            np.concatenate([part.predicted_classes for part in parts], axis=2),
            np.concatenate([part.distances for part in parts], axis=1),
            np.logical_and.reduce([part.is_permutation for part in parts]),
        )

    def map_item_indices(self, indices: IndexArray) -> TransformPredictions:
        """Return these predictions for a subset, indexed as in the dataset from which `indices` selected it."""
        return replace(self, item_indices=indices[self.item_indices])

    def is_informative(self, weights: FloatArray) -> bool:
        """Return whether the scorers are clearly above chance on the unchanged items. `weights` sum to 1."""
        confidences = self.confidences[:, 0].mean((0, 2))
        mean = confidences @ weights
        standard_error = np.linalg.norm((confidences - mean) * weights)
        return bool(len(weights) >= _MIN_INFORMATIVE_ITEMS and mean > _INFORMATIVE_Z_SCORE * standard_error)


def create_model_scorer(model: TrainedModel, dataset: PreparedDataset) -> Scorer:
    """The chance level is that of `dataset`, since a chunk may hold the copies of a single item."""
    task, all_targets = dataset.get_supervision()

    def score_classification(copies: Items, sources: PreparedDataset) -> tuple[FloatArray, IndexArray]:
        probabilities = softmax(model.predict_outputs(copies), axis=1)
        true_probabilities = probabilities[np.arange(len(sources)), sources.class_indices]
        return true_probabilities[:, None] - 1 / task.output_count, probabilities.argmax(1)

    if dataset.class_indices is not None:
        return score_classification
    clean_outputs = model.predict_outputs(dataset.X)
    clean_targets = task.get_batch_targets(dataset.X, all_targets, clean_outputs.shape)
    compute_confidences = task.create_confidence_function(clean_outputs, clean_targets)

    def score_other_task(copies: Items, sources: PreparedDataset) -> tuple[FloatArray, IndexArray]:
        outputs = model.predict_outputs(copies)
        targets = task.get_batch_targets(copies, sources.get_supervision()[1], outputs.shape)
        return compute_confidences(outputs, targets), np.zeros(len(sources), np.intp)

    return score_other_task


def predict_transformed(
    dataset: PreparedDataset,
    item_indices: IndexArray,
    policy: Policy,
    scorers: Sequence[Scorer],
    budget: Budget,
    seed: int,
) -> TransformPredictions:
    """Score the items at `item_indices` after each transform of `policy` alone, while `budget` lasts."""
    transforms = policy.transforms
    dispatcher = TransformDispatcher(transforms, create_policy_augmenter(policy, dataset).modality)
    variant_count = 1 + len(transforms)
    reference_items = dataset.take(item_indices[:_MIN_INFORMATIVE_ITEMS]).X
    reference_values = _encode_flat(dataset, reference_items)
    reference_distances = np.linalg.norm(reference_values - np.roll(reference_values, 1, axis=0), axis=1)
    distance_unit = reference_distances.mean() or 1.0
    item_bytes = max(map(_estimate_item_bytes, dataset.modality.items.split_batch(reference_items)))
    max_copy_count = min(_MAX_CHUNK_COPIES, _MAX_CHUNK_BYTES // max(item_bytes, reference_values[0].nbytes))
    max_chunk_size = max(1, max_copy_count // variant_count)

    parts: list[TransformPredictions] = []
    start = 0
    while start < len(item_indices) and not (parts and budget.is_exhausted()):
        # Chunks grow from one item, so that a slow transform or encoder overruns the deadline by little.
        chunk_size = max_chunk_size if budget.seconds is None else min(max_chunk_size, 1 + start // 4)
        chunk_indices = item_indices[start : start + chunk_size]
        sources = dataset.take(np.tile(chunk_indices, variant_count))
        steps = np.repeat([SKIP, *range(len(transforms))], len(chunk_indices))[:, None]
        keys = keyed_rng.item_keys(seed, start, np.arange(len(steps)))[:, None]
        copies = dispatcher.apply(sources.X, StepBatch(steps, keys, sources.labels), sources.source_indices)

        shape = len(scorers), variant_count, len(chunk_indices)
        confidences, predicted_classes = zip(*(score(copies, sources) for score in scorers), strict=True)
        values = _encode_flat(dataset, copies).reshape(variant_count, len(chunk_indices), -1)
        distances = np.linalg.norm(values[1:] - values[0], axis=2) / distance_unit
        is_permutation = _find_permutations(values, parts[-1].is_permutation if parts else None)
        parts.append(
            TransformPredictions(
                chunk_indices,
                np.reshape(confidences, (*shape, -1)),
                np.reshape(predicted_classes, shape),
                distances,
                is_permutation,
            )
        )
        start += len(chunk_indices)
    return TransformPredictions.concatenate(parts)


def _estimate_item_bytes(item: object) -> int:
    """Arrays, tensors and images count, also inside `Annotated`. Other items are small."""
    values = getattr(item, "image", item)
    return int(getattr(values, "nbytes", 0)) or 3 * getattr(values, "width", 0) * getattr(values, "height", 0)


def _encode_flat(dataset: PreparedDataset, X: Items) -> NDArray[np.float32]:
    values = dataset.encode(X)
    return values.reshape(len(values), -1)


def _find_permutations(values: NDArray[np.float32], is_possible: NDArray[np.bool_] | None) -> NDArray[np.bool_]:
    """`values` is (1 + transforms, items, values). A change of sign counts as a permutation."""
    is_permutation = np.ones(len(values) - 1, bool) if is_possible is None else is_possible.copy()
    sorted_originals = np.sort(np.abs(values[0]), axis=1)
    sorted_copies = np.sort(np.abs(values[1:][is_permutation]), axis=2)
    is_permutation[is_permutation.copy()] = np.isclose(sorted_copies, sorted_originals, atol=1e-5).all((1, 2))
    return is_permutation
