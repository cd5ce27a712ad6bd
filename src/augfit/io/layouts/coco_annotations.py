"""Convert the COCO annotations of one image to arrays, and a transformed copy's arrays back."""

import re
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from augfit.core.types import FloatArray
from augfit.data.annotated import Annotated
from augfit.io.layouts.objects import compute_bounding_box

type Record = dict[str, Any]
"""A JSON object."""

_DECIMAL_COUNT = 3
_MIN_RING_VALUE_COUNT = 6
_CHARACTER_OFFSET = 48
"""COCO's compressed counts are characters from "0" on, with five bits of data and a continuation bit in each."""


@dataclass(frozen=True)
class CocoGeometry:
    """The geometry of an image's `n` objects, in pixels."""

    boxes: FloatArray
    """Shape (n, 4): left, top, right, bottom."""
    polygons: list[list[FloatArray]] | None
    """The rings of each object, which are none for an object without a polygon."""
    masks: NDArray[np.uint8] | None
    """Shape (m, H, W), for the `m` objects that have a run-length mask, in order."""
    keypoints: FloatArray | None
    """Shape (n, k, 3): x, y, visibility."""


def decode_annotations(annotations: list[Record], size: tuple[int, int]) -> CocoGeometry:
    """Return the geometry of `annotations`, for an image of `size` (width, height)."""
    polygons = [_decode_rings(annotation) for annotation in annotations]
    masks = [_decode_mask(annotation["segmentation"], size) for annotation in annotations if _has_mask(annotation)]
    boxes = np.zeros((len(annotations), 4))
    for index, (annotation, rings) in enumerate(zip(annotations, polygons, strict=True)):
        if annotation.get("bbox") or not rings:
            left, top, width, height = map(float, annotation["bbox"])
            boxes[index] = left, top, left + width, top + height
        else:
            boxes[index] = compute_bounding_box(np.concatenate(rings))
    point_lists = [np.array(annotation.get("keypoints") or [], float).reshape(-1, 3) for annotation in annotations]
    keypoints = np.zeros((len(annotations), max(map(len, point_lists), default=0), 3))
    for index, points in enumerate(point_lists):
        keypoints[index, : len(points)] = points
    return CocoGeometry(
        boxes,
        polygons if any(polygons) else None,
        np.stack(masks) if masks else None,
        keypoints if keypoints.size else None,
    )


def encode_annotations(annotations: list[Record], copy: Annotated) -> list[Record]:
    """Return the annotations of `copy`, whose `box_labels` are indices into its source's `annotations`."""
    kept_indices = list(copy.box_labels)
    mask_owners = [index for index, annotation in enumerate(annotations) if _has_mask(annotation)]
    # A stack with one mask for each box loses a mask with its box. Any other stack keeps all of them.
    mask_owners = kept_indices if len(mask_owners) == len(annotations) else mask_owners
    masks = dict(zip(mask_owners, () if copy.mask is None else copy.mask, strict=True))
    records = []
    for copy_index, index in enumerate(kept_indices):
        source = annotations[index]
        box = np.asarray(copy.boxes[copy_index], float)
        if index in masks:
            geometry = _encode_mask(masks[index], source, box)
        elif source_rings := _decode_rings(source):
            geometry = _encode_rings(copy.polygons[copy_index], source_rings, source, box)
        else:
            geometry = _encode_box(source, box)
        if geometry is None:
            continue
        if source.get("keypoints"):
            points = np.asarray(copy.keypoints[copy_index])[: len(source["keypoints"]) // 3]
            geometry["keypoints"] = [
                value for x, y, visibility in _round_values(points) for value in (x, y, int(visibility))
            ]
            geometry["num_keypoints"] = int(np.count_nonzero(points[:, 2]))
        records.append(source | geometry)
    return records


def find_mirror_pairs(category: Record) -> tuple[tuple[int, int], ...]:
    """Return the indices of the keypoints whose names differ only in left and right."""
    names = [str(name).lower() for name in category.get("keypoints") or ()]
    mirrored_names = [re.sub(r"(?<![a-z])l(?![a-z])", "r", name.replace("left", "right")) for name in names]
    pairs = enumerate(zip(names, mirrored_names, strict=True))
    return tuple((index, names.index(other)) for index, (name, other) in pairs if other != name and other in names)


def _has_mask(annotation: Record) -> bool:
    return isinstance(annotation.get("segmentation"), dict)


def _decode_rings(annotation: Record) -> list[FloatArray]:
    if _has_mask(annotation):
        return []
    rings = [np.array(ring, float) for ring in annotation.get("segmentation") or ()]
    if not all(ring.ndim == 1 and np.isfinite(ring).all() for ring in rings):
        raise ValueError("a segmentation must be a list of lists of coordinates.")
    return [ring.reshape(-1, 2) for ring in rings if ring.size >= _MIN_RING_VALUE_COUNT]


def _decode_mask(segmentation: Record, size: tuple[int, int]) -> NDArray[np.uint8]:
    width, height = size
    if list(segmentation["size"]) != [height, width]:
        raise ValueError(f"a mask has height and width {segmentation['size']}, but the image has {[height, width]}.")
    # The counts are expanded here, since pycocotools' decoder trusts them to fit the image.
    counts = segmentation["counts"]
    counts = _decompress_counts(counts) if isinstance(counts, str) else counts
    if sum(counts) != width * height or min(counts) < 0:
        raise ValueError("the run lengths of a mask do not add up to the image's size.")
    values = (np.arange(len(counts)) % 2).astype(np.uint8)
    return np.ascontiguousarray(values.repeat(counts).reshape(width, height).T)


def _decompress_counts(text: str) -> list[int]:
    counts: list[int] = []
    value = shift = 0
    for character in text:
        bits = ord(character) - _CHARACTER_OFFSET
        value |= (bits & 0x1F) << shift
        shift += 5
        if bits & 0x20:
            continue
        if bits & 0x10:
            value -= 1 << shift
        counts.append(value + counts[-2] if len(counts) > 2 else value)  # Later counts are stored as differences.
        value = shift = 0
    return counts


def _encode_box(source: Record, box: FloatArray) -> Record:
    bbox = _round_values(np.concatenate([box[:2], box[2:] - box[:2]]))
    source_bbox = source.get("bbox") or bbox
    source_box_area = float(source_bbox[2]) * float(source_bbox[3])
    filled_fraction = float(source["area"]) / source_box_area if source.get("area") and source_box_area else 1
    return {"bbox": bbox, "area": round(filled_fraction * bbox[2] * bbox[3], _DECIMAL_COUNT)}


def _encode_rings(
    rings: list[FloatArray], source_rings: list[FloatArray], source: Record, box: FloatArray
) -> Record | None:
    rings = [np.asarray(ring, float) for ring in rings if np.size(ring) >= _MIN_RING_VALUE_COUNT]
    if not rings:
        return None
    segmentation = [_round_values(ring.ravel()) for ring in rings]
    if segmentation == [_round_values(ring.ravel()) for ring in source_rings]:
        return _encode_box(source, box)
    return _encode_box(source, box) | {
        "segmentation": segmentation,
        "area": round(sum(cv2.contourArea(ring.astype(np.float32)) for ring in rings), _DECIMAL_COUNT),
    }


def _encode_mask(mask: NDArray[np.uint8], source: Record, box: FloatArray) -> Record | None:
    from pycocotools import mask as run_length

    encoded = run_length.encode(np.asfortranarray(mask == 1, np.uint8))  # Any other value is `mask_fill`.
    area = int(run_length.area(encoded))
    if not area:
        return None
    text = encoded["counts"].decode()
    counts = text if isinstance(source["segmentation"]["counts"], str) else _decompress_counts(text)
    segmentation = {"size": list(mask.shape), "counts": counts}
    if segmentation == source["segmentation"]:
        return _encode_box(source, box)
    return {"segmentation": segmentation, "bbox": run_length.toBbox(encoded).tolist(), "area": area}


def _round_values(values: FloatArray) -> list[Any]:
    rounded: list[Any] = np.round(values.astype(float), _DECIMAL_COUNT).tolist()
    return rounded
