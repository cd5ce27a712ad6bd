"""Learning tasks. Each defines target encoding, loss, per-item score, metrics and stratification in one file."""

from augfit.tasks.base import Task
from augfit.tasks.classification import ClassificationTask
from augfit.tasks.detection import DetectionTask
from augfit.tasks.metric import Metric
from augfit.tasks.multilabel import MultiLabelTask
from augfit.tasks.registry import create_task, get_task_type, load_task
from augfit.tasks.regression import RegressionTask
from augfit.tasks.segmentation import SegmentationTask

__all__ = [
    "ClassificationTask",
    "DetectionTask",
    "Metric",
    "MultiLabelTask",
    "RegressionTask",
    "SegmentationTask",
    "Task",
    "create_task",
    "get_task_type",
    "load_task",
]
