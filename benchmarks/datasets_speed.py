"""Time and peak memory of opening each layout and of `augfit apply`, at one size and at ten times that size.

python -m benchmarks.datasets_speed [--count 2000] [--only coco]
"""

import argparse
import io
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

import augfit as af

SIDE = 64
ROWS_PER_IMAGE = 10
"""A table has this many times the items of an image layout."""


def encode_image(pixels: np.ndarray, image_format: str) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, image_format)
    return buffer.getvalue()


def create_layout(layout: str, root: Path, count: int) -> tuple[Path, af.Policy]:
    """Write a dataset of `count` items under `root`. Return its path and a policy for it."""
    rng = np.random.default_rng(0)
    if layout == "table":
        frame = pd.DataFrame(rng.normal(size=(count * ROWS_PER_IMAGE, 10)).round(3)).add_prefix("x")
        frame.to_csv(root / "data.csv", index=False)
        return root / "data.csv", af.Policy.uniform(af.table.perturbations(frame[:1000]), 2)
    policy = af.Policy.uniform([af.image.Rotate(10), af.image.FlipHorizontal(), af.image.Contrast(1.2)], 3)
    pixels = rng.integers(0, 256, (SIDE, SIDE, 3), np.uint8)
    if layout == "npz":
        np.savez(root / "data.npz", x=np.broadcast_to(pixels, (count, *pixels.shape)))
        return root / "data.npz", policy
    contents = {"classes": {"{class_index}/{index}.jpg": encode_image(pixels, "JPEG")}}
    images = {"images/{index}.jpg": encode_image(pixels, "JPEG")}
    contents["masks"] = images | {"masks/{index}.png": encode_image(np.eye(SIDE, dtype=np.uint8), "PNG")}
    contents["yolo"] = images | {"labels/{index}.txt": b"0 0.5 0.5 0.2 0.2\n" * 5}
    for template, content in contents.get(layout, images).items():
        for index in range(count):
            path = root / "data" / template.format(index=index, class_index=index % 10)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    names = [f"images/{index}.jpg" for index in range(count)]
    if layout == "files":
        pd.DataFrame({"path": names, "label": np.arange(count) % 10}).to_csv(root / "data/index.csv", index=False)
    if layout == "coco":
        shape = {"category_id": 1, "bbox": [9, 9, 20, 20], "segmentation": [[9, 9, 29, 9, 29, 29]]}
        document = {
            "images": [{"id": index, "file_name": name} for index, name in enumerate(names)],
            "annotations": [shape | {"id": index, "image_id": index // 5} for index in range(5 * count)],
            "categories": [{"id": 1, "name": "shape"}],
        }
        (root / "data/index.json").write_text(json.dumps(document))
    return root / "data", policy


def measure_layout(layout: str, count: int) -> str:
    with tempfile.TemporaryDirectory() as directory:
        root = Path(directory)
        data, policy = create_layout(layout, root, count)
        policy.save(root / "policy.json")
        af.open_dataset(data)  # Imports are not part of the time.
        start = time.process_time()
        item_count = len(af.open_dataset(data))
        open_seconds = time.process_time() - start
        command = ["apply", root / "policy.json", data, "-o", root / f"out{data.suffix}"]
        start = time.perf_counter()
        # A child's peak memory starts at its parent's, so a small process stands between the two.
        wrapper = "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        wrapper += "usage = resource.getrusage(resource.RUSAGE_CHILDREN); print(*usage[:3])"
        output = subprocess.check_output([sys.executable, "-c", wrapper, sys.executable, "-m", "augfit", *command])
        wall_seconds = time.perf_counter() - start
    user_seconds, system_seconds, peak_kilobytes = map(float, output.splitlines()[-1].split())
    cells = (
        f"{open_seconds:.2f} | {wall_seconds:.1f} | {user_seconds + system_seconds:.1f} | {peak_kilobytes / 1024:.0f}"
    )
    return f"| {layout} | {item_count:,} | {cells} |"


def main() -> None:
    layouts = ["classes", "files", "masks", "yolo", "coco", "npz", "table"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=2000)
    parser.add_argument("--only", choices=layouts, action="append")
    arguments = parser.parse_args()
    print(f"{os.process_cpu_count()} cores, images of {SIDE} px\n")
    print("| Layout | Items | Open, CPU s | apply, s | apply, CPU s | apply, peak MB |\n|---|---|---|---|---|---|")
    for layout in arguments.only or layouts:
        for count in (arguments.count, 10 * arguments.count):
            print(measure_layout(layout, count), flush=True)


if __name__ == "__main__":
    main()
