"""`augfit export`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from augfit.cli import options
from augfit.cli.output import check_outputs, print_lines
from augfit.core.policy import load_for_inspection
from augfit.utils.atomic import write_atomically


def export_policy(
    policy_file: options.PolicyFile,
    target: Annotated[Literal["albumentations", "torchvision"], typer.Option("--to", help="The library to write for.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE.py", help="The file to write. Without it, print.")
    ] = None,
) -> None:
    """Write an image policy as Python source that defines `transform` and does not need augfit."""
    from augfit.image.export.exporter import LIMITATION_PREFIX  # It imports OpenCV, which `--help` does not need.

    check_outputs([policy_file], [output])
    source = load_for_inspection(policy_file).export_source(target)
    lines = source.splitlines()
    if output is None:
        print_lines(*lines)
        return
    with write_atomically(output) as temporary_path:
        temporary_path.write_text(source, encoding="utf-8")
    limitations = [line.removeprefix(LIMITATION_PREFIX) for line in lines if line.startswith(LIMITATION_PREFIX)]
    print_lines(f"Wrote {output}.", *(f"No equivalent: {limitation}" for limitation in limitations))
