"""How often novel rows have the true label, on the two tables that list every possible row."""

import warnings
from itertools import product

import numpy as np
from imblearn.over_sampling import SMOTEN

import augfit as af
from benchmarks.accuracy.suites.tables import format_table
from benchmarks.accuracy.table_data import load_split, load_table

SPLITS = [("car", "scarce"), ("nursery", "scarce"), ("car", "900"), ("nursery", "5000")]
SEEDS = range(3)
OVERSAMPLERS = {"gaussian": {"method": "gaussian"}, "default": {}}
NEW_ROWS_PER_CLASS = 1000


def list_cells():
    return [
        {"dataset": dataset, "regime": regime, "method": method, "seed": seed}
        for (dataset, regime), method, seed in product(SPLITS, ["SMOTEN", *OVERSAMPLERS], SEEDS)
    ]


def run_cell(cell, context):
    frame, labels = load_table(context.data_directory, cell["dataset"])
    split = load_split(context.data_directory, cell["dataset"], cell["regime"], cell["seed"])
    counts = np.bincount(split.y)
    strategy = {label: count + NEW_ROWS_PER_CLASS for label, count in enumerate(counts) if count < counts.mean()}
    sampler = SMOTEN() if cell["method"] == "SMOTEN" else af.table.Oversampler(**OVERSAMPLERS[cell["method"]])
    sampler.set_params(sampling_strategy=strategy, random_state=cell["seed"])
    with warnings.catch_warnings(action="ignore", category=af.table.SeparabilityWarning):
        resampled, resampled_labels = sampler.fit_resample(split.X, split.y)
    true_labels = dict(zip(map(tuple, frame.to_numpy()), labels, strict=True))
    training_rows = set(map(tuple, split.X.to_numpy()))
    labeled_rows = zip(map(tuple, resampled.to_numpy()), resampled_labels, strict=True)
    novel_rows = [(row, label) for row, label in labeled_rows if row not in training_rows]
    is_correct = [true_labels.get(row) == label for row, label in novel_rows]
    return {"percent_correct": 100 * np.mean(is_correct) if is_correct else None, "distinct_rows": len(set(novel_rows))}


def summarize(records):
    groups = records.groupby([records["dataset"] + ", " + records["regime"], "method"], sort=False)
    percentages = groups["percent_correct"]
    text = percentages.mean().map("{:.0f}".format) + percentages.std().map(" ± {:.0f}".format)
    return format_table((text + groups["distinct_rows"].mean().map("; {:,.0f}".format)).unstack(sort=False))
