"""Labels, seeds and epochs through wrap, collate, Hugging Face datasets and Keras."""

import pickle

import datasets
import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from torch.utils.data import DataLoader, Subset
from torchvision.datasets import ImageFolder
from torchvision.transforms import v2

import augfit as af
from augfit.core.samplers import StagewiseSampler
from augfit.image.lazy_jpeg import LazyJpeg

NOISE = af.Policy.uniform([af.image.Noise(0.1)], length=1)
GRAY = np.full((8, 8, 3), 128, np.uint8)


def create_class_policy(classes):
    """Return a policy that inverts the second class only."""
    return af.Policy([af.image.Invert()], StagewiseSampler([[0]], np.array([[0.0], [0.0], [1.0]]), classes))


def count_distinct(images):
    return len({np.asarray(image).tobytes() for image in images})


def test_labels_reach_the_policy_through_every_adapter():
    policy = create_class_policy([0, 1])
    X, y = np.zeros((6, 8, 8, 3), np.uint8), np.arange(6) % 2
    pairs = list(zip(torch.from_numpy(X).permute(0, 3, 1, 2), y.tolist(), strict=True))
    step = v2.Compose([af.integrations.for_torchvision(policy), v2.Identity()])
    table = datasets.Dataset.from_dict({"img": list(map(Image.fromarray, X)), "label": y})
    augment = af.integrations.for_datasets(policy)
    tables = table.with_transform(augment), table.map(augment, batched=True), table.map(augment), policy.wrap(table)
    results = [
        list(policy.wrap(pairs)),
        list(zip(*next(iter(DataLoader(pairs, 6, collate_fn=af.integrations.collate(policy)))), strict=True)),
        [step(*pair) for pair in pairs],
        *([(row["img"], row["label"]) for row in rows] for rows in tables),
    ]
    for result in results:
        assert [(np.asarray(image).max(), int(label)) for image, label in result] == [(0, 0), (255, 1)] * 3


def test_class_rules_follow_the_names_of_a_dataset(tmp_path):
    policy = create_class_policy(["cat", "dog"])
    for name in ("ant", "cat", "dog"):
        (tmp_path / name).mkdir()
        Image.new("RGB", (8, 8)).save(tmp_path / name / "0.png")
    subset = Subset(ImageFolder(tmp_path), [2, 1])
    assert [(np.max(image), label) for image, label in policy.wrap(subset)] == [(255, 2), (0, 1)]
    features = datasets.Features(image=datasets.Image(), label=datasets.ClassLabel(names=["dog", "cat"]))
    table = datasets.Dataset.from_dict({"image": [Image.new("L", (8, 8))] * 3, "label": [0, 1, -1]}, features=features)
    for rows in (policy.wrap(table), table.map(af.integrations.for_datasets(policy), batched=True)):
        assert [np.max(row["image"]) for row in rows] == [255, 0, 0]


def test_a_seeded_wrap_differs_in_every_pass_without_set_epoch():
    def read_passes(dataset):
        return [*DataLoader(dataset, 3), *DataLoader(dataset, 3), np.stack(list(dataset))]

    passes = read_passes(NOISE.wrap([GRAY] * 3, seed=0))
    assert count_distinct(np.concatenate(passes)) == 9
    np.testing.assert_array_equal(read_passes(NOISE.wrap([GRAY] * 3, seed=0)), passes)
    for epoch, images in enumerate(passes):
        np.testing.assert_array_equal(images, NOISE.apply_batch([GRAY] * 3, seed=0, epoch=epoch))


def test_set_epoch_fixes_the_draws_also_in_a_copy():
    dataset = NOISE.wrap([GRAY] * 3, seed=5)
    np.testing.assert_array_equal(dataset[1], dataset[1])
    dataset.set_epoch(4)
    for images in (list(dataset), list(dataset), list(pickle.loads(pickle.dumps(dataset)))):
        np.testing.assert_array_equal(images, NOISE.apply_batch([GRAY] * 3, seed=5, epoch=4))


def test_ranks_draw_differently_without_set_epoch(monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    images = []
    for rank in "01":
        monkeypatch.setenv("RANK", rank)
        dataset = NOISE.wrap([GRAY] * 2, seed=0)
        images += [*dataset, *dataset, *af.integrations.collate(NOISE, seed=1)([GRAY] * 2)]
    assert count_distinct(images) == 12


def test_a_seeded_adapter_repeats_its_sequence_and_no_draw():
    def read_sequences():
        collate, step = af.integrations.collate(NOISE, seed=0), af.integrations.for_torchvision(NOISE, seed=1)
        return [*collate([GRAY] * 2).numpy(), *collate([GRAY] * 2).numpy(), step(GRAY), step(GRAY)]

    assert count_distinct(read_sequences()) == 6
    np.testing.assert_array_equal(read_sequences(), read_sequences())


def test_hugging_face_map_is_cached_only_with_a_seed(tmp_path):
    datasets.Dataset.from_dict({"image": [Image.fromarray(GRAY)] * 4}).save_to_disk(tmp_path)
    table = datasets.load_from_disk(tmp_path)
    unseeded, seeded = af.integrations.for_datasets(NOISE), af.integrations.for_datasets(NOISE, seed=0)
    assert count_distinct(row["image"] for _ in range(2) for row in table.map(unseeded, batched=True)) == 8
    tables = [table.map(seeded, batched=True, batch_size=size) for size in (1, 3)]
    assert count_distinct(row["image"] for rows in tables for row in rows) == 4
    indexed = table.map(seeded, batched=True, batch_size=3, with_indices=True)
    np.testing.assert_array_equal([row["image"] for row in indexed], NOISE.apply_batch([GRAY] * 4, seed=0))


def test_for_datasets_refuses_a_column_that_is_missing():
    table = datasets.Dataset.from_dict({"image": [Image.fromarray(GRAY)], "label": [3]})
    assert table.with_transform(af.integrations.for_datasets(NOISE))["label"][0] == 3
    assert af.integrations.for_datasets(NOISE)({"annotation": [GRAY]})["annotation"][0] is GRAY
    for options in ({"column": "photo"}, {"label": "class"}):
        with pytest.raises(af.AugfitError, match="no column"):
            table.with_transform(af.integrations.for_datasets(NOISE, **options))[0]


def test_text_and_audio_columns():
    uppercase_policy = af.Policy.uniform([af.transform(str.upper)], length=1)
    table = datasets.Dataset.from_dict({"text": ["a b", "c"], "label": [0, 1]})
    assert table.with_transform(af.integrations.for_datasets(uppercase_policy, column="text"))[0] == {
        "text": "A B",
        "label": 0,
    }
    assert list(uppercase_policy.wrap(pd.Series(["a", "b"], index=[1, 0]))) == ["A", "B"]
    audio = {"array": np.linspace(0, 1, 100), "sampling_rate": 8000}
    result = af.Policy.uniform([af.signal.Reverse()], length=1).wrap([{"audio": audio, "label": 0}])[0]["audio"]
    assert (type(result["array"]), result["sampling_rate"]) == (np.ndarray, 8000)
    np.testing.assert_allclose(result["array"], audio["array"][::-1])


def test_an_audio_column_is_read_as_clips_with_their_sample_rate():
    rng = np.random.default_rng(0)
    labels = [0, 1] * 6
    clips = [np.sin(np.arange(rng.integers(60, 80)) * (0.2 + label) + rng.random()) for label in labels]
    values = [{"array": clip, "sampling_rate": 8000} for clip in clips]
    table = datasets.Dataset.from_dict({"audio": values, "label": labels})
    sample_rates = set()

    def record_sample_rate(clip):
        sample_rates.add(clip.sample_rate)
        return clip / 2

    af.learn(table, transforms=[record_sample_rate], steps=1)
    assert sample_rates == {8000}
    audio_clips = [af.signal.Audio(clip, 8000) for clip in clips]
    expected = af.train(audio_clips, labels, epochs=2).predict_proba(audio_clips)
    np.testing.assert_array_equal(af.train(table, epochs=2).predict_proba(table), expected)


def test_wrap_decodes_a_jpeg_at_the_scale_of_its_crop(tmp_path, monkeypatch, smooth):
    (tmp_path / "class").mkdir()
    Image.fromarray((smooth(384, 512) * 255).astype(np.uint8)).save(tmp_path / "class" / "0.jpg", quality=95)
    reductions = []
    decode = LazyJpeg.decode

    def record_reduction(self, reduction, *args, **keywords):
        reductions.append(reduction)
        return decode(self, reduction, *args, **keywords)

    monkeypatch.setattr(LazyJpeg, "decode", record_reduction)
    policy = af.Policy.basic(flip=True, size=32, crop_area=(0.5, 1))
    for dataset in (ImageFolder(tmp_path), af.open_dataset(tmp_path)):
        reductions.clear()
        image, _ = policy.wrap(dataset, seed=0)[0]
        assert reductions == [8]
        expected = policy(dataset[0][0], key=0)
        assert type(image) is type(expected)
        np.testing.assert_allclose(np.asarray(image, int), np.asarray(expected, int), atol=4)


def test_keras_batches_have_labels_masks_and_new_draws(monkeypatch):
    monkeypatch.setenv("KERAS_BACKEND", "torch")
    pytest.importorskip("keras")
    X, y = np.zeros((8, 4, 6, 1), np.float32), np.eye(2)[np.arange(8) % 2]
    batches = af.integrations.for_keras(create_class_policy([0, 1]), X, y, batch_size=5, workers=2)
    images, targets = pickle.loads(pickle.dumps(batches))[1]
    assert (len(batches), batches.workers, len(images)) == (2, 2, 3)
    np.testing.assert_array_equal(images.mean((1, 2, 3)), targets[:, 1])
    X = np.random.default_rng(0).random((8, 4, 6, 1), np.float32)
    batches = af.integrations.for_keras(af.Policy.basic(flip=True), X, X[..., 0] > 0.5, seed=0)
    images, masks = batches[0]
    np.testing.assert_array_equal(images[..., 0] > 0.5, masks)
    batches = af.integrations.for_keras(NOISE, [GRAY] * 4, np.arange(4), seed=0)
    first_images, _ = batches[0]
    batches.on_epoch_end()
    assert count_distinct([*first_images, *batches[0][0]]) == 8


def test_wrap_reads_a_multichannel_array_as_a_signal_when_given_a_sample_rate():
    clips = np.random.default_rng(0).normal(size=(3, 400, 2)).astype(np.float32)
    policy = af.Policy.uniform([af.transform(lambda clip: -clip, name="negate")], length=1)
    samples = policy.wrap([(clip, 0, np.ones(400)) for clip in clips], sample_rate=8000)
    np.testing.assert_array_equal(samples[1][0], -clips[1])
