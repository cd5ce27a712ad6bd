"""`augfit apply`: write augmented copies of a dataset, in its own layout."""

import hashlib
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from augfit.cli import options, shared
from augfit.cli.output import check_outputs, print_lines
from augfit.core.labels import encode_class_labels, get_balancing_indices
from augfit.core.policy import Policy, load
from augfit.core.types import IndexArray, Items
from augfit.io.augmentation_job import AugmentationJob, count_previous_copies
from augfit.io.dataset import Dataset, LabelArray
from augfit.io.dataset_options import DatasetOptions
from augfit.utils.budget import show_progress
from augfit.utils.errors import AugfitError

MAX_COPY_COUNT = 50_000_000
_TISSUE_ITEM_COUNT = 500
"""How many items transplants take their normal tissue from."""


@options.add_data_options
def apply(
    policy_file: options.PolicyFile,
    data: options.Data,
    output: Annotated[Path, typer.Option("--output", "-o", help="A new directory or file, in the layout of DATA.")],
    data_options: DatasetOptions,
    transforms: options.Transforms = None,
    copies: Annotated[int | None, typer.Option(min=1, help="Augmented copies of each item; 1 if not given.")] = None,
    balance: Annotated[
        bool, typer.Option("--balance", help="Write the originals, and grow every class to the size of the largest.")
    ] = False,
    seed: options.Seed = 0,
) -> None:
    """Write augmented copies of the data, with their annotations. Run it again to resume an interrupted directory."""
    if balance and copies:
        raise AugfitError("Pass --copies or --balance, not both.")
    check_outputs([data, policy_file, transforms], [output])
    policy = load(policy_file, shared.read_transforms(transforms)[0])
    # Each label cell is copied as it is, so whether it is one class or several matters only for class rules.
    data_options = replace(data_options, allows_ambiguous_labels=not balance)
    dataset = shared.open_data(data, data_options, policy.transforms, policy.notes.get("columns"))
    labels = _get_class_labels(dataset)
    source_indices = _select_sources(dataset, labels, copies or 1, balance)
    keywords = shared.infer_format_keywords(dataset, policy.options, policy.transforms)
    if shared.requires_masks(policy.transforms):
        policy = _fit_tissue(policy, dataset)
    # A copy's key depends only on its source and its number, so a run with more copies extends one with fewer.
    key_indices = source_indices + len(dataset) * count_previous_copies(source_indices)

    def augment(batch: Items, copy_indices: IndexArray) -> Items:
        batch_labels = None if labels is None else labels[source_indices[copy_indices]]
        return policy.apply_batch(batch, batch_labels, seed, indices=key_indices[copy_indices], **keywords)

    settings = b"".join(path.read_bytes() for path in (policy_file, transforms) if path)
    identity = f"{hashlib.sha256(settings).hexdigest()} {seed} {balance} {copies or 1}"
    with show_progress("Applying", None) as report_progress:
        job = AugmentationJob(source_indices, balance, augment, identity, report_progress)
        written_count = dataset.write_copies(output, job)
    if policy.mixing:
        print_lines("The policy's MixUp and CutMix act only in training, so these copies have none.")
    print_lines(
        f"Wrote {written_count:,} {'items, originals included,' if balance else 'augmented copies'} to {output}."
    )


def _get_class_labels(dataset: Dataset) -> LabelArray | None:
    """Return the labels if they can select class rules, which other targets cannot."""
    labels = dataset.labels
    if labels is None or labels.ndim > 1 or dataset.task not in (None, "classification"):
        return None
    return None if labels.dtype.kind == "f" and np.mod(labels, 1).any() else labels


def _select_sources(dataset: Dataset, labels: LabelArray | None, copy_count: int, balance: bool) -> IndexArray:
    """Return the source of each copy, in ascending order."""
    if balance and labels is None:
        raise AugfitError(f"--balance needs one class for each item, but the data is {dataset.description}.")
    class_indices = encode_class_labels(labels, len(dataset))[1] if balance else None
    class_sizes = np.full(1, len(dataset)) if class_indices is None else np.bincount(class_indices)
    if int(class_sizes.max()) * len(class_sizes) * copy_count > MAX_COPY_COUNT:
        raise AugfitError(
            f"That is past the limit of {MAX_COPY_COUNT:,} copies. Apply the policy while training instead."
        )
    return np.arange(len(dataset)).repeat(copy_count) if class_indices is None else get_balancing_indices(class_indices)


def _fit_tissue(policy: Policy, dataset: Dataset) -> Policy:
    from augfit.data.loader import DatasetLoader

    loader = DatasetLoader(dataset, policy.transforms, {})
    return policy.fitted_to(loader.load_dataset(dataset, limit=_TISSUE_ITEM_COUNT).X)
