"""Tasks other than classification: Dice on BUSI, and harmful transforms on synthetic tasks with a known answer."""

from itertools import product

import numpy as np
from sklearn.metrics import f1_score

import augfit as af

SEEDS = [0, 1, 2]
SEGMENTATION_METHODS = ["none", "crop and flip", "recipe", "learned"]
MASK_COUNT = 100
SEGMENTATION_EPOCHS = 150
SYNTHETIC_ITEM_COUNT = 400
SYNTHETIC_SIDE = 24
SYNTHETIC_DATASETS = ["position", "brightness", "multilabel"]


def list_cells():
    synthetic_cells = product(SYNTHETIC_DATASETS, ["learned"], SEEDS)
    segmentation_cells = (("busi", method, seed) for seed, method in product(SEEDS, SEGMENTATION_METHODS))
    return [
        {"dataset": dataset, "method": method, "seed": seed}
        for dataset, method, seed in (*synthetic_cells, *segmentation_cells)
    ]


def run_cell(cell, context):
    if cell["dataset"] == "busi":
        return measure_segmentation(context.data_directory / "busi.npz", cell["method"], cell["seed"], context.device)
    return measure_harmful_fraction(cell["dataset"], cell["seed"], context.device)


def measure_segmentation(path, method, seed, device):
    """Train on MASK_COUNT images outside fold `seed`, and test on that fold. No group spans two folds."""
    with np.load(path) as archive:
        images, masks, groups, folds = (archive[name] for name in ("x", "mask", "group", "fold"))
    train = np.random.default_rng(seed).choice(np.flatnonzero(folds != seed), MASK_COUNT, replace=False)
    test = np.flatnonzero(folds == seed)
    settings = {"task": "segmentation", "epochs": SEGMENTATION_EPOCHS, "seed": seed, "device": device}
    if method == "learned":
        policy = af.learn(images[train], masks[train], groups=groups[train], **settings)
    else:
        policy = {"none": None, "crop and flip": af.Policy.basic(flip=True), "recipe": create_recipe()}[method]
    predictions = af.train(images[train], masks[train], policy, **settings).predict(images[test])
    dice = round(f1_score(masks[test].ravel() > 0, np.ravel(predictions) > 0), 4)
    return {"dice": dice, "chosen": policy.notes["chosen"] if method == "learned" else None}


def create_recipe():
    """Return a usual recipe for medical images: a shift and a flip, a random affine map, and intensity changes."""
    transforms = [
        af.image.Rotate((-20, 20)),
        af.image.Zoom((0.8, 1.25)),
        af.image.Shear((-0.1, 0.1)),
        af.image.Brightness((0.75, 1.25)),
        af.image.Contrast((0.75, 1.25)),
        af.image.Gamma((0.7, 1.5)),
    ]
    policy = af.Policy.basic(flip=True)
    for transform in transforms:
        policy = policy.then(af.Policy.uniform([transform], length=1))
    return policy


def measure_harmful_fraction(dataset, seed, device):
    images, y, harmful_transforms, harmless_transforms = create_synthetic_task(dataset, np.random.default_rng(seed))
    policy = af.learn(images, y, transforms=harmful_transforms + harmless_transforms, seed=seed, device=device)
    frequencies = policy.frequencies()
    return {
        "harmful_fraction": round(sum(frequencies.get(transform.name, 0) for transform in harmful_transforms), 4),
        "step_count": round(sum(policy.steps_by_transform().values()), 2),
    }


def create_synthetic_task(dataset, rng):
    """Return noisy images of one disk, their targets, the transforms that change those, and some that do not."""
    center_xs, center_ys = rng.uniform(0.2, 0.8, (2, SYNTHETIC_ITEM_COUNT))
    radii = rng.uniform(0.08, 0.18, SYNTHETIC_ITEM_COUNT)
    intensities = rng.uniform(0.3, 0.7, SYNTHETIC_ITEM_COUNT)
    ys, xs = (np.indices((SYNTHETIC_SIDE, SYNTHETIC_SIDE))[..., None] + 0.5) / SYNTHETIC_SIDE
    disks = (np.hypot(xs - center_xs, ys - center_ys) < radii) * intensities
    images = np.moveaxis(disks + rng.uniform(0, 0.1, disks.shape), -1, 0).astype(np.float32)

    mirrors = [af.image.FlipHorizontal(), af.image.Rotate(180)]
    brightness_changes = [af.image.Brightness(0.6), af.image.Brightness(1.5)]
    neutral_transforms = [af.image.FlipVertical(), af.image.Noise(0.02)]
    if dataset == "position":
        return images, center_xs, mirrors, brightness_changes + neutral_transforms
    if dataset == "brightness":
        return images, intensities, brightness_changes, mirrors + neutral_transforms
    labels = np.column_stack([center_xs < 0.5, radii > 0.13, np.abs(center_ys - 0.5) < 0.15])
    return images, labels, mirrors, brightness_changes + neutral_transforms


def summarize(records):
    sections = []
    segmentation = records[records["dataset"] == "busi"]
    if len(segmentation):
        dice = segmentation.pivot_table("dice", "seed", "method") * 100
        lines = ["| Policy | Dice | Against none, paired | Seeds |", "|---|---|---|---|"]
        for method in (method for method in SEGMENTATION_METHODS if method in dice):
            gain = format_mean(dice[method] - dice["none"]) if "none" in dice and method != "none" else ""
            lines.append(f"| {method} | {format_mean(dice[method])} | {gain} | {dice[method].count()} |")
        sections.append(f"### BUSI, {MASK_COUNT} masks\n\n" + "\n".join(lines))
    synthetic = records[records["dataset"] != "busi"]
    if len(synthetic):
        lines = ["| Target | Harmful steps, % (worst seed) | Steps an item | Seeds |", "|---|---|---|---|"]
        for dataset, part in synthetic.groupby("dataset", sort=False):
            worst_percentage = 100 * part["harmful_fraction"].max()
            lines.append(f"| {dataset} | {worst_percentage:.1f} | {format_mean(part['step_count'])} | {len(part)} |")
        sections.append("### Synthetic tasks\n\n" + "\n".join(lines))
    return "\n\n".join(sections)


def format_mean(values):
    """Return the mean with the standard deviation over seeds."""
    return f"{values.mean():.1f} ± {values.std():.1f}"
