"""A sample of any structure as one item that a policy transforms, and the way back."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from augfit.core.types import Item
from augfit.data.annotated import Annotated, as_array, get_image
from augfit.data.sample_annotations import (
    AnnotationField,
    AnnotationFinder,
    FieldRole,
    SampleConfig,
    find_mask_axis,
    get_numeric_shape,
)
from augfit.data.sample_objects import find_per_box_fields, find_record
from augfit.data.sample_structure import get_tv_tensor_type
from augfit.data.sample_tree import FieldPath, format_path, get_children, get_value, replace_values
from augfit.image.image_format import ImageFormat
from augfit.image.samples.boxes import AREA_TOLERANCE, read_boxes
from augfit.image.samples.buffers import AnnotationBuffers, FieldOutput, FieldWriter, TransformedBuffers
from augfit.image.samples.masks import read_mask, read_run_length_mask
from augfit.image.samples.points import read_points
from augfit.image.samples.values import write_coordinates
from augfit.utils.errors import AugfitError

_READERS: dict[FieldRole, Callable[[AnnotationField, AnnotationBuffers], FieldWriter]] = {
    FieldRole.MASK: read_mask,
    FieldRole.RUN_LENGTH_MASK: read_run_length_mask,
    FieldRole.BOXES: read_boxes,
    FieldRole.KEYPOINTS: read_points,
    FieldRole.POLYGON: read_points,
}


class PackedSample:
    """`item` is the sample's image with all of its annotations. `views` are further images that need the same draw."""

    def __init__(
        self,
        sample: Item,
        item_path: FieldPath,
        image_format: ImageFormat,
        output_format: ImageFormat,
        config: SampleConfig,
    ) -> None:
        self._sample = sample
        self._item_path = item_path
        self._image_format = image_format
        self._output_format = output_format
        image = get_value(sample, item_path)
        self._buffers = AnnotationBuffers(sample, image_format.get_size(get_image(image)), config)
        fields = list(AnnotationFinder(item_path, self._buffers.image_size, config).find_fields(sample))
        self._view_paths = [field.path for field in fields if field.role is FieldRole.VIEW]
        self._writers = {
            field: _READERS[field.role](field, self._buffers) for field in fields if field.role is not FieldRole.VIEW
        }
        if self._writers and isinstance(image, Annotated):
            location = format_path(next(iter(self._writers)).path)
            raise AugfitError(f"{location} is an annotation beside an Annotated image. Put it into that Annotated.")
        self.item = self._buffers.create_item(image) if self._writers else image
        self.views = [get_value(sample, path) for path in self._view_paths]
        for path, view in zip(self._view_paths, self.views, strict=True):
            if image_format.get_size(view) != self._buffers.image_size:
                raise AugfitError(f"{format_path(path)} is an image of another size than {self._buffers.image_size}.")

    @property
    def per_object_keys(self) -> set[Hashable]:
        """The sample's top-level keys whose values have one entry for each object, so that their lengths vary."""
        children = get_children(self._sample)
        keys = {key for key, value in children.items() if isinstance(value, list) and not value}
        for field in self._writers:
            if field.role in (FieldRole.MASK, FieldRole.KEYPOINTS):
                continue
            keys.add(field.path[0] if field.path else field.coordinate_keys[0])
            shape = get_numeric_shape(get_value(self._sample, field.path)) or ()
            if field.role is FieldRole.BOXES and len(shape) == 2:
                paths = find_per_box_fields(self._sample, field.path, shape[0], self._get_per_image_paths())
                keys.update(path[0] for path in paths)
        return keys

    @property
    def box_fields(self) -> list[AnnotationField]:
        return [field for field in self._writers if field.role is FieldRole.BOXES]

    def stack_masks(self) -> NDArray[np.generic]:
        """Return the planes of all mask fields: (H, W) if there is one, and otherwise (K, H, W)."""
        planes = self._buffers.planes
        return planes[0] if len(planes) == 1 else np.stack(planes)

    def unpack(self, item: Item, views: Sequence[Item]) -> Item:
        """Return the sample with the transformed `item` and `views`."""
        replacements = dict(zip(self._view_paths, views, strict=True))
        if not self._writers:
            return replace_values(self._sample, replacements | {self._item_path: item})
        result = TransformedBuffers(self._buffers, item, self._output_format.get_size(item.image))
        outputs = {field: write_field(result) for field, write_field in self._writers.items()}
        replacements[self._item_path] = item.image
        for field, output in outputs.items():
            # A mapping of coordinates can hold other fields, so only its own keys are replaced.
            suffixes: list[FieldPath] = [(key,) for key in field.coordinate_keys]
            for suffix in suffixes or [()]:
                replacements[(*field.path, *suffix)] = get_value(output.value, suffix)
        for field, output in outputs.items():
            replacements |= self._compute_areas(field, output, abs(result.signed_area_scale))
        replacements = self._compute_sizes(result.image_size) | replacements
        return self._drop_boxes(replace_values(self._sample, replacements), outputs)

    def _compute_areas(self, field: AnnotationField, output: FieldOutput, area_scale: float) -> dict[FieldPath, Item]:
        """Return the new `area` beside a box field. It may be the area of the box, or of the object in it."""
        parent_path = field.path[:-1]
        template = get_children(get_value(self._sample, parent_path)).get("area")
        if output.box_areas is None or template is None or isinstance(template, str):
            return {}
        box_areas, new_box_areas = output.box_areas
        areas = as_array(template)
        if areas.size != len(box_areas):
            return {}
        is_box_area = np.isclose(areas.ravel(), box_areas, rtol=AREA_TOLERANCE)
        limits = np.where(areas.ravel() <= box_areas, new_box_areas, np.inf)
        new_areas = np.where(is_box_area, new_box_areas, np.minimum(areas.ravel() * area_scale, limits))
        area_field = AnnotationField(field.role, (*parent_path, "area"))
        return {area_field.path: write_coordinates(new_areas.reshape(areas.shape), template, area_field)}

    def _compute_sizes(self, new_size: tuple[int, int]) -> dict[FieldPath, Item]:
        """Return new values for the `height` and `width` fields that state the image's size."""
        if new_size == self._buffers.image_size:
            return {}
        replacements: dict[FieldPath, Item] = {}

        def visit_mappings(node: Item, path: FieldPath) -> None:
            children = get_children(node)
            sides = {name: children.get(name) for name in ("height", "width")}
            if [str(side) for side in sides.values()] == [str(side) for side in self._buffers.image_size]:
                for (name, side), new_side in zip(sides.items(), new_size, strict=True):
                    replacements[(*path, name)] = str(new_side) if isinstance(side, str) else new_side
            for key, child in children.items():
                if isinstance(child, Mapping):
                    visit_mappings(child, (*path, key))

        visit_mappings(self._sample, ())
        return replacements

    def _drop_boxes(self, sample: Item, outputs: Mapping[AnnotationField, FieldOutput]) -> Item:
        """Remove the boxes that left the image, and their entries in every per-box field."""
        kept_by_sequence: dict[FieldPath, NDArray[np.bool_]] = {}
        for field, output in outputs.items():
            if output.is_kept is None or output.is_kept.all():
                continue
            if output.is_kept.ndim:
                kept_by_sequence[field.path] = output.is_kept
            elif record := find_record(sample, field.path):  # A box outside any list remains, with no area.
                list_path, index = record
                kept_by_sequence.setdefault(list_path, np.ones(len(get_value(sample, list_path)), bool))[index] = False
        if not kept_by_sequence:
            return sample
        excluded = self._get_per_image_paths()
        kept_by_path: dict[FieldPath, NDArray[np.bool_]] = {}
        for box_path, is_kept in kept_by_sequence.items():
            # Another box field keeps its own boxes.
            other_boxes = {field.path for field in outputs if field.role is FieldRole.BOXES} - {box_path}
            shares_fields = {path for path in other_boxes if path[:-1] == box_path[:-1]}
            for path in find_per_box_fields(sample, box_path, len(is_kept), excluded | (other_boxes - shares_fields)):
                kept_by_path[path] = kept_by_path.get(path, is_kept) & is_kept
        for path in sorted(kept_by_path, key=len, reverse=True):
            sample = replace_values(sample, {path: _select_rows(get_value(sample, path), kept_by_path[path])})
        return sample

    def _get_per_image_paths(self) -> set[FieldPath]:
        field_paths = (field.path for field in self._writers if self._is_per_image(field))
        return {self._item_path, *self._view_paths, *field_paths}

    def _is_per_image(self, field: AnnotationField) -> bool:
        """Return whether the first axis of the field is a spatial or coordinate axis, whatever its length."""
        shape = get_numeric_shape(get_value(self._sample, field.path)) or ()
        if field.role is FieldRole.MASK:
            is_clip = self._image_format.is_clip(get_value(self._sample, self._item_path))
            return is_clip or find_mask_axis(shape, self._buffers.image_size) == 0
        return len(shape) == 1


def _select_rows(sequence: Item, is_kept: NDArray[np.bool_]) -> Item:
    if isinstance(sequence, list | tuple):
        return type(sequence)(compress(sequence, is_kept))
    rows = sequence[np.flatnonzero(is_kept)]
    if not get_tv_tensor_type(sequence):
        return rows
    from torchvision import tv_tensors

    return tv_tensors.wrap(rows, like=sequence)
