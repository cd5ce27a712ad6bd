import os
import threading
import time

import joblib
import pytest
import torch

from augfit.core.global_rng import seed_global_rng
from augfit.utils import job_queue, parallel
from augfit.utils.parallel import run_parallel


@pytest.fixture
def two_cores(monkeypatch):
    monkeypatch.setattr(parallel, "get_core_count", lambda: 2)
    yield
    job_queue._stop_worker(0)


def create_waiting_job(marker_path):
    """The first job ends only after another process has run a job."""

    def run_job(index):
        if index:
            marker_path.touch()
        deadline = time.monotonic() + 60
        while not marker_path.exists() and time.monotonic() < deadline:
            time.sleep(0.02)
        if index < 0:
            raise KeyError(os.getpid())
        return index, os.getpid()

    return run_job


def test_short_jobs_start_no_process(two_cores):
    assert list(run_parallel(lambda index: (index, os.getpid()), [(0,), (1,)])) == [(0, os.getpid()), (1, os.getpid())]
    assert not job_queue._executors


def test_a_worker_joins_long_jobs_and_results_keep_their_order(two_cores, monkeypatch, tmp_path):
    monkeypatch.setattr(job_queue, "COLD_START_DELAY_SECONDS", 0)
    indices, process_ids = zip(*run_parallel(create_waiting_job(tmp_path / "a"), [(0,), (1,), (2,)]), strict=True)
    assert indices == (0, 1, 2)
    assert process_ids[0] == os.getpid() != process_ids[1]
    with pytest.raises(KeyError, match=str(os.getpid())):
        list(run_parallel(create_waiting_job(tmp_path / "b"), [(0,), (-1,)]))


def test_unpicklable_jobs_run_in_the_calling_process(two_cores, monkeypatch):
    monkeypatch.setattr(job_queue, "COLD_START_DELAY_SECONDS", 0)
    results = run_parallel(lambda lock: time.sleep(0.05) or os.getpid(), [(threading.Lock(),)] * 3)
    assert set(results) == {os.getpid()}


def test_the_thread_count_of_a_job_is_independent_of_the_worker_count(two_cores):
    original_count = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        for job_count in (1, 2):
            with joblib.parallel_config("threading", n_jobs=job_count):
                assert list(run_parallel(torch.get_num_threads, [()] * 3)) == [1, 1, 1]
            assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(original_count)


def test_omp_num_threads_limits_the_core_count(monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 8)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 8)
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    assert parallel.get_core_count() == 3


def draw_slowly(seed):
    with seed_global_rng(seed):
        time.sleep(0.02)
        return torch.rand(1).item()


def test_seeded_blocks_in_threads_do_not_interleave():
    expected = [torch.rand(1, generator=torch.Generator().manual_seed(seed)).item() for seed in range(4)]
    jobs = [(seed,) for seed in range(4)]
    with joblib.parallel_config("threading", n_jobs=4):
        assert list(run_parallel(draw_slowly, jobs)) == expected
        with seed_global_rng(9):
            assert list(run_parallel(draw_slowly, jobs)) == expected
