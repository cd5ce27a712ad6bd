"""Scores a model's outputs against targets that were not encoded with it."""

from collections.abc import Iterable

import numpy as np

from augfit.api.prediction_inputs import ItemChunk
from augfit.core.types import FloatArray, Item
from augfit.data.annotated import Annotated, get_image
from augfit.data.sources import read_by_position
from augfit.tasks import ClassificationTask, Task, create_task
from augfit.tasks.base import Targets, UserTargets
from augfit.tasks.metric import MetricSpec
from augfit.utils.errors import AugfitError

_UNKNOWN_CLASS = -1
_MISSING_TARGETS_MESSAGE = "score needs targets. Pass y, or a dataset that has them."


def compute_score(
    task: Task, y: UserTargets | None, chunks: Iterable[tuple[ItemChunk, FloatArray]], metric: MetricSpec | None
) -> float:
    """Return `metric`, or the task's default, of the outputs in `chunks`. Without `y`, the chunks hold the targets."""
    metric = metric or task.default_metric
    scorer = task.create_metric(metric)
    if task.has_spatial_outputs:
        # Only a summary of each mask is kept, so that memory does not grow with the pixels.
        masks = None if y is None else read_by_position(y)
        summaries = np.concatenate(
            [scorer.summarize(outputs, _get_masks(task, chunk, masks, outputs)) for chunk, outputs in chunks]
        )
        return scorer.aggregate(summaries, np.zeros(len(summaries), np.intp), None)
    output_chunks, sample_targets = [], list[Item]()
    for chunk, outputs in chunks:
        if y is None and chunk.targets is None:
            raise AugfitError(_MISSING_TARGETS_MESSAGE)
        output_chunks.append(outputs)
        sample_targets += chunk.targets or []
    outputs = np.concatenate(output_chunks)
    targets = _encode_targets(task, sample_targets if y is None else y)
    if isinstance(task, ClassificationTask) and (targets == _UNKNOWN_CLASS).any():
        if metric != "accuracy":
            raise AugfitError(f"y holds classes that the model was not trained on, so it has no {metric!r} score.")
        return float(np.mean(outputs.argmax(axis=1) == targets))
    return task.compute_metric(metric, outputs, targets)


def _get_masks(task: Task, chunk: ItemChunk, masks: UserTargets | None, outputs: FloatArray) -> Targets:
    own_masks = chunk.targets if masks is None else [masks[index] for index in chunk.indices.tolist()]
    items = chunk.items
    if own_masks is not None and (masks is not None or not isinstance(items[0], Annotated)):
        items = [Annotated(get_image(item), mask) for item, mask in zip(items, own_masks, strict=True)]
    if getattr(items[0], "mask", None) is None:
        raise AugfitError(_MISSING_TARGETS_MESSAGE)
    return task.get_batch_targets(items, chunk.indices, outputs.shape)


def _encode_targets(task: Task, y: UserTargets) -> Targets:
    """Return `y` encoded for `task`, whose classes may be more than those in `y`, or in another order."""
    own_task, targets = create_task(task.name, y)
    if task.classes is None or own_task.classes is None:
        if own_task.output_count != task.output_count:
            raise AugfitError(f"y has {own_task.output_count} columns, but the model has {task.output_count} outputs.")
        return targets
    indices_by_class = {label: index for index, label in enumerate(task.classes.tolist())}
    indices = np.array([indices_by_class.get(label, _UNKNOWN_CLASS) for label in own_task.classes.tolist()])
    is_known = indices != _UNKNOWN_CLASS
    if not is_known.any() and targets.ndim == 2 and np.ndim(y) == 2 and len(indices) == task.output_count:
        return targets  # A matrix whose columns have no names, or other names, is read by position.
    if not is_known.any():
        example, expected = own_task.classes.tolist()[0], task.classes.tolist()[0]
        raise AugfitError(f"y holds labels such as {example!r}, but the model has classes such as {expected!r}.")
    if targets.ndim == 1:
        return indices[targets]
    aligned = np.zeros((len(targets), task.output_count), targets.dtype)
    aligned[:, indices[is_known]] = targets[:, is_known]
    return aligned
