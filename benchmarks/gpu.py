"""Runs every GPU measurement within a time limit: the CUDA tests, the torch backend, the search and ResNet-56."""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TEST_PATHS = "tests/training/test_cuda.py", "tests/image/test_backend_parity.py"


def list_commands(arguments: argparse.Namespace, results_directory: str) -> list[tuple[list[str], float]]:
    """Return each part's module and arguments, with the fraction of the remaining time that it may take."""
    options = [f"--data={arguments.data}", f"--device={arguments.device}", f"--epoch-factor={arguments.epoch_factor}"]
    directories = [f"--results={results_directory}", f"--cache={results_directory}"]
    return [
        (["pytest", *TEST_PATHS], 0.25),
        (["benchmarks.speed", "device", "--rounds=3", *options], 0.25),
        (["benchmarks.speed", "search", *options], 0.35),
        (["benchmarks.accuracy", "resnet56", "--only=seed=0", "--jobs=5", *directories, *options], 1),
    ]


def run_module(command: list[str], timeout: float) -> str:
    """Return the outcome. At the timeout, the module's worker processes are stopped too."""
    with subprocess.Popen([sys.executable, "-u", "-m", *command], process_group=0) as process:
        try:
            return "failed" if process.wait(timeout) else "passed"
        except subprocess.TimeoutExpired:
            return "timed out"
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="The directory of cifar10.npz and flowers/.")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--minutes", type=float, default=8.75)
    parser.add_argument("--epoch-factor", type=float, default=1, help="Shortens the trainings, for a test on a CPU.")
    arguments = parser.parse_args()
    deadline = time.monotonic() + 60 * arguments.minutes
    outcomes = []
    with tempfile.TemporaryDirectory() as results_directory:
        for command, fraction in list_commands(arguments, results_directory):
            start = time.monotonic()
            outcomes.append(run_module(command, fraction * (deadline - start)))
            print(f"\n{' '.join(command[:2])}: {outcomes[-1]} after {time.monotonic() - start:.0f} s", flush=True)
    sys.exit(set(outcomes) != {"passed"})


if __name__ == "__main__":
    main()
