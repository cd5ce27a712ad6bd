"""`augfit compare`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import augfit as af
from augfit.cli import options, shared
from augfit.cli.output import check_outputs, print_lines
from augfit.io.dataset_options import DatasetOptions
from augfit.utils.errors import AugfitError

if TYPE_CHECKING:
    from augfit.data.splits import FoldSpec
    from augfit.io.dataset import Dataset

POLICY_ROW_NAME = "the policy"


@options.add_data_options
def compare(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="[POLICY] DATA", help="A policy file and its data; or a table alone, to ask whether to resample it."
        ),
    ],
    data_options: DatasetOptions,
    transforms: options.Transforms = None,
    report: options.Report = None,
    metric: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="A scikit-learn scorer, such as roc_auc; or dice or iou. The default depends on the targets.",
        ),
    ] = None,
    folds: Annotated[int, typer.Option(min=2, help="The number of folds.")] = 3,
    time: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="A table's dates or numbers. Each fold tests on later rows.")
    ] = None,
    baseline: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Run only this baseline and none. Repeat it for several.")
    ] = None,
    epochs: Annotated[int | None, typer.Option(min=1, help="By default, enough for 60,000 items.")] = None,
    model: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="small, medium, cnn4, resnet56, a timm or Hugging Face name, or a directory."
        ),
    ] = None,
    checkpoint: options.Checkpoint = None,
    seed: options.Seed = 0,
) -> None:
    """Score a policy beside the usual baselines on held-out items, and say whether it helps."""
    from augfit.report.comparison import create_comparison_page
    from augfit.report.policy import create_policy_sections

    if len(paths) > 2:
        raise AugfitError(f"compare takes POLICY DATA, or one table, but got {len(paths)} paths.")
    *policy_paths, data = paths
    check_outputs([*paths, transforms], [report, checkpoint])
    if policy_paths:
        policy = af.load(policy_paths[0], shared.read_transforms(transforms)[0])
        dataset = shared.open_data(data, data_options, policy.transforms, policy.provenance.details.get("columns"))
    else:
        policy, dataset = None, _open_table(data, data_options, transforms)
    keywords: dict[str, Any] = {} if epochs is None else {"epochs": epochs}
    if policy is not None:
        keywords |= shared.infer_format_keywords(dataset, policy.options, policy.transforms)
    result = af.compare(
        dataset,
        policies=None if policy is None else {POLICY_ROW_NAME: policy},
        model=model,
        metric=metric,
        folds=folds if time is None else _create_time_splitter(dataset, time, folds),
        baselines=baseline or None,
        seed=seed,
        checkpoint=checkpoint,
        **keywords,
    )
    print_lines(*str(result).splitlines())
    if report:
        sections = [] if policy is None else create_policy_sections(policy, dataset.X, dataset.y, seed, dataset.task)
        create_comparison_page(result, sections).save(report)
        print_lines(f"Wrote {report}.")


def _open_table(path: Path, data_options: DatasetOptions, transforms: Path | None) -> Dataset:
    usage = "Use `augfit compare POLICY DATA`, or `augfit compare TABLE --target COLUMN`."
    if transforms is not None or not data_options.target:
        raise AugfitError(f"compare got one path and {'--transforms' if transforms else 'no --target'}. {usage}")
    dataset = shared.open_data(path, data_options)
    if not hasattr(dataset.X, "columns"):
        raise AugfitError(
            f"{path} is not a table of features, so there is nothing to compare without a policy. {usage}"
        )
    return dataset


def _create_time_splitter(dataset: Dataset, column: str, fold_count: int) -> FoldSpec:
    if not hasattr(dataset.X, "columns"):
        raise AugfitError("--time needs a table of features.")
    from augfit.evaluation.time_splits import TimeColumnSplit

    return TimeColumnSplit(column, fold_count)
