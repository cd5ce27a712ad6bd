"""The `augfit` command. Each subcommand imports what it needs when it runs, so that `--help` is quick."""

import sys
import warnings
from importlib import metadata
from typing import Annotated

import typer

from augfit.cli.apply import apply
from augfit.cli.balance import balance
from augfit.cli.compare import compare
from augfit.cli.demo import run_demo
from augfit.cli.export import export_policy
from augfit.cli.learn import learn
from augfit.cli.output import configure_streams, escape_control_characters
from augfit.cli.predict import predict_items
from augfit.cli.show import show
from augfit.cli.train import train_model
from augfit.utils.errors import AugfitError

app = typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
app.command("demo")(run_demo)
app.command("learn")(learn)
app.command("show")(show)
app.command("export")(export_policy)
app.command("apply")(apply)
app.command("compare")(compare)
app.command("train")(train_model)
app.command("predict")(predict_items)
app.command("balance")(balance)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"augfit {metadata.version('augfit')}")
        raise typer.Exit


@app.callback()
def _parse_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version and exit.")
    ] = False,
) -> None:
    """Learn a data augmentation policy, check that it helps, and train with it."""


def main(arguments: list[str] | None = None) -> None:
    configure_streams()
    with warnings.catch_warnings():
        warnings.showwarning = _print_warning
        try:
            app(arguments, prog_name="augfit")
        except (AugfitError, OSError, ModuleNotFoundError) as error:
            print(escape_control_characters(f"augfit: {error}"), file=sys.stderr)
            sys.exit(1)


def _print_warning(message: Warning | str, *details: object, **keyword_details: object) -> None:
    print(escape_control_characters(str(message)), file=sys.stderr)
