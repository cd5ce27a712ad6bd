"""Runs the pending cells of a suite, then prints its summary."""

import argparse
import importlib
import pkgutil
import time
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from joblib import Parallel, delayed, parallel_config

from benchmarks.accuracy import suites
from benchmarks.accuracy.store import Record, ResultStore

BENCHMARK_DIRECTORY = Path(__file__).parent.parent


@dataclass(frozen=True)
class Context:
    data_directory: Path
    cache_directory: Path
    """For intermediate files that several cells share, such as learned policies."""
    device: str
    epoch_factor: float = 1
    """Shortens the trainings of the suite resnet56, to test it on a CPU."""


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument("suite", choices=[module.name for module in pkgutil.iter_modules(suites.__path__)])
    parser.add_argument("--data", type=Path, default=Path("data"), help="The directory of the data sets.")
    parser.add_argument("--results", type=Path, default=BENCHMARK_DIRECTORY / "results")
    parser.add_argument("--cache", type=Path, default=BENCHMARK_DIRECTORY / "cache")
    parser.add_argument("--only", action="append", default=[], metavar="KEY=VALUE,...", help="Filter the cells.")
    parser.add_argument("--jobs", type=int, default=1, help="Cells that run at once, on one thread each.")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--epoch-factor", type=float, default=1, help="Shortens the suite resnet56.")
    parser.add_argument("--summary", action="store_true", help="Run nothing, and print the summary.")
    return parser.parse_args()


def matches_filters(cell: Record, filters: list[str]) -> bool:
    pairs = (text.split("=", 1) for text in filters)
    return all(str(cell.get(key)) in values.split(",") for key, values in pairs)


def measure_cell(run_cell, cell: Record, context: Context) -> Record:
    start = time.process_time()
    with parallel_config(backend="sequential"):
        measurements = run_cell(cell, context)
    return cell | measurements | {"cpu_seconds": round(time.process_time() - start, 1)}


def main() -> None:
    arguments = parse_arguments()
    suite = importlib.import_module(f"{suites.__name__}.{arguments.suite}")
    store = ResultStore(arguments.results, arguments.suite)
    if not arguments.summary:
        context = Context(arguments.data, arguments.cache, arguments.device, arguments.epoch_factor)
        cells = store.select_pending([cell for cell in suite.list_cells() if matches_filters(cell, arguments.only)])
        with parallel_config(backend="loky", inner_max_num_threads=1):
            parallel = Parallel(arguments.jobs, return_as="generator_unordered", batch_size=1)
            for record in parallel(delayed(measure_cell)(suite.run_cell, cell, context) for cell in cells):
                store.append_record(record)
                print(record, flush=True)
    if records := store.read_records():
        print(suite.summarize(pd.DataFrame(records)))


if __name__ == "__main__":
    main()
