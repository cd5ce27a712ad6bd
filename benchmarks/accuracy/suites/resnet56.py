"""TANDA's CIFAR-10 column: ResNet-56 with 4,000 labels. It needs a GPU.

Ratner et al. (2017) report accuracies of 66.0 (none), 73.1 (basic), 77.5 (uniform) and 81.5 (LSTM).
"""

import math
from dataclasses import replace
from itertools import product

import pandas as pd

import augfit as af
from benchmarks.accuracy.image_data import IMAGE_SETS, load_split
from benchmarks.accuracy.paired_errors import summarize_errors
from benchmarks.accuracy.training_runs import load_or_learn_policy, measure_errors

EPOCHS = 200
GENERATOR_STEP_COUNT = 250
METHODS = "auto", "lstm", "uniform", "basic", "none"


def list_cells():
    return [{"dataset": "cifar10-4000", "method": method, "seed": seed} for seed, method in product(range(3), METHODS)]


def create_policy(cell, context, split, epochs):
    cache_name, transforms = "resnet56-{method}-{seed}".format(**cell), af.image.preset("cifar")
    match cell["method"]:
        case "auto":
            return load_or_learn_policy(context, cache_name, split, epochs=epochs, seed=cell["seed"])
        case "lstm":
            keywords = {"method": "lstm", "transforms": transforms, "unlabeled": split.X_unused, "seed": cell["seed"]}
            step_count = math.ceil(context.epoch_factor * GENERATOR_STEP_COUNT)
            return load_or_learn_policy(context, cache_name, split, steps=step_count, **keywords)
        case "uniform":
            return af.Policy.uniform(transforms, length=10)
    return None


def run_cell(cell, context):
    split = load_split(context.data_directory, IMAGE_SETS[cell["dataset"]], cell["seed"])
    epochs = context.epoch_factor * EPOCHS
    keywords = {"model": "resnet56", "epochs": epochs, "batch_size": 128, "optimizer": "sgd", "seed": cell["seed"]}
    policy = create_policy(cell, context, split, epochs)
    model = af.train(split.X, split.y, policy, pad_and_crop=cell["method"] != "none", device=context.device, **keywords)
    test_count = math.ceil(min(1, 10 * context.epoch_factor) * len(split.y_test))
    return measure_errors(model, replace(split, X_test=split.X_test[:test_count], y_test=split.y_test[:test_count]))


def summarize(records: pd.DataFrame) -> str:
    return summarize_errors(
        records, METHODS, {f"{method} / basic": (method, "basic") for method in ("auto", "lstm", "uniform")}
    )
