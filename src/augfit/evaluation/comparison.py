"""The result of a comparison, and its text form."""

from dataclasses import dataclass

from augfit.evaluation.config import NO_AUGMENTATION
from augfit.evaluation.curves import Curves
from augfit.evaluation.statistics import Estimate


@dataclass(frozen=True)
class Row:
    """The scores of one policy or baseline. Each `Estimate` is (mean, low, high), with a 95% interval."""

    name: str
    is_baseline: bool
    score: Estimate
    gain: Estimate
    """The paired difference from no augmentation."""
    lead: Estimate
    """The paired difference from the best baseline."""
    runs: list[float]
    """The score on each fold."""
    is_stopped_early: bool = False
    """Whether this baseline was clearly behind another on the first fold, and has figures for that fold only."""
    curves: Curves | None = None


@dataclass(frozen=True)
class Comparison:
    """The result of `af.compare`. Printing it gives the table, the method and the verdict."""

    verdict: str
    helps: bool
    """Whether the best policy is measurably better than no augmentation."""
    metric: str
    rows: dict[str, Row]
    best_baseline: str
    method: str
    """How the figures were obtained, in words."""
    is_proportion: bool
    """Whether scores run from 0 to 1, and are printed as percentage points."""
    positive_class: str | None = None
    """The class that the rows' curves describe."""

    def get_ranked_rows(self) -> list[Row]:
        return sorted(self.rows.values(), key=lambda row: (row.is_stopped_early, -row.score.mean))

    def table(self) -> tuple[list[str], list[list[str]]]:
        """Return the headings and the cells, best row first."""
        reference_names = list(dict.fromkeys([NO_AUGMENTATION, self.best_baseline]))
        headings = ["", self.metric.replace("_", " "), *(f"against {name}" for name in reference_names)]
        cells = []
        for row in self.get_ranked_rows():
            differences = [
                "" if row.name == name else format_difference(difference, self.is_proportion)
                for name, difference in zip(reference_names, (row.gain, row.lead), strict=False)
            ]
            score = format_estimate(row.score, self.is_proportion)
            cells.append([row.name, f"{score}, first fold" if row.is_stopped_early else score, *differences])
        return headings, cells

    def __str__(self) -> str:
        headings, cells = self.table()
        widths = [max(map(len, column)) for column in zip(headings, *cells, strict=True)]
        lines = ["  ".join(map(str.ljust, line, widths, strict=True)).rstrip() for line in (headings, *cells)]
        return "\n".join([*lines, "", self.method, "", self.verdict])


def format_estimate(estimate: Estimate, is_proportion: bool, sign: str = "") -> str:
    mean, low, high = (f"{100 * value:{sign}.1f}" if is_proportion else f"{value:{sign}.3g}" for value in estimate)
    return f"{mean} ({low} to {high})"


def format_difference(estimate: Estimate, is_proportion: bool) -> str:
    return format_estimate(estimate, is_proportion, sign="+")
