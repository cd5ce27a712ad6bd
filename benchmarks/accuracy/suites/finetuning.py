"""Fine-tuning a pretrained network: the learned policy against the usual recipe, with the same steps and seeds.

The environment variable AUGFIT_BENCHMARK_MODEL names another model, or a local directory with the same weights.
"""

import os
from dataclasses import replace
from itertools import product

import pandas as pd
from torchvision.transforms import InterpolationMode, v2

import augfit as af
from benchmarks.accuracy.image_data import IMAGE_SETS, load_split
from benchmarks.accuracy.paired_errors import summarize_errors
from benchmarks.accuracy.training_runs import load_or_learn_policy, measure_errors

MODEL = os.environ.get("AUGFIT_BENCHMARK_MODEL", "timm/mobilenetv3_small_100.lamb_in1k")
SIZE = 96
EPOCHS = 30
LABEL_COUNT = 200
DATASETS = "blood", "gtsrb", "cifar10", "flowers", "dtd10", "mnist"
METHODS = "usual recipe", "learned", "crop"


def list_cells():
    return [
        {"dataset": dataset, "method": method, "seed": seed}
        for seed, dataset, method in product(range(3), DATASETS, METHODS)
    ]


def create_usual_recipe(flip):
    """Random resized crop, a flip where the domain allows one, and TrivialAugment.

    The crop keeps at least half of the area. torchvision's default of 8% is meant for ImageNet-sized photos.
    """
    flips = [v2.RandomHorizontalFlip()] if flip else []
    trivial_augment = v2.TrivialAugmentWide(interpolation=InterpolationMode.BILINEAR)
    return v2.Compose([v2.RandomResizedCrop(SIZE, scale=(0.5, 1)), *flips, trivial_augment])


def run_cell(cell, context):
    image_set = IMAGE_SETS[cell["dataset"]]
    if image_set.label_count is not None:
        image_set = replace(image_set, label_count=LABEL_COUNT)
    split = load_split(context.data_directory, image_set, cell["seed"], SIZE)
    keywords = {"model": MODEL, "size": SIZE, "epochs": EPOCHS, "seed": cell["seed"]}
    match cell["method"]:
        case "learned":
            policy = load_or_learn_policy(context, "finetuning-{dataset}-{seed}".format(**cell), split, **keywords)
        case "usual recipe":
            policy = create_usual_recipe(image_set.flip)
        case _:
            policy = af.Policy.basic(flip=image_set.flip)
    return measure_errors(af.train(split.X, split.y, policy, device=context.device, **keywords), split)


def summarize(records: pd.DataFrame) -> str:
    removed = {
        "learned / usual recipe": ("learned", "usual recipe"),
        "learned / crop": ("learned", "crop"),
        "views": ("learned + views", "learned"),
    }
    return summarize_errors(records, (*METHODS, "learned + views"), removed)
