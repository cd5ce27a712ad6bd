"""The speed of the features other than image batches, small and large, each beside a peer or a lower bound."""

import contextlib
import functools
import io
import json
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import audiomentations
import nlpaug.augmenter.char
import nlpaug.augmenter.word
import numpy as np
import pandas as pd
from imblearn.over_sampling import SMOTE
from PIL import Image
from sklearn.datasets import load_digits, make_classification
from torch.utils.data import DataLoader

import augfit as af
from augfit.cli.main import main
from benchmarks.speed import image_pipelines as pipelines
from benchmarks.speed.policies import create_learned_style_policy, create_sequential_policy
from benchmarks.speed.timing import Context, Job, Table, create_item_job

type Comparisons = Iterator[tuple[str, Job, Job]]
"""A row name, augfit's job and the reference job."""

_SAMPLE_RATE = 16_000
_SENTENCE = "the quick review says that this small film is far better than any of its three long sequels ever were"


def _measure_comparisons(context: Context, comparisons: Comparisons) -> Table:
    rows = {}
    for name, job, reference_job in comparisons:
        rates = context.measure_rates({"augfit": job, "reference": reference_job})
        rows[name] = rates | {"ratio": rates["augfit"] / rates["reference"]}
    return rows


def _compare_interfaces(name: str, policy: af.Policy, peer: Callable[..., object], items: list) -> Comparisons:
    peer_job = create_item_job(peer, items)
    loader = DataLoader(policy.wrap(items), batch_size=64, collate_fn=list)
    yield f"{name}, apply_batch", Job(functools.partial(policy.apply_batch, items), len(items)), peer_job
    yield f"{name}, policy(item)", create_item_job(policy, items), peer_job
    yield f"{name}, wrap", Job(lambda: list(loader), len(items)), peer_job


def _write_layouts(context: Context, count: int) -> dict[str, Path]:
    """Write `count` photos in each layout, and return each layout's path."""
    root = context.scratch_directory / f"layouts-{count}"
    photos = sorted((context.data_directory / "flowers").glob("*/*.jpg"))
    coco = {"images": [], "annotations": [], "categories": [{"id": 1, "name": "flower"}]}
    contents: dict[str, bytes] = {"yolo/data.yaml": b"train: images\nnames: [flower]\n"}
    for index in range(count):
        photo = photos[index % len(photos)]
        for directory in (f"classes/class{index % 2}", "masks/images", "yolo/images", "coco/images"):
            contents[f"{directory}/{index}.jpg"] = photo.read_bytes()
        with Image.open(photo) as image:
            image.convert("L").point(lambda level: level // 128).save(mask := io.BytesIO(), "PNG")
        contents[f"masks/masks/{index}.png"] = mask.getvalue()
        contents[f"yolo/labels/{index}.txt"] = b"0 0.5 0.5 0.4 0.3\n" * 5
        coco["images"].append({"id": index, "file_name": f"{index}.jpg", "width": image.width, "height": image.height})
        for number in range(5 * index, 5 * index + 5):
            coco["annotations"].append({"id": number, "image_id": index, "category_id": 1, "bbox": [40, 50, 90, 80]})
    contents["coco/annotations.json"] = json.dumps(coco).encode()
    lines = [f"classes/class{index % 2}/{index}.jpg,class{index % 2}" for index in range(count)]
    contents["files.csv"] = "\n".join(["path,label", *lines]).encode()
    for name, content in contents.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    return {name: root / name for name in ("classes", "files.csv", "masks", "yolo", "coco")}


def _run_apply_command(context: Context, policy_path: Path, data_path: Path, options: list[str]) -> None:
    with tempfile.TemporaryDirectory(dir=context.scratch_directory) as directory:
        arguments = ["apply", str(policy_path), str(data_path), "-o", f"{directory}/copies", "--copies", "1", *options]
        try:
            with contextlib.redirect_stdout(io.StringIO()):
                main(arguments)
        except SystemExit as exit_request:
            if exit_request.code:
                raise


def _compare_layouts(context: Context) -> Comparisons:
    policy = create_learned_style_policy()
    policy.save(policy_path := context.scratch_directory / "policy.json")
    albumentations = pipelines.create_albumentations()

    def augment_file(path: Path) -> np.ndarray:
        return albumentations(np.asarray(Image.open(path)))

    def copy_file(path: Path) -> None:
        Image.fromarray(augment_file(path)).save(context.scratch_directory / "copy.jpg", quality=95)

    def read_dataset(path: Path, target: str | None) -> list:
        return list(DataLoader(policy.wrap(af.open_dataset(path, target=target)), batch_size=64, collate_fn=list))

    for count in (10, 200):
        paths = _write_layouts(context, count)
        photos = sorted(paths["classes"].glob("*/*.jpg"))[:30]
        for name, path in paths.items():
            target = "label" if path.is_file() else None
            read = functools.partial(read_dataset, path, target)
            yield f"{name}, {count} photos, wrap", Job(read, count), create_item_job(augment_file, photos)
            options = ["--target", target] if target else []
            apply = functools.partial(_run_apply_command, context, policy_path, path, options)
            yield f"{name}, {count} photos, augfit apply", Job(apply, count), create_item_job(copy_file, photos)


def measure_layouts(context: Context) -> Table:
    """Photos per second, including opening the dataset and its annotations. The reference is a loop of Pillow and
    Albumentations over the photos alone."""
    return _measure_comparisons(context, _compare_layouts(context))


def _compare_audio() -> Comparisons:
    signal = af.signal
    pipelines_by_name = {
        "shift, gain, noise, mask": (
            [signal.Shift(0.1), signal.Gain(6), signal.Noise(0.1), signal.Mask(0.1)],
            [
                audiomentations.Shift(0.1, 0.1, rollover=False, fade_duration=0, p=1),
                audiomentations.Gain(6, 6, p=1),
                audiomentations.AddGaussianSNR(20, 20, p=1),
                audiomentations.TimeMask(0.1, 0.1, fade_duration=0, p=1),
            ],
        ),
        "pitch, tempo, low-pass": (
            [signal.PitchShift(2), signal.TimeStretch(1.1), signal.LowPass(0.3)],
            [
                audiomentations.PitchShift(2, 2, p=1),
                audiomentations.TimeStretch(1.1, 1.1, p=1),
                audiomentations.LowPassFilter(p=1),
            ],
        ),
    }
    for seconds, count in ((1, 16), (10, 2)):
        samples = np.random.default_rng(0).uniform(-0.3, 0.3, (count, seconds * _SAMPLE_RATE)).astype(np.float32)
        clips = [signal.Audio(clip, _SAMPLE_RATE) for clip in samples]
        for name, (transforms, peer_transforms) in pipelines_by_name.items():
            compose = audiomentations.Compose(peer_transforms)
            policy = create_sequential_policy([(transform, 1) for transform in transforms])
            yield from _compare_interfaces(
                f"{name}, {seconds} s",
                policy,
                lambda clip, compose=compose: compose(np.asarray(clip), _SAMPLE_RATE),
                clips,
            )


def measure_audio(context: Context) -> Table:
    """Clips per second at 16 kHz. The reference is audiomentations."""
    return _measure_comparisons(context, _compare_audio())


def _compare_text() -> Comparisons:
    policy = create_sequential_policy([(edit, 1) for edit in (af.text.Delete(), af.text.Reorder(), af.text.Slip())])
    edits = [nlpaug.augmenter.word.RandomWordAug(action, aug_min=1, aug_max=1) for action in ("delete", "swap")]
    edits.append(nlpaug.augmenter.char.KeyboardAug(aug_char_min=1, aug_char_max=1, aug_word_min=1, aug_word_max=1))

    def apply_edits(text: str) -> str:
        for edit in edits:
            [text] = edit.augment(text)
        return text

    for sentence_count, count in ((1, 200), (30, 10)):
        texts = [" ".join([f"In part {index} {_SENTENCE}."] * sentence_count) for index in range(count)]
        yield from _compare_interfaces(f"{len(texts[0].split())} words", policy, apply_edits, texts)


def measure_text(context: Context) -> Table:
    """Texts per second, for a deletion, a swap and a typing error. The reference is nlpaug."""
    return _measure_comparisons(context, _compare_text())


def _compare_prediction() -> Comparisons:
    digits = load_digits()
    X = np.kron(digits.images * 15, np.ones((4, 4))).astype(np.uint8)
    model = af.train(X[:200], digits.target[:200], af.Policy.basic(), epochs=1, progress=False)
    batch_job = Job(functools.partial(model.predict, X[:256]), 256)
    for count, views in ((1, 1), (16, 1), (1024, 1), (16, 8), (128, 8)):
        job = Job(functools.partial(model.predict, X[:count], views=views), count * views)
        yield f"{count} images, views={views}", job, batch_job


def measure_prediction(context: Context) -> Table:
    """Views per second for `predict` with the default network at 32 px. The reference is 256 images with one view."""
    return _measure_comparisons(context, _compare_prediction())


def _compare_tables() -> Comparisons:
    for row_count in (500, 20_000):
        values, labels = make_classification(row_count, 12, n_informative=6, weights=[0.9], random_state=0)
        frame = pd.DataFrame(values).add_prefix("column")
        policy = af.Policy.uniform(af.table.perturbations(frame), 3)
        apply_job = Job(functools.partial(policy.apply_batch, frame), row_count)
        yield f"apply_batch, {row_count:,} rows", apply_job, Job(functools.partial(frame.sample, frac=1), row_count)
        sampler = af.table.Oversampler(random_state=0).fit(frame, labels)
        new_count = row_count // 2
        smote = SMOTE(sampling_strategy={1: np.count_nonzero(labels) + new_count}, random_state=0)
        smote_job = Job(functools.partial(smote.fit_resample, frame, labels), new_count)
        yield (
            f"sample, {new_count:,} rows",
            Job(functools.partial(sampler.sample, {1: new_count}), new_count),
            smote_job,
        )


def measure_tables(context: Context) -> Table:
    """Rows per second. The reference is shuffling the frame for `apply_batch`, and SMOTE for `Oversampler.sample`."""
    return _measure_comparisons(context, _compare_tables())
