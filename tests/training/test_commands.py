import csv

import numpy as np
import pytest
from PIL import Image

import augfit as af


def read_rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def save_image(pixels, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


@pytest.fixture(autouse=True)
def _work_in_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_directory_of_images_is_trained_on_and_predicted(augfit, squares, tmp_path):
    images, _, channels = squares
    names = ["=red", "green"]
    for index, (image, channel) in enumerate(zip(images, channels, strict=True)):
        save_image(image, tmp_path / (f"photos/{names[channel]}/{index}.png" if index < 32 else f"new/@{index}.png"))
    af.Policy.basic(flip=True).save("policy.json")
    options = "--policy", "policy.json", "--epochs", 10, "--size", 8, "--batch-size", 16, "--unlabeled", "new"
    assert "held-out labels" in augfit("train", "photos", "-o", "model", *options)
    (tmp_path / "new/damaged.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    assert "damaged.png" in augfit("predict", "model", "new", "-o", "predictions.csv", "--views", 2)
    rows = read_rows(tmp_path / "predictions.csv")
    assert [row["item"] for row in rows] == [f"'@{index}.png" for index in range(32, 48)]
    assert [row["prediction"] for row in rows] == ["'=red", "green"] * 8
    assert all(float(row["probability_green"]) > 0.5 for row in rows[1::2])
    assert "would overwrite" in augfit("train", "photos", "-o", "photos", fails=True)
    assert "no model.json" in augfit("predict", "photos", "new", "-o", "out.csv", fails=True)


@pytest.mark.parametrize("text_options", [(), ("--text", "review")], ids=["rows", "texts"])
def test_a_table_is_predicted_without_its_target_column(augfit, tmp_path, text_options):
    rows = [f"{'good' if index % 2 else 'poor'} film {index},{index % 2 + index / 100}" for index in range(40)]
    labeled_rows = [f"{row},{'yes' if index % 2 else 'no'}" for index, row in enumerate(rows)]
    (tmp_path / "train.csv").write_text("\n".join(["review,stars,liked", *labeled_rows]))
    (tmp_path / "new.csv").write_text("\n".join(["review,stars", *rows[:4]]))
    augfit("train", "train.csv", "-o", "model", "--target", "liked", "--epochs", 40, *text_options)
    augfit("predict", "model", "new.csv", "-o", "out.csv")
    assert [row["prediction"] for row in read_rows(tmp_path / "out.csv")] == ["no", "yes"] * 2


def test_predicted_masks_are_written_as_images(augfit, squares, tmp_path):
    images, masks, _ = squares
    for index in range(8):
        save_image(images[index], tmp_path / f"data/images/{index}.png")
        save_image(255 * masks[index], tmp_path / f"data/masks/{index}.png")
    augfit("train", "data", "-o", "model", "--epochs", 25)
    augfit("predict", "model", "data/images", "-o", "out.csv")
    predicted = np.stack([Image.open(row["mask"]) for row in read_rows(tmp_path / "out.csv")])
    assert (predicted == 255 * masks[:8]).mean() > 0.9
