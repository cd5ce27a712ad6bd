import json
import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

import augfit as af
from augfit.training.prediction_views import average_image_views, find_invariances


def create_case(name):
    """Return the items, targets, policy and keywords of a small training."""
    rng = np.random.default_rng(0)
    y = np.array(["a", "b"])[np.arange(12) % 2]
    images = rng.integers(0, 256, (12, 20, 24, 3), np.uint8)
    frame = pd.DataFrame({"age": rng.normal(40, 9, 12), "city": rng.choice(["Oslo", "Lima"], 12)})
    return {
        "image": (images, y, af.Policy.basic(flip=True), {"size": 8}),
        "channels first": (
            images.transpose(0, 3, 1, 2) - 128.0,
            y,
            None,
            {"channels": "first", "value_range": (-128, 128)},
        ),
        "masks": (images, images[..., 0] > 128, None, {"size": 8}),
        "text": ([f"{label} word{index}" for index, label in enumerate(y)], y, None, {}),
        "signal": (rng.normal(size=(12, 64)), y, af.Policy.uniform([af.signal.Shift(0.1)], 1), {}),
        "table": (frame, y, None, {}),
        "vectors": (rng.normal(size=(12, 3)), rng.normal(size=(12, 2)), None, {}),
    }[name]


@pytest.mark.parametrize("name", ["image", "channels first", "masks", "text", "signal", "table", "vectors"])
def test_a_saved_or_pickled_model_predicts_the_same(tmp_path, name):
    X, y, policy, keywords = create_case(name)
    model = af.train(X, y, policy, epochs=2, **keywords)
    model.save(tmp_path / "model")
    assert {path.suffix for path in (tmp_path / "model").iterdir()} == {".json", ".safetensors"}
    method = "predict" if name == "vectors" else "predict_proba"
    view_count = 4 if name in ("image", "signal") else 1
    expected = getattr(model, method)(X, views=view_count)
    for copy in (af.load_model(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert np.array_equal(getattr(copy, method)(X, views=view_count), expected)
        assert np.array_equal(copy.predict(X), model.predict(X))
        assert (copy.policy and copy.policy.names) == (model.policy and model.policy.names)


@pytest.fixture
def saved_model(tmp_path):
    X, y, policy, keywords = create_case("image")
    model = af.train(X, y, policy, epochs=1, **keywords)
    model.save(tmp_path / "model")
    return model, tmp_path / "model"


def test_each_damaged_file_gives_one_line(saved_model):
    _, directory = saved_model
    for path in directory.iterdir():
        content = path.read_bytes()
        path.write_bytes(content[: len(content) // 2])
        with pytest.raises(af.AugfitError, match=r"\A[^\n]+\Z"):
            af.load_model(directory)
        path.write_bytes(content)
    manifest = json.loads((directory / "model.json").read_text())
    for key in manifest.keys() - {"policy_needs_functions"}:
        (directory / "model.json").write_text(json.dumps({**manifest, key: 7}))
        with pytest.raises(af.AugfitError, match="upgrade augfit" if key == "version" else r"\A[^\n]+\Z"):
            af.load_model(directory)


def test_saving_replaces_only_an_earlier_model(saved_model, tmp_path):
    model, directory = saved_model
    (directory / "notes.txt").write_text("mine")
    af.train(*create_case("vectors")[:2], epochs=1).save(directory)
    assert {path.name for path in directory.iterdir()} == {
        "notes.txt",
        "model.json",
        "encoder.json",
        "weights.safetensors",
    }
    (tmp_path / "policy.json").write_text("mine")
    with pytest.raises(af.AugfitError, match="no part of an augfit model"):
        model.save(tmp_path)
    assert (tmp_path / "policy.json").read_text() == "mine"


def test_the_users_own_code_is_passed_again(tmp_path):
    X, y = [{"value": value} for value in range(8)], np.arange(8) % 2
    code = {"model": lambda count: torch.nn.Linear(1, count), "features": lambda item: [item["value"]]}
    model = af.train(X, y, epochs=1, **code)
    model.save(tmp_path)
    with pytest.raises(af.AugfitError, match="Pass it again"):
        af.load_model(tmp_path)
    assert np.array_equal(af.load_model(tmp_path, **code).predict_proba(X), model.predict_proba(X))


def test_paths_datasets_and_arrays_agree(tmp_path):
    X, y, _, keywords = create_case("channels first")
    images = create_case("image")[0]
    model = af.train(X, y, epochs=1, **keywords)
    paths = [tmp_path / f"{index:02}.png" for index in range(len(images))]
    for path, image in zip(paths, images, strict=True):
        Image.fromarray(image).save(path)
    dataset = torch.utils.data.TensorDataset(torch.tensor(X), torch.zeros(len(X), dtype=torch.long))
    for items in (paths, list(map(str, paths)), tmp_path, dataset):
        assert np.allclose(model.predict_proba(items), model.predict_proba(X), atol=0.01)


def test_score_reads_labels_by_value(saved_model):
    model, _ = saved_model
    X = create_case("image")[0]
    predictions = model.predict(X)
    assert model.score(X, predictions) == 1
    assert model.score(X, ["unseen", *predictions[1:]]) == pytest.approx(11 / 12)
    with pytest.raises(af.AugfitError, match="classes such as 'a'"):
        model.score(X, np.arange(12) % 2)


def test_eight_views_are_the_symmetries_of_the_square():
    image = np.arange(16, dtype=np.float32).reshape(1, 1, 4, 4)
    invariances = find_invariances(
        af.Policy.uniform([af.image.FlipVertical(), af.image.Rotate(90), af.image.Zoom(2)], 1)
    )
    views = []

    def predict_mask(images):
        views.append(images.tobytes())
        return images

    assert np.array_equal(average_image_views(predict_mask, image, invariances, 8), image)
    turns = [np.rot90(image, count, (2, 3)) for count in range(4)]
    assert set(views) == {view.tobytes() for turn in turns for view in (turn, turn.swapaxes(2, 3))}


def test_a_rare_or_excluded_mirror_is_no_invariance():
    assert find_invariances(af.Policy.basic(flip=True)).names == ["flip-horizontal"]
    assert find_invariances(af.Policy.uniform(af.image.preset("wide"), 2)) is None
    found = af.Policy.basic(flip=True).with_details(invariances=["flip-horizontal"])
    assert find_invariances(found.exclude("flip-horizontal")) is None
