"""The time that users wait for a search, and the part of a training step that is not the network's."""

import functools
import time

import numpy as np
import torch
from torch.nn import functional as F

import augfit as af
from augfit.models.runtime import enable_autocast
from benchmarks.accuracy.image_data import IMAGE_SETS, load_split
from benchmarks.speed.policies import create_learned_style_policy
from benchmarks.speed.timing import Context, Job, Table

_STEP_COUNT = 48
_BATCH_SIZE = 64


def measure_search(context: Context) -> Table:
    """Seconds for the default search and for one training of `small`, on CIFAR-10 with 500 labels."""
    image_set = IMAGE_SETS["cifar10"]
    split = load_split(context.data_directory, image_set, 0)
    keywords = {"epochs": context.epoch_factor * image_set.epochs, "device": context.device}
    policy = create_learned_style_policy()
    af.train(split.X, split.y, policy, epochs=1, device=context.device)  # Initializes the device.
    seconds = {}
    for name, function in ("search", af.learn), ("training", functools.partial(af.train, policy=policy)):
        start = time.perf_counter()
        function(split.X, split.y, **keywords)
        seconds[name] = time.perf_counter() - start
    return {"500 labels": seconds | {"ratio": seconds["search"] / seconds["training"]}}


def measure_steps(context: Context) -> Table:
    """Milliseconds for a step of `af.train` on 64 images of 32 px, and for its forward and backward pass alone."""
    split = load_split(context.data_directory, IMAGE_SETS["cifar10"], 0)
    inputs = torch.from_numpy(split.X[:_BATCH_SIZE] / np.float32(255)).permute(0, 3, 1, 2)
    targets = torch.from_numpy(split.y[:_BATCH_SIZE]).long()

    def run_passes(module: torch.nn.Module) -> None:
        for _ in range(_STEP_COUNT):
            module.zero_grad()
            with enable_autocast(inputs.device):
                outputs = module(inputs)
            F.cross_entropy(outputs.float(), targets).backward()

    rows = {}
    for model in "probe", "small":
        keywords = {"model": model, "epochs": _STEP_COUNT * _BATCH_SIZE / len(split.X), "device": "cpu"}
        train = functools.partial(af.train, split.X, split.y, create_learned_style_policy(), **keywords)
        jobs = {"step": train, "passes": functools.partial(run_passes, train().module.train())}
        rates = context.measure_rates({name: Job(run, _STEP_COUNT) for name, run in jobs.items()})
        row = {name: 1000 / rate for name, rate in rates.items()}
        rows[model] = row | {"overhead (%)": 100 * (1 - row["passes"] / row["step"])}
    return rows
