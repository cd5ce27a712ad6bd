"""Finds a task by name, by its saved state, or by the form of the targets."""

from typing import Any

from augfit.tasks.base import TASK_TYPES, Targets, Task, UserTargets
from augfit.tasks.classification import ClassificationTask, check_unambiguous_labels
from augfit.utils.errors import AugfitError


def get_task_type(name: str) -> type[Task]:
    if not isinstance(name, str) or name not in TASK_TYPES:
        raise AugfitError(f"task must be one of {', '.join(sorted(TASK_TYPES))}, not {name!r}.")
    return TASK_TYPES[name]


def infer_task_type(y: UserTargets) -> type[Task]:
    """Return the task that `y` plainly belongs to, or raise AugfitError if two readings are plausible."""
    for task_type in TASK_TYPES.values():
        if task_type.matches_targets(y):
            return task_type
    check_unambiguous_labels(y)
    return ClassificationTask


def create_task(name: str | None, y: UserTargets) -> tuple[Task, Targets]:
    """Create the task for the user's targets.

    Args:
        name: "classification", "multilabel", "regression", "segmentation" or "detection"; None infers it from `y`.
        y: the targets of all items.

    Returns:
        The task, and the encoded targets with one row for each item.

    Example:
        >>> task, targets = create_task(None, ["cat", "dog", "cat"])
        >>> task.name, targets.tolist()
        ('classification', [0, 1, 0])
    """
    task_type = infer_task_type(y) if name is None else get_task_type(name)
    return task_type.encode_targets(y)


def load_task(state: dict[str, Any]) -> Task:
    """Return the task that `Task.to_json` saved."""
    try:
        return get_task_type(state["name"]).from_json(state)
    except (KeyError, TypeError) as error:
        raise AugfitError(f"The saved task is damaged: {type(error).__name__}: {error}.") from None
