"""The default search against no augmentation and three uniform steps, on plain arrays without a sample rate."""

from itertools import product

import numpy as np

import augfit as af
from benchmarks.accuracy.paired_errors import summarize_errors

EPOCHS = {"ucr_GunPoint": 400, "ucr_ArrowHead": 400, "ucr_ItalyPowerDemand": 400, "fsdd": 60}
METHODS = "none", "uniform", "learned"
MAX_LABEL_COUNT = 300


def list_cells():
    return [
        {"dataset": dataset, "method": method, "seed": seed}
        for seed, dataset, method in product(range(3), EPOCHS, METHODS)
    ]


def load_split(data_directory, dataset, seed):
    """A fixed third of the test set is reserved for development, and is not scored."""
    with np.load(data_directory / f"{dataset}.npz") as archive:
        X, y, X_test, y_test = (archive[key] for key in ("x_train", "y_train", "x_test", "y_test"))
    labeled = np.random.default_rng(seed).permutation(len(X))[:MAX_LABEL_COUNT]
    is_test = np.random.default_rng(0).permutation(len(X_test)) % 3 != 0
    return X[labeled], y[labeled], X_test[is_test], y_test[is_test]


def run_cell(cell, context):
    X, y, X_test, y_test = load_split(context.data_directory, cell["dataset"], cell["seed"])
    settings = {"epochs": EPOCHS[cell["dataset"]], "seed": cell["seed"], "device": context.device}
    policy = None
    if cell["method"] == "uniform":
        policy = af.Policy.uniform(af.signal.preset(), length=3)
    elif cell["method"] == "learned":
        policy = af.learn(X, y, transforms=af.signal.preset(), **settings)
    model = af.train(X, y, policy, **settings)
    return {"error": round(100 * (1 - model.score(X_test, y_test)), 2), "chosen": policy and policy.notes.get("chosen")}


def summarize(records):
    return summarize_errors(records, METHODS)
