"""Test-time augmentation: averages a model's outputs over a policy's invariances and small shifts."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice, product

import numpy as np
from numpy.typing import NDArray

from augfit.core.modality import Modality
from augfit.core.policy import Policy
from augfit.core.transform import FunctionTransform, Transform
from augfit.core.types import Items
from augfit.image.transforms.geometry import FlipHorizontal, FlipVertical, Rotate
from augfit.signal.transforms import Shift

type Array = NDArray[np.float32]

# A model learns an invariance only if a good part of its training items show it. Drawn uniformly, each of the eight
# symmetries of a square has a probability of 0.125.
_MIN_INVARIANCE_PROBABILITY = 0.1
_SHIFT_FRACTION = 1 / 32  # Of the shorter side: a quarter of the range of the customary pad-and-crop.
_SIGNAL_SHIFT_FRACTIONS = (0.01, 0.02, 0.03, 0.04)  # Of the length; about as small as the shifts of images.
_SHIFT_DIRECTIONS = ((0, 0), (1, 1), (-1, -1), (1, -1), (-1, 1), (0, 1), (0, -1), (1, 0), (-1, 0))


@dataclass(frozen=True)
class _Symmetry:
    """A symmetry of the square: an optional horizontal mirror, then quarter turns."""

    is_mirrored: bool = False
    turn_count: int = 0

    def then(self, other: _Symmetry) -> _Symmetry:
        # A mirror reverses the direction of the turns before it.
        turn_count = other.turn_count + (-self.turn_count if other.is_mirrored else self.turn_count)
        return _Symmetry(self.is_mirrored != other.is_mirrored, turn_count % 4)

    def apply(self, images: Array) -> Array:
        return np.rot90(images[..., ::-1] if self.is_mirrored else images, self.turn_count, (2, 3))

    def invert(self) -> _Symmetry:
        return self if self.is_mirrored else _Symmetry(False, -self.turn_count % 4)


_SYMMETRIES = {
    FlipHorizontal().name: _Symmetry(True, 0),
    FlipVertical().name: _Symmetry(True, 2),
    Rotate(90).name: _Symmetry(False, 1),
    Rotate(180).name: _Symmetry(False, 2),
    Rotate(-90).name: _Symmetry(False, 3),
}


def find_invariances(policy: Policy | None) -> Policy | None:
    """Return a policy of the built-in transforms of `policy` that preserve the label of every class, or None.

    They are those that its search found, and the mirrors and quarter turns that it draws often for every class.
    """
    if policy is None:
        return None
    probabilities = [policy.get_probabilities(label) for label in policy.sampler.get_classes() or [None]]
    found_names = policy.provenance.details.get("invariances", ())
    transforms = []
    for transform in policy.transforms:
        probability = min(by_name[transform.name] for by_name in probabilities)
        is_found = transform.name in found_names and probability > 0
        is_frequent_symmetry = transform.name in _SYMMETRIES and probability >= _MIN_INVARIANCE_PROBABILITY
        if (is_found or is_frequent_symmetry) and not isinstance(transform, FunctionTransform):
            transforms.append(transform)
    return Policy.uniform(transforms, length=1) if transforms else None


def average_image_views(
    predict: Callable[[Array], Array], images: Array, invariances: Policy | None, view_count: int
) -> Array:
    """Return the mean of `predict` over views of encoded `images` (N, C, H, W). Masks are mapped back first."""
    height, width = images.shape[2:]
    symmetries = _generate_group(() if invariances is None else invariances.names)
    if height != width:
        symmetries = [symmetry for symmetry in symmetries if symmetry.turn_count % 2 == 0]
    distance = max(1, round(_SHIFT_FRACTION * min(height, width)))
    shifts = [(distance * rows, distance * columns) for rows, columns in _SHIFT_DIRECTIONS]
    view_outputs = []
    for (rows, columns), symmetry in islice(product(shifts, symmetries), view_count):
        outputs = predict(symmetry.apply(_shift_images(images, rows, columns)).copy())
        if outputs.ndim == images.ndim:
            outputs = _shift_images(symmetry.invert().apply(outputs), -rows, -columns)
        view_outputs.append(outputs)
    mean: Array = np.mean(view_outputs, axis=0)
    return mean


def create_item_views(
    modality: Modality, invariances: Policy | None, view_count: int
) -> list[Callable[[Items], Items]]:
    """Return up to `view_count` functions on items that are not images. The first is the identity."""
    transforms = list(invariances.transforms) if invariances else []
    if modality.name == "signal":
        transforms += [Shift(sign * fraction) for fraction in _SIGNAL_SHIFT_FRACTIONS for sign in (1, -1)]

    def create_view(transform: Transform) -> Callable[[Items], Items]:
        policy = Policy.uniform([transform], length=1, **modality.keywords)
        # Every item has the same key, so that its prediction does not depend on its index in the batch.
        return lambda X: policy.apply_batch(X, seed=0, indices=np.zeros(len(X), int))

    return [lambda X: X, *map(create_view, transforms[: view_count - 1])]


def _generate_group(names: Iterable[str]) -> list[_Symmetry]:
    """Return every composition of the named symmetries, the identity first."""
    generators = [_SYMMETRIES[name] for name in names if name in _SYMMETRIES]
    group = [_Symmetry()]
    for symmetry in group:  # The list grows until it is closed under the generators.
        for generator in generators:
            if (composition := symmetry.then(generator)) not in group:
                group.append(composition)
    return group


def _shift_images(images: Array, rows: int, columns: int) -> Array:
    """Return `images` shifted by whole pixels, with replicated borders."""
    if rows == columns == 0:
        return images
    row_indices = (np.arange(images.shape[2]) - rows).clip(0, images.shape[2] - 1)
    column_indices = (np.arange(images.shape[3]) - columns).clip(0, images.shape[3] - 1)
    return images[:, :, row_indices[:, None], column_indices]
