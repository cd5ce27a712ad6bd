"""Runs experiments on the same splits, with caching, progress and early stopping."""

from collections.abc import Callable, Mapping

from augfit.data.splits import Split
from augfit.evaluation.config import NO_AUGMENTATION
from augfit.evaluation.statistics import Outcome, ScoreTable, UndefinedMetricError
from augfit.training.result_cache import ResultCache
from augfit.utils.parallel import run_parallel

type Experiment = Callable[[Split], Outcome]
"""Trains on a split's training items only, and evaluates on its test items."""


class ComparisonRunner:
    """Adds the outcomes of experiments to `scores`.

    Args:
        scores: holds the splits, and receives the outcomes.
        cache: stores each finished training.
        experiment_count: the number of experiments that will run, for progress.
        report_progress: takes the finished fraction.
        in_process: whether trainings must stay in this process, as a user's function or a GPU requires.
    """

    def __init__(
        self,
        scores: ScoreTable,
        cache: ResultCache,
        experiment_count: int,
        report_progress: Callable[[float], None],
        in_process: bool,
    ) -> None:
        self.scores = scores
        self._cache, self._report_progress, self._in_process = cache, report_progress, in_process
        self._training_count = experiment_count * len(scores.splits)
        self._finished_count = 0
        self._baseline_names: list[str] = []

    def run_experiments(
        self, experiments: Mapping[str, Experiment], baselines: Mapping[str, Experiment], stops_early: bool = False
    ) -> None:
        """Run all on every split. With `stops_early`, a baseline stops if another clearly beats it on the first."""
        self._baseline_names += baselines
        split_indices = range(len(self.scores.splits))
        baseline_indices = split_indices[:1] if stops_early else split_indices
        self._run_jobs(_list_jobs(experiments, split_indices) + _list_jobs(baselines, baseline_indices))
        if stops_early:
            survivors = {name: experiment for name, experiment in baselines.items() if not self._is_hopeless(name)}
            self._training_count -= (len(baselines) - len(survivors)) * len(split_indices[1:])
            self._run_jobs(_list_jobs(survivors, split_indices[1:]))

    def _is_hopeless(self, name: str) -> bool:
        """Only other baselines count, so that stopping never favors a policy. Gains need NO_AUGMENTATION in full."""
        if name == NO_AUGMENTATION:
            return False
        try:
            return any(self.scores.estimate_difference(name, other).high < 0 for other in self._baseline_names)
        except UndefinedMetricError:  # The first fold may lack a class.
            return False

    def _run_jobs(self, jobs: list[tuple[str, Experiment, int]]) -> None:
        arguments = [
            (self._cache, (name, index), experiment, self.scores.splits[index]) for name, experiment, index in jobs
        ]
        outcomes = run_parallel(_get_or_compute_outcome, arguments, in_process=self._in_process)
        for (name, _, _), outcome in zip(jobs, outcomes, strict=True):
            self.scores.outcomes.setdefault(name, []).append(outcome)
            self._finished_count += 1
            self._report_progress(self._finished_count / self._training_count)


def get_baseline_row_name(baseline_name: str, policy_names: Mapping[str, object]) -> str:
    """Return the baseline's name, changed if a policy has the same one."""
    return f"{baseline_name} (baseline)" if baseline_name in policy_names else baseline_name


def _list_jobs(experiments: Mapping[str, Experiment], split_indices: range) -> list[tuple[str, Experiment, int]]:
    return [(name, experiment, index) for name, experiment in experiments.items() for index in split_indices]


def _get_or_compute_outcome(cache: ResultCache, key: tuple[str, int], experiment: Experiment, split: Split) -> Outcome:
    if arrays := cache.load_result(key):
        return Outcome(**arrays)
    outcome = experiment(split)
    cache.save_result(key, {name: array for name, array in vars(outcome).items() if array is not None})
    return outcome
