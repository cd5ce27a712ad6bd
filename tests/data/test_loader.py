import time

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import augfit as af
from augfit.data.loader import DatasetLoader
from augfit.data.splits import Split
from augfit.utils.budget import Budget


def load_dataset(X, y=None, features=None, **keywords):
    return DatasetLoader(X, (), {}, features=features).load_dataset(X, y, **keywords)


class RecordingDataset:
    def __init__(self, samples, seconds_per_item=0):
        self.samples, self.seconds_per_item, self.read_indices = samples, seconds_per_item, set()

    def __len__(self):
        return len(self.samples)

    def __getitem__(self, index):
        time.sleep(self.seconds_per_item)
        self.read_indices.add(index)
        return self.samples[index]


def create_numbered_images(count, side=8):
    """Image i is filled with the value i."""
    return np.arange(count, dtype=np.uint8)[:, None, None] * np.ones((side, side), np.uint8)


def test_a_subsample_is_balanced_and_keeps_items_with_their_labels():
    labels = np.where(np.arange(200) % 20 == 0, "rare", "common")
    dataset = load_dataset(create_numbered_images(200), labels, limit=30, budget=Budget(seconds=60))
    np.testing.assert_array_equal(dataset.X[:, 0, 0, 0], dataset.source_indices)
    np.testing.assert_array_equal(dataset.labels, labels[dataset.source_indices])
    assert (dataset.labels == "rare").sum() == 10


def test_series_are_read_by_position():
    frame = pd.DataFrame({"image": list(create_numbered_images(20)), "number": range(20)}).sample(
        frac=1, random_state=0
    )
    dataset = load_dataset(frame["image"], frame["number"], groups=frame["number"] // 10, limit=12)
    np.testing.assert_array_equal(dataset.X[:, 0, 0, 0], dataset.labels)
    assert len(set(zip(dataset.groups, dataset.labels // 10, strict=True))) == 2


def test_groups_merge_the_users_the_datasets_and_identical_items():
    images = create_numbered_images(6)
    images[3] = images[2]
    source = RecordingDataset([(image, 0) for image in images])
    source.groups = ["a", "b", "b", "c", "d", "e"]
    groups = load_dataset(source, groups=[0, 0, 1, 2, 3, 4]).groups
    assert [np.count_nonzero(groups == code) for code in groups] == [4, 4, 4, 4, 1, 1]


@pytest.mark.parametrize(
    ("create_target", "task_name"),
    [
        (lambda index: index / 4, "regression"),
        (lambda index: np.array([index % 2, index % 3 == 0]), "multilabel"),
        (lambda index: Image.fromarray(np.eye(8, dtype=np.uint8)), "segmentation"),
    ],
)
def test_the_task_of_a_lazy_dataset_comes_from_its_samples(create_target, task_name):
    images = create_numbered_images(40)
    dataset = load_dataset(RecordingDataset([(image, create_target(index)) for index, image in enumerate(images)]))
    assert dataset.task.name == task_name
    if task_name != "segmentation":
        np.testing.assert_array_equal(dataset.y, [create_target(index) for index in range(40)])


def test_a_detection_dataset_keeps_its_boxes_and_its_images_without_objects():
    targets = [[{"bbox": [1, 2, 3, 4], "category_id": 7}], *[[]] * 39]
    source = RecordingDataset(list(zip(create_numbered_images(40), targets, strict=True)))
    dataset = DatasetLoader(source, (), {}, reduce=False).load_dataset(source)
    assert dataset.task.name == "detection"
    assert [item.boxes.tolist() for item in dataset.X] == [[[1, 2, 4, 6]], *[[]] * 39]


def test_masks_are_downsampled_with_their_images():
    masks = np.zeros((4, 128, 128), np.uint8)
    for index, mask in enumerate(masks):
        mask[32 * index : 32 * index + 32, :64] = 1
    dataset = load_dataset(255 * masks, masks)
    pixel_targets = dataset.task.get_batch_targets(dataset.X, dataset.targets, (64, 64))
    np.testing.assert_array_equal(pixel_targets, dataset.encode(dataset.X)[:, 0])
    with pytest.raises(af.AugfitError, match="Item 0"):
        load_dataset(masks, masks[:, :64])


def test_labels_of_an_opened_dataset_need_no_decoding(tmp_path, monkeypatch):
    for index, image in enumerate(create_numbered_images(120)):
        directory = tmp_path / ("rare" if index % 40 == 7 else "common")
        directory.mkdir(exist_ok=True)
        Image.fromarray(image).save(directory / f"{index}.png")
    source, read_indices = af.open_dataset(tmp_path), set()
    load_item = type(source).load_item
    monkeypatch.setattr(
        type(source), "load_item", lambda self, index: read_indices.add(index) or load_item(self, index)
    )
    assert sorted(load_dataset(source, limit=6).labels) == ["common"] * 3 + ["rare"] * 3
    assert len(read_indices) < 40


def test_a_time_limit_shrinks_the_sample_of_a_slow_feature_function():
    call_count = 0

    def compute_features(text):
        nonlocal call_count
        call_count += 1
        time.sleep(0.01)
        return [len(text)]

    texts = ["x" * length for length in range(1, 501)]
    dataset = load_dataset(texts, np.arange(500) % 2, compute_features, budget=Budget(seconds=0.3))
    np.testing.assert_array_equal(dataset.encode(dataset.X)[:, 0], dataset.source_indices + 1)
    assert 8 <= len(dataset) == call_count <= 30


def test_a_time_limit_stops_reading_a_slow_dataset():
    source = RecordingDataset([(image, 0) for image in create_numbered_images(250)], seconds_per_item=0.004)
    assert 8 <= len(load_dataset(source, budget=Budget(seconds=0.4))) <= 100


def test_unlabeled_frames_are_joined_by_column_name():
    frame = pd.DataFrame({"a": [0.5, 1.5, 2.5], "b": list("xyx")}, index=[9, 8, 7])
    loader = DatasetLoader(frame, (), {})
    unlabeled = loader.load_dataset(frame[["b", "a"]][:2], name="unlabeled")
    joined = loader.load_dataset(frame, [0, 1, 0]).concatenate_datasets(unlabeled)
    assert joined.X.to_dict("list") == {"a": [0.5, 1.5, 2.5, 0.5, 1.5], "b": list("xyxxy")}


def test_a_split_fits_the_encoder_and_the_target_scaler_on_training_items():
    frame = pd.DataFrame({"a": np.random.default_rng(0).normal(size=40)})
    y = np.append(np.linspace(0, 1, 30), np.full(10, 1000))
    split = Split(np.arange(30), np.arange(30, 40), seed=0)
    train, test = load_dataset(frame, y).apply_split(split)
    other_train, _ = load_dataset(frame.assign(a=frame["a"] + 50 * (y == 1000)), y).apply_split(split)
    np.testing.assert_array_equal(train.encode(train.X), other_train.encode(other_train.X))
    assert test.task.decode_outputs(np.zeros((1, 1))) == pytest.approx([0.5])
