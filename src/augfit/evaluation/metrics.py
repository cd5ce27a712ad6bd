"""Chooses and validates the metric of a comparison before any training."""

import numpy as np

from augfit.tasks import ClassificationTask, Task
from augfit.tasks.base import Targets
from augfit.tasks.metric import MetricSpec
from augfit.utils.errors import AugfitError

IMBALANCE_RATIO = 1.5
"""From this ratio of class sizes, the defaults are balanced accuracy and class-balanced batches."""
VALIDATION_SAMPLE_SIZE = 200
"""The number of items, besides one for each stratum, that a metric is tried on."""


def is_imbalanced(task: Task, targets: Targets) -> bool:
    if not isinstance(task, ClassificationTask):
        return False
    class_sizes = np.unique(targets, return_counts=True)[1]
    return bool(class_sizes.max() >= IMBALANCE_RATIO * class_sizes.min())


def select_metric(spec: MetricSpec | None, task: Task, targets: Targets) -> MetricSpec:
    """Return `spec`, or the task's default. Raise AugfitError if it cannot score these targets.

    Each fold creates its own `Metric` from the result, since outputs are decoded with that fold's target scaler.
    """
    if spec is None:
        return "balanced_accuracy" if is_imbalanced(task, targets) else task.default_metric
    metric = task.create_metric(spec)
    if task.has_spatial_outputs or (isinstance(task, ClassificationTask) and spec in ("accuracy", "balanced_accuracy")):
        return spec
    first_of_strata = np.unique(task.get_strata(targets), return_index=True)[1]
    sample = targets[np.union1d(first_of_strata, np.arange(min(len(targets), VALIDATION_SAMPLE_SIZE)))]
    outputs = np.random.default_rng(0).uniform(0, 0.1, (len(sample), task.output_count))
    try:
        metric.aggregate(metric.summarize(outputs, sample), sample, None)
    except (ValueError, TypeError, AttributeError) as error:
        raise AugfitError(f"metric={metric.name!r} cannot score this {task.name} task: {error}") from error
    return spec
