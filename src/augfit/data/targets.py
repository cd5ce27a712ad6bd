"""Finds the task and the targets of data whose targets lie in its samples or inside its items."""

import warnings
from typing import Any

from augfit.core.types import Items
from augfit.data.annotated import Annotated
from augfit.data.sources import DataSource
from augfit.tasks import DetectionTask, SegmentationTask, Task, get_task_type
from augfit.tasks.base import Targets
from augfit.tasks.registry import infer_task_type
from augfit.utils.errors import AugfitError


def encode_annotations(task_type: type[Task], items: Items, is_requested: bool) -> tuple[Task | None, Targets | None]:
    """Return the task and targets of the items' annotations. Masks that only guide a transform need not be targets."""
    try:
        return task_type.encode_targets([getattr(item, str(task_type.annotation_field), None) for item in items])
    except AugfitError as error:
        if is_requested:
            raise
        warnings.warn(f"The items are read as unlabeled, not as task={task_type.name!r}. {error}", stacklevel=1)
        return None, None


def is_target_vector(target: object) -> bool:
    is_flat_list = isinstance(target, list) and all(isinstance(value, int | float | str) for value in target)
    return is_flat_list or getattr(target, "ndim", None) == 1


def find_task_type(source: DataSource, example_items: Items, example_targets: list[Any] | None) -> type[Task] | None:
    """Return the task that is named, or that y or the items' annotations imply. None defers to samples' labels."""
    if source.task_name is not None:
        return get_task_type(source.task_name)
    if source.y is not None:
        return infer_task_type(source.y)
    if example_targets is not None or not all(isinstance(item, Annotated) for item in example_items):
        return None
    if any(item.boxes is not None or item.polygons is not None for item in example_items):
        return DetectionTask
    return SegmentationTask if all(item.mask is not None for item in example_items) else None
