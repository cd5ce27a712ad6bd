"""`Trainer`: runs one stage of a training, with its own optimizers and learning rate schedule."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import nn

from augfit.core.modality import Encoder
from augfit.data.prepared import PreparedDataset
from augfit.models.runtime import seed_torch
from augfit.models.spec import ModelSpec
from augfit.tasks import Task
from augfit.training.augmentation import Augmenter
from augfit.training.batches import BATCHES_PER_CHUNK, TrainingState
from augfit.training.checkpoint import Checkpoint
from augfit.training.config import TrainingConfig
from augfit.training.loss_terms import LossTerm, iterate_regularization_term, iterate_supervised_term
from augfit.training.optimizers import create_optimizers
from augfit.training.result_cache import ResultCache
from augfit.training.self_training import create_teacher
from augfit.training.step import update_weights
from augfit.training.trained_model import TrainedModel
from augfit.training.unlabeled_views import UnlabeledViews
from augfit.utils.budget import Budget
from augfit.utils.errors import AugfitError

_WARMUP_FRACTION = 0.1
_INITIAL_RATE_FACTOR = 0.05


@dataclass(frozen=True)
class Trainer:
    augmenter: Augmenter
    config: TrainingConfig
    model: ModelSpec
    encode: Encoder
    unlabeled: PreparedDataset | None
    seed: int
    device: torch.device
    cache: ResultCache

    def train_stage(
        self,
        name: str,
        dataset: PreparedDataset,
        budget: Budget,
        module: nn.Module | None = None,
        views: UnlabeledViews | None = None,
    ) -> TrainedModel:
        """Train `module` in place, or a new module, until `budget` ends. `views` turns on self-training."""
        config, seed = self.config, self.seed
        task, _ = dataset.get_supervision()
        batch_size = config.get_batch_size(len(dataset), self.model)
        state = TrainingState(self.encode, self.device, config.get_clean_fraction(len(dataset), self.model))
        with seed_torch(seed), torch.enable_grad():
            if module is None:
                module = self.model.create_module(dataset).to(self.device)
            modules = nn.ModuleList([module])
            terms = [iterate_supervised_term(dataset, self.augmenter, config, batch_size, state, seed)]
            if self.unlabeled is not None and config.regularization:
                weight = config.regularization
                terms += [iterate_regularization_term(self.unlabeled, self.augmenter, weight, batch_size, state, seed)]
            if self.unlabeled is not None and views is not None:
                teacher = create_teacher(module, dataset, views, config).to(self.device)
                modules.append(teacher)
                terms.append(teacher.iterate_term(module, self.unlabeled, batch_size, state, seed))
            optimizers = create_optimizers(module, config, self.model.defaults, budget.steps or 1)
            checkpoint = None
            if self.cache.get_path(name, "") is not None and budget.steps:
                checkpoint = Checkpoint(self.cache, name, modules, optimizers, self.device)
                state.first_step = checkpoint.restore_state()
                state.progress = state.first_step / budget.steps
                budget.resumed = state.first_step, state.progress
            _minimize_loss(module.train(), task, optimizers, terms, state, budget, checkpoint)
        module.zero_grad()
        if not torch.stack([parameter.isfinite().all() for parameter in module.parameters()]).all():
            raise AugfitError("The training diverged: its weights are NaN or infinite. Pass a lower learning_rate.")
        return TrainedModel(module.eval(), self.encode, dataset.modality.items, self.device)


def _minimize_loss(
    module: nn.Module,
    task: Task,
    optimizers: Sequence[torch.optim.Optimizer],
    terms: Sequence[LossTerm],
    state: TrainingState,
    budget: Budget,
    checkpoint: Checkpoint | None,
) -> None:
    peak_rates = [(group, group["lr"]) for optimizer in optimizers for group in optimizer.param_groups]
    # The schedule follows the budget's progress, since a budget in seconds has no known number of steps.
    for state.progress in budget:
        is_chunk_start = budget.completed_steps > state.first_step and budget.completed_steps % BATCHES_PER_CHUNK == 0
        if checkpoint and is_chunk_start and checkpoint.is_due():
            checkpoint.save_state(budget.completed_steps)
        rate_factor = _compute_rate_factor(state.progress)
        for group, peak_rate in peak_rates:
            group["lr"] = rate_factor * peak_rate
        update_weights(module, task, optimizers, [next(term) for term in terms])
    if checkpoint:
        checkpoint.save_state(budget.completed_steps)


def _compute_rate_factor(progress: float) -> float:
    """Return the learning rate's factor: a linear warm-up, then a linear decay to zero."""
    return min(progress / _WARMUP_FRACTION + _INITIAL_RATE_FACTOR, (1 - progress) / (1 - _WARMUP_FRACTION))
