import json

import cv2
import numpy as np
import pytest
import yaml
from PIL import Image
from pycocotools import mask as run_length
from pycocotools.coco import COCO

import augfit as af

pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation:DeprecationWarning")  # In pycocotools.

IDENTITY = [af.image.FlipHorizontal(), af.image.FlipHorizontal()]
WARP = [af.image.Rotate(25), af.image.FlipHorizontal(), af.image.ShiftX(0.05)]
HEIGHT, WIDTH = 120, 160
TRIANGLE = [20.5, 15.25, 70, 30, 35, 70]


def draw_objects():
    """A red triangle, a green rectangle and a blue disk, each in a channel of its own."""
    planes = np.zeros((3, HEIGHT, WIDTH), np.uint8)
    planes[0] = run_length.decode(run_length.frPyObjects([TRIANGLE], HEIGHT, WIDTH))[..., 0]
    planes[1, 60:100, 70:110] = 1
    cv2.circle(planes[2], (110, 35), 18, 1, -1)
    return np.moveaxis(planes, 0, 2) * np.uint8(255)


def compute_iou(first, second):
    return (first & second).sum() / (first | second).sum()


def find_box(plane):
    rows, columns = np.nonzero(plane > 127)
    return np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])


@pytest.fixture
def coco_root(tmp_path, save_image):
    pixels = draw_objects()
    disk = run_length.encode(np.asfortranarray(pixels[..., 2] // 255))
    objects = [
        {"category_id": 7, "segmentation": [TRIANGLE], "bbox": [20.5, 15.25, 49.5, 54.75], "area": 1248.125},
        {"category_id": 9, "bbox": [70, 60, 40, 40], "area": 1600, "keypoints": [75, 65, 2, 105, 70, 1, 0, 0, 0]},
        {
            "category_id": 7,
            "segmentation": {"size": [HEIGHT, WIDTH], "counts": disk["counts"].decode()},
            "bbox": run_length.toBbox(disk).tolist(),
            "area": int(run_length.area(disk)),
            "attributes": {"occluded": False},
        },
    ]
    objects[1]["num_keypoints"] = 2
    document = {
        "info": {"year": 2020},
        "images": [{"id": 10 + i, "file_name": f"{i}.png", "width": WIDTH, "height": HEIGHT} for i in range(3)],
        "annotations": [record | {"id": i, "image_id": 10, "iscrowd": 0} for i, record in enumerate(objects)],
        "categories": [
            {"id": 7, "name": "shape"},
            {"id": 9, "name": "face", "keypoints": ["left_eye", "right_eye", "nose"]},
        ],
    }
    (tmp_path / "coco/annotations").mkdir(parents=True)
    for split in ("train2017", "val2017"):
        (tmp_path / f"coco/annotations/instances_{split}.json").write_text(json.dumps(document))
        for index in range(3):
            save_image(tmp_path / f"coco/{split}/{index}.png", pixels)
    return tmp_path / "coco"


def remove_ids(annotations):
    return [{key: value for key, value in record.items() if key not in ("id", "image_id")} for record in annotations]


def test_coco_round_trip_gives_equal_annotations(apply_policy, coco_root, tmp_path):
    printed = apply_policy(IDENTITY, coco_root, tmp_path / "out", "--copies", 2)
    assert "3 images, with COCO annotations of 2 classes" in printed
    source, output = (COCO(root / "annotations/instances_train2017.json") for root in (coco_root, tmp_path / "out"))
    assert (output.cats, output.dataset["info"]) == (source.cats, source.dataset["info"])
    assert (len(output.imgs), len(output.anns)) == (6, 6)
    for image in output.imgs.values():
        assert (tmp_path / "out/train2017" / image["file_name"]).is_file()
        assert remove_ids(output.imgToAnns[image["id"]]) == remove_ids(source.imgToAnns[image["source_image_id"]])
    assert af.open_dataset(tmp_path / "out").groups.tolist() == [0, 0, 1, 1, 2, 2]


def test_coco_annotations_follow_the_pixels(apply_policy, coco_root, tmp_path):
    apply_policy(WARP, coco_root, tmp_path / "out")
    output = COCO(tmp_path / "out/annotations/instances_train2017.json")
    pixels = np.asarray(Image.open(tmp_path / "out/train2017/0_aug1.png"))
    triangle, rectangle, disk = output.imgToAnns[1]
    for annotation, channel in ((triangle, 0), (disk, 2)):
        assert compute_iou(output.annToMask(annotation) > 0, pixels[..., channel] > 127) > 0.9
        assert annotation["area"] == pytest.approx((pixels[..., channel] > 127).sum(), rel=0.05)
    for channel, annotation in enumerate((triangle, rectangle, disk)):
        left, top, width, height = annotation["bbox"]
        np.testing.assert_allclose([left, top, left + width, top + height], find_box(pixels[..., channel]), atol=2)
    keypoints = np.reshape(rectangle["keypoints"], (3, 3))
    assert keypoints[:, 2].tolist() == [1, 2, 0]  # The mirror swaps the eyes.
    assert all(pixels[int(y), int(x), 1] == 255 for x, y, _ in keypoints[:2])


def test_coco_objects_that_leave_the_image_are_dropped_with_their_fields(apply_policy, coco_root, tmp_path):
    for shift in (0.6, -0.6):
        apply_policy([af.image.ShiftX(shift)], coco_root, tmp_path / f"out{shift}")
        output = COCO(tmp_path / f"out{shift}/annotations/instances_train2017.json")
        pixels = np.asarray(Image.open(tmp_path / f"out{shift}/train2017/0_aug1.png"))
        kept = output.imgToAnns[1]
        assert len(kept) < 3
        assert any("attributes" in record for record in kept) == pixels[..., 2].any()
        assert any(isinstance(record.get("segmentation"), list) for record in kept) == pixels[..., 0].any()


def test_coco_problems_are_named(apply_policy, coco_root, tmp_path):
    path = coco_root / "annotations/instances_train2017.json"
    document = json.loads(path.read_text())
    document["annotations"].append({"id": 5, "image_id": 11, "category_id": 7, "bbox": [500, 10, 5, 5]})
    document["annotations"][1]["bbox"] = [70, 60, 140, 40]
    path.write_text(json.dumps(document))
    (coco_root / "train2017/2.png").unlink()
    printed = apply_policy(IDENTITY, path, tmp_path / "out", "--root", coco_root / "train2017")
    assert "0.png: object 2 reaches outside" in printed
    assert "1.png: object 1 lies outside" in printed
    assert "2.png, which" in printed
    assert "Wrote 1 " in printed


def test_a_missing_training_image_does_not_select_the_validation_directory(coco_root):
    (coco_root / "train2017/2.png").unlink()
    with pytest.warns(UserWarning, match="is missing"):
        assert af.open_dataset(coco_root).names == ["train2017/0.png", "train2017/1.png"]


def create_yolo(root, save_image, lines, images="images/{split}", **config):
    for split in ("train", "val"):
        directory = images.format(split=split)
        for index in range(2):
            save_image(root / directory / f"{index}.png", draw_objects())
        (root / directory.replace("images", "labels")).mkdir(parents=True)
        (root / directory.replace("images", "labels") / "0.txt").write_text(lines)
    paths = {split: images.format(split=split) for split in ("train", "val")}
    (root / "data.yaml").write_text(yaml.safe_dump(paths | {"names": {0: "triangle", 1: "square"}} | config))


YOLO_LINES = "0 0.128125 0.127083 0.4375 0.25 0.21875 0.583333\n1 0.5625 0.666667 0.25 0.333333\n"


@pytest.mark.parametrize(
    ("images", "config"),
    [("images/{split}", {"path": "/moved/elsewhere"}), ("{split}/images", {"train": "../train/images"})],
)
def test_yolo_round_trip_gives_equal_annotations(apply_policy, save_image, tmp_path, images, config):
    create_yolo(tmp_path / "yolo", save_image, YOLO_LINES, images, **config)
    assert "1 image(s) have no label file" in apply_policy(IDENTITY, tmp_path / "yolo", tmp_path / "out")
    directory = tmp_path / "out" / images.format(split="train").replace("images", "labels")
    assert {path.name: path.read_text() for path in directory.iterdir()} == {"0_aug1.txt": YOLO_LINES, "1_aug1.txt": ""}
    assert yaml.safe_load((tmp_path / "out/data.yaml").read_text()) == {
        "names": {0: "triangle", 1: "square"},
        "train": images.format(split="train"),
        "val": str(tmp_path / "yolo" / images.format(split="val")),
    }
    assert af.open_dataset(tmp_path / "out/data.yaml", split="val")[0].box_labels.tolist() == [0, 1]


def test_yolo_annotations_follow_the_pixels(apply_policy, save_image, tmp_path):
    create_yolo(tmp_path / "yolo", save_image, YOLO_LINES)
    apply_policy(WARP, tmp_path / "yolo/data.yaml", tmp_path / "out", size=(90, 100))
    pixels = np.asarray(Image.open(tmp_path / "out/images/train/0_aug1.png"))
    lines = (tmp_path / "out/labels/train/0_aug1.txt").read_text().splitlines()
    polygon, box = (np.array(line.split()[1:], float).reshape(-1, 2) * (100, 90) for line in lines)
    mask = run_length.decode(run_length.frPyObjects([polygon.ravel().tolist()], 90, 100))[..., 0]
    assert compute_iou(mask > 0, pixels[..., 0] > 127) > 0.85
    np.testing.assert_allclose([*box[0] - box[1] / 2, *box[0] + box[1] / 2], find_box(pixels[..., 1]), atol=2)


def test_yolo_keypoints_are_mirrored_by_flip_idx(apply_policy, save_image, tmp_path):
    line = "1 0.5 0.5 0.4 0.4 0.4 0.45 2 0.55 0.6 1 0 0 0\n"
    create_yolo(tmp_path / "yolo", save_image, line, kpt_shape=[3, 3], flip_idx=[1, 0, 2])
    apply_policy([af.image.FlipHorizontal()], tmp_path / "yolo", tmp_path / "out")
    assert (tmp_path / "out/labels/train/0_aug1.txt").read_text() == "1 0.5 0.5 0.4 0.4 0.45 0.6 1 0.6 0.45 2 0 0 0\n"


def test_yolo_oriented_boxes_keep_four_corners(apply_policy, save_image, tmp_path):
    create_yolo(tmp_path / "yolo", save_image, "0 0.8 0.3 0.98 0.5 0.8 0.7 0.62 0.5\n")
    apply_policy([af.image.ShiftX(0.1)], tmp_path / "yolo", tmp_path / "out")
    assert len((tmp_path / "out/labels/train/0_aug1.txt").read_text().split()) == 9


def test_labels_beside_images_are_yolo_and_captions_are_not(save_image, tmp_path):
    save_image(tmp_path / "0.png")
    (tmp_path / "0.txt").write_text("a photo of 2 cats")
    assert af.open_dataset(tmp_path).task is None
    (tmp_path / "0.txt").write_text("3 0.5 0.5 0.25 0.5\r\n")
    item = af.open_dataset(tmp_path)[0]
    assert (item.boxes.tolist(), item.box_labels.tolist()) == ([[12, 6, 20, 18]], [3])


@pytest.mark.parametrize("line", ["0 0.5 0.5 0.2", "5 0.5 0.5 0.2 0.2", "0 80 60 20 20", "cat 0.5 0.5 0.2 0.2"])
def test_a_bad_yolo_label_file_is_named_and_skipped(apply_policy, save_image, tmp_path, line):
    create_yolo(tmp_path / "yolo", save_image, line)
    (tmp_path / "yolo/labels/train/orphan.txt").write_text("")
    printed = apply_policy(IDENTITY, tmp_path / "yolo", tmp_path / "out")
    assert all(text in printed for text in ("0.txt", "orphan.txt has no image", "Wrote 1 "))


def test_two_annotation_formats_need_the_layout(coco_root, save_image):
    create_yolo(coco_root, save_image, YOLO_LINES)
    with pytest.raises(af.AugfitError, match="--layout yolo or --layout coco"):
        af.open_dataset(coco_root)
    assert af.open_dataset(coco_root, layout="yolo").classes == ["triangle", "square"]


def test_voc_annotations_are_not_dropped_silently(save_image, tmp_path):
    save_image(tmp_path / "JPEGImages/0.jpg")
    (tmp_path / "Annotations").mkdir()
    (tmp_path / "Annotations/0.xml").write_text("<annotation><object><bndbox/></object></annotation>")
    with pytest.raises(af.AugfitError, match="Pascal VOC"):
        af.open_dataset(tmp_path)
