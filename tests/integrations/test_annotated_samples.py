"""Every adapter moves the same annotations, wherever they are in a sample."""

import copy
from collections import OrderedDict, namedtuple
from dataclasses import dataclass

import numpy as np
import pytest
import torch
from PIL import Image
from pycocotools import mask as coco_mask
from torchvision import tv_tensors
from torchvision.transforms import v2
from torchvision.transforms.v2 import functional as F

import augfit as af

FLIP = af.Policy.uniform([af.image.FlipHorizontal()], length=1)
SHIFT = af.Policy.uniform([af.image.ShiftX(0.5)], length=1)  # 10 pixels to the right.
PIXELS = np.random.default_rng(0).integers(0, 256, (10, 20, 3), np.uint8)
IMAGE = Image.fromarray(PIXELS)
MASK = (PIXELS[:, :, 0] // 64).astype(np.uint8)


def apply_for_datasets(policy, sample, **options):
    columns = af.integrations.for_datasets(policy, **options)({name: [value] for name, value in sample.items()})
    return {name: values[0] for name, values in columns.items()}


def apply_collate(policy, sample, **options):
    batch = af.integrations.collate(policy, **options)([sample])
    return {name: values[0] for name, values in batch.items()}


def apply_wrap(policy, sample, **options):
    return policy.wrap([sample], seed=0, **options)[0]


ADAPTERS = {
    "wrap": apply_wrap,
    "call": lambda policy, sample: policy(sample),
    "for_torchvision": lambda policy, sample: af.integrations.for_torchvision(policy)(sample),
    "for_datasets": apply_for_datasets,
    "collate": apply_collate,
}


@pytest.mark.parametrize("adapter", ADAPTERS)
def test_every_adapter_moves_masks_boxes_and_keypoints(adapter):
    objects = {"boxes": [[14, 0, 18, 4], [2, 1, 6, 3]], "names": ["right", "left"], "image_id": 7}
    sample = {"image": IMAGE, "annotation": MASK, "objects": objects, "landmarks": np.array([1.5, 2, 3, 4])}
    original = copy.deepcopy(sample)
    result = ADAPTERS[adapter](SHIFT, sample)
    assert result["objects"] == {"boxes": [[12, 1, 16, 3]], "names": ["left"], "image_id": 7}
    np.testing.assert_array_equal(result["annotation"][:, 10:], MASK[:, :10])
    np.testing.assert_array_equal(result["landmarks"], [11.5, 2, 13, 4])
    assert sample["objects"] == original["objects"]


def test_coco_records_follow_and_drop_whole():
    crowd = np.zeros((10, 20), np.uint8, order="F")
    crowd[2:5, 1:4] = 1
    records = [
        {"bbox": [14.0, 0, 4, 4], "category_id": 1, "area": 16.0, "segmentation": [[14.0, 0, 18, 0, 18, 4]]},
        {"bbox": [8.0, 1, 4, 2], "category_id": 2, "area": 8.0, "segmentation": [[2.0, 1, 6, 1, 6, 3], [1.0] * 8]},
        {"bbox": [1.0, 2, 3, 3], "category_id": 3, "segmentation": coco_mask.encode(crowd)},
        {"bbox": [0.0, 0, 1, 2], "category_id": 4, "segmentation": {"counts": [0, 2, 198], "size": [10, 20]}},
    ]
    _, (clipped, compressed, uncompressed) = apply_wrap(SHIFT, (IMAGE, records))
    assert clipped["bbox"] == [18, 1, 2, 2]
    assert clipped["area"] == 4
    assert clipped["segmentation"] == [[12, 1, 16, 1, 16, 3], [11, 1] * 4]
    np.testing.assert_array_equal(coco_mask.decode(compressed["segmentation"])[:, 10:], crowd[:, :10])
    assert uncompressed["segmentation"]["counts"][-3:] == [8, 2, 98]


def test_coco_keypoints_swap_sides_and_keep_their_visibility():
    keypoints = np.zeros((17, 3), int)
    keypoints[1] = 3, 4, 2  # The left eye.
    record = {"bbox": [2, 1, 4, 5], "category_id": 1, "keypoints": keypoints.ravel().tolist(), "num_keypoints": 1}
    _, (result,) = apply_wrap(FLIP, (IMAGE, [record]))
    expected = np.zeros((17, 3), int)
    expected[2] = 17, 4, 2
    assert result["keypoints"] == expected.ravel().tolist()


def test_voc_targets_stay_strings_and_state_the_new_size():
    def create_object(name, left, right):
        return {"name": name, "bndbox": {"xmin": str(left), "ymin": "1", "xmax": str(right), "ymax": "3"}}

    objects = [create_object("right", 14, 18), create_object("left", 2, 6)]
    target = {"annotation": {"size": {"width": "20", "height": "10"}, "object": objects}}
    _, result = apply_wrap(SHIFT, (IMAGE, target), size=(20, 40))
    expected_box = {"xmin": "24", "ymin": "2", "xmax": "32", "ymax": "6"}
    assert result["annotation"] == {
        "size": {"width": "40", "height": "20"},
        "object": [{"name": "left", "bndbox": expected_box}],
    }


@pytest.mark.parametrize(
    ("box", "options", "expected"),
    [
        ([2, 1, 6, 3], {"box_format": "xyxy"}, [14, 1, 18, 3]),
        ([2, 1, 6, 3], {"box_format": "xywh"}, [12, 1, 6, 3]),
        ([0.25, 0.5, 0.1, 0.2], {"box_format": "cxcywh"}, [0.75, 0.5, 0.1, 0.2]),
    ],
)
@pytest.mark.parametrize("container", [list, tuple, np.array, torch.tensor])
def test_a_single_box_keeps_its_format_and_container(box, options, expected, container):
    _, result = apply_wrap(FLIP, (IMAGE, container(box)), **options)
    assert type(result) is type(container(box))
    np.testing.assert_allclose(result, expected, atol=1e-6)


def test_the_area_column_tells_the_box_format():
    for box, expected in (([2.0, 1, 4, 2], [14, 1, 4, 2]), ([2.0, 1, 6, 3], [14, 1, 18, 3])):
        result = apply_for_datasets(FLIP, {"image": IMAGE, "objects": {"bbox": [box], "area": [8]}})
        assert result["objects"] == {"bbox": [expected], "area": [8]}


@pytest.mark.parametrize(
    ("target", "expected_message"),
    [
        (np.array([2, 1, 6, 3]), "box_format="),
        ([[2, 1, 6, 3]], "box_format="),
        (torch.tensor([3, 4, 5, 6, 7, 8, 9, 3, 11, 2]), "keypoints"),
        ({"bbox": [2, 1, 6, 3]}, "box_format="),
        ({"boxes": [[6, 1, 2, 3]]}, "box_format="),
        ({"boxes": np.ones((2, 5))}, "4 columns"),
        (np.zeros((5, 10)), r"ignore=\[1\]"),
        ({"flow": np.zeros((2, 10, 20))}, "directions"),
        (Image.new("L", (8, 8)), "Annotated"),
        (tv_tensors.BoundingBoxes([[0, 0, 1, 1]], format="XYXY", canvas_size=(8, 8)), "canvas_size"),
    ],
)
def test_a_target_that_cannot_follow_is_refused(target, expected_message):
    with pytest.raises(af.AugfitError, match=expected_message):
        apply_wrap(FLIP, (IMAGE, target))


def test_fields_without_geometry_pass_unchanged():
    fields = {"label": [0, 0, 1, 0], "attention_mask": [1, 1, 0], "caption": "a cat", "embedding": np.ones((3, 7))}
    result = apply_wrap(FLIP, {"image": IMAGE, **fields}, ignore=["embedding"])
    assert all(result[name] is value for name, value in fields.items())
    for target in ([0, 0, 1, 0], [2.5, -1, 3, 4], [101, 2023, 7, 102]):
        assert apply_wrap(FLIP, (IMAGE, target))[1] == target


def test_annotations_follow_a_normalized_image():
    image, mask = apply_wrap(FLIP, (PIXELS, MASK), size=(20, 40), normalize=(0.5, 0.5))
    assert image.shape == (3, 20, 40)
    np.testing.assert_array_equal(mask, MASK[:, ::-1].repeat(2, 0).repeat(2, 1))


def test_masks_of_several_types_follow_together():
    palette_mask = Image.fromarray(MASK).convert("P")
    masks = [MASK > 1, torch.from_numpy(MASK).long()[None], PIXELS / 255, palette_mask, IMAGE, MASK.tolist()]
    for given, result in zip(masks, apply_wrap(FLIP, (PIXELS, *masks))[1:], strict=True):
        assert type(result) is type(given)
        assert np.asarray(result).dtype == np.asarray(given).dtype
        np.testing.assert_array_equal(result, np.flip(np.asarray(given), 2 if torch.is_tensor(given) else 1))


def test_a_second_view_gets_the_same_draw():
    policy = af.Policy.uniform([af.image.Brightness((0.3, 0.9)), af.image.Rotate((-40, 40))], length=4)
    for result in (policy({"image": PIXELS, "image2": PIXELS}), policy.wrap([{"img": IMAGE, "img_right": IMAGE}])[0]):
        first, second = result.values()
        np.testing.assert_array_equal(first, second)
        assert not np.array_equal(first, PIXELS)


def test_containers_keep_their_types():
    Sample = namedtuple("Sample", "label photo target")

    @dataclass(frozen=True)
    class Target:
        boxes: tuple

    result = apply_wrap(FLIP, Sample(1, PIXELS, Target(((2, 1, 6, 3),))))
    assert (type(result), result.label, result.target) == (Sample, 1, Target(((14, 1, 18, 3),)))
    assert type(apply_wrap(FLIP, OrderedDict(x=PIXELS, y=1))) is OrderedDict
    image, mask = apply_wrap(FLIP, [PIXELS, MASK])
    np.testing.assert_array_equal(np.dstack([image, mask]), np.dstack([PIXELS, MASK])[:, ::-1])


def test_per_box_fields_drop_under_any_key_and_in_any_container():
    boxes = tv_tensors.BoundingBoxes([[14, 0, 4, 4], [2, 1, 4, 2]], format="XYWH", canvas_size=(10, 20))
    masks = torch.zeros(2, 10, 20, dtype=torch.bool)
    masks[1, 1:3, 2:6] = True
    target = {
        "boxes": boxes,
        "class_labels": torch.tensor([5, 6]),
        "track": ("a", "b"),
        "attributes": {"color": np.array(["red", "blue"])},
        "masks": tv_tensors.Mask(masks),
        "orig_size": torch.tensor([10, 20]),
    }
    _, result, labels = v2.Compose([SHIFT, v2.Identity()])(F.to_image(IMAGE), target, [5, 6])
    assert (result["boxes"].tolist(), result["boxes"].dtype) == ([[12, 1, 4, 2]], torch.int64)
    assert (result["class_labels"].tolist(), result["track"], labels) == ([6], ("b",), [6])
    assert (result["attributes"]["color"].tolist(), result["orig_size"].tolist()) == (["blue"], [10, 20])
    assert isinstance(result["masks"], tv_tensors.Mask)
    assert torch.equal(result["masks"], masks[1:].roll(10, 2))


@pytest.mark.parametrize("box_format", list(tv_tensors.BoundingBoxFormat))
@pytest.mark.parametrize("clamping_mode", ["hard", None])
@pytest.mark.parametrize(
    ("transform", "reference"),
    [(af.image.FlipHorizontal(), F.horizontal_flip), (af.image.FlipVertical(), F.vertical_flip)],
)
def test_tv_tensors_flip_as_in_torchvision(box_format, clamping_mode, transform, reference):
    is_rotated = tv_tensors.is_rotated_bounding_format(box_format)
    values, source_format = ([[5.0, 5, 4, 2, 20]], "CXCYWHR") if is_rotated else ([[5.0, 5, 4, 2]], "CXCYWH")
    boxes = tv_tensors.BoundingBoxes(values, format=source_format, canvas_size=(10, 20), clamping_mode=clamping_mode)
    boxes = F.convert_bounding_box_format(boxes, new_format=box_format)
    points = tv_tensors.KeyPoints([[[2, 3], [0, 0], [25, 3]]], canvas_size=(10, 20))
    step = af.integrations.for_torchvision(af.Policy.uniform([transform], length=1))
    _, new_boxes, new_points = step(F.to_image(IMAGE), boxes, points)
    torch.testing.assert_close(new_boxes, reference(boxes), atol=1e-3, rtol=0)
    torch.testing.assert_close(new_points, reference(points))
    assert (new_boxes.format, new_boxes.clamping_mode) == (box_format, clamping_mode)


def test_rotated_boxes_and_keypoints_stay_on_their_pixels():
    image = tv_tensors.Image(torch.zeros(1, 64, 64))
    image[0, 28:36, 20:44] = 1
    boxes = tv_tensors.BoundingBoxes([[32.0, 32, 24, 8, 0]], format="CXCYWHR", canvas_size=(64, 64))
    points = tv_tensors.KeyPoints([[22.0, 30]], canvas_size=(64, 64))
    policy = af.Policy.uniform([af.image.Rotate(30)], length=1, size=128)
    new_image, new_boxes, new_points = policy(image, boxes, points)
    torch.testing.assert_close(new_boxes.data, torch.tensor([[64.0, 64, 48, 16, 30]]), atol=1e-2, rtol=0)
    x, y = new_points[0].round().long()
    assert (new_image[0, y, x], new_points.canvas_size) == (1, (128, 128))


def test_a_video_is_one_clip():
    video = tv_tensors.Video(F.to_image(IMAGE).expand(4, 3, 10, 20))
    policy = af.Policy.uniform([af.image.Rotate((-40, 40))], length=1)
    result, mask = policy.wrap([(video, tv_tensors.Mask(np.stack([MASK] * 4)))], seed=0)[0]
    assert (type(result), mask.shape) == (tv_tensors.Video, (4, 10, 20))
    assert (result == result[0]).all()
    assert not torch.equal(result, video)


@pytest.mark.parametrize(
    ("target", "expected_boxes", "expected_labels"),
    [
        ([{"bbox": [2, 1, 4, 2], "category_id": 7}], [[2, 1, 6, 3]], [7]),
        ({"boxes": torch.tensor([[2, 1, 6, 3]]), "labels": torch.tensor([7])}, [[2, 1, 6, 3]], [7]),
        (
            {"object": [{"name": "cat", "bndbox": {"x1": "2", "y1": "1", "x2": "6", "y2": "3"}}]},
            [[2, 1, 6, 3]],
            ["cat"],
        ),
        ({"boxes": [], "labels": []}, [], []),
        ([], [], []),
    ],
)
def test_the_loader_gets_boxes_with_their_classes(target, expected_boxes, expected_labels):
    item = FLIP.get_dispatcher(None).modality.structures.extract_item((IMAGE, target))
    assert (item.boxes.tolist(), item.box_labels) == (expected_boxes, expected_labels)


def test_collate_stacks_images_and_lists_objects():
    boxes = [[[14, 0, 18, 4], [2, 1, 6, 3]], [[2, 1, 6, 3], [1, 1, 6, 3]]]
    samples = [{"image": IMAGE, "mask": MASK, "boxes": np.array(rows), "labels": [1, 2], "id": 3} for rows in boxes]
    batch = af.integrations.collate(SHIFT)(samples)
    assert (batch["image"].shape, batch["mask"].shape, batch["id"].tolist()) == ((2, 3, 10, 20), (2, 10, 20), [3, 3])
    assert (batch["labels"], [len(rows) for rows in batch["boxes"]]) == ([[2], [1, 2]], [1, 2])
    annotated = af.integrations.collate(FLIP)([af.image.Annotated(PIXELS, MASK)] * 2)
    np.testing.assert_array_equal(annotated.mask[1], MASK[:, ::-1])
    with pytest.raises(af.AugfitError, match="size="):
        af.integrations.collate(FLIP)([(IMAGE, 0), (IMAGE.resize((9, 9)), 1)])
