"""`augfit learn`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import augfit as af
from augfit.cli import options, shared
from augfit.cli.output import check_outputs, print_lines
from augfit.core.transform import Transform
from augfit.core.types import Items
from augfit.io.dataset import Dataset
from augfit.io.dataset_options import DatasetOptions
from augfit.utils.errors import AugfitError
from augfit.utils.formatting import format_names

_MAX_INSPECTED_ITEMS = 2000  # A table's default transforms hold the values of its columns.
_MAX_INSPECTED_FILES = 8


@options.add_data_options
def learn(
    data: options.Data,
    data_options: DatasetOptions,
    output: Annotated[Path, typer.Option("--output", "-o", help="The policy file to write.")],
    model: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The model to train: a timm or Hugging Face name, or a directory."),
    ] = None,
    epochs: Annotated[int | None, typer.Option(help="How long you will train; by default, as `train` does.")] = None,
    size: Annotated[int | None, typer.Option(min=1, help="The resolution that networks see.")] = None,
    exclude: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A transform, family or pattern to leave out. Repeatable.")
    ] = None,
    transforms: options.Transforms = None,
    preset: Annotated[str | None, typer.Option(help="A preset in place of the default transforms.")] = None,
    method: Annotated[Literal["auto", "mean-field", "lstm"], typer.Option(help="The search method.")] = "auto",
    seconds: Annotated[float | None, typer.Option(help="A time limit for the search, after start-up.")] = None,
    steps: Annotated[int | None, typer.Option(help="Steps of each trial, or updates of a generator.")] = None,
    length: Annotated[int | None, typer.Option(help="Steps in a sequence, for mean-field and lstm.")] = None,
    protect: Annotated[list[str] | None, typer.Option(metavar="WORD", help="Never edit it. Repeatable.")] = None,
    vectors: Annotated[str | None, typer.Option(metavar="MODEL", help="Word vectors: a hub name or directory.")] = None,
    report: options.Report = None,
    checkpoint: options.Checkpoint = None,
    seed: options.Seed = 0,
) -> None:
    """Find the transforms that help a model on the data, and write them as a policy."""
    check_outputs([data, transforms], [output, report, checkpoint])
    if output.is_dir() or (report and report.is_dir()):
        raise AugfitError("The policy and the report need the names of files, not of directories.")
    user_transforms, replaces_defaults = shared.read_transforms(transforms)
    # The data must be opened with masks if the preset has transplants, before its modality is known.
    transplants = af.image.preset(preset) if preset == "mammography" else []
    dataset = shared.open_data(data, data_options, transplants + user_transforms)
    builtin_transforms = _get_preset(preset, dataset) if preset else []
    if user_transforms and not replaces_defaults and not preset:
        builtin_transforms = _get_default_transforms(dataset)
    user_names = {transform.name for transform in user_transforms}
    candidates = [transform for transform in builtin_transforms if transform.name not in user_names] + user_transforms

    optional = {"model": model, "epochs": epochs, "length": length, "protect": protect or None, "vectors": vectors}
    keywords: dict[str, Any] = {name: value for name, value in optional.items() if value is not None}
    keywords |= shared.infer_format_keywords(dataset, {}, candidates)
    policy = af.learn(
        dataset,
        transforms=candidates or None,
        exclude=exclude or (),
        method=method,
        seconds=seconds,
        steps=steps,
        size=size,
        seed=seed,
        checkpoint=checkpoint,
        **keywords,
    )
    policy = policy.with_details(columns=data_options.get_columns())
    preview_path = output.with_name(f"{output.stem}-preview.png")
    # An image inside the data directory would be read as data next time.
    is_inside_data = preview_path.resolve().is_relative_to(data.resolve())
    save_outputs(policy, dataset, None, output, None if is_inside_data else preview_path, report)


def save_outputs(
    policy: af.Policy, X: Items, y: Items | None, policy_path: Path, preview_path: Path | None, report_path: Path | None
) -> None:
    """Save the policy, print what it does, and write its preview and report."""
    from augfit.report.policy_summary import format_policy_summary
    from augfit.report.previews import PolicyPreviews, save_preview_grid

    policy.save(policy_path)
    print_lines(*format_policy_summary(policy))
    written_paths = [policy_path]
    if preview_path and save_preview_grid(PolicyPreviews(policy, X, y).create_copy_rows(), preview_path):
        written_paths.append(preview_path)
    if report_path:
        af.explain(policy, X, y).save(report_path)
        written_paths.append(report_path)
    print_lines("", f"Wrote {format_names(written_paths)}.")


def _get_preset(name: str, dataset: Dataset) -> list[Transform]:
    from augfit.data.loader import DatasetLoader

    modality_name = DatasetLoader(dataset, (), {}).modality.name
    if modality_name == "text":
        return af.text.preset(name)
    return af.signal.preset(name) if modality_name == "signal" else af.image.preset(name)


def _get_default_transforms(dataset: Dataset) -> list[Transform]:
    from augfit.data.loader import DatasetLoader

    limit = _MAX_INSPECTED_FILES if dataset.X is dataset else _MAX_INSPECTED_ITEMS
    sample = DatasetLoader(dataset, (), {}, reduce=False).load_dataset(dataset, limit=limit)
    return sample.modality.catalog.get_default_transforms(sample.X, sample.labels)
