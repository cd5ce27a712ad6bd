"""The methods "mean-field" and "lstm"."""

from dataclasses import dataclass

from augfit.models.runtime import seed_torch
from augfit.search.base import PolicySearch, SearchProblem, SearchResult
from augfit.search.tanda.config import TandaConfig
from augfit.search.tanda.generators import MeanFieldGenerator, RecurrentGenerator
from augfit.search.tanda.trainer import AdversarialTrainer


@dataclass(frozen=True)
class MeanFieldSearch(TandaConfig, PolicySearch):
    method_name = "mean-field"

    def find_policy(self, problem: SearchProblem) -> SearchResult:
        with seed_torch(problem.seed):
            generator = MeanFieldGenerator(len(problem.transforms), self.length)
            return AdversarialTrainer(problem, self, generator).train_generator()


@dataclass(frozen=True)
class RecurrentSearch(TandaConfig, PolicySearch):
    method_name = "lstm"

    def find_policy(self, problem: SearchProblem) -> SearchResult:
        with seed_torch(problem.seed):
            generator = RecurrentGenerator(len(problem.transforms), self.length, self.cell, self.bound)
            return AdversarialTrainer(problem, self, generator).train_generator()
