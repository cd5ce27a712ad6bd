"""The search's budget, in training steps of the proxy model."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

from augfit.core.policy import Policy
from augfit.models import ModelSpec
from augfit.search.base import SearchProblem
from augfit.search.evaluator import train_candidate
from augfit.training.batches import BATCHES_PER_CHUNK
from augfit.utils.budget import Budget
from augfit.utils.parallel import get_core_count

_MAX_DEFAULT_MULTIPLE = 4  # With more time than this, the noise of the validation items limits the result.
_CALIBRATION_FRACTION = 0.08  # Of the remaining seconds.
_TIME_MARGIN = 1.1  # For scoring, and for candidates that are slower to apply than the calibration's policy.


class StepBudget:
    """Without `seconds`, nothing depends on the clock. With it, the time of one step converts seconds to steps."""

    def __init__(self, problem: SearchProblem, proxy: ModelSpec | None, policy: Policy, default_steps: int) -> None:
        self._problem = problem
        self._policy = policy
        self._spent_steps = 0.0
        self._default_steps = default_steps
        self._max_steps = default_steps
        self._proxy_step_seconds = self._step_seconds = 0.0
        self.total_steps = float(default_steps)
        if problem.budget.seconds is not None and proxy is not None:
            self._max_steps *= _MAX_DEFAULT_MULTIPLE if problem.budget.steps is None else 1
            self._proxy_step_seconds = self._step_seconds = self._measure_step_seconds(proxy)
            # Derived from the nominal limit, so that a resumed search plans the same trials.
            self.total_steps = min(self._max_steps, problem.budget.seconds / self._step_seconds)

    @property
    def default_multiple(self) -> float:
        """The size of this budget, where 1 is the default."""
        return self.total_steps / self._default_steps

    def get_remaining_steps(self) -> float:
        remaining_steps = self._max_steps - self._spent_steps
        remaining_seconds = self._problem.budget.get_remaining_seconds()
        if remaining_seconds is None or not self._step_seconds:
            return remaining_steps
        return min(remaining_steps, remaining_seconds / self._step_seconds)

    def estimate_relative_cost(self, model: ModelSpec) -> float | None:
        """Return the cost of one step of `model` in proxy steps, or None if there is no time limit to measure for."""
        if not self._proxy_step_seconds:
            return None
        return self._measure_step_seconds(model) / self._proxy_step_seconds

    def discard_timing(self) -> None:
        """Plan the default number of trials, for a user's function whose cost only its first calls will show."""
        self._proxy_step_seconds = self._step_seconds = 0.0
        self._max_steps = self._default_steps
        self.total_steps = float(self._default_steps)

    def record_steps(self, step_count: float) -> None:
        self._spent_steps += step_count
        self._problem.budget.report(self._spent_steps / (self._spent_steps + max(1, self.get_remaining_steps())))

    @contextmanager
    def measure_throughput(self) -> Iterator[None]:
        """Update the time of one step from the steps recorded in the block, which may have run in parallel."""
        start_time, start_steps = time.monotonic(), self._spent_steps
        yield
        if self._spent_steps > start_steps:
            step_seconds = _TIME_MARGIN * (time.monotonic() - start_time) / (self._spent_steps - start_steps)
            # Cached results take no time, and say nothing about the trials to come.
            self._step_seconds = max(step_seconds, self._proxy_step_seconds / get_core_count())

    def _measure_step_seconds(self, model: ModelSpec) -> float:
        return float(self._problem.cache.get_or_compute(f"step seconds of {model.name}", self._time_steps, model))

    def _time_steps(self, model: ModelSpec) -> float:
        """The first step is left out where another follows, since it includes one-time initialization."""
        problem = self._problem
        end_times = [time.monotonic()]
        seconds = _CALIBRATION_FRACTION * (problem.budget.get_remaining_seconds() or math.inf)
        budget = Budget(BATCHES_PER_CHUNK + 1, seconds, report=lambda _: end_times.append(time.monotonic()))
        train_candidate(problem, self._policy, problem.dataset, model, budget, problem.seed)
        timed = end_times[1:] if len(end_times) > 2 else end_times
        return _TIME_MARGIN * max(1e-6, (timed[-1] - timed[0]) / max(1, len(timed) - 1))
