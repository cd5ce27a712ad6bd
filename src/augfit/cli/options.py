"""Arguments and options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from augfit.io.dataset_options import DEFAULT_ENCODING, DatasetOptions, LayoutName, TaskName

Data = Annotated[
    Path,
    typer.Argument(
        help="Class directories, images beside masks, YOLO, COCO, an .npz, or a table of features, texts or file paths."
    ),
]
PolicyFile = Annotated[Path, typer.Argument(metavar="POLICY", help="A file that `augfit learn` wrote.")]
Transforms = Annotated[
    Path | None, typer.Option("--transforms", metavar="FILE.py", help="Your own transforms. The file is run.")
]
Report = Annotated[Path | None, typer.Option(metavar="FILE.html", help="Also write a report.")]
Encoding = Annotated[str, typer.Option(help="The encoding of a text input. The output is UTF-8.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="The random seed.")]
Checkpoint = Annotated[Path | None, typer.Option(metavar="DIRECTORY", help="Save progress here, and resume from it.")]


def _parse_data_options(
    target: Annotated[
        list[str] | None,
        typer.Option("--target", "--label", metavar="COLUMN", help="The column of labels. Repeat it for several."),
    ] = None,
    group: Annotated[str | None, typer.Option(metavar="COLUMN", help="A column that no fold may split.")] = None,
    text: Annotated[str | None, typer.Option(metavar="COLUMN", help="Use this column's text, not whole rows.")] = None,
    spans: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The text's entities, as [[start, end], ...].")
    ] = None,
    files: Annotated[str | None, typer.Option(metavar="COLUMN", help="The column of image or audio paths.")] = None,
    root: Annotated[
        Path | None, typer.Option(metavar="DIRECTORY", help="What the paths in a table or COCO file are relative to.")
    ] = None,
    split: Annotated[
        str | None, typer.Option(metavar="NAME", help="The split to read; by default, the training split.")
    ] = None,
    layout: Annotated[LayoutName | None, typer.Option(help="How DATA is stored; inferred by default.")] = None,
    task: Annotated[TaskName | None, typer.Option(help="What the targets are; inferred by default.")] = None,
    sample_rate: Annotated[int | None, typer.Option(min=1, metavar="HZ", help="Resample audio to this rate.")] = None,
    encoding: Encoding = DEFAULT_ENCODING,
) -> DatasetOptions:
    return DatasetOptions(
        tuple(target or ()), group, text, spans, files, root, split, layout, task, sample_rate, encoding
    )


def add_data_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace the command's `data_options: DatasetOptions` parameter with one option for each of its fields."""
    data_parameters = inspect.signature(_parse_data_options).parameters
    own_parameters = [p for p in inspect.signature(command).parameters.values() if p.name != "data_options"]
    parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (*own_parameters, *data_parameters.values())]

    @functools.wraps(command)
    def run_command(**arguments: object) -> None:
        data_arguments = {name: arguments.pop(name) for name in data_parameters}
        command(**arguments, data_options=_parse_data_options(**data_arguments))  # type: ignore[arg-type]

    # Typer reads the options from these two attributes.
    run_command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run_command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run_command
