"""Times augfit beside other libraries, and prints Markdown tables. Keep the machine otherwise idle."""

import argparse
import importlib
import inspect
import tempfile
from pathlib import Path

import cv2
import torch

from benchmarks.speed.timing import Context, Table

# Part name: (module, function). A module is imported on demand, since each needs its own peers.
IMAGE_PARTS = {
    "batches": ("image_parts", "measure_batches"),
    "single": ("image_parts", "measure_single_images"),
    "photos": ("image_parts", "measure_photos"),
    "image-folder": ("image_parts", "measure_image_folder"),
    "cores": ("image_parts", "measure_cores"),
}
DEVICE_PARTS = {"device": ("image_parts", "measure_device")}
FEATURE_PARTS = {
    "layouts": ("feature_parts", "measure_layouts"),
    "audio": ("feature_parts", "measure_audio"),
    "audio-transforms": ("audio_parts", "measure_audio"),
    "text": ("feature_parts", "measure_text"),
    "prediction": ("feature_parts", "measure_prediction"),
    "tables": ("feature_parts", "measure_tables"),
}
TRAINING_PARTS = {"search": ("training_parts", "measure_search"), "steps": ("training_parts", "measure_steps")}
PARTS = IMAGE_PARTS | DEVICE_PARTS | FEATURE_PARTS | TRAINING_PARTS


def format_table(table: Table) -> str:
    columns = list(next(iter(table.values())))
    rows = [["", *columns], ["---"] * (len(columns) + 1)]
    for name, row in table.items():
        rows.append(
            [name, *(f"{row[column]:,.0f}" if row[column] >= 100 else f"{row[column]:.3g}" for column in columns)]
        )
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=PARTS, help="by default, the image parts for --device")
    parser.add_argument("--data", type=Path, required=True, help="the directory that contains flowers/ and cifar10.npz")
    parser.add_argument("--device", default="cpu", help='a torch device, such as "cuda"')
    parser.add_argument("--features", action="store_true", help="run the parts for the other features")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--turn-seconds", type=float, default=0.2)
    parser.add_argument("--epoch-factor", type=float, default=1, help="shortens the trainings of the part search")
    arguments = parser.parse_args()
    default_parts = IMAGE_PARTS if arguments.device == "cpu" else DEVICE_PARTS
    if arguments.features:
        default_parts = FEATURE_PARTS
    core_count = torch.get_num_threads()
    with tempfile.TemporaryDirectory() as directory:
        context = Context(
            arguments.data,
            Path(directory),
            arguments.device,
            arguments.rounds,
            arguments.turn_seconds,
            arguments.epoch_factor,
        )
        for name in arguments.parts or default_parts:
            module_name, function_name = PARTS[name]
            measure = getattr(importlib.import_module(f"benchmarks.speed.{module_name}"), function_name)
            cv2.setNumThreads(1)
            torch.set_num_threads(core_count if name == "search" else 1)
            print(f"\n## {name}\n\n{inspect.getdoc(measure)}\n\n{format_table(measure(context))}", flush=True)


if __name__ == "__main__":
    main()
