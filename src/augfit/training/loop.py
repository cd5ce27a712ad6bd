"""`train_model`: the one training routine behind `train`, `compare` and the policy search."""

import os

from augfit.data.prepared import PreparedDataset
from augfit.models.runtime import DeviceArgument, choose_device
from augfit.models.spec import ModelSpec
from augfit.training.augmentation import Augmenter
from augfit.training.config import TrainingConfig
from augfit.training.result_cache import ResultCache
from augfit.training.semi_supervised import train_semi_supervised
from augfit.training.trained_model import TrainedModel
from augfit.training.trainer import Trainer
from augfit.training.unlabeled_views import create_unlabeled_views
from augfit.utils.budget import Budget
from augfit.utils.errors import AugfitError


def train_model(
    dataset: PreparedDataset,
    augmenter: Augmenter,
    config: TrainingConfig,
    model: ModelSpec,
    *,
    unlabeled: PreparedDataset | None = None,
    strong_augmenter: Augmenter | None = None,
    seed: int = 0,
    device: DeviceArgument = None,
    budget: Budget | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
) -> TrainedModel:
    """Train a new model. The initial weights and the order of items depend on `seed` only.

    Args:
        dataset: the labeled items.
        augmenter: augments each chunk of them afresh.
        config: the training keywords.
        model: what to train.
        unlabeled: turns on self-training, unless `config` turns it off.
        strong_augmenter: the strong view of unlabeled items; by default a stronger form of `augmenter`.
        seed: seeds the weights, the order of items, the augmentation and dropout.
        device: by default the GPU if there is one.
        budget: the steps or seconds of the supervised training; by default the epochs of `config`.
        checkpoint: a directory that the state is saved to at intervals, and resumed from.
    """
    task, targets = dataset.get_supervision()
    if unlabeled is None and (config.regularization or config.self_training):
        raise AugfitError("regularization and self_training need unlabeled items: pass unlabeled=.")
    uses_pseudo_labels = unlabeled is not None and config.get_self_training_weight() > 0
    if strong_augmenter is not None and not uses_pseudo_labels:
        raise AugfitError("strong_view applies to self-training only: pass unlabeled=, and leave self_training on.")
    budget = budget or Budget(config.get_step_count(len(dataset), model))
    encode = model.create_encoder(dataset)
    data = (dataset.X, dataset.groups, task, targets, encode, None if unlabeled is None else unlabeled.X)
    cache = ResultCache(checkpoint, data, augmenter, strong_augmenter, config, model, seed, budget.steps)
    trainer = Trainer(augmenter, config, model, encode, unlabeled, seed, choose_device(device), cache)
    if unlabeled is None or not uses_pseudo_labels:
        return trainer.train_stage("supervised", dataset, budget)
    views = create_unlabeled_views(augmenter, strong_augmenter, dataset)
    return train_semi_supervised(trainer, dataset, unlabeled, views, budget)
