"""Fine-tuning a sentence encoder on a few labels: the contributions of augmentation and of unlabeled text."""

import csv
from itertools import product

import pandas as pd

import augfit as af
from benchmarks.accuracy.paired_errors import summarize_errors

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
DATASETS = "trec6", "sst2"
METHODS = "fine-tuning", "augmentation", "unlabeled", "both"
LABELS_PER_CLASS = 16
SUPERVISED_STEP_COUNT = 24
STEP_FACTOR = 3.75
"""With unlabeled text, `af.train` takes this many times the supervised steps. The other methods get as many."""
MAX_TOKEN_COUNT = 32
BATCH_SIZE = 16


def list_cells():
    return [
        {"dataset": dataset, "method": method, "seed": seed}
        for seed, dataset, method in product(range(3), DATASETS, METHODS)
    ]


def load_split(data_directory, dataset, seed, part="test"):
    """Return labeled, unlabeled and test frames. Training texts that occur in the test part are left out."""
    train, test = (
        pd.read_csv(data_directory / dataset / f"{name}.tsv", sep="\t", quoting=csv.QUOTE_NONE)
        for name in ("train", part)
    )
    train = train[~train["text"].isin(test["text"])].drop_duplicates("text")
    labeled = train.groupby("label").sample(LABELS_PER_CLASS, random_state=seed)
    return labeled, train.drop(labeled.index), test


def run_cell(cell, context):
    labeled, unlabeled, test = load_split(context.data_directory, cell["dataset"], cell["seed"])
    X, y = labeled["text"].tolist(), labeled["label"].tolist()
    uses_unlabeled = cell["method"] in ("unlabeled", "both")
    step_count = SUPERVISED_STEP_COUNT if uses_unlabeled else SUPERVISED_STEP_COUNT * STEP_FACTOR
    policy = None
    if cell["method"] in ("augmentation", "both"):
        policy = af.Policy.uniform([af.text.DeleteRare(0.5)], length=1).fitted_to(X)
    model = af.train(
        X,
        y,
        policy,
        model=MODEL,
        unlabeled=unlabeled["text"].tolist() if uses_unlabeled else None,
        size=MAX_TOKEN_COUNT,
        epochs=step_count * BATCH_SIZE / len(X),
        batch_size=BATCH_SIZE,
        seed=cell["seed"],
        device=context.device,
    )
    return {"error": round(100 * (1 - model.score(test["text"].tolist(), test["label"].tolist())), 2)}


def summarize(records):
    return summarize_errors(records, METHODS)
