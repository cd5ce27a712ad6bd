"""Time the oversampler beside SMOTENC: python -m benchmarks.oversampling_speed --data DATA_DIRECTORY"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from imblearn.over_sampling import SMOTENC
from sklearn.base import clone

import augfit as af
from benchmarks.accuracy.suites.tables import format_table
from benchmarks.accuracy.table_data import load_split

REAL_TABLES = [("vehicle_claims", 5000), ("adult", 5000), ("bank", 5000), ("adult", 20_000)]
CATEGORICAL_COLUMN_COUNT = 30
NUMERIC_COLUMN_COUNT = 5
CLASS_PROBABILITIES = [0.49, 0.49] + [0.0025] * 8
# A call that takes less is repeated, and the fastest repeat counts.
MIN_TOTAL_SECONDS = 1.5


def generate_table(row_count):
    """Return categories of 2 to 8 levels and unit normals, whose distributions differ in every class."""
    rng, class_count = np.random.default_rng(0), len(CLASS_PROBABILITIES)
    labels = rng.choice(class_count, row_count, p=CLASS_PROBABILITIES)
    columns = {}
    for index in range(CATEGORICAL_COLUMN_COUNT):
        level_count = 2 + index % 7
        boundaries = rng.dirichlet(np.ones(level_count), class_count).cumsum(axis=1)[:, :-1]
        codes = np.count_nonzero(rng.random((row_count, 1)) > boundaries[labels], axis=1)
        columns[f"category_{index}"] = pd.Categorical.from_codes(codes, list("abcdefgh"[:level_count]))
    for index in range(NUMERIC_COLUMN_COUNT):
        columns[f"number_{index}"] = rng.normal(rng.normal(size=class_count)[labels])
    return pd.DataFrame(columns), labels


def measure_seconds(sampler, X, y, clock):
    durations = []
    while sum(durations) < MIN_TOTAL_SECONDS:
        start = clock()
        clone(sampler).fit_resample(X, y)
        durations.append(clock() - start)
    return min(durations)


def compare_samplers(X, y, strategy, clock):
    options = {"sampling_strategy": strategy, "random_state": 0}
    smote = SMOTENC(list(X.select_dtypes(exclude="number").columns), **options)
    baseline_seconds = measure_seconds(smote, X, y, clock)
    results = {"SMOTENC": f"{baseline_seconds:.2f} s"}
    for name, method in {"default": "auto", "gaussian": "gaussian"}.items():
        seconds = measure_seconds(af.table.Oversampler(method=method, **options), X, y, clock)
        results[name] = f"{seconds:.2f} s ({baseline_seconds / seconds:.1f}x)"
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("data"), help="The directory of the data sets.")
    parser.add_argument("--rows", type=int, nargs="*", default=[100_000], help="The sizes of the generated table.")
    parser.add_argument("--cpu-time", action="store_true", help="Measure CPU time, for a machine under other load.")
    arguments = parser.parse_args()
    clock = time.process_time if arguments.cpu_time else time.perf_counter
    warnings.simplefilter("ignore", af.table.SeparabilityWarning)
    results = {}
    for name, row_count in REAL_TABLES:
        split = load_split(arguments.data, name, row_count, seed=0)
        X = split.X.fillna(dict.fromkeys(split.X.select_dtypes(exclude="number"), "missing"))
        results[f"{name}, {row_count:,} rows"] = compare_samplers(X, split.y, "auto", clock)
    for row_count in arguments.rows:
        X, y = generate_table(row_count)
        counts = np.bincount(y)
        strategy = {label: 10 * count for label, count in enumerate(counts.tolist()) if count < counts.mean()}
        results[f"generated, {row_count:,} rows"] = compare_samplers(X, y, strategy, clock)
    print(format_table(pd.DataFrame(results).T))


if __name__ == "__main__":
    main()
