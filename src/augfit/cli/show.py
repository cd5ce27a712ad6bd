"""`augfit show`."""

from augfit.cli import options
from augfit.cli.output import print_lines
from augfit.core.policy import load_for_inspection
from augfit.report.policy_summary import format_policy_summary


def show(policy_file: options.PolicyFile) -> None:
    """Print what a policy does: the measured gain, and each transform's probability and magnitude."""
    print_lines(*format_policy_summary(load_for_inspection(policy_file)))
