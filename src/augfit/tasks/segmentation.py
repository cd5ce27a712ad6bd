"""Semantic segmentation.

A mask travels inside its `Annotated` item, so that transforms move it. The encoded target of an item is only the index
of its largest foreground class, which stratifies folds; `get_batch_targets` returns the masks.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from augfit.core.types import FloatArray, IndexArray, Item, Items
from augfit.tasks.arrays import to_array
from augfit.tasks.base import Targets, Task, UserTargets
from augfit.tasks.metric import Metric, MetricSpec
from augfit.utils.errors import AugfitError

if TYPE_CHECKING:
    from torch import Tensor

IGNORE_INDEX = -100
"""The encoded target of a pixel that is neither trained on nor scored. It is torch's default."""
VOID_VALUE = 255
"""Pascal VOC's and Cityscapes' value for unlabeled pixels."""
MAX_CLASS_COUNT = 200
"""ADE20K has 150 classes. More distinct values than this come from interpolation or lossy compression."""
DICE_SMOOTHING = 0.002
"""Added to both terms of the soft Dice score, as a fraction of the pixels, so that an empty mask can score 1."""
SCORE_SHARPNESS = 3
"""Multiplies logits before the soft Dice score, so that only uncertain pixels get partial credit."""
CONSTANT_MASK_THRESHOLDS = (0.1, 0.2, 0.3, 0.5, 1.0)
"""The best constant prediction is searched among the masks of pixels that are foreground more often than these."""
MIN_STRATUM_SIZE = 5
"""Smaller strata are merged, since they cannot reach every fold."""


@dataclass(frozen=True, eq=False)
class SegmentationTask(Task):
    name = "segmentation"
    default_metric = "dice"
    annotation_field = "mask"
    default_size = 64
    has_spatial_outputs = True

    mask_values: NDArray[Any]
    """The sorted value of each class. The first is the background. Pixels with any other value are ignored."""

    @classmethod
    def matches_targets(cls, y: UserTargets) -> bool:
        first_mask = next(iter(y), None)
        if first_mask is None or hasattr(y, "columns"):
            return False
        shape = _squeeze_channels(to_array(first_mask)).shape
        return len(shape) == 2

    @classmethod
    def encode_targets(cls, y: UserTargets) -> tuple[Self, Targets]:
        histograms = [
            np.unique(read_mask(mask, f"The mask of item {index}"), return_counts=True) for index, mask in enumerate(y)
        ]
        task = cls(_select_class_values(np.unique(np.concatenate([values for values, _ in histograms]))))
        largest_classes = np.zeros(len(histograms), np.intp)
        for index, (values, counts) in enumerate(histograms):
            class_indices = task._encode_values(values)
            if (class_indices > 0).any():
                largest_classes[index] = class_indices[np.where(class_indices > 0, counts, 0).argmax()]
        return task, largest_classes

    @classmethod
    def from_json(cls, state: dict[str, Any]) -> Self:
        return cls(np.array(state["classes"]))

    def to_json(self) -> dict[str, Any]:
        return {"name": self.name, "classes": self.mask_values.tolist()}

    @property
    def output_count(self) -> int:
        return len(self.mask_values)

    @property
    def classes(self) -> NDArray[Any]:
        return self.mask_values

    def get_strata(self, targets: Targets) -> IndexArray:
        counts = np.bincount(targets)
        return np.where(counts[targets] < MIN_STRATUM_SIZE, counts.argmax(), targets)

    def decode_targets(self, targets: Targets) -> None:
        return None

    def get_batch_targets(self, items: Items, targets: Targets, output_shape: Sequence[int]) -> Targets:
        """Return the class index of each pixel, with shape (items, height, width), or IGNORE_INDEX."""
        if any(getattr(item, "mask", None) is None for item in items):
            raise AugfitError("Segmentation needs a mask for every item, but an augmentation returned none.")
        height, width = output_shape[-2:]
        masks = [resize_mask(read_mask(item.mask, "A mask"), height, width) for item in items]
        return self._encode_values(np.stack(masks))

    def compute_loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Return cross-entropy plus the batch's soft Dice loss, as nnU-Net does (Isensee et al. 2021)."""
        import torch
        from torch.nn import functional

        is_labeled = targets != IGNORE_INDEX
        cross_entropy = functional.cross_entropy(outputs, targets, reduction="sum") / is_labeled.sum().clamp(min=1)
        probabilities = (outputs.softmax(1) * is_labeled[:, None])[:, 1:]
        foreground_indices = torch.arange(1, self.output_count, device=targets.device)
        indicators = targets[:, None] == foreground_indices[:, None, None]
        axes = (0, 2, 3)
        intersections = (probabilities * indicators).sum(axes)
        dice = (2 * intersections + 1) / (probabilities.sum(axes) + indicators.sum(axes) + 1)
        loss: Tensor = cross_entropy + 1 - dice.mean()
        return loss

    def score_components(self, outputs: FloatArray, targets: Targets) -> FloatArray:
        scores = np.empty((len(targets), 1))
        for index, (logits, mask) in enumerate(zip(outputs, targets, strict=True)):
            probabilities = softmax(SCORE_SHARPNESS * logits, axis=0)
            own_probabilities = np.take_along_axis(probabilities, mask.clip(min=0)[None], axis=0)[0]
            scores[index] = _compute_soft_dice(own_probabilities, 1 - probabilities[0], mask)
        return scores

    def get_chance_scores(self, targets: Targets) -> FloatArray:
        frequencies = np.array([(targets == index).mean(axis=0) for index in range(1, self.output_count)])
        candidate_scores = []
        for threshold in CONSTANT_MASK_THRESHOLDS:
            prediction = np.where(frequencies.max(axis=0) > threshold, frequencies.argmax(axis=0) + 1, 0)
            candidate_scores.append([_compute_soft_dice(prediction == mask, prediction > 0, mask) for mask in targets])
        return np.array(max(candidate_scores, key=sum))

    def decode_outputs(self, outputs: FloatArray) -> NDArray[Any]:
        masks: NDArray[Any] = self.mask_values[outputs.argmax(axis=1)]
        return masks

    def compute_probabilities(self, outputs: FloatArray) -> FloatArray:
        probabilities: FloatArray = softmax(outputs, axis=1)
        return probabilities

    def create_metric(self, spec: MetricSpec) -> Metric:
        if not isinstance(spec, str) or spec not in _METRICS:
            raise AugfitError(f"For segmentation, metric must be one of {', '.join(_METRICS)}, not {spec!r}.")
        return Metric(spec, self._count_overlaps, _METRICS[spec], low=0, high=1, is_permutable=False)

    def _encode_values(self, values: NDArray[Any]) -> IndexArray:
        class_indices = self.mask_values.searchsorted(values).clip(max=self.output_count - 1)
        return np.where(self.mask_values[class_indices] == values, class_indices, IGNORE_INDEX)

    def _count_overlaps(self, outputs: FloatArray, targets: Targets) -> IndexArray:
        """Return each item's intersection and summed area by foreground class, with shape (items, 2, classes - 1)."""
        counts = np.empty((len(targets), 2, self.output_count), np.intp)
        for index, (logits, mask) in enumerate(zip(outputs, targets, strict=True)):
            is_labeled = mask != IGNORE_INDEX
            predicted, expected = logits.argmax(axis=0)[is_labeled], mask[is_labeled]
            counts[index, 0] = np.bincount(expected[predicted == expected], minlength=self.output_count)
            counts[index, 1] = np.bincount(np.append(predicted, expected), minlength=self.output_count)
        return counts[:, :, 1:]


def read_mask(mask: Item, name: str) -> NDArray[Any]:
    """Return `mask` (an array, tensor or PIL image) as a 2-D array of class values."""
    if mask is None:
        raise AugfitError(f"{name} is missing. Segmentation needs a mask for every item.")
    array = _squeeze_channels(to_array(mask))
    if array.ndim != 2 or array.dtype.kind not in "biuf":
        raise AugfitError(f"{name} has shape {array.shape}, but must be (height, width), with a class for each pixel.")
    return array


def resize_mask(mask: NDArray[Any], height: int, width: int) -> NDArray[Any]:
    """Return the mask value under the center of each pixel of a (height, width) grid."""
    rows = ((np.arange(height) + 0.5) * mask.shape[0] / height).astype(np.intp)
    columns = ((np.arange(width) + 0.5) * mask.shape[1] / width).astype(np.intp)
    return mask[np.ix_(rows, columns)]


def _squeeze_channels(array: NDArray[Any]) -> NDArray[Any]:
    """Drop a channel axis that only repeats the mask, as a grayscale file that is read as RGB has."""
    if array.ndim == 3 and len(array) == 1:
        return array.reshape(array.shape[1:])
    if array.ndim == 3 and array.shape[2] in (1, 3) and (array == array[..., :1]).all():
        return array[..., 0]
    return array


def _select_class_values(values: NDArray[Any]) -> NDArray[Any]:
    """Return the sorted mask `values` that are classes. Negative values are not, nor is an isolated VOID_VALUE."""
    if len(values) > MAX_CLASS_COUNT or (values.dtype.kind == "f" and (values != np.rint(values)).any()):
        raise AugfitError(
            f"The masks hold {len(values)} distinct values from {values[0]} to {values[-1]}, but must hold a whole "
            "class number for each pixel. Threshold masks that were interpolated or saved as JPEG."
        )
    values = values[values >= 0]
    if len(values) > 2 and values[-1] == VOID_VALUE:
        # In 0, 1, 2, 255 it marks unlabeled pixels. In 0, 128, 255 it is the last of evenly spaced gray levels.
        gaps = np.diff(values.astype(int))
        values = values[:-1] if gaps[-1] > 2 * gaps[:-1].max() else values
    if len(values) < 2:
        raise AugfitError(f"Segmentation needs masks with at least two classes, but they hold only {values.tolist()}.")
    return values


def _compute_soft_dice(own_probabilities: NDArray[Any], foreground_probabilities: NDArray[Any], mask: Targets) -> float:
    smoothing = DICE_SMOOTHING * mask.size
    intersection = own_probabilities[mask > 0].sum()
    summed_area = foreground_probabilities[mask != IGNORE_INDEX].sum() + np.count_nonzero(mask > 0)
    return float((2 * intersection + smoothing) / (summed_area + smoothing))


def _average_overlap(intersections: FloatArray, summed_areas: FloatArray, is_iou: bool) -> float:
    """Return the mean Dice or IoU of the classes that occur. If none does, the prediction is perfect."""
    is_present = summed_areas > 0
    if not is_present.any():
        return 1.0
    intersections, summed_areas = intersections[is_present], summed_areas[is_present]
    return float(
        np.mean(intersections / (summed_areas - intersections) if is_iou else 2 * intersections / summed_areas)
    )


def _compute_pooled_overlap(counts: IndexArray, targets: Targets, weights: FloatArray | None, *, is_iou: bool) -> float:
    intersections, summed_areas = np.average(counts, axis=0, weights=weights)
    return _average_overlap(intersections, summed_areas, is_iou)


def _compute_dice_per_image(counts: IndexArray, targets: Targets, weights: FloatArray | None) -> float:
    scores = [_average_overlap(intersections, summed_areas, is_iou=False) for intersections, summed_areas in counts]
    return float(np.average(scores, weights=weights))


_METRICS: dict[str, Callable[[NDArray[Any], Targets, FloatArray | None], float]] = {
    "dice": functools.partial(_compute_pooled_overlap, is_iou=False),
    "iou": functools.partial(_compute_pooled_overlap, is_iou=True),
    "dice_per_image": _compute_dice_per_image,
}
