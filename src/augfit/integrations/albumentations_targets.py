"""Applies a policy to the named targets that an Albumentations Compose passes to its steps."""

from collections.abc import Mapping

import numpy as np

from augfit.core.types import Item
from augfit.data.sample_structure import SampleLayout
from augfit.integrations.sample_augmenter import SampleAugmenter, SampleKeys
from augfit.utils.errors import AugfitError

TARGET_TYPES = ("image", "mask", "masks", "bboxes", "keypoints")
_UNSUPPORTED_TARGET_TYPES = ("images", "volume", "volumes", "mask3d", "masks3d")
_LAYOUT = SampleLayout(("image",), ("label",))
_PIXEL_CENTER = 0.5  # Albumentations' keypoints are pixel indices.
# Its internal keypoint rows are (x, y, z, angle, scale, ...).
_ANGLE_COLUMN = 3
_SCALE_COLUMN = 4


def augment_targets(
    augmenter: SampleAugmenter, data: Mapping[str, Item], additional_targets: Mapping[str, str], seed: int | None
) -> dict[str, Item]:
    """Transform the named targets of a call, which are in the internal formats of an Albumentations Compose."""
    target_types = {name: additional_targets.get(name, name) for name, value in data.items() if value is not None}
    for name, target_type in target_types.items():
        if target_type in _UNSUPPORTED_TARGET_TYPES:
            raise AugfitError(f"A policy takes the targets {', '.join(TARGET_TYPES)}, but not {name!r}.")
        if target_type in ("bboxes", "keypoints") and not isinstance(data[name], np.ndarray):
            raise AugfitError(f"{name!r} needs bbox_params or keypoint_params in the Compose.")
    if "image" not in target_types:
        raise AugfitError("A policy needs an item: call policy(item), or pass image= through a Compose.")
    targets = {name: data[name] for name, type_ in target_types.items() if type_ in TARGET_TYPES and name != "image"}
    image_size = data["image"].shape[1::-1]
    fields = [_read_target(target, target_types[name], image_size) for name, target in targets.items()]
    sample = {"image": data["image"], "label": data.get("label"), "fields": tuple(fields)}
    (result,) = augmenter.augment_packings(*augmenter.pack_samples([sample], _LAYOUT), SampleKeys(seed, [0], [0]))
    new_size = result["image"].shape[1::-1]
    pairs = zip(targets.items(), result["fields"], strict=True)
    outputs = {name: _write_target(field, target, target_types[name], new_size) for (name, target), field in pairs}
    return {**data, **outputs, "image": result["image"]}


def _read_target(target: Item, target_type: str, image_size: tuple[int, int]) -> dict[str, Item]:
    """Return the target under names from which the sample structure follows. "image_" marks what no box owns."""
    if target_type == "bboxes":
        rows = target.reshape(len(target), -1) if len(target) else np.zeros((0, 4))
        return {"boxes_xyxy": rows[:, :4] * np.tile(image_size, 2), "indices": np.arange(len(rows))}
    if target_type == "keypoints" and len(target):
        points = target[:, :2].astype(np.float64) + _PIXEL_CENTER
        directions = np.stack([np.cos(target[:, _ANGLE_COLUMN]), -np.sin(target[:, _ANGLE_COLUMN])], 1)
        return {"image_keypoints": np.stack([points, points + directions])}
    return {} if target_type == "keypoints" else {"image" if target_type == "image" else "image_mask": target}


def _write_target(field: dict[str, Item], target: Item, target_type: str, image_size: tuple[int, int]) -> Item:
    if target_type == "bboxes" and len(target):
        boxes = target[field["indices"]]
        boxes[:, :4] = field["boxes_xyxy"] / np.tile(image_size, 2)
        return boxes
    if target_type == "keypoints" and len(target):
        points, tips = field["image_keypoints"]
        x_offsets, y_offsets = (tips - points).T
        keypoints = target.copy()
        keypoints[:, :2] = points - _PIXEL_CENTER
        keypoints[:, _ANGLE_COLUMN] = np.arctan2(-y_offsets, x_offsets) % (2 * np.pi)
        keypoints[:, _SCALE_COLUMN] *= np.hypot(x_offsets, y_offsets)
        return keypoints
    return target if target_type in ("bboxes", "keypoints") else next(iter(field.values()))
