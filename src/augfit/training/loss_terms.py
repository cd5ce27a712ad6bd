"""The terms of a training's loss. Each yields a batch for every step, and all batches share one forward pass."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from augfit import losses
from augfit.core.batch import Batch
from augfit.core.labels import get_balancing_indices
from augfit.data.prepared import PreparedDataset
from augfit.tasks.base import Targets
from augfit.training.augmentation import Augmenter
from augfit.training.batches import TrainingState
from augfit.training.config import TrainingConfig

_REGULARIZATION_BATCH_DIVISOR = 5  # TANDA's unlabeled batches are a fifth the size of its labeled ones.


class LossBatch(NamedTuple):
    inputs: Tensor
    compute_loss: Callable[[Tensor], Tensor]
    """From the module's outputs for `inputs` to a scalar."""


type LossTerm = Iterator[LossBatch]


def iterate_supervised_term(
    dataset: PreparedDataset,
    augmenter: Augmenter,
    config: TrainingConfig,
    batch_size: int,
    state: TrainingState,
    seed: int,
) -> LossTerm:
    """Yield the task's loss on labeled items."""
    task, _ = dataset.get_supervision()
    epoch = np.arange(len(dataset))
    if config.oversample and dataset.class_indices is not None:
        epoch = np.append(epoch, get_balancing_indices(dataset.class_indices))
    for chunk, chunk_seed in state.iterate_chunks(dataset, batch_size, np.random.default_rng(seed), epoch):
        probability = config.p_transform if state.is_augmenting else 0
        inputs, targets = _encode_chunk(chunk, augmenter, probability, state, chunk_seed)
        input_batches = state.split_on_device(inputs, batch_size)
        for input_batch, target_batch in zip(input_batches, state.split_on_device(targets, batch_size), strict=True):
            yield LossBatch(input_batch, partial(task.compute_loss, targets=target_batch))


def _encode_chunk(
    chunk: PreparedDataset, augmenter: Augmenter, probability: float, state: TrainingState, seed: int
) -> tuple[NDArray[np.float32], Targets]:
    """Return the inputs and targets of `chunk`, with each item augmented with `probability`."""
    task, own_targets = chunk.get_supervision()

    def encode_batch(batch: Batch) -> tuple[NDArray[np.float32], Targets]:
        inputs = state.encode(batch.inputs)
        assert batch.targets is not None
        return inputs, task.get_batch_targets(batch.inputs, batch.targets, inputs.shape)

    if probability == 1:
        return encode_batch(augmenter(chunk, seed))
    clean_inputs, clean_targets = encode_batch(Batch(chunk.X, own_targets))
    if probability == 0:
        return clean_inputs, clean_targets
    inputs, targets = map(np.copy, encode_batch(augmenter(chunk, seed)))
    if targets.ndim > clean_targets.ndim:
        # Label mixing has turned class indices into class probabilities.
        clean_targets = np.eye(targets.shape[1])[clean_targets]
    is_clean = np.random.default_rng(seed).random(len(chunk)) >= probability
    inputs[is_clean] = clean_inputs[is_clean]
    targets[is_clean] = clean_targets[is_clean]
    return inputs, targets


def iterate_regularization_term(
    unlabeled: PreparedDataset, augmenter: Augmenter, weight: float, batch_size: int, state: TrainingState, seed: int
) -> LossTerm:
    """Yield TANDA's transformation regularization. A batch alternates unlabeled items and their augmented copies."""

    def compute_loss(outputs: Tensor) -> Tensor:
        return weight * losses.transformation_regularization(outputs[0::2], outputs[1::2])

    pair_count = max(1, batch_size // _REGULARIZATION_BATCH_DIVISOR)
    for chunk, chunk_seed in state.iterate_chunks(unlabeled, pair_count, np.random.default_rng(seed).spawn(1)[0]):
        pairs = np.stack([state.encode(chunk.X), state.encode(augmenter(chunk, chunk_seed).inputs)], axis=1)
        for inputs in state.split_on_device(pairs.reshape(-1, *pairs.shape[2:]), 2 * pair_count):
            yield LossBatch(inputs, compute_loss)
