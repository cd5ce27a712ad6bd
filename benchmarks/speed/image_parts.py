"""The speed of image policies, beside other libraries."""

import functools
import itertools
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import torch
from PIL import Image
from torch.utils.data import DataLoader
from torchvision.datasets import ImageFolder
from torchvision.io import decode_image
from torchvision.transforms import v2

import augfit as af
from benchmarks.speed import image_pipelines as pipelines
from benchmarks.speed.policies import create_learned_style_policy, create_ten_step_policy
from benchmarks.speed.timing import Context, Job, Table, create_item_job

_FILE_COUNT = 24
_TILE_SIDE = 200
_JPEG_QUALITY = 90
# Row name: (width, height, tiles across). A JPEG's decoding time depends on its detail as much as on its size.
_PHOTO_FORMATS = {
    "1600 px, smooth": (1600, 1200, 1),
    "1600 px, detailed": (1600, 1200, 8),
    "4000 px": (4000, 3000, 4),
}


def _create_policies() -> dict[str, af.Policy]:
    return {"learned style": create_learned_style_policy(), "ten steps": create_ten_step_policy()}


def _load_images(context: Context, side: int, count: int) -> np.ndarray:
    paths = sorted((context.data_directory / "flowers").glob("*/*.jpg"))[::5]
    images = np.stack([Image.open(path).convert("RGB").resize((side, side)) for path in paths])
    return images[np.arange(count) % len(images)]


def _create_batch_job(function: Callable[..., object], batch: np.ndarray | torch.Tensor) -> Job:
    return Job(functools.partial(function, batch), len(batch))


def measure_batches(context: Context) -> Table:
    """Images per second on one core, for `apply_batch` on uint8 arrays."""
    rows = {}
    for side, count in ((32, 512), (48, 512), (128, 128), (224, 64), (256, 64)):
        X = _load_images(context, side, count)
        tensors = torch.from_numpy(X[: count // 4]).permute(0, 3, 1, 2).contiguous()
        peers = {
            pipelines.ALBUMENTATIONS_NAME: create_item_job(pipelines.create_albumentations(), list(X[: count // 4])),
            "torchvision": create_item_job(pipelines.create_torchvision(), list(tensors)),
            "Kornia": _create_batch_job(pipelines.create_kornia(), tensors / 255),
            "fuse-augmentations": _create_batch_job(pipelines.create_fuse_augmentations(side), tensors / 255),
        }
        jobs = {name: _create_batch_job(policy.apply_batch, X) for name, policy in _create_policies().items()}
        row = context.compare_jobs(jobs, peers)
        peer_name = pipelines.ALBUMENTATIONS_NAME
        rows[f"{side} px"] = row | {f"{name} / {peer_name}": row[name] / row[peer_name] for name in jobs}
    return rows


def measure_single_images(context: Context) -> Table:
    """Images per second on one core, for `policy(image)` on PIL images."""
    rows = {}
    albumentations = pipelines.create_albumentations()
    for side in (32, 224):
        images = [Image.fromarray(image) for image in _load_images(context, side, 60)]
        peers = {
            pipelines.ALBUMENTATIONS_NAME: create_item_job(lambda image: albumentations(np.asarray(image)), images),
            "torchvision": create_item_job(pipelines.create_torchvision(), images),
            "TrivialAugment": create_item_job(v2.TrivialAugmentWide(), images),
        }
        jobs = {name: create_item_job(policy, images) for name, policy in _create_policies().items()}
        rows[f"{side} px"] = context.compare_jobs(jobs, peers)
    return rows


def measure_cores(context: Context) -> Table:
    """Images per second for `apply_batch` with the learned-style policy, on one and on two threads."""
    policy = create_learned_style_policy()

    def apply_on_threads(thread_count: int, X: np.ndarray) -> None:
        cv2.setNumThreads(thread_count)
        policy.apply_batch(X)

    rows = {}
    for side, count in ((128, 512), (224, 256), (512, 64)):
        X = _load_images(context, side, count)
        jobs = {f"{n} threads": _create_batch_job(functools.partial(apply_on_threads, n), X) for n in (2, 1)}
        rates = context.measure_rates(jobs)
        rows[f"{side} px"] = rates | {"ratio": rates["2 threads"] / rates["1 threads"]}
    return rows


def _write_photos(context: Context, row_name: str) -> Path:
    """Write mosaics of the flower photos, enlarged to camera size, and return their directory."""
    width, height, column_count = _PHOTO_FORMATS[row_name]
    directory = context.scratch_directory / f"photos-{width}-{column_count}"
    if directory.exists():
        return directory
    tiles = itertools.cycle(_load_images(context, _TILE_SIDE, 59))
    row_count = max(1, column_count * height // width)
    for index in range(_FILE_COUNT if width < 2000 else _FILE_COUNT // 3):
        mosaic = np.vstack([np.hstack([next(tiles) for _ in range(column_count)]) for _ in range(row_count)])
        photo = cv2.resize(mosaic, (width, height), interpolation=cv2.INTER_CUBIC)
        path = directory / f"class{index % 2}" / f"{index}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(photo).save(path, quality=_JPEG_QUALITY)
    return directory


def _create_loader_job(dataset: object) -> Job:
    loader = DataLoader(dataset, batch_size=_FILE_COUNT)
    return Job(lambda: list(loader), len(dataset))


def _wrap_dataset(dataset: object) -> object:
    return create_learned_style_policy().wrap(
        dataset, size=pipelines.OUTPUT_SIZE, crop_area=pipelines.CROP_AREA, normalize=(pipelines.MEAN, pipelines.STD)
    )


def measure_photos(context: Context) -> Table:
    """JPEG files per second on one core, through a DataLoader, to normalized 224 px tensors. Each peer decodes as its
    documentation advises: Albumentations with OpenCV, the others with torchvision.io."""
    rows = {}
    kornia = pipelines.create_kornia(for_files=True)
    for row_name in _PHOTO_FORMATS:
        directory = _write_photos(context, row_name)
        read_array = functools.partial(cv2.imread, flags=cv2.IMREAD_COLOR_RGB)
        datasets = {
            pipelines.ALBUMENTATIONS_NAME: ImageFolder(
                directory, pipelines.create_albumentations(for_files=True), loader=read_array
            ),
            "torchvision": ImageFolder(directory, pipelines.create_torchvision(for_files=True), loader=decode_image),
            "Kornia": ImageFolder(directory, lambda image: kornia(image[None] / 255)[0], loader=decode_image),
        }
        peers = {name: _create_loader_job(dataset) for name, dataset in datasets.items()}
        row = context.compare_jobs(
            {"open_dataset": _create_loader_job(_wrap_dataset(af.open_dataset(directory)))}, peers
        )
        file_sizes = [path.stat().st_size for path in directory.glob("*/*.jpg")]
        rows[row_name] = {"kB per file": np.mean(file_sizes) / 1000} | row
    return rows


def measure_image_folder(context: Context) -> Table:
    """JPEG files per second on one core, from the user's ImageFolder of PIL images to normalized 224 px tensors.
    With `wrap` the policy decodes the files; as `transform=` it receives decoded images, as the peers do."""
    rows = {}
    albumentations = pipelines.create_albumentations(for_files=True)
    transform = functools.partial(
        create_learned_style_policy(),
        size=pipelines.OUTPUT_SIZE,
        crop_area=pipelines.CROP_AREA,
        normalize=(pipelines.MEAN, pipelines.STD),
    )
    for row_name in _PHOTO_FORMATS:
        directory = _write_photos(context, row_name)
        datasets = {"wrap": _wrap_dataset(ImageFolder(directory)), "transform=": ImageFolder(directory, transform)}
        peer_datasets = {
            pipelines.ALBUMENTATIONS_NAME: ImageFolder(directory, lambda image: albumentations(np.asarray(image))),
            "torchvision": ImageFolder(directory, pipelines.create_torchvision(for_files=True)),
        }
        jobs, peers = (
            {name: _create_loader_job(each) for name, each in group.items()} for group in (datasets, peer_datasets)
        )
        rows[row_name] = context.compare_jobs(jobs, peers)
    return rows


def measure_device(context: Context) -> Table:
    """Images per second for the torch backend, on batches that are on `--device`. torchvision is timed one image at a
    time, since on a batch it draws once for all images; that cheaper job is shown too, but is not a peer."""
    device = torch.device(context.device)

    def create_job(function: Callable[..., object], batch: torch.Tensor) -> Job:
        def run() -> None:
            function(batch)
            if device.type != "cpu":
                torch.accelerator.synchronize(device)

        return Job(run, len(batch))

    rows = {}
    torchvision = pipelines.create_torchvision()
    shapes = [(32, 128), (224, 16)] if device.type == "cpu" else [(32, 128), (32, 4096), (224, 64), (224, 512)]
    for side, count in shapes:
        X = torch.from_numpy(_load_images(context, side, count)).permute(0, 3, 1, 2).contiguous().to(device)
        peers = {
            "torchvision": create_job(lambda batch: [torchvision(image) for image in batch], X[:64]),
            "Kornia": create_job(pipelines.create_kornia().to(device), X / 255),
            "fuse-augmentations": create_job(pipelines.create_fuse_augmentations(side).to(device), X / 255),
        }
        jobs = {
            name: create_job(functools.partial(policy.apply_batch, executor="torch"), X)
            for name, policy in _create_policies().items()
        }
        shared_draw_rate = context.measure_rates({"torchvision, one draw": create_job(torchvision, X)})
        rows[f"{count} x {side} px"] = context.compare_jobs(jobs, peers) | shared_draw_rate
    return rows
