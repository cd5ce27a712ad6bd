import pickle
import shutil

import numpy as np
import pandas as pd
import pytest
import soundfile
from PIL import Image

import augfit as af

FLIP = [af.image.FlipHorizontal()]


def read_pixels(path):
    return np.asarray(Image.open(path))


def test_class_directories_are_read_lazily(save_image, tmp_path):
    pixels = save_image(tmp_path / "archive/cat/a.png")
    save_image(tmp_path / "archive/train/a.png")
    (tmp_path / "archive/train/b.png").write_text("damaged")
    dataset = pickle.loads(pickle.dumps(af.open_dataset(tmp_path)))
    assert (dataset.labels.tolist(), dataset.classes, dataset.groups) == (
        ["cat", "train", "train"],
        ["cat", "train"],
        None,
    )
    assert dataset.item_ids[0] == "archive/cat/a.png"
    np.testing.assert_array_equal(dataset[0][0], pixels)
    with pytest.raises(af.AugfitError, match=r"b\.png is damaged"):
        dataset[2]


def test_one_split_is_read(save_image, tmp_path):
    for name in ("Train/cat/1.png", "Train/dog/1.png", "valid/cat/2.png"):
        save_image(tmp_path / name)
    assert af.open_dataset(tmp_path).item_ids == ["cat/1.png", "dog/1.png"]
    assert af.open_dataset(tmp_path, split="val").item_ids == ["cat/2.png"]
    with pytest.raises(af.AugfitError, match="no split 'test'"):
        af.open_dataset(tmp_path, split="test")


@pytest.mark.parametrize("keywords", [{"text": "a"}, {"sample_rate": 8000}, {"task": "regression"}, {"layout": "npz"}])
def test_an_option_that_does_not_apply_is_refused(save_image, tmp_path, keywords):
    save_image(tmp_path / "cat/1.png")
    with pytest.raises(af.AugfitError, match="does not apply"):
        af.open_dataset(tmp_path, **keywords)


def test_copies_share_their_source_group_when_mixed_with_originals(apply_policy, save_image, tmp_path):
    stems = ["cat/1", "cat/10", "dog/1", "dog/" + "é" * 125]
    for index, stem in enumerate(stems):
        save_image(tmp_path / f"in/{stem}.png", np.full((4, 4), index, np.uint8))
    for generation in ("first", "second"):
        apply_policy(FLIP, tmp_path / "in", tmp_path / generation, "--copies", 2)
        shutil.copytree(tmp_path / generation, tmp_path / "in", dirs_exist_ok=True)
    dataset = af.open_dataset(tmp_path / "in")
    sources = [image[0, 0] for image, _ in dataset]
    assert len(sources) == 36
    assert len(set(zip(sources, dataset.groups.tolist(), strict=True))) == len(set(dataset.groups.tolist())) == 4
    record = pd.read_csv(tmp_path / "first/augfit-sources.csv")
    assert record["source"].tolist() == [f"./{stem}.png" for stem in stems for _ in range(2)]


def test_a_lazy_jpeg_entry_gives_the_same_annotations(save_image, smooth, tmp_path):
    save_image(tmp_path / "images/0.jpg", (smooth(256, 320) * 255).astype(np.uint8))
    save_image(tmp_path / "masks/0.png", (smooth(256, 320)[..., 0] > 0.42).astype(np.uint8))
    dataset, policy = af.open_dataset(tmp_path), af.Policy.uniform(FLIP, 1, size=32)
    assert dataset.get_lazy_entry(0).image.is_lazy_image
    lazy, eager = policy(dataset.get_lazy_entry(0), key=0), policy(dataset[0], key=0)
    np.testing.assert_array_equal(lazy.mask, eager.mask)
    assert np.abs(lazy.image.astype(int) - eager.image).mean() < 2


def create_masks():
    indices = np.random.default_rng(0).integers(0, 4, (6, 8), np.uint8).repeat(4, 0).repeat(4, 1)
    palette = Image.fromarray(indices)
    palette.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0, 0, 0, 128])
    return {
        "palette": palette,
        "color": palette.convert("RGB"),
        "alpha": palette.convert("RGBA"),
        "gray": Image.fromarray(indices),
        "deep": Image.fromarray(indices * np.uint16(1000)),
    }


@pytest.mark.parametrize(
    ("image_name", "mask_name"),
    [
        ("images/{}.jpg", "masks/{}.png"),
        ("train/img/{}.png", "train/gt/{}_mask.png"),
        ("train_images/a/{}.png", "train_masks/a/{}.tif"),
        ("images/img_{}.png", "masks/mask_{}.png"),
        ("benign/{}.png", "benign/{}_mask.png"),
    ],
)
def test_masks_are_transformed_without_loss(apply_policy, save_image, tmp_path, image_name, mask_name):
    masks = create_masks()
    for name, mask in masks.items():
        save_image(tmp_path / "in" / image_name.format(name))
        save_image(tmp_path / "in" / mask_name.format(name), mask)
    save_image(tmp_path / "in" / image_name.format("unpaired"))
    printed = apply_policy([*FLIP, af.image.Invert()], tmp_path / "in", tmp_path / "out")
    assert all(text in printed for text in ("unpaired", "5 images, with segmentation masks"))
    for name, mask in masks.items():
        with Image.open(tmp_path / "out" / mask_name.format(f"{name}_aug1")) as copy:
            assert copy.mode == mask.mode
            np.testing.assert_array_equal(copy, np.asarray(mask)[:, ::-1])
            np.testing.assert_array_equal(copy.convert("RGB"), np.asarray(mask.convert("RGB"))[:, ::-1])
    assert len(af.open_dataset(tmp_path / "out")) == 5


def test_black_and_white_masks_get_equal_values_in_any_format(apply_policy, save_image, tmp_path):
    mask = np.zeros((24, 32), np.uint8)
    mask[5:17, 3:14] = 255
    for name, mode in (("a.png", "1"), ("b.png", "RGB"), ("c.jpg", "RGB"), ("d.bmp", "L")):
        save_image(tmp_path / f"in/images/{name[0]}.png")
        save_image(tmp_path / "in/masks" / name, Image.fromarray(mask).convert(mode), quality=90)
    for item in af.open_dataset(tmp_path / "in"):
        np.testing.assert_array_equal(item.mask, mask)
    apply_policy(FLIP, tmp_path / "in", tmp_path / "out")
    np.testing.assert_array_equal(read_pixels(tmp_path / "out/masks/c_aug1.png"), mask[:, ::-1])


def test_images_and_masks_without_common_names_need_the_layout(save_image, tmp_path):
    save_image(tmp_path / "images/a.png")
    save_image(tmp_path / "masks/b.png")
    with pytest.raises(af.AugfitError, match="--layout classes"):
        af.open_dataset(tmp_path)
    assert af.open_dataset(tmp_path, layout="classes").classes == ["images", "masks"]


@pytest.fixture
def scans(save_image, tmp_path):
    """A frame that describes six images in `data/scans`."""
    for index in range(6):
        save_image(tmp_path / f"data/scans/{index}.png")
    return pd.DataFrame(
        {
            "file": [f"{index}.png" for index in range(6)],
            "label": ["Yes", "no", "yes ", "no", "no", "Yes"],
            "patient": list("aabbcc"),
            "size": [0.5, 1.5, 2, 3, 4, 5],
            "tags": ["cat|dog", "cat", "dog", "", "dog|owl", "cat"],
            "is_old": [0, 1, 1, 0, 0, 1],
            "is_large": [1, 1, 0, 0, 0, 1],
        }
    )


def test_a_table_of_paths_round_trips_with_its_groups(apply_policy, scans, tmp_path):
    scans.loc[len(scans)] = scans.iloc[0].to_dict() | {"file": "gone.png"}
    scans.to_csv(tmp_path / "data/index.csv", index=False)
    printed = apply_policy(FLIP, tmp_path / "data/index.csv", tmp_path / "out", "--copies", 2)
    assert all(text in printed for text in ("'gone.png'", "6 images in the column 'file', with 2 classes, in 3 groups"))
    output = pd.read_csv(tmp_path / "out/index.csv")
    assert output["size"].tolist() == scans["size"][:6].repeat(2).tolist()
    for index, name in enumerate(output["file"]):
        expected = read_pixels(tmp_path / f"data/scans/{index // 2}.png")[:, ::-1]
        np.testing.assert_array_equal(read_pixels(tmp_path / "out" / name), expected)
    assert af.open_dataset(tmp_path / "out").groups.tolist() == [0] * 4 + [1] * 4 + [2] * 4


def test_a_file_in_several_rows_gets_a_copy_for_each(apply_policy, scans, tmp_path):
    pd.concat([scans, scans[:1]]).drop(columns="patient").to_csv(tmp_path / "data/index.csv", index=False)
    assert af.open_dataset(tmp_path / "data").groups.tolist() == [0, 1, 2, 3, 4, 5, 0]
    apply_policy(FLIP, tmp_path / "data", tmp_path / "out", "--copies", 2)
    assert pd.read_csv(tmp_path / "out/index.csv")["file"].nunique() == len(list(tmp_path.glob("out/scans/*"))) == 14


def test_bare_names_are_found_in_several_directories(scans, tmp_path):
    for index, directory in enumerate("aaabbc"):
        (tmp_path / "data" / directory).mkdir(exist_ok=True)
        (tmp_path / f"data/scans/{index}.png").rename(tmp_path / f"data/{directory}/{index}.png")
    scans.to_csv(tmp_path / "data/index.csv", index=False)
    assert [name[0] for name in af.open_dataset(tmp_path / "data/index.csv").item_ids] == list("aaabbc")


def test_images_that_share_a_mask_each_get_their_own_copy_of_it(apply_policy, save_image, scans, tmp_path):
    save_image(tmp_path / "data/shared.png", np.eye(24, 32, dtype=np.uint8))
    scans.assign(mask="shared.png").to_csv(tmp_path / "data/index.csv", index=False)
    apply_policy(FLIP, tmp_path / "data/index.csv", tmp_path / "out")
    assert pd.read_csv(tmp_path / "out/index.csv")["mask"].nunique() == len(list(tmp_path.glob("out/*.png"))) == 6


def test_a_table_of_paths_gives_each_task(scans, tmp_path):
    path = tmp_path / "data/index.parquet"
    scans.assign(lists=scans["tags"].str.split("|"), id=range(6)).to_parquet(path)
    assert af.open_dataset(path, target="size").labels.tolist() == scans["size"].tolist()
    assert af.open_dataset(path, target=["size", "is_old"]).task == "regression"
    indicators = af.open_dataset(path, target=["is_old", "is_large"])
    assert (indicators.task, indicators[1][1].tolist(), list(indicators.y)) == (
        "multilabel",
        [1, 1],
        ["is_old", "is_large"],
    )
    with pytest.raises(af.AugfitError, match="--task multilabel"):
        af.open_dataset(path, target="tags")
    tags = af.open_dataset(path, target="tags", task="multilabel")
    assert tags.classes == ["cat", "dog", "owl"]
    assert tags.labels.tolist() == [[1, 1, 0], [1, 0, 0], [0, 1, 0], [0, 0, 0], [0, 1, 1], [1, 0, 0]]
    assert af.open_dataset(path, target="lists").task == "multilabel"
    assert af.open_dataset(path, files="id").item_ids == [f"scans/{index}.png" for index in range(6)]


def test_a_table_pairs_images_with_masks(apply_policy, save_image, scans, tmp_path):
    masks = [save_image(tmp_path / f"data/m/m{5 - index}.png", np.eye(24, 32, index, np.uint8)) for index in range(6)]
    columns = {"mask_path": [f"m\\m{5 - index}.png" for index in range(6)], "split": ["train"] * 4 + ["test"] * 2}
    scans.assign(**columns).to_csv(tmp_path / "data/index.csv", index=False)
    apply_policy(FLIP, tmp_path / "data/index.csv", tmp_path / "out")
    output = af.open_dataset(tmp_path / "out/index.csv")
    assert output.task == "segmentation"
    np.testing.assert_array_equal([item.mask for item in output], np.array(masks[:4])[:, :, ::-1])


def test_an_unclear_table_of_paths_names_the_option(apply_policy, scans, tmp_path):
    path = tmp_path / "data/index.csv"
    scans.assign(file="x" + scans["file"]).to_csv(path, index=False)
    with pytest.raises(af.AugfitError, match=r"--root.*--layout table"):
        af.open_dataset(path)
    assert af.open_dataset(path, layout="table", target="label").X.shape == (6, 6)
    scans.assign(thumbnail=scans["file"]).to_csv(path, index=False)
    with pytest.raises(af.AugfitError, match="--files"):
        af.open_dataset(path)
    scans.assign(xmin=3).to_csv(path, index=False)
    assert "looks like coordinates" in apply_policy(FLIP, path, tmp_path / "out", fails=True)


AUDIO_FORMATS = {"u8.wav": "PCM_U8", "16.wav": "PCM_16", "24.wav": "PCM_24", "32.wav": "PCM_32", "f.wav": "FLOAT"}
AUDIO_FORMATS |= {"law.wav": "ULAW", "24.flac": "PCM_24", "v.ogg": "VORBIS", "m.mp3": "MPEG_LAYER_III"}


def test_audio_has_one_scale_and_keeps_its_subtype_and_rate(apply_policy, tmp_path):
    (tmp_path / "in").mkdir()
    for index, (name, subtype) in enumerate(AUDIO_FORMATS.items()):
        rate = (8000, 16000)[index % 2]
        soundfile.write(tmp_path / "in" / name, 0.6 * np.sin(np.arange(rate) * 2 * np.pi * 440 / rate), rate, subtype)
    for clip in af.open_dataset(tmp_path / "in", sample_rate=12000):
        assert (clip.sample_rate, len(clip)) == (12000, 12000)
        assert np.abs(np.fft.rfft(clip)).argmax() == 440
        assert clip.std() == pytest.approx(0.6 / np.sqrt(2), rel=0.1)
    apply_policy([af.signal.Reverse()], tmp_path / "in", tmp_path / "out")
    for name, subtype in AUDIO_FORMATS.items():
        path = tmp_path / "out" / name.replace(".", "_aug1.")
        (copy, rate), (source, source_rate) = soundfile.read(path), soundfile.read(tmp_path / "in" / name)
        assert (soundfile.info(path).subtype, rate) == (subtype, source_rate)
        if subtype not in ("VORBIS", "MPEG_LAYER_III"):
            np.testing.assert_array_equal(copy, source[::-1], name)
