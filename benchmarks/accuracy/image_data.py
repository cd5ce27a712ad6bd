"""The image sets of the accuracy suites. A seed selects the labeled items as well as the initial weights."""

import functools
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.model_selection import StratifiedGroupKFold

FOLD_COUNT = 3
MAX_TEST_ITEMS = 5000


@dataclass(frozen=True)
class ImageSet:
    source: str
    label_count: int | None
    """None for a set without a test split: two folds of three are labeled, and the third is the test set."""
    epochs: int
    flip: bool
    """Whether the baselines mirror."""
    is_reserved: bool = False
    """Whether the set is left out of design decisions."""


IMAGE_SETS = {
    "blood": ImageSet("blood", 400, 200, flip=True),
    "gtsrb": ImageSet("gtsrb", 480, 200, flip=False),
    "mnist": ImageSet("mnist", 300, 200, flip=False),
    "cifar10": ImageSet("cifar10", 500, 200, flip=True),
    "busi": ImageSet("busi", None, 100, flip=True),
    "flowers": ImageSet("flowers", None, 200, flip=True),
    "signdigits": ImageSet("signdigits", 100, 400, flip=False, is_reserved=True),
    "neu": ImageSet("neu", 102, 400, flip=True, is_reserved=True),
    "dtd10": ImageSet("dtd10", 300, 200, flip=True, is_reserved=True),
    "cifar10-4000": ImageSet("cifar10", 4000, 50, flip=True),
}


@dataclass(frozen=True)
class ImageSplit:
    X: np.ndarray
    y: np.ndarray
    groups: np.ndarray | None
    X_test: np.ndarray
    y_test: np.ndarray
    X_unused: np.ndarray
    """The rest of the training set, which serves as validation or unlabeled items."""
    y_unused: np.ndarray


def load_split(data_directory: Path, image_set: ImageSet, seed: int, size: int = 32) -> ImageSplit:
    """Return the split for `seed`, with every image reduced to at most `size` pixels a side."""
    arrays = _load_arrays(data_directory, image_set.source, size)
    if image_set.label_count is None:
        X, y, groups = arrays["x"], arrays["y"], arrays["group"]
        splitter = StratifiedGroupKFold(FOLD_COUNT, shuffle=True, random_state=seed // FOLD_COUNT)
        train, test = list(splitter.split(X, y, groups))[seed % FOLD_COUNT]
        return ImageSplit(X[train], y[train], groups[train], X[test], y[test], X[:0], y[:0])
    X, y, groups = arrays["x_train"], arrays["y_train"], arrays.get("groups_train")
    classes = np.unique(y)
    order = np.random.default_rng(seed).permutation(len(y))
    count_per_class = image_set.label_count // len(classes)
    labeled = np.concatenate([order[y[order] == label][:count_per_class] for label in classes])
    unused = order[~np.isin(order, labeled)]
    X_test, y_test = arrays["x_test"][:MAX_TEST_ITEMS], arrays["y_test"][:MAX_TEST_ITEMS]
    labeled_groups = None if groups is None else groups[labeled]
    return ImageSplit(X[labeled], y[labeled], labeled_groups, X_test, y_test, X[unused], y[unused])


@functools.cache
def _load_arrays(data_directory: Path, source: str, size: int) -> dict[str, np.ndarray]:
    if (data_directory / source).is_dir():
        paths = sorted((data_directory / source).glob("*/*.jpg"))
        images = np.stack([_resize_image(Image.open(path).convert("RGB"), size) for path in paths])
        labels = np.unique([path.parent.name for path in paths], return_inverse=True)[1]
        return {"x": images, "y": labels, "group": np.arange(len(paths))}
    with np.load(data_directory / f"{source}.npz") as archive:
        arrays = {key: archive[key] for key in archive if key.split("_")[0] in ("x", "y", "group", "groups")}
    for key in arrays.keys() & {"x", "x_train", "x_test"}:
        if arrays[key].shape[1] > size:
            arrays[key] = np.stack([_resize_image(Image.fromarray(image), size) for image in arrays[key]])
    return arrays


def _resize_image(image: Image.Image, size: int) -> np.ndarray:
    return np.asarray(image.resize((size, size), Image.Resampling.BOX))
