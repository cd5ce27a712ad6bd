"""The arrays in which all annotation fields of one sample travel through a policy."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augfit.core.types import Item
from augfit.data.annotated import Annotated, as_array
from augfit.data.sample_annotations import SampleConfig
from augfit.utils.errors import AugfitError

type Coordinates = NDArray[np.float64]

# A right triangle, in fractions of the image. Its signed area afterwards tells the change of scale, and a mirror.
_PROBE_TRIANGLE = np.array([[0.4, 0.4], [0.6, 0.4], [0.4, 0.6]])


@dataclass
class AnnotationBuffers:
    """Collects mask planes, boxes and points. Each `add_` method returns the rows that it appended."""

    sample: Item
    image_size: tuple[int, int]
    config: SampleConfig
    planes: list[NDArray[Any]] = field(default_factory=list)
    boxes: list[Coordinates] = field(default_factory=list)
    points: list[Coordinates] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.probe = _PROBE_TRIANGLE * self.image_size[::-1]

    def add_planes(self, planes: NDArray[Any]) -> slice:
        return _append_rows(self.planes, planes)

    def add_boxes(self, boxes: Coordinates) -> slice:
        return _append_rows(self.boxes, boxes)

    def add_points(self, points: Coordinates) -> slice:
        return _append_rows(self.points, points)

    def create_item(self, image: Item) -> Annotated:
        mask = None
        if self.planes:
            planes = self.planes
            if self.boxes and len(planes) == len(self.boxes) > 1:
                # Annotated would drop one plane with each box, though these need not belong together.
                planes = [*planes, planes[0]]
            mask = planes[0] if len(planes) == 1 else np.stack(planes)
        has_coordinates = bool(self.boxes or self.points)
        return Annotated(
            image,
            mask=mask,
            boxes=np.array(self.boxes) if self.boxes else None,
            box_labels=list(range(len(self.boxes))) if self.boxes else None,
            keypoints=np.array([*self.points, *self.probe]) if has_coordinates else None,
            normalized=False,
            keep_outside=True,
        )


@dataclass
class TransformedBuffers:
    """The same rows after a policy. A dropped box keeps its row, as zeros."""

    source: AnnotationBuffers
    item: Annotated
    image_size: tuple[int, int]

    @cached_property
    def planes(self) -> NDArray[Any]:
        if self.item.mask is None:
            return np.zeros((0, *self.image_size))
        return as_array(self.item.mask).reshape(-1, *self.image_size)

    @cached_property
    def is_box_kept(self) -> NDArray[np.bool_]:
        return np.isin(np.arange(len(self.source.boxes)), as_array(self.item.box_labels))

    @cached_property
    def boxes(self) -> Coordinates:
        boxes = np.zeros((len(self.source.boxes), 4))
        boxes[self.is_box_kept] = as_array(self.item.boxes).reshape(-1, 4)
        return boxes

    @cached_property
    def points(self) -> Coordinates:
        points = as_array(self.item.keypoints).astype(np.float64).reshape(-1, 2)
        if self.source.points and len(points) != len(self.source.points) + len(_PROBE_TRIANGLE):
            raise AugfitError("A transform changed the number of keypoints, so they cannot return to their fields.")
        return points

    @cached_property
    def signed_area_scale(self) -> float:
        """The factor by which areas grew. It is negative for a mirror image."""
        if self.item.keypoints is None:
            return 1.0
        return _compute_signed_area(self.points[-len(_PROBE_TRIANGLE) :]) / _compute_signed_area(self.source.probe)


@dataclass(frozen=True)
class FieldOutput:
    value: Item
    """The field's new value, with as many rows as before."""
    is_kept: NDArray[np.bool_] | None = None
    """For boxes: whether each remains. It has no axis for a single box."""
    box_areas: tuple[Coordinates, Coordinates] | None = None
    """For boxes: the area of each, before and after."""


type FieldWriter = Callable[[TransformedBuffers], FieldOutput]


def _append_rows(rows: list[NDArray[Any]], new_rows: NDArray[Any]) -> slice:
    start = len(rows)
    rows.extend(new_rows)
    return slice(start, len(rows))


def _compute_signed_area(triangle: Coordinates) -> float:
    return float(np.linalg.det(triangle[1:] - triangle[0]))
