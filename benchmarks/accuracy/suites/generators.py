"""TANDA's generators: the toy problems of appendix B.1, and destructive transforms (figure 5a)."""

from itertools import product

import numpy as np
import pandas as pd

import augfit as af
from benchmarks.accuracy.image_data import IMAGE_SETS, load_split

GENERATORS = "mean-field", "lstm"
TOY_PROBLEMS = "good-and-bad", "lossy"
PRESET_NAMES = {"mnist": "mnist", "cifar10": "cifar"}
DESTRUCTIVE_TRANSFORMS = [
    *map(af.image.Rotate, (90, 180)),
    af.image.FlipVertical(),
    *map(af.image.Zoom, (0.3, 3)),
    af.image.ShiftX(0.6),
    af.image.Invert(),
    af.image.Brightness(0.05),
]


def list_cells():
    cases = [*product(TOY_PROBLEMS, ("uniform", *GENERATORS)), *product(PRESET_NAMES, GENERATORS)]
    return [{"dataset": dataset, "method": method, "seed": seed} for seed in range(3) for dataset, method in cases]


def is_in_unit_ball(point):
    return float(point @ point < 1)


def measure_toy_problem(is_lossy, method, seed):
    """Return the percentage of augmented points that stay in the unit ball."""
    rng = np.random.default_rng(seed)
    points = rng.uniform(-1, 1, (3000, 2))
    points = points[np.hypot(*points.T) < 1]
    lengths = rng.normal(0.3, 0.03, 10) if is_lossy else np.append(rng.normal(0.05, 0.01, 5), rng.normal(1.5, 0.1, 5))
    angles = rng.uniform(0, 2 * np.pi, 10)
    decay = 5 if is_lossy else 0

    def create_shift(vector):
        return lambda point: point + vector * np.exp(-decay * max(0, np.hypot(*point) - 1))

    vectors = lengths[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    transforms = [af.transform(create_shift(vector), name=str(index)) for index, vector in enumerate(vectors)]
    policy = af.Policy.uniform(transforms)
    if method != "uniform":
        settings = {"method": method, "discriminator": is_in_unit_ball, "items": 12, "seed": seed}
        policy = af.learn(points[1000:], transforms=transforms, **settings)
    return 100 * np.mean(list(map(is_in_unit_ball, policy.apply_batch(points[:1000], seed=0))))


def measure_destructive_steps(dataset, method, seed, context):
    """Return the percentage of steps that go to destructive transforms."""
    X = load_split(context.data_directory, IMAGE_SETS[dataset], seed).X_unused
    transforms = [*af.image.preset(PRESET_NAMES[dataset]), *DESTRUCTIVE_TRANSFORMS]
    frequencies = af.learn(X, transforms=transforms, method=method, seed=seed, device=context.device).frequencies()
    return 100 * sum(frequencies[transform.name] for transform in DESTRUCTIVE_TRANSFORMS)


def run_cell(cell, context):
    dataset, method, seed = cell["dataset"], cell["method"], cell["seed"]
    if dataset in TOY_PROBLEMS:
        return {"percent": round(measure_toy_problem(dataset == "lossy", method, seed), 2)}
    return {"percent": round(measure_destructive_steps(dataset, method, seed, context), 2)}


def summarize(records: pd.DataFrame) -> str:
    table = records.groupby(["dataset", "method"], sort=False)["percent"].agg(["mean", "std", "count"])
    return f"Points in the ball (toy problems), or destructive steps (images), in percent\n\n{table.round(2)}"
