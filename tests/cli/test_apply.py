import os
import shutil
import tracemalloc

import filelock
import numpy as np
import pytest
from PIL import Image

import augfit as af
from augfit.io import file_dataset


@pytest.fixture
def pets(tmp_path, smooth):
    for name, count in (("cat", 5), ("dög", 2)):
        (tmp_path / "pets" / name).mkdir(parents=True)
        for index in range(count):
            pixels = (smooth(20 + index, 30, index) * 255).astype(np.uint8)
            Image.fromarray(pixels).save(tmp_path / "pets" / name / f"é{index}.PNG")
    return tmp_path / "pets"


@pytest.fixture
def invert_policy(tmp_path):
    af.Policy.uniform([af.image.Invert()], 1).save(tmp_path / "policy.json")
    return tmp_path / "policy.json"


def read_contents(directory):
    return {str(path.relative_to(directory)): path.read_bytes() for path in directory.glob("*/*")}


def test_the_users_transforms_are_applied(augfit, photos, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("in.npz", x=photos)
    (tmp_path / "mine.py").write_text("import augfit as af\n@af.transform\ndef halve(image):\n    return image // 2\n")
    af.Policy.uniform([af.transform(lambda image: image, name="halve")], 1).save("p.json")
    assert "'halve'" in augfit("apply", "p.json", "in.npz", "-o", "out.npz", fails=True)
    augfit("apply", "p.json", "in.npz", "-o", "out.npz", "--transforms", "mine.py")
    np.testing.assert_array_equal(np.load("out.npz")["x"], photos // 2)


def test_balance_keeps_the_originals_and_evens_the_classes(augfit, invert_policy, pets, tmp_path):
    before = read_contents(pets)
    printed = augfit("apply", invert_policy, pets, "-o", tmp_path / "out", "--balance")
    assert "as 7 images in class directories, with 2 classes." in printed
    after = read_contents(tmp_path / "out")
    assert before == read_contents(pets) == {name: after[name] for name in before}
    assert sorted(after.keys() - before.keys()) == ["dög/é0_aug1.PNG", "dög/é0_aug2.PNG", "dög/é1_aug1.PNG"]
    expected = 255 - np.asarray(Image.open(pets / "dög/é1.PNG"))
    np.testing.assert_array_equal(Image.open(tmp_path / "out/dög/é1_aug1.PNG"), expected)


@pytest.mark.parametrize("options", [[], ["--balance"]])
def test_a_bad_file_is_named_and_skipped(augfit, invert_policy, pets, tmp_path, options):
    (pets / "cat/cut.png").write_bytes((pets / "cat/é0.PNG").read_bytes()[:200])
    (pets / "cat/link.png").symlink_to("gone.png")
    for name in (".DS_Store", "._é0.PNG", "notes.txt"):
        (pets / "cat" / name).write_text("not an image")
    printed = augfit("apply", invert_policy, pets, "-o", tmp_path / "out", *options)
    assert all(text in printed for text in ("cut.png is damaged", "link.png is missing", "Left out 1 "))
    assert len(list((tmp_path / "out/cat").iterdir())) == 5


def test_a_run_in_which_no_item_is_readable_fails(augfit, invert_policy, pets, tmp_path):
    for path in pets.glob("*/*"):
        path.write_text("damaged")
    assert "No item of" in augfit("apply", invert_policy, pets, "-o", tmp_path / "out", fails=True)


def test_only_the_training_directory_is_read(augfit, invert_policy, pets, tmp_path):
    for split in ("Train", "val"):
        shutil.copytree(pets, tmp_path / "splits" / split)
    augfit("apply", invert_policy, tmp_path / "splits", "-o", tmp_path / "out")
    assert set(read_contents(tmp_path / "out")) == {name.replace(".", "_aug1.") for name in read_contents(pets)}


def test_an_interrupted_run_leaves_whole_files_and_resumes(augfit, pets, tmp_path, monkeypatch):
    af.Policy.uniform([af.image.Rotate(20), af.image.Noise(0.05)], 2).save(tmp_path / "policy.json")
    command = ["apply", tmp_path / "policy.json", pets, "--copies", 3, "-o"]
    augfit(*command, tmp_path / "whole")
    write_bytes, written_paths = type(tmp_path).write_bytes, []

    def fail_on_ninth_image(path, content):
        written_paths.extend([path] if path.suffix == ".PNG" else [])
        if len(written_paths) == 9 and path.suffix == ".PNG":
            write_bytes(path, content[:10])
            raise OSError("No space left on device")
        write_bytes(path, content)

    monkeypatch.setattr(type(tmp_path), "write_bytes", fail_on_ninth_image)
    assert "No space left" in augfit(*command, tmp_path / "out", fails=True)
    assert read_contents(tmp_path / "out").items() < read_contents(tmp_path / "whole").items()
    augfit(*command, tmp_path / "out")
    assert read_contents(tmp_path / "out") == read_contents(tmp_path / "whole")
    assert len(written_paths) == 21 + 1
    assert "already holds other files" in augfit(*command, tmp_path / "out", "--seed", 1, fails=True)


def test_a_changed_input_is_not_served_from_an_old_copy(augfit, invert_policy, pets, tmp_path):
    stored = tmp_path / "stored.bmp"
    Image.new("L", (8, 8), 10).save(stored)
    (pets / "cat/link.bmp").symlink_to(stored)
    augfit("apply", invert_policy, pets, "-o", tmp_path / "out")
    status = stored.stat()
    Image.new("L", (8, 8), 200).save(stored)
    os.utime(stored, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert "other settings or inputs" in augfit("apply", invert_policy, pets, "-o", tmp_path / "out", fails=True)


def test_two_runs_never_share_a_directory(augfit, invert_policy, pets, tmp_path):
    with filelock.FileLock(tmp_path / "out/.augfit-lock"):
        assert "Another run" in augfit("apply", invert_policy, pets, "-o", tmp_path / "out", fails=True)


@pytest.mark.parametrize("output", [".", "cat", "new", "..", "../link"])
def test_the_input_is_never_written_to(augfit, invert_policy, pets, tmp_path, output):
    (tmp_path / "link").symlink_to(pets)
    assert "overwrite the input" in augfit("apply", invert_policy, pets, "-o", pets / output, fails=True)


def test_memory_does_not_follow_the_number_of_images(augfit, invert_policy, tmp_path, monkeypatch):
    monkeypatch.setattr(file_dataset, "_THREAD_COUNT", 1)
    Image.new("RGB", (1000, 1000)).save(tmp_path / "blank.jpg")
    peaks = []
    for count in (6, 40):
        (tmp_path / f"in{count}").mkdir()
        for index in range(count):
            shutil.copy(tmp_path / "blank.jpg", tmp_path / f"in{count}/{index}.jpg")
        tracemalloc.start()
        augfit("apply", invert_policy, tmp_path / f"in{count}", "-o", tmp_path / f"out{count}")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.3 * peaks[0]
