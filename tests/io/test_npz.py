import zipfile

import numpy as np
import pytest

import augfit as af

FLIP = [af.image.FlipHorizontal()]


def test_masks_follow_their_images_and_copies_stay_in_their_group(apply_policy, photos, tmp_path):
    np.savez(tmp_path / "in.npz", x=photos, mask=photos[..., 0] > 99, y=[0] * 6 + [1] * 2, group=[0, 0, *range(2, 8)])
    apply_policy([af.image.Crop(4)], tmp_path / "in.npz", tmp_path / "out.npz", "--balance")
    with np.load(tmp_path / "out.npz") as output:
        np.testing.assert_array_equal(output["mask"], output["x"][..., 0] > 99)
        np.testing.assert_array_equal(output["x"][:8], photos)
        assert output["source"].tolist() == [*range(8), 6, 6, 7, 7]
        assert not np.array_equal(output["x"][8], output["x"][9])
    dataset = af.open_dataset(tmp_path / "out.npz", task="segmentation")
    assert dataset.groups.tolist() == [0, 0, 1, 2, 3, 4, 5, 6, 5, 5, 6, 6]
    assert dataset.labels is None
    np.testing.assert_array_equal(dataset[3].mask, photos[3, ..., 0] > 99)


def test_per_item_arrays_follow_whatever_their_name(apply_policy, photos, tmp_path):
    per_item = {name: np.arange(8) for name in ("survival", "val", "val_score", "file", "allow_pickle", "classes")}
    per_item |= {"y_train": np.arange(8) % 2, "source": np.arange(8) // 4}
    unchanged = {"x_test": photos[::-1], "y_test": np.arange(8), "mean": np.float32(3)}
    with zipfile.ZipFile(tmp_path / "in.npz", "w") as archive:
        for name, array in (per_item | unchanged | {"x_train": photos}).items():
            with archive.open(f"{name}.npy", "w") as member:
                np.save(member, array)
    assert af.open_dataset(tmp_path / "in.npz").groups is None  # This `source` mixes labels, so it is the user's own.
    apply_policy(FLIP, tmp_path / "in.npz", tmp_path / "out.npz", "--copies", 2)
    with np.load(tmp_path / "out.npz") as output:
        np.testing.assert_array_equal(output["x_train"], photos.repeat(2, 0)[:, :, ::-1])
        for name, array in ({name: array.repeat(2) for name, array in per_item.items()} | unchanged).items():
            np.testing.assert_array_equal(output[name], array, name)
    assert af.open_dataset(tmp_path / "out.npz").groups.tolist() == np.arange(8).repeat(2).tolist()


def test_boxes_keypoints_and_masks_in_y_follow_their_images(apply_policy, photos, tmp_path):
    keypoints = np.tile([[3.0, 4], [np.nan, np.nan]], (8, 1, 1))
    np.savez(
        tmp_path / "in.npz", x=photos, y=photos[..., :1], boxes=np.tile([2, 3, 10, 12], (8, 1)), keypoints=keypoints
    )
    apply_policy(FLIP, tmp_path / "in.npz", tmp_path / "out.npz")
    with np.load(tmp_path / "out.npz") as output:
        np.testing.assert_array_equal(output["y"], photos[:, :, ::-1, :1])
        np.testing.assert_allclose(output["boxes"][7], [26, 3, 34, 12])
        np.testing.assert_allclose(output["keypoints"][7], [[33, 4], [np.nan, np.nan]])


def test_the_policy_may_resize(apply_policy, photos, tmp_path):
    np.savez(tmp_path / "in.npz", x=photos, y=[0] * 6 + [1] * 2)
    apply_policy(FLIP, tmp_path / "in.npz", tmp_path / "out.npz", size=10)
    assert af.open_dataset(tmp_path / "out.npz").X.shape == (8, 10, 10, 3)
    printed = apply_policy(FLIP, tmp_path / "in.npz", tmp_path / "mixed.npz", "--balance", size=10, fails=True)
    assert "one array cannot hold" in printed
    assert not (tmp_path / "mixed.npz").exists()


def test_only_images_get_a_value_range(apply_policy, tmp_path):
    items = np.random.default_rng(0).integers(-1000, 1000, (3, 200, 8), np.int16)
    np.savez(tmp_path / "in.npz", x=items)
    for transform, axis in ((af.signal.Reverse(), 1), (af.image.FlipHorizontal(), 2)):
        printed = apply_policy([transform], tmp_path / "in.npz", tmp_path / "out.npz")
        assert ("Pixel values" in printed) == (axis == 2)
        np.testing.assert_array_equal(np.load(tmp_path / "out.npz")["x"], np.flip(items, axis))


def test_clips_carry_the_sample_rate(tmp_path):
    np.savez(tmp_path / "in.npz", x=np.zeros((3, 100), np.int16), sample_rate=8000)
    assert af.open_dataset(tmp_path / "in.npz")[1].sample_rate == 8000


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": np.zeros((8, 4, 4)), "mask": np.zeros((7, 4, 4))}, "7 masks for 8 images"),
        ({"x": np.array([{}, {}])}, "Cannot read"),
        ({"a": np.zeros(3), "b": np.zeros(3)}, "It holds: a, b"),
    ],
)
def test_a_bad_archive_names_the_cause(tmp_path, arrays, message):
    np.savez(tmp_path / "in.npz", **arrays)
    with pytest.raises(af.AugfitError, match=message):
        af.open_dataset(tmp_path / "in.npz")
