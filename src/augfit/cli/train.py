"""`augfit train`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

import augfit as af
from augfit.cli import options, shared
from augfit.cli.output import check_outputs, print_lines
from augfit.io.dataset_options import DatasetOptions


@options.add_data_options
def train_model(
    data: options.Data,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MODEL", help="The directory to save the model to.")
    ],
    data_options: DatasetOptions,
    policy_file: Annotated[
        Path | None,
        typer.Option("--policy", metavar="POLICY", help="A file that `augfit learn` wrote; by default, small shifts."),
    ] = None,
    model: Annotated[
        str, typer.Option(metavar="NAME", help="A built-in model, a timm or Hugging Face name, or a directory.")
    ] = "small",
    unlabeled: Annotated[
        Path | None, typer.Option(metavar="DATA", help="Items without labels, for self-training.")
    ] = None,
    epochs: Annotated[float | None, typer.Option(help="By default 200, or 30 for a pretrained image model.")] = None,
    batch_size: Annotated[int | None, typer.Option(help="By default the model's own.")] = None,
    learning_rate: Annotated[float | None, typer.Option(help="By default the model's own.")] = None,
    size: Annotated[int | None, typer.Option(help="The shorter side of images, or the length of texts.")] = None,
    oversample: Annotated[bool, typer.Option("--oversample", help="Draw every class equally often.")] = False,
    device: Annotated[str | None, typer.Option(help="A torch device; by default the GPU if there is one.")] = None,
    transforms: options.Transforms = None,
    checkpoint: options.Checkpoint = None,
    seed: options.Seed = 0,
) -> None:
    """Train a model on DATA, and save it for `augfit predict`."""
    from augfit.api.model_files import check_model_destination
    from augfit.models import create_model

    if transforms and not policy_file:
        raise af.AugfitError("--transforms supplies the functions of a policy. Pass --policy too.")
    check_outputs([data, unlabeled, transforms, Path(model) if Path(model).is_dir() else None], [output, checkpoint])
    check_model_destination(output)
    spec = create_model(model)
    policy = None if policy_file is None else af.load(policy_file, shared.read_transforms(transforms)[0])
    saved_columns = {} if policy is None else policy.notes.get("columns", {})
    dataset = shared.open_data(data, data_options, policy.transforms if policy else (), saved_columns)
    columns = {**saved_columns, **{role: name for role, name in data_options.get_columns().items() if name}}
    policy_options, policy_transforms = (policy.options, policy.transforms) if policy else ({}, ())
    format_keywords = shared.infer_format_keywords(dataset, policy_options, policy_transforms)
    unlabeled_dataset = None
    if unlabeled is not None:
        unlabeled_options = DatasetOptions(
            sample_rate=data_options.sample_rate, encoding=data_options.encoding, reads_labels=False
        )
        unlabeled_dataset = shared.open_data(unlabeled, unlabeled_options, (), columns)
    predictor = af.train(
        dataset,
        policy=policy,
        model=spec,
        unlabeled=unlabeled_dataset,
        pad_and_crop=policy is None,
        seed=seed,
        size=size,
        device=device,
        checkpoint=checkpoint,
        epochs=epochs,
        batch_size=batch_size,
        learning_rate=learning_rate,
        oversample=oversample,
        **format_keywords,
    )
    predictor.record = replace(predictor.record, columns=columns)
    predictor.save(output)
    if check := predictor.unlabeled_check:
        print_lines(
            f"On {check.item_count:,} held-out labels, the score is {check.supervised_score:.1%} without the unlabeled "
            f"items and {check.semi_supervised_score:.1%} with them, so they were "
            f"{'used' if check.is_accepted else 'left out'}."
        )
    print_lines(f"Saved the model to {output}. Use it with: augfit predict {output} DATA -o predictions.csv")
