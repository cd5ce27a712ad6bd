"""A queue of jobs that the calling process works on, and that worker processes join once they have started."""

import contextlib
import functools
import os
import pickle
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future

import cloudpickle
from joblib.externals.loky import ProcessPoolExecutor

COLD_START_DELAY_SECONDS = 2.0  # A worker needs about this long to import torch, so shorter runs start none.
_WARM_START_DELAY_SECONDS = 0.05  # Shorter jobs cost less than sending them to a worker.
_IDLE_TIMEOUT_SECONDS = 60  # A worker outlives the gaps between the stages of one search.
_WORKER_ENVIRONMENT = {"OPENCV_FOR_THREADS_NUM": "1"}  # The other cores are busy with other jobs.

_executors: dict[tuple[int, int], ProcessPoolExecutor] = {}
"""An executor of one process for each (parent process id, worker index)."""


class JobQueue[Result]:
    """The caller never waits for a worker to start. A job that fails in a worker, for any cause, runs again here."""

    def __init__(self, function: Callable[..., Result], jobs: Sequence[Sequence[object]]) -> None:
        self._calls = [functools.partial(function, *job) for job in jobs]
        self._futures: list[Future[Result]] = [Future() for _ in jobs]
        self._claimed_count = 0
        self._lock = threading.Lock()
        self._is_stopped = threading.Event()
        self._busy_workers: set[int] = set()

    def iterate_results(self, worker_count: int) -> Iterator[Result]:
        try:
            index = self._claim_job()
            for worker_index in range(worker_count):
                threading.Thread(target=self._feed_worker, args=(worker_index,), daemon=True).start()
            for call, future in zip(self._calls, self._futures, strict=True):
                while not future.done():
                    index = self._claim_job() if index is None else index
                    if index is None:
                        break
                    self._futures[index].set_result(self._calls[index]())
                    index = None
                yield call() if future.exception() else future.result()
        finally:
            with self._lock:
                self._is_stopped.set()
                busy_workers = list(self._busy_workers)
            for worker_index in busy_workers:
                _stop_worker(worker_index)

    def _claim_job(self, worker_index: int | None = None) -> int | None:
        with self._lock:
            if self._is_stopped.is_set() or self._claimed_count == len(self._calls):
                return None
            if worker_index is not None:
                self._busy_workers.add(worker_index)
            self._claimed_count += 1
            return self._claimed_count - 1

    def _feed_worker(self, worker_index: int) -> None:
        key = os.getpid(), worker_index
        delay = _WARM_START_DELAY_SECONDS if key in _executors else COLD_START_DELAY_SECONDS
        if self._is_stopped.wait(delay) or self._claimed_count == len(self._calls):
            return
        try:
            pickled_call = cloudpickle.dumps(self._calls[-1])
        except Exception:  # Pickling users' objects can raise anything. Their jobs run in the calling process.
            return
        try:
            if key not in _executors:
                _executors[key] = ProcessPoolExecutor(1, timeout=_IDLE_TIMEOUT_SECONDS, env=_WORKER_ENVIRONMENT)
            executor = _executors[key]
            executor.submit(_import_job_modules, pickled_call).result()
        except Exception:  # A daemon process, for example, may not have children.
            _stop_worker(worker_index)
            return
        while (index := self._claim_job(worker_index)) is not None:
            try:
                result = executor.submit(_run_pickled_call, cloudpickle.dumps(self._calls[index])).result()
            except BaseException as error:
                self._futures[index].set_exception(error)
                return
            with self._lock:
                self._busy_workers.discard(worker_index)
            self._futures[index].set_result(result)


def _stop_worker(worker_index: int) -> None:
    with contextlib.suppress(KeyError):
        _executors.pop((os.getpid(), worker_index)).shutdown(wait=False, kill_workers=True)


def _import_job_modules(pickled_call: bytes) -> None:
    pickle.loads(pickled_call)


def _run_pickled_call(pickled_call: bytes) -> object:
    return pickle.loads(pickled_call)()
