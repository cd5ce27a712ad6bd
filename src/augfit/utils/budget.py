"""Limits on a loop, in steps or in seconds, and a progress bar for it."""

import math
import numbers
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from augfit.utils.errors import AugfitError

type ProgressCallback = Callable[[float], None]
"""Takes the completed fraction, from 0 to 1."""

_MIN_REMAINING_SECONDS = 1e-3  # An exhausted budget still gives valid sub-budgets.
_REFRESHES_PER_SECOND = 4


def _ignore_progress(progress: float) -> None:
    pass


@dataclass
class Budget:
    """Ends at whichever limit is reached first. Without `seconds`, nothing depends on the clock."""

    steps: int | None = None
    seconds: float | None = None
    report: ProgressCallback = _ignore_progress
    started: float = field(default_factory=time.monotonic)
    completed_steps: int = 0
    resumed: tuple[int, float] = (0, 0.0)
    """The step count and the progress of an earlier run."""

    def __post_init__(self) -> None:
        for name, limit in (("steps", self.steps), ("seconds", self.seconds)):
            if limit is not None and not (isinstance(limit, numbers.Real) and 0 < float(limit) < math.inf):
                raise AugfitError(f"{name} must be a positive number, not {limit!r}.")

    def __getstate__(self) -> dict[str, Any]:
        """A progress bar stays in its process. Another host shares the wall clock, but not the monotonic one."""
        wall_clock_start = self.started - time.monotonic() + time.time()
        return vars(self) | {"report": _ignore_progress, "started": wall_clock_start}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.started = state["started"] - time.time() + time.monotonic()

    def get_remaining_seconds(self) -> float | None:
        if self.seconds is None:
            return None
        return max(_MIN_REMAINING_SECONDS, self.started + self.seconds - time.monotonic())

    def is_exhausted(self) -> bool:
        """Return whether the deadline has passed."""
        return self.seconds is not None and time.monotonic() >= self.started + self.seconds

    def create_sub_budget(self, steps: int | None, fraction: float) -> Budget:
        """Return a budget of `steps` that starts now, and ends after `fraction` of the remaining seconds at most."""
        remaining_seconds = self.get_remaining_seconds()
        return Budget(steps, None if remaining_seconds is None else remaining_seconds * min(fraction, 1))

    def __iter__(self) -> Iterator[float]:
        """Yield the progress before each step. The first step always runs; a later one only if it would end in time."""
        start_time = time.monotonic()
        available_seconds = self.get_remaining_seconds()
        resumed_steps, resumed_progress = self.resumed
        self.completed_steps, progress = self.resumed
        while progress < 1:
            yield progress
            self.completed_steps += 1
            progress = self.completed_steps / self.steps if self.steps else 0.0
            if available_seconds is not None:
                elapsed_seconds = time.monotonic() - start_time
                mean_step_seconds = elapsed_seconds / (self.completed_steps - resumed_steps)
                progress = max(progress, resumed_progress + elapsed_seconds / available_seconds)
                if elapsed_seconds + mean_step_seconds > available_seconds:
                    progress = 1.0
            self.report(min(progress, 1))


@contextmanager
def show_progress(label: str, is_shown: bool | None) -> Iterator[ProgressCallback]:
    """Yield the callback of a progress bar. By default the bar is shown in a terminal or a notebook."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True, force_terminal=is_shown or None)
    if is_shown is False or not (console.is_terminal or console.is_jupyter):
        yield _ignore_progress
        return
    with Progress(console=console, transient=True, refresh_per_second=_REFRESHES_PER_SECOND) as bar:
        task_id = bar.add_task(label, total=1)
        yield lambda progress: bar.update(task_id, completed=progress)
