"""`augfit predict`."""

import csv
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import numpy as np
import typer

from augfit.cli import options, shared
from augfit.cli.output import check_outputs, print_lines
from augfit.core.types import FloatArray
from augfit.io.dataset import Dataset
from augfit.io.dataset_options import DatasetOptions
from augfit.utils.atomic import write_atomically
from augfit.utils.budget import ProgressCallback, show_progress
from augfit.utils.errors import AugfitError

if TYPE_CHECKING:
    from augfit.api.predictor import Predictor
    from augfit.tasks import Task

# A spreadsheet evaluates a cell that starts with one of these, after any spaces.
_FORMULA_PREFIXES = ("=", "+", "-", "@")
_LABEL_SEPARATOR = "|"
_PROBABILITY_DECIMALS = 6


@options.add_data_options
def predict_items(
    model_directory: Annotated[Path, typer.Argument(metavar="MODEL", help="A directory that `augfit train` wrote.")],
    data: options.Data,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE.csv", help="One row for each item.")],
    data_options: DatasetOptions,
    views: Annotated[int, typer.Option(min=1, help="Average over this many mirrored, turned and shifted views.")] = 1,
    device: Annotated[str | None, typer.Option(help="A torch device; by default the GPU if there is one.")] = None,
) -> None:
    """Predict every item of DATA. A segmentation model writes its masks to a directory beside the output."""
    from augfit.api.predictor import load_model

    if output.suffix.lower() != ".csv":
        raise AugfitError(f"The output must end in .csv, but is {output}.")
    check_outputs([data, model_directory], [output])
    predictor = load_model(model_directory, device=device)
    data_options = replace(data_options, reads_labels=False)
    dataset = shared.open_data(data, data_options, (), predictor.record.columns)
    with show_progress("Predicting", None) as report, write_atomically(output) as temporary_path:
        if predictor.task.has_spatial_outputs:
            mask_directory = output.with_name(f"{output.stem}-masks")
            check_outputs([data, model_directory], [mask_directory])
            rows = _iterate_mask_rows(predictor, dataset, views, report, mask_directory)
        else:
            rows = _iterate_prediction_rows(predictor, dataset, views, report)
        row_count = 0
        with temporary_path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
            writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)  # Quotes hold where a semicolon is the separator.
            writer.writerow(map(escape_cell, next(rows)))
            for row in rows:
                writer.writerow(map(escape_cell, row))
                row_count += 1
        if not row_count:
            raise AugfitError(f"No item of {data} could be read.")
    skipped_count = len(dataset) - row_count
    skipped_note = f" Skipped {skipped_count:,} that could not be read." if skipped_count else ""
    print_lines(f"Wrote {row_count:,} predictions to {output}.{skipped_note}")


def escape_cell(value: object) -> object:
    """Return `value` with an apostrophe before text that a spreadsheet would evaluate. A number is no formula."""
    if not isinstance(value, str) or not value.lstrip().startswith(_FORMULA_PREFIXES):
        return value
    is_number = value[0] in "+-" and value[1:].replace(".", "", 1).isdecimal()
    return value if is_number else f"'{value}"


def _iterate_prediction_rows(
    predictor: Predictor, dataset: Dataset, view_count: int, report: ProgressCallback
) -> Iterator[list[object]]:
    """Yield the header, then a row for each readable item."""
    task, item_ids = predictor.task, dataset.item_ids
    if task.classes is not None:
        yield ["item", "prediction", *(f"probability_{label}" for label in task.classes.tolist())]
    elif task.output_count == 1:
        yield ["item", "prediction"]
    else:
        yield [
            "item",
            *(f"prediction_{name}" for name in task.to_json().get("target_names") or range(task.output_count)),
        ]
    for chunk, outputs in predictor.iterate_outputs(predictor.open_source(dataset), view_count, skips_unreadable=True):
        for index, cells in zip(chunk.indices.tolist(), _format_predictions(task, outputs), strict=True):
            yield [item_ids[index], *cells]
        report((chunk.indices[-1] + 1) / len(dataset))


def _format_predictions(task: Task, outputs: FloatArray) -> list[list[object]]:
    predictions, probabilities = task.decode_outputs(outputs), task.compute_probabilities(outputs)
    if task.classes is None or probabilities is None:
        return list(predictions.reshape(len(outputs), -1).tolist())
    labels = predictions.tolist()
    if predictions.ndim == 2:
        labels = [_LABEL_SEPARATOR.join(map(str, task.classes[row > 0].tolist())) for row in predictions]
    rounded = probabilities.astype(float).round(_PROBABILITY_DECIMALS).tolist()
    return [[label, *row] for label, row in zip(labels, rounded, strict=True)]


def _iterate_mask_rows(
    predictor: Predictor, dataset: Dataset, view_count: int, report: ProgressCallback, directory: Path
) -> Iterator[list[object]]:
    """Write each predicted mask as a PNG file, and yield the header and the rows that name them."""
    from augfit.io.file_dataset import write_bytes
    from augfit.io.image_files import encode_image
    from augfit.io.mask_files import unpack_colors

    if directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
        raise AugfitError(f"{directory}, where the masks go, exists. Remove it, or choose another output name.")
    yield ["item", "mask"]
    source, item_ids = predictor.open_source(dataset), dataset.item_ids
    for index, outputs in predictor.iterate_mask_outputs(source, view_count, skips_unreadable=True):
        mask = predictor.task.decode_outputs(outputs)[0]
        path = directory / f"{index:06}-{Path(str(item_ids[index])).stem}.png"
        # Class values above 255 are the codes of colors in the training masks.
        is_gray = predictor.classes is not None and predictor.classes.max() <= np.iinfo(np.uint8).max
        write_bytes(path, encode_image(mask.astype(np.uint8) if is_gray else unpack_colors(mask)[..., :3], ".png"))
        yield [item_ids[index], f"{directory.name}/{path.name}"]
        report((index + 1) / len(dataset))
