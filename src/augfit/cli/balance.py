"""`augfit balance`: oversample the rare classes of a table file."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from augfit.cli import options
from augfit.cli.output import check_outputs, print_lines
from augfit.io.dataset_options import DEFAULT_ENCODING
from augfit.utils.errors import AugfitError
from augfit.utils.formatting import format_names

if TYPE_CHECKING:
    from augfit.table import Oversampler

MAX_PRINTED_RULES = 20

MetricName = Literal["balanced_accuracy", "f1_macro", "accuracy", "roc_auc", "average_precision", "neg_log_loss"]


def balance(
    table: Annotated[Path, typer.Argument(help="A CSV, TSV, JSON Lines, Excel or Parquet file.")],
    target: Annotated[str, typer.Option(metavar="COLUMN", help="The column that holds the class.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The output file. Its name gives the format.")],
    method: Annotated[Literal["auto", "gaussian"], typer.Option(help="How rows are proposed and validated.")] = "auto",
    goal: Annotated[
        Literal["trust", "score"], typer.Option(help="Labels that the validator is confident in, or the best model.")
    ] = "trust",
    metric: Annotated[MetricName, typer.Option(help="What --goal score optimizes.")] = "balanced_accuracy",
    rows: Annotated[
        int | None, typer.Option(min=1, help="Fill smaller classes to this many rows, not to the largest's size.")
    ] = None,
    kind: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN=KIND", help="Override an inferred kind. Repeatable.")
    ] = None,
    freeze: Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="Never change it. Repeatable.")] = None,
    infer_rules: Annotated[bool, typer.Option(help="Keep the rules between columns that every real row meets.")] = True,
    ignore_rule: Annotated[
        list[str] | None, typer.Option(metavar="RULE", help="A rule not to keep, as printed. Repeatable.")
    ] = None,
    records: Annotated[Path | None, typer.Option(help="Also write each new row's source, verdict and score.")] = None,
    memory: Annotated[
        int, typer.Option(min=16, metavar="MB", help="A Parquet file that needs more is streamed.")
    ] = 4000,
    report: options.Report = None,
    encoding: options.Encoding = DEFAULT_ENCODING,
    seed: options.Seed = 0,
) -> None:
    """Add synthetic rows, with validated labels, to the rare classes of a table."""
    import augfit as af

    # Before the other imports, so that a missing extra is reported with its installation command.
    sampler = af.table.Oversampler(
        method=method, goal=goal, metric=metric, infer_rules=infer_rules, ignored_rules=ignore_rule, random_state=seed
    )
    from augfit.api.balance_file import BalanceJob, balance_file
    from augfit.table.manifest import get_manifest_path

    check_outputs([table], [output, get_manifest_path(output), records, report])
    job = BalanceJob(
        input_path=table,
        output_path=output,
        target=target,
        class_size=rows,
        kinds=dict(map(_parse_kind, kind or ())),
        frozen=freeze or (),
        records_path=records,
        report_path=report,
        memory_megabytes=memory,
        encoding=encoding,
    )
    # The summary below holds the warning's text.
    with warnings.catch_warnings(action="ignore", category=af.table.SeparabilityWarning):
        notes = balance_file(job, sampler)
    _print_summary(sampler)
    print_lines(sampler.describe(), *notes)


def _parse_kind(option: str) -> tuple[str, str]:
    name, separator, kind = option.rpartition("=")
    if not separator:
        raise AugfitError(f"--kind takes COLUMN=KIND, such as postcode=categorical, not {option!r}.")
    return name, kind


def _print_summary(sampler: Oversampler) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    for kind, names in sampler.columns_.groupby("kind", sort=False).groups.items():
        print_lines(f"{kind}: {format_names(names)}")
    rules = sampler.rules_["rule"].tolist()
    print_lines(*(f"rule: {rule}" for rule in rules[:MAX_PRINTED_RULES]))
    if len(rules) > MAX_PRINTED_RULES:
        print_lines(f"{len(rules) - MAX_PRINTED_RULES} more rules are listed by --report.")
    summary = sampler.summary_
    if not summary["unvalidated"].any():
        summary = summary.drop(columns="unvalidated")
    count_columns = [Column(name, justify="right", no_wrap=True) for name in summary.columns]
    counts = Table(Column("class", overflow="fold"), *count_columns, box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0))
    for label, row in summary.iterrows():
        counts.add_row(format_names([label]), *(f"{count:,}" for count in row))
    Console(markup=False, emoji=False, highlight=False).print(counts)
