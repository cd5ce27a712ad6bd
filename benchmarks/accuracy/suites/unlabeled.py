"""Few labels with the rest of the training set as unlabeled items: the shares of the policy, those items and the views.

"policy longer" is the control for the extra steps of self-training. "skewed" thins the unlabeled classes down to a
twentieth, and "foreign" takes half of the unlabeled items from another data set.
"""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
from torchvision.transforms import InterpolationMode, v2

import augfit as af
from benchmarks.accuracy.image_data import IMAGE_SETS, load_split
from benchmarks.accuracy.paired_errors import summarize_errors
from benchmarks.accuracy.training_runs import load_or_learn_policy, measure_errors

LABELS_PER_CLASS = {"blood": 15, "gtsrb": 10, "mnist": 10, "cifar10": 25, "signdigits": 10, "neu": 10, "dtd10": 15}
CLASS_COUNTS = {"blood": 8, "gtsrb": 16, "neu": 6}
FOREIGN_SOURCES = {"blood": "cifar10", "gtsrb": "cifar10", "cifar10": "gtsrb"}
FEW_LABEL_SETTINGS = {"epochs": 100, "batch_size": 32}
CIFAR_4000_SETTINGS = {
    "cifar10-4000": {"epochs": 50, "batch_size": 64},
    "cifar10-4000-medium": {"epochs": 40, "batch_size": 32, "model": "medium"},
}
MAX_SELF_TRAINING_FACTOR = 8
SMALLEST_CLASS_FRACTION = 0.05


def list_cells():
    cells = []
    for methods in (("policy", "unlabeled"), ("crop", "RandAugment view", "policy longer")):
        cells += product(range(3), LABELS_PER_CLASS, methods)
    cells += product(range(3), FOREIGN_SOURCES, ("skewed", "foreign"))
    cells += product(range(3), CIFAR_4000_SETTINGS, ("unlabeled", "policy", "crop"))
    return [{"dataset": dataset, "method": method, "seed": seed} for seed, dataset, method in cells]


def create_fixmatch_view(size, flip):
    """FixMatch's strong view: crop, flip, RandAugment and an erased square."""
    flips = [v2.RandomHorizontalFlip()] if flip else []
    return v2.Compose(
        [
            v2.RandomCrop(size, padding=size // 8, padding_mode="reflect"),
            *flips,
            v2.RandAugment(interpolation=InterpolationMode.BILINEAR),
            v2.PILToTensor(),
            v2.RandomErasing(p=1, scale=(0.02, 0.25), ratio=(1, 1), value=127),
        ]
    )


def select_unlabeled(cell, context, split):
    rng = np.random.default_rng(cell["seed"])
    if cell["method"] == "skewed":
        fractions = rng.permutation(np.geomspace(1, SMALLEST_CLASS_FRACTION, split.y.max() + 1))
        return split.X_unused[rng.random(len(split.y_unused)) < fractions[split.y_unused]]
    if cell["method"] == "foreign":
        foreign = load_split(context.data_directory, IMAGE_SETS[FOREIGN_SOURCES[cell["dataset"]]], 0).X_unused
        count = min(len(split.X_unused), len(foreign))
        return np.concatenate([split.X_unused[:count], foreign[:count]])
    return split.X_unused


def run_cell(cell, context):
    name, method, seed = cell["dataset"], cell["method"], cell["seed"]
    image_set, settings = IMAGE_SETS[name.removesuffix("-medium")], CIFAR_4000_SETTINGS.get(name, FEW_LABEL_SETTINGS)
    if name in LABELS_PER_CLASS:
        image_set = replace(image_set, label_count=LABELS_PER_CLASS[name] * CLASS_COUNTS.get(name, 10))
    split = load_split(context.data_directory, image_set, seed)
    keywords = {**settings, "groups": split.groups, "seed": seed, "device": context.device}
    if method == "crop":
        policy = af.Policy.basic(flip=image_set.flip)
    else:
        policy = load_or_learn_policy(context, f"unlabeled-{name}-{seed}", split, epochs=settings["epochs"], seed=seed)
    if method == "policy longer":
        keywords["epochs"] *= 0.75 + np.clip(len(split.X_unused) / (4 * len(split.X)), 1, MAX_SELF_TRAINING_FACTOR)
    elif method not in ("crop", "policy"):
        keywords["unlabeled"] = select_unlabeled(cell, context, split)
    if method == "RandAugment view":
        keywords["strong_view"] = create_fixmatch_view(split.X.shape[1], image_set.flip)
    model = af.train(split.X, split.y, policy, **keywords)
    return measure_errors(model, split) | {"is_accepted": model.unlabeled_check and model.unlabeled_check.is_accepted}


def summarize(records: pd.DataFrame) -> str:
    removed = {
        "policy / crop": ("policy", "crop"),
        "unlabeled / policy": ("unlabeled", "policy"),
        "views": ("unlabeled + views", "unlabeled"),
        "both / policy": ("unlabeled + views", "policy"),
        "unlabeled / longer": ("unlabeled", "policy longer"),
        "/ RandAugment view": ("unlabeled + views", "RandAugment view + views"),
        "skewed / policy": ("skewed", "policy"),
        "foreign / policy": ("foreign", "policy"),
    }
    checks = records["is_accepted"].dropna()
    acceptance = f"Self-training passed its check {checks.sum():.0f} times of {len(checks)}."
    methods = [*records["method"].unique(), "unlabeled + views", "RandAugment view + views"]
    return f"{summarize_errors(records, methods, removed)}\n\n{acceptance}"
