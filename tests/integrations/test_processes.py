"""The same results in other processes: DataLoader workers, and Dask and Ray clusters on this machine."""

import json
import os
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier

import augfit as af


def test_workers_and_epochs_never_repeat_and_a_seed_fixes_the_run():
    # A script, since a fork of the test runner would copy the threads of every library that it has loaded.
    command = [sys.executable, Path(__file__).with_name("worker_script.py")]
    reports = json.loads(subprocess.run(command, capture_output=True, check=True, timeout=300).stdout)
    expected = reports.pop("no workers")
    assert len(reports) == 3
    for report in reports.values():
        for name in ("unseeded", "counted", "explicit"):
            assert len(set(report[name])) == len(report[name]) == 16
        assert (report["counted"], report["explicit"]) == (expected["counted"], expected["explicit"])
        assert set(report["thread_count"]) == {1}


def test_compare_gives_the_same_result_on_a_dask_cluster(tmp_path):
    distributed = pytest.importorskip("distributed")
    y = np.arange(60) % 2
    X = np.random.default_rng(0).normal(2 * y[:, None] * [1, 0])

    def add_noise(point, rng):
        (tmp_path / str(os.getpid())).touch()
        return point + rng.normal(0, 0.3, 2)

    def run_comparison():
        return af.compare(X, y, {"noise": af.Policy.uniform([add_noise], length=1)}, model=KNeighborsClassifier(1))

    expected = run_comparison()
    cluster = distributed.LocalCluster(n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None)
    with cluster, distributed.Client(cluster), joblib.parallel_config("dask", n_jobs=2):
        assert run_comparison().rows == expected.rows
    assert len(list(tmp_path.iterdir())) == 2


@pytest.fixture
def local_ray(monkeypatch):
    """The `ray` module, connected to a cluster of one worker that stays on the loopback interface."""
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # On Linux too, this selects the loopback address.
    ray = pytest.importorskip("ray")
    monkeypatch.setattr("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False)  # In case ray was imported earlier.
    # The API server queries cloud metadata addresses, even without a dashboard and with usage statistics disabled.
    monkeypatch.setattr("ray._private.node.Node.start_api_server", lambda *args, **kwargs: None)
    ray.init("local", num_cpus=1, include_dashboard=False, object_store_memory=100 * 2**20)
    yield ray
    ray.shutdown()


def test_ray_map_batches_does_not_depend_on_batching(local_ray, photos):
    policy = af.Policy.uniform(af.image.preset("wide"), length=4)
    labels = np.arange(len(photos)) % 2

    def augment_batch(batch):
        return batch | {"image": policy.apply_batch(batch["image"], batch["label"], seed=0, indices=batch["id"])}

    rows = [{"id": index, "image": photo, "label": labels[index]} for index, photo in enumerate(photos)]
    dataset = local_ray.data.from_items(rows, override_num_blocks=2).map_batches(augment_batch, batch_size=3)
    output_rows = sorted(dataset.take_all(), key=lambda row: row["id"])
    np.testing.assert_array_equal([row["image"] for row in output_rows], policy.apply_batch(photos, labels, seed=0))
