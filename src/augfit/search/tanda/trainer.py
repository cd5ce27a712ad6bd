"""Trains a sequence generator by policy gradient against a discriminator."""

import functools
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from augfit.core import keyed_rng
from augfit.core.dispatcher import TransformDispatcher
from augfit.core.policy import Policy
from augfit.core.samplers import Sampler
from augfit.core.step_batch import StepBatch
from augfit.core.types import IndexArray, Items, JsonObject
from augfit.data.prepared import PreparedDataset
from augfit.search.base import SearchProblem, SearchResult
from augfit.search.tanda import diagnostics, policy_gradient
from augfit.search.tanda.config import TandaConfig
from augfit.search.tanda.discriminator import create_discriminator, create_jitter_policy
from augfit.search.tanda.generators import Generator
from augfit.training.augmentation import create_policy_augmenter
from augfit.utils.atomic import write_atomically
from augfit.utils.errors import AugfitError

DEFAULT_UPDATE_COUNT = 250
_HISTORY_LENGTH = 20
_SNAPSHOTS_COMPARED_ON_INTERRUPT = 4


class _SequenceStatistics(NamedTuple):
    """Means over whole sequences."""

    loss: float
    distance: float
    step_batch: StepBatch


class AdversarialTrainer:
    def __init__(self, problem: SearchProblem, config: TandaConfig, generator: Generator) -> None:
        self._problem = problem
        self._config = config
        self._dataset = dataset = problem.all_items
        self._rng = np.random.default_rng(problem.seed)
        self._state_path = problem.cache.get_path(type(generator).__name__, ".pt")

        self._generator = generator
        self._optimizer = self._create_optimizer(generator.parameters(), config.generator_rate)
        create_optimizer = functools.partial(self._create_optimizer, rate=config.discriminator_rate)
        self._discriminator = create_discriminator(config.discriminator, dataset, create_optimizer, problem.device)

        self._uniform_policy = Policy.uniform(problem.transforms, config.length, **problem.policy_keywords)
        modality = create_policy_augmenter(self._uniform_policy, dataset).modality
        self._dispatcher = TransformDispatcher(problem.transforms, modality)
        self._crop_policy = Policy.basic(dataset.modality.name, **dataset.modality.keywords)
        self._jitter_policy = create_jitter_policy(dataset)

        indices = self._rng.permutation(len(dataset))
        if config.split and len(indices) < 2:
            raise AugfitError("split=True needs at least two items.")
        halves = np.array_split(indices, 2) if config.split else [indices, indices]
        self._generator_indices, self._discriminator_indices = halves

    def train_generator(self) -> SearchResult:
        budget = self._problem.budget
        if budget.steps is None and budget.seconds is None:
            budget = replace(budget, steps=DEFAULT_UPDATE_COUNT)
        history, budget.resumed = self._load_state()
        update_count = budget.resumed[0]
        snapshots = [self._generator.to_sampler()]
        is_interrupted = False
        try:
            for progress in budget:
                self._update_networks(progress)
                update_count += 1
                if progress * _HISTORY_LENGTH >= len(history):
                    snapshots.append(self._generator.to_sampler())
                    history.append({"update": update_count, **self._compute_diagnostics(snapshots[-1])})
                    self._save_state(history, (update_count, update_count / budget.steps if budget.steps else progress))
            sampler = self._generator.to_sampler()
        except KeyboardInterrupt:
            # The discriminator has changed since each snapshot, so the latest ones are scored again.
            samplers = [*snapshots[-_SNAPSHOTS_COMPARED_ON_INTERRUPT:], self._generator.to_sampler()]
            sampler = max(samplers, key=self._compute_objective)
            is_interrupted = True
        final = {"update": update_count, **self._compute_diagnostics(sampler)}
        summary = (
            f"After {update_count} updates its loss is {final['loss']:.2f}; "
            f"random sequences have {final['random_loss']:.2f}."
        )
        details = {"summary": summary, "interrupted": is_interrupted, "history": [*history, final]}
        return SearchResult(Policy(self._problem.transforms, sampler, **self._problem.policy_keywords), details)

    def _get_stateful_parts(self) -> list[nn.Module | torch.optim.Optimizer]:
        return [self._generator, self._optimizer, *self._discriminator.get_stateful_parts()]

    def _save_state(self, history: list[JsonObject], resume_point: tuple[int, float]) -> None:
        if self._state_path:
            states = [part.state_dict() for part in self._get_stateful_parts()]
            with write_atomically(self._state_path) as temporary_path:
                torch.save((states, self._rng.bit_generator.state, history, resume_point), temporary_path)

    def _load_state(self) -> tuple[list[JsonObject], tuple[int, float]]:
        """Return the history, and the update count and progress at which to resume."""
        if not self._state_path or not self._state_path.exists():
            return [], (0, 0.0)
        states, rng_state, history, resume_point = torch.load(self._state_path, "cpu", weights_only=True)
        self._rng.bit_generator.state = rng_state
        for part, state in zip(self._get_stateful_parts(), states, strict=True):
            part.load_state_dict(state)
        return history, resume_point

    def _update_networks(self, progress: float) -> None:
        config = self._config
        sampler = self._generator.to_sampler()
        sources = self._dataset.take(self._rng.choice(self._generator_indices, config.items).repeat(config.sequences))
        start = self._apply_policy(self._crop_policy, sources)
        step_batch = self._sample_steps(sampler, sources)
        prefixes = self._dispatcher.iterate_prefixes(start, step_batch, sources.source_indices)
        losses, distances = self._score_prefixes([start, *prefixes])

        scores = policy_gradient.compute_diversity_scores(distances, config.diversity) - losses
        advantages = policy_gradient.compute_advantages(scores, config.discount)
        steps = torch.from_numpy(step_batch.steps)
        # A warm-up over the first tenth, and a decay over the last quarter.
        self._optimizer.param_groups[0]["lr"] = config.generator_rate * min(1, 10 * progress, 4 * (1 - progress))
        self._optimizer.zero_grad()
        loss = policy_gradient.compute_surrogate_loss(self._generator(steps), steps, advantages, config.entropy)
        torch.autograd.backward(loss)
        self._optimizer.step()
        self._update_discriminator(sampler)

    def _update_discriminator(self, sampler: Sampler) -> None:
        """It trains on prefixes, which it must score, and on short random sequences, so that it forgets no fault."""
        sources = self._sample_items(self._discriminator_indices)
        generated = self._sample_steps(sampler, sources)
        uniform = self._sample_steps(self._uniform_policy.sampler, sources)
        is_uniform = self._rng.random((len(sources), 1)) < 0.5
        prefix_lengths = self._rng.integers(1, np.where(is_uniform, min(2, sampler.length), sampler.length) + 1)
        step_batch = replace(generated, steps=np.where(is_uniform, uniform.steps, generated.steps))
        step_batch = step_batch.mask_steps(np.arange(sampler.length) < prefix_lengths)
        start = self._apply_policy(self._jitter_policy, sources)
        transformed = self._dispatcher.apply(start, step_batch, sources.source_indices)
        self._discriminator.update(self._apply_policy(self._jitter_policy, sources), transformed)

    def _score_prefixes(self, batches: Iterable[Items]) -> tuple[Tensor, Tensor]:
        """Return losses, and root-mean-square distances from the first batch. Each is (sequences, batches)."""
        losses, distances, origin = [], [], None
        for batch in batches:
            loss, embedding = self._discriminator.score_items(batch, self._config.distance == "features")
            origin = embedding if origin is None else origin
            losses.append(loss)
            if embedding is None or origin is None:
                distances.append(torch.zeros_like(loss))
            else:
                distances.append((embedding - origin).square_().mean(tuple(range(1, embedding.ndim))).sqrt())
        return torch.stack(losses, 1).cpu(), torch.stack(distances, 1).cpu()

    def _measure_sequences(self, sampler: Sampler) -> _SequenceStatistics:
        sources = self._sample_items(self._generator_indices)
        start = self._apply_policy(self._crop_policy, sources)
        step_batch = self._sample_steps(sampler, sources)
        losses, distances = self._score_prefixes(
            [start, self._dispatcher.apply(start, step_batch, sources.source_indices)]
        )
        return _SequenceStatistics(losses[:, -1].mean().item(), distances[:, -1].mean().item(), step_batch)

    def _compute_objective(self, sampler: Sampler) -> float:
        loss, distance, _ = self._measure_sequences(sampler)
        frequencies = sampler.get_expected_counts() / sampler.length
        entropy = -np.sum(frequencies * np.log(frequencies.clip(1e-12))) * sampler.length
        diversity_penalty = self._config.diversity / distance if distance else 0
        return float(self._config.entropy * entropy - loss - diversity_penalty)

    def _compute_diagnostics(self, sampler: Sampler) -> JsonObject:
        generated = self._measure_sequences(sampler)
        uniform = self._measure_sequences(self._uniform_policy.sampler)
        steps, names = generated.step_batch.steps, self._uniform_policy.names
        figures = {
            "loss": generated.loss,
            "random_loss": uniform.loss,
            "distance": generated.distance,
            "random_distance": uniform.distance,
            "jaccard_distance": diagnostics.compute_jaccard_distance(steps),
            "unique_ngram_ratio": diagnostics.compute_unique_ngram_ratio(steps, len(names)),
        }
        frequencies = np.bincount(steps.ravel(), minlength=len(names)) / steps.size
        rounded_figures = {name: round(value, 4) for name, value in figures.items()}
        return rounded_figures | {"frequencies": dict(zip(names, frequencies.round(4).tolist(), strict=True))}

    def _sample_items(self, indices: IndexArray) -> PreparedDataset:
        return self._dataset.take(self._rng.choice(indices, self._config.items * self._config.sequences))

    def _sample_steps(self, sampler: Sampler, sources: PreparedDataset) -> StepBatch:
        return sampler.draw(keyed_rng.item_keys(self._generate_seed(), 0, np.arange(len(sources))), sources.labels)

    def _apply_policy(self, policy: Policy, sources: PreparedDataset) -> Items:
        return policy.apply_batch(sources.X, seed=self._generate_seed()) if policy.transforms else sources.X

    def _generate_seed(self) -> int:
        return int(self._rng.integers(2**63))

    def _create_optimizer(self, parameters: Iterable[nn.Parameter], rate: float) -> torch.optim.Optimizer:
        if self._config.optimizer == "sgd":
            return torch.optim.SGD(parameters, rate, momentum=0.9)
        return torch.optim.Adam(parameters, rate, betas=(0.7, 0.99))
