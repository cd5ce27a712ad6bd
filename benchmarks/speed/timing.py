"""Interleaved timing, so that a change in the machine's load affects every job alike."""

import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

type Table = dict[str, dict[str, float]]
"""Measurements by row and column."""


class Job(NamedTuple):
    run: Callable[[], object]
    item_count: int


@dataclass(frozen=True)
class Context:
    data_directory: Path
    scratch_directory: Path
    device: str
    round_count: int
    turn_seconds: float
    """In each round, a job is repeated for at least this long."""
    epoch_factor: float

    def measure_rates(self, jobs: Mapping[str, Job]) -> dict[str, float]:
        """Return each job's median items per second. The jobs take turns, after one untimed run each."""
        for job in jobs.values():
            job.run()
        rates: dict[str, list[float]] = {name: [] for name in jobs}
        for _ in range(self.round_count):
            for name, job in jobs.items():
                rates[name].append(self._measure_turn(job))
        return {name: statistics.median(values) for name, values in rates.items()}

    def compare_jobs(self, augfit_jobs: Mapping[str, Job], peer_jobs: Mapping[str, Job]) -> dict[str, float]:
        """Return every job's rate, and the ratio of each of `augfit_jobs` to the fastest of `peer_jobs`."""
        rates = self.measure_rates({**augfit_jobs, **peer_jobs})
        best_peer_rate = max(rates[name] for name in peer_jobs)
        return rates | {f"{name} / best peer": rates[name] / best_peer_rate for name in augfit_jobs}

    def _measure_turn(self, job: Job) -> float:
        start = time.perf_counter()
        run_count = 0
        while True:
            job.run()
            run_count += 1
            elapsed = time.perf_counter() - start
            if elapsed >= self.turn_seconds:
                return run_count * job.item_count / elapsed


def create_item_job(function: Callable[..., object], items: list) -> Job:
    """Return a job that calls `function` on each item."""
    return Job(lambda: [function(item) for item in items], len(items))
