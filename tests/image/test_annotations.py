import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw
from scipy import ndimage

import augfit as af
from augfit.image import Annotated, FlipHorizontal, FlipVertical, Rotate, ShiftX, ShiftY
from tests.image.images import apply_in_order

GEOMETRIC_TRANSFORMS = [
    transform
    for transform in af.image.preset("wide")
    if transform.group in ("geometry", "invariance", "shift") and transform.kind not in ("elastic", "resized-crop")
]
BLANK = np.zeros((10, 20), np.uint8)


@pytest.mark.parametrize("keywords", [{}, {"size": (70, 50)}, {"size": 40, "border": "reflect"}], ids=str)
@pytest.mark.parametrize("seed", range(12))
def test_annotations_stay_on_their_pixels(seed, keywords):
    image = np.zeros((96, 112, 3), np.float32)
    image[38:58, 44:72, 0] = 1
    image[41:47, 57:63, 1] = 1
    item = Annotated(image, (image[:, :, 0] * 7).astype(np.int64), [[44, 38, 72, 58]], ["a"], [[60, 44]])
    policy = af.Policy.uniform([*GEOMETRIC_TRANSFORMS, af.image.Sharpen(0)], 3, min_visibility=0, **keywords)
    output = policy(item, key=seed)
    is_object = output.image[:, :, 0] > 0.5
    assert set(np.unique(output.mask)) == {0, 7}
    assert np.sum((output.mask == 7) != is_object) < 0.15 * is_object.sum()
    rows, columns = np.nonzero(is_object)
    assert output.boxes[0] == pytest.approx([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], abs=2.6)
    expected_point = np.add(ndimage.center_of_mass(output.image[:, :, 1]), 0.5)[::-1]
    assert output.keypoints[0] == pytest.approx(expected_point, abs=0.8)


def draw_rings(rings):
    canvas = Image.new("L", (400, 400))
    for ring in rings:
        ImageDraw.Draw(canvas).polygon([tuple(point) for point in np.asarray(ring) * 4], 255)
    return np.asarray(canvas.reduce(4))


@pytest.mark.parametrize("seed", range(12))
def test_polygons_outline_their_pixels_and_give_a_tight_box(seed):
    rings = [[[10, 10], [90, 20], [50, 45], [80, 85], [15, 70]], [[85, 40], [98, 40], [98, 60]]]
    item = Annotated(draw_rings(rings), boxes=[[10, 10, 98, 85]], polygons=[rings])
    output = af.Policy.uniform(GEOMETRIC_TRANSFORMS, 3, border="reflect")(item, key=seed)
    is_object = output.image > 127
    assert np.sum((draw_rings(output.polygons[0]) > 127) != is_object) < 0.05 * is_object.sum()
    vertices = np.concatenate(output.polygons[0])
    assert output.boxes[0] == pytest.approx([*vertices.min(0), *vertices.max(0)])
    assert 0 <= vertices.min() <= vertices.max() <= 100


def test_polygons_without_boxes_are_dropped_with_their_labels():
    triangle = np.array([[1, 1], [5, 1], [1, 5]], np.float32)
    item = Annotated(BLANK, box_labels=("left", "right"), polygons=[triangle, triangle + np.float32([14, 0])])
    output = apply_in_order(item, ShiftX(0.5))
    assert (output.boxes, output.box_labels) == (None, ("left",))
    np.testing.assert_array_equal(output.polygons[0], triangle + np.float32([10, 0]), strict=True)


def test_rotated_boxes_stay_rectangles_and_are_not_clipped():
    corners = [[6, 3, 10, 1, 12, 5, 8, 7]]
    item = Annotated(BLANK, boxes=corners)
    assert apply_in_order(item, ShiftX(0.5)).boxes == [[16, 3, 20, 1, 22, 5, 18, 7]]
    assert apply_in_order(item, FlipHorizontal()).boxes == [[10, 1, 14, 3, 12, 7, 8, 5]]
    assert apply_in_order(item, ShiftX(0.7)).boxes == []
    sheared = np.reshape(apply_in_order(item, af.image.Shear(0.4)).boxes, (4, 2))
    assert (sheared[1] - sheared[0]) @ (sheared[2] - sheared[1]) == pytest.approx(0, abs=1e-6)
    np.testing.assert_allclose(sheared[0] + sheared[2], sheared[1] + sheared[3])


def test_objects_outside_the_image_are_clipped_or_dropped_with_their_fields():
    boxes = np.array([[0, 0, 4, 4], [8, 2, 14, 6], [16, 0, 20, 4]])
    fields = {"name": ["inside", "cut", "outside"], "score": torch.tensor([1, 2, 3])}
    masks = np.arange(3, dtype=np.uint8)[:, None, None] + BLANK
    output = apply_in_order(
        Annotated(BLANK, masks, boxes, fields, torch.tensor([[1.0, 1], [15, 1]]), np.array([7, 8])), ShiftX(0.5)
    )
    assert output.boxes.tolist() == [[10, 0, 14, 4], [18, 2, 20, 6]]
    assert (output.box_labels["name"], output.box_labels["score"].tolist()) == (["inside", "cut"], [1, 2])
    assert output.mask[:, 0, -1].tolist() == [0, 1]
    assert (output.keypoints.tolist(), output.keypoint_labels.tolist()) == ([[11, 1]], [7])
    assert boxes[0].tolist() == [0, 0, 4, 4]


@pytest.mark.parametrize(
    ("keywords", "expected"), [({}, [25, 50]), ({"min_visibility": 0}, [20, 25, 50]), ({"min_visibility": 0.5}, [50])]
)
def test_min_visibility_is_a_fraction_of_the_area(keywords, expected):
    item = Annotated(BLANK, boxes=[[8, 0, 18, 4], [8, 0, 16, 4], [8, 0, 12, 4]], box_labels=[20, 25, 50])
    assert apply_in_order(item, ShiftX(0.5), **keywords).box_labels == expected


def test_fractions_stay_fractions():
    item = Annotated(BLANK, boxes=[[0.2, 0.3, 0.4, 0.5]], keypoints=[[0.1, 0.9]], polygons=[[[0.2, 0.3], [0.4, 0.5]]])
    output = apply_in_order(item, FlipHorizontal(), size=(50, 30))
    assert (output.boxes, output.keypoints) == ([[0.6, 0.3, 0.8, 0.5]], [[0.9, 0.9]])
    assert output.polygons == [[[0.8, 0.3], [0.6, 0.5]]]


def test_pixel_coordinates_in_the_first_pixel_stay_pixels():
    flip = FlipHorizontal()
    assert flip(flip(Annotated(BLANK, boxes=[[19, 0, 20, 1]]))).boxes == [[19, 0, 20, 1]]
    assert flip(Annotated(BLANK, boxes=[[0, 0, 1, 1]])).boxes == [[19, 0, 20, 1]]
    assert flip(Annotated(BLANK, boxes=[[0, 0, 0.5, 1]], normalized=False)).boxes == [[19.5, 0, 20, 1]]


def test_empty_annotations_keep_their_shapes():
    item = Annotated(Image.new("RGB", (9, 8)), Image.new("P", (9, 8), 3), [], [], np.zeros((0, 17, 2)), polygons=[])
    output = apply_in_order(item, Rotate(20), af.image.Blur(1), af.image.Swirl(1))
    assert (output.boxes, output.box_labels, output.polygons, output.keypoints.shape) == ([], [], [], (0, 17, 2))
    assert (output.mask.mode, np.unique(output.mask).tolist()) == ("P", [3])
    output = Rotate(20)(Annotated(BLANK, np.zeros((0, 10, 20), bool), torch.zeros(0, 4)))
    assert (output.mask.shape, output.boxes.shape) == ((0, 10, 20), (0, 4))


def test_mirror_pairs_are_swapped_only_in_a_mirror_image():
    item = Annotated(np.zeros((10, 10), np.uint8), keypoints=[[2, 1], [7, 2], [5, 9]], mirror_pairs=[(0, 1)])
    assert apply_in_order(item, FlipHorizontal()).keypoints == [[3, 2], [8, 1], [5, 9]]
    assert apply_in_order(item, FlipHorizontal(), FlipVertical()).keypoints == [[8, 9], [3, 8], [5, 1]]
    np.testing.assert_array_equal(apply_in_order(item, ShiftY(0.3)).keypoints, [[2, 4], [7, 5], [np.nan] * 2])


def test_visibility_column_and_keep_outside():
    item = Annotated(BLANK, keypoints=[[[2, 1, 2], [0, 0, 0], [15, 3, 1], [5, 9, 2]]], mirror_pairs=[(0, 1)])
    output = apply_in_order(item, FlipHorizontal(), ShiftY(0.3))
    assert output.keypoints == [[[0, 0, 0], [18, 4, 2], [5, 6, 1], [0, 0, 0]]]
    assert apply_in_order(Annotated(BLANK, keypoints=[[5, 9]], keep_outside=True), ShiftY(0.3)).keypoints == [[5, 12]]


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.int32, np.int64, np.float32, np.float64])
@pytest.mark.parametrize(
    ("keywords", "padding"),
    [
        ({}, {"mode": "edge"}),
        ({"border": "reflect"}, {"mode": "reflect"}),
        ({"border": "constant"}, {}),
        ({"border": "reflect", "mask_fill": 255}, {"constant_values": 255}),
    ],
)
def test_mask_is_extended_as_the_image_or_filled(dtype, keywords, padding):
    mask = np.arange(200).reshape(10, 20).astype(dtype)
    output = apply_in_order(Annotated(BLANK, mask), ShiftX(0.2), **keywords)
    np.testing.assert_array_equal(output.mask, np.pad(mask, ((0, 0), (4, 0)), **padding)[:, :20], strict=True)


def test_mask_fill_survives_later_warps_and_must_fit_the_dtype():
    item = Annotated(BLANK, torch.ones(10, 20, dtype=torch.int64))
    output = apply_in_order(item, ShiftX(0.2), af.image.Blur(1), af.image.Swirl(0.01), mask_fill=-100)
    assert output.mask[5].tolist() == [-100] * 4 + [1] * 16
    with pytest.raises(af.AugfitError, match="mask_fill=-100 does not fit"):
        apply_in_order(Annotated(BLANK, BLANK), ShiftX(0.2), mask_fill=-100)


def test_color_mask_keeps_its_layout():
    mask = np.random.default_rng(0).integers(0, 256, (10, 20, 3), np.uint8)
    np.testing.assert_array_equal(FlipVertical()(Annotated(BLANK, mask)).mask, mask[::-1])
    np.testing.assert_array_equal(FlipVertical()(Annotated(BLANK, Image.fromarray(mask))).mask, mask[::-1])


def test_reflection_shows_no_copy_of_an_object_with_coordinates():
    image = BLANK.copy()
    image[2:6, 1:4] = 255
    items = [image, Annotated(image, boxes=[[1, 2, 4, 6]]), Annotated(image, keypoints=[[2, 4]])]
    plain, *annotated = af.Policy.uniform([ShiftX(0.4)], 1, border="reflect").apply_batch(items)
    assert ndimage.label(plain)[1] == 2
    assert [ndimage.label(output.image)[1] for output in annotated] == [1, 1]


def test_function_that_cannot_transform_annotations_is_refused():
    item = Annotated(np.full((8, 8), 100, np.uint8), np.eye(8, dtype=bool))
    for function in (np.fliplr, lambda item: item.image):
        with pytest.raises(af.TransformError, match="cannot transform masks"):
            apply_in_order(item, af.transform(function, name="mine"))
    darken = af.transform(lambda image: image // 2, name="darken", keeps_geometry=True)
    output = apply_in_order(item, darken, FlipVertical())
    assert output.image.max() == 50
    np.testing.assert_array_equal(output.mask, np.eye(8, dtype=bool)[::-1])


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"mask": np.zeros((4, 4))}, "mask has shape"),
        ({"mask": "mask.png"}, "numbers as its mask"),
        ({"boxes": [[5, 5, 2, 2]]}, "left, top, right, bottom"),
        ({"boxes": [[1, 1, 2, np.nan]]}, "finite"),
        ({"boxes": [[1, 1, 2, 2], [1]]}, "different lengths"),
        ({"boxes": [[1, 1, 2, 2]], "box_labels": {"area": []}}, r"0 box_labels\['area'\]"),
        ({"boxes": [[1, 1, 2, 2]], "polygons": []}, "0 polygons for 1 boxes"),
        ({"polygons": [[[1, 1, 5, 1, 5, 5]]]}, r"shape \(k, 2\)"),
        ({"keypoints": [[1, 1]], "mirror_pairs": [(0, 1)]}, "mirror_pairs"),
    ],
)
def test_inconsistent_annotations_are_refused(fields, message):
    with pytest.raises(af.AugfitError, match=message):
        af.Policy.basic()(Annotated(BLANK, **fields))
