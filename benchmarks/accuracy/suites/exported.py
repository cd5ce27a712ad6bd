"""A learned policy against its exported Albumentations and torchvision pipelines, with the same model and seeds."""

from itertools import product

import pandas as pd

import augfit as af
from benchmarks.accuracy.image_data import IMAGE_SETS, load_split
from benchmarks.accuracy.paired_errors import summarize_errors
from benchmarks.accuracy.training_runs import load_or_learn_policy, measure_errors

TARGETS = "albumentations", "torchvision"


def list_cells():
    return [
        {"dataset": dataset, "method": method, "seed": seed}
        for seed, dataset, method in product(range(3), ("blood", "gtsrb"), ("policy", *TARGETS))
    ]


def run_cell(cell, context):
    image_set = IMAGE_SETS[cell["dataset"]]
    split = load_split(context.data_directory, image_set, cell["seed"])
    keywords = {"epochs": image_set.epochs, "seed": cell["seed"]}
    # The suite `images` saves the same search under this name.
    augmentation = load_or_learn_policy(context, "{dataset}-learned-{seed}".format(**cell), split, **keywords)
    if cell["method"] in TARGETS:
        namespace = {}
        exec(augmentation.export_source(cell["method"]), namespace)
        augmentation = namespace["transform"]
    return measure_errors(af.train(split.X, split.y, augmentation, device=context.device, **keywords), split)


def summarize(records: pd.DataFrame) -> str:
    return summarize_errors(
        records, ("policy", *TARGETS), {f"{target} / policy": (target, "policy") for target in TARGETS}
    )
