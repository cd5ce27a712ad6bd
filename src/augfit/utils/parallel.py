"""Runs independent trainings on every core, or where `joblib.parallel_config` says."""

import functools
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager

import joblib
from joblib.parallel import LokyBackend, get_active_backend
from threadpoolctl import ThreadpoolController

from augfit.utils.job_queue import JobQueue
from augfit.utils.locks import SEEDED_BLOCK_LOCK


def run_parallel[Result](
    function: Callable[..., Result], jobs: Iterable[Sequence[object]], *, in_process: bool = False
) -> Iterator[Result]:
    """Yield `function(*job)` for each job, in order. Jobs must not depend on each other's side effects.

    Inside `joblib.parallel_config`, that backend runs the jobs. Otherwise this process starts on them at once, and
    unless `in_process` is set, worker processes join when the jobs turn out to be long.
    """
    job_list = list(jobs)
    if not job_list:
        return
    core_count = get_core_count()
    # Floating-point sums depend on the thread count, so it must not depend on the worker count.
    thread_count = core_count if in_process else max(1, core_count // len(job_list))

    backend, configured_job_count = get_active_backend()
    is_configured = configured_job_count is not None or type(backend) is not LokyBackend
    # Threads would wait forever for the lock that this thread holds.
    would_deadlock = getattr(backend, "uses_threads", False) and SEEDED_BLOCK_LOCK.is_held_by_current_thread()
    if is_configured and joblib.effective_n_jobs(None) > 1 and not would_deadlock:
        with _limit_threads(thread_count):
            results = joblib.Parallel()(joblib.delayed(_run_job)(function, thread_count, job) for job in job_list)
        yield from results
    elif core_count == thread_count:
        yield from (function(*job) for job in job_list)
    else:
        worker_count = 0 if is_configured else min(core_count // thread_count, len(job_list)) - 1
        calls = [(function, thread_count, job) for job in job_list]
        yield from JobQueue(_run_job, calls).iterate_results(worker_count)


def get_core_count() -> int:
    """Return the cores that may be used, given CPU affinity, container limits, OMP_NUM_THREADS and torch's setting."""
    limits = [int(joblib.cpu_count())]
    thread_setting = os.environ.get("OMP_NUM_THREADS", "")
    if thread_setting.isdecimal() and int(thread_setting) > 0:
        limits.append(int(thread_setting))
    if torch := sys.modules.get("torch"):
        limits.append(torch.get_num_threads())
    return min(limits)


def limit_blas_threads() -> AbstractContextManager[object]:
    """Return a context for work on many small matrices, where NumPy's and SciPy's thread pools would contend."""
    context: AbstractContextManager[object] = _get_controller(len(sys.modules)).limit(limits=1, user_api="blas")
    return context


@functools.lru_cache(1)
def _get_controller(module_count: int) -> ThreadpoolController:
    """Finding the thread pools takes milliseconds, and only an import, which raises `module_count`, adds one."""
    return ThreadpoolController()


def _run_job[Result](function: Callable[..., Result], thread_count: int, job: Sequence[object]) -> Result:
    with _limit_threads(thread_count):
        return function(*job)


@contextmanager
def _limit_threads(thread_count: int) -> Iterator[None]:
    with ExitStack() as stack:
        if torch := sys.modules.get("torch"):
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(thread_count)
        stack.enter_context(_get_controller(len(sys.modules)).limit(limits=thread_count))
        yield
