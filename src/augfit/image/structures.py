"""Samples that hold an image beside its label and annotations, in any container."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from augfit.core.types import Item
from augfit.data.annotated import Annotated, as_array
from augfit.data.sample_annotations import SampleConfig
from augfit.data.sample_objects import find_box_labels
from augfit.data.sample_structure import find_layout, get_tv_tensor_type, is_image, is_image_sequence
from augfit.data.sample_tree import FieldPath, format_path, get_value
from augfit.image.config import ImageConfig
from augfit.image.image_format import ImageFormat
from augfit.image.samples.packed_sample import PackedSample
from augfit.utils.errors import AugfitError


@dataclass(frozen=True)
class ImageStructures:
    image_format: ImageFormat

    def is_structure(self, value: object) -> bool:
        """Return whether `value` is a container of a sample, or an annotation. An image alone is neither."""
        if type(value) is np.ndarray or isinstance(value, Image.Image):  # The usual inputs skip the slower tests.
            return False
        if isinstance(value, list | tuple):
            return not is_image_sequence(value) or (isinstance(value, tuple) and not self.image_format.frames)
        return isinstance(value, Mapping) or (not is_image(value) and bool(get_tv_tensor_type(value)))

    def extract_item(self, sample: Item) -> Item:
        """Return the image of `sample`, as an `Annotated` if it has a mask or boxes. Boxes are XYXY, in pixels."""
        item_path, target_path = find_layout(sample, "image")
        image = get_value(sample, item_path)
        packed = pack_sample(sample, item_path, ImageConfig(image_format=self.image_format), SampleConfig())
        annotations = Annotated(image) if packed.item is image else packed.item
        target = None if target_path is None else get_value(sample, target_path)
        has_no_objects = isinstance(target, list) and not target  # COCO's target of an image without objects.
        if not packed.box_fields and not has_no_objects:
            return image if annotations.mask is None else Annotated(image, annotations.mask)
        boxes = as_array(annotations.boxes).reshape(-1, 4)
        labels = [label for field in packed.box_fields for label in find_box_labels(sample, field) or ()]
        mask = None if annotations.mask is None else packed.stack_masks()
        return Annotated(image, mask, boxes, labels if len(labels) == len(boxes) else None, normalized=False)


def pack_sample(sample: Item, item_path: FieldPath, image_config: ImageConfig, config: SampleConfig) -> PackedSample:
    image = get_value(sample, item_path)
    image_format = image_config.image_format
    if not is_image(image) and not (image_format.frames and is_image_sequence(image)):
        raise AugfitError(
            f"The sample holds no image: {format_path(item_path)} is a {type(image).__name__}, not an array or a "
            "tensor with 2 or more axes, a PIL image or an af.image.Annotated."
        )
    output_format = replace(image_format, channels="first") if image_config.normalization else image_format
    return PackedSample(sample, item_path, image_format, output_format, config)
