"""Loads two epochs of equal images with each start method, and prints their checksums. Run by test_processes.py."""

import json
import zlib

import cv2
import numpy as np
import torch
from torch.utils.data import DataLoader

import augfit as af

IMAGE = np.random.default_rng(0).integers(0, 256, (32, 32, 3), np.uint8)
ITEM_COUNT = 8


class Checksums:
    """An unkeyed call, and a seeded wrap without and with `set_epoch`."""

    def __init__(self, policy):
        self.policy = policy
        with_lambda = policy.then(af.Policy.uniform([af.transform(lambda image: image // 2, name="dim")], length=1))
        self.counted = with_lambda.wrap([IMAGE] * ITEM_COUNT, seed=0)
        self.explicit = with_lambda.wrap([IMAGE] * ITEM_COUNT, seed=1)

    def __len__(self):
        return ITEM_COUNT

    def __getitem__(self, index):
        images = {"unseeded": self.policy(IMAGE), "counted": self.counted[index], "explicit": self.explicit[index]}
        return {name: zlib.crc32(image) for name, image in images.items()} | {"thread_count": cv2.getNumThreads()}


def load_epochs(policy, **options):
    dataset = Checksums(policy)
    loader = DataLoader(dataset, batch_size=2, **options)
    batches = []
    for epoch in (7, 3):
        dataset.explicit.set_epoch(epoch)
        batches += loader
    return {name: torch.cat([batch[name] for batch in batches]).tolist() for name in batches[0]}


if __name__ == "__main__":
    noise = af.Policy.uniform([af.image.Noise(0.1)], length=2)
    # OpenCV's threads are running, and draws are prefetched, before any worker starts.
    cv2.setNumThreads(4)
    noise(np.zeros((1000, 1000, 3), np.uint8))
    reports = {
        "no workers": load_epochs(noise),
        "fork": load_epochs(noise, num_workers=2, multiprocessing_context="fork"),
        "persistent fork": load_epochs(noise, num_workers=2, multiprocessing_context="fork", persistent_workers=True),
        "forkserver": load_epochs(noise, num_workers=1, multiprocessing_context="forkserver", persistent_workers=True),
    }
    print(json.dumps(reports))
