"""The default search against crop-and-flip, TrivialAugment and RandAugment, on networks trained from scratch."""

import time
from itertools import cycle, islice, product

import numpy as np
import pandas as pd
from PIL import Image
from torchvision import transforms

import augfit as af
from benchmarks.accuracy.image_data import IMAGE_SETS, load_split
from benchmarks.accuracy.paired_errors import summarize_errors

SEEDS = range(3)
MODELS = "small", "cnn4"
BASELINES = "crop", "TrivialAugment", "RandAugment"
SEARCHES = "learned", "learned-fifth", "learned-polluted"


def list_cells():
    return [
        {"dataset": dataset, "method": method, "seed": seed}
        for seed, dataset, method in product(SEEDS, IMAGE_SETS, (*BASELINES, *SEARCHES))
    ]


def create_baseline(method, flip):
    crop = af.Policy.basic(flip=flip)
    if method == "crop":
        return crop
    transform_class = transforms.TrivialAugmentWide if method == "TrivialAugment" else transforms.RandAugment
    augment = transform_class(interpolation=transforms.InterpolationMode.BILINEAR)
    step = af.transform(lambda image: np.array(augment(Image.fromarray(image))), name=method)
    return crop.then(af.Policy.uniform([step], length=1))


def create_destructive_transforms(count):
    """Return transforms that leave no class recognizable: constant images, noise and shuffled pixels."""

    def fill_image(image, rng):
        return np.full_like(image, rng.integers(256))

    def replace_with_noise(image, rng):
        return rng.integers(256, size=image.shape, dtype=np.uint8)

    def shuffle_pixels(image, rng):
        return rng.permutation(image.reshape(-1, *image.shape[2:])).reshape(image.shape)

    functions = islice(cycle([fill_image, replace_with_noise, shuffle_pixels]), count)
    return [af.transform(function, name=f"destructive {index}") for index, function in enumerate(functions)]


def learn_policy(method, split, settings):
    """Return the policy, and what its search cost."""
    keywords = {}
    if method == "learned-polluted":
        transforms = af.image.preset()
        keywords["transforms"] = [*transforms, *create_destructive_transforms(len(transforms) // 3)]
    if method == "learned-fifth":
        af.train(split.X, split.y, af.Policy.basic(), **settings | {"epochs": 1})  # Imports stay out of the timing.
        start = time.monotonic()
        af.train(split.X, split.y, af.Policy.basic(), **settings | {"epochs": settings["epochs"] / 10})
        keywords["seconds"] = 10 * (time.monotonic() - start)  # One training of `small`.
    start = time.process_time()
    policy = af.learn(split.X, split.y, groups=split.groups, **settings, **keywords)
    return policy, {"search_seconds": round(time.process_time() - start, 1), "chosen": policy.notes["chosen"]}


def run_cell(cell, context):
    image_set = IMAGE_SETS[cell["dataset"]]
    split = load_split(context.data_directory, image_set, cell["seed"])
    settings = {"epochs": image_set.epochs, "seed": cell["seed"], "device": context.device}
    if cell["method"] in BASELINES:
        policy, record = create_baseline(cell["method"], image_set.flip), {}
    else:
        policy, record = learn_policy(cell["method"], split, settings)
        policy.save(context.cache_directory / "{dataset}-{method}-{seed}.json".format(**cell))
    for model in MODELS:
        start = time.process_time()
        classifier = af.train(split.X, split.y, policy, model=model, **settings)
        record[f"{model}_seconds"] = round(time.process_time() - start, 1)
        record[f"{model}_error"] = round(100 * (1 - classifier.score(split.X_test, split.y_test)), 2)
    return record


def summarize(records: pd.DataFrame) -> str:
    comparisons = {
        "learned / best baseline": ("learned", *BASELINES),
        "learned / TrivialAugment": ("learned", "TrivialAugment"),
        "fifth / TrivialAugment": ("learned-fifth", "TrivialAugment"),
    }
    tables = {
        model: summarize_errors(records.assign(error=records[f"{model}_error"]), (*BASELINES, *SEARCHES), comparisons)
        for model in MODELS
    }
    return "\n\n".join(f"{model}\n\n{table}" for model, table in tables.items())
