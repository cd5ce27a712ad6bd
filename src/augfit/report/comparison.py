"""The page about a comparison."""

import math
from collections.abc import Sequence

from matplotlib.axes import Axes

from augfit.evaluation.comparison import Comparison, Row
from augfit.evaluation.config import NO_AUGMENTATION
from augfit.report import charts
from augfit.report.page import Chart, Page, Section, Table

CURVE_FIGURE_INCHES = 10, 4.4
LEGEND_COLUMN_COUNT = 4


def create_comparison_page(comparison: Comparison, more_sections: Sequence[Section] = ()) -> Page:
    rows = comparison.get_ranked_rows()
    blocks: list[Chart | Table] = [*_plot_gains(comparison, rows), Table(*comparison.table())]
    sections = [Section("Held-out scores", comparison.method, blocks)]
    if rows_with_curves := [row for row in rows if row.curves is not None]:
        text = (
            f"Out-of-fold probabilities of the class {comparison.positive_class}. A higher precision-recall curve "
            "means a better ranking, whatever the threshold. Points below the diagonal are probabilities that are "
            "too high, which resampling and class weights cause."
        )
        sections.append(Section("Ranking and calibration", text, [_plot_curves(rows_with_curves)]))
    return Page("augfit comparison", comparison.verdict, [*sections, *more_sections])


def _plot_gains(comparison: Comparison, rows: Sequence[Row]) -> list[Chart]:
    scale, unit = (100, "points") if comparison.is_proportion else (1, comparison.metric.replace("_", " "))
    gains = {
        row.name: [scale * value for value in row.gain]
        for row in rows
        if row.name != NO_AUGMENTATION and all(map(math.isfinite, row.gain))
    }
    policy_names = [row.name for row in rows if not row.is_baseline]
    return [charts.plot_intervals(gains, policy_names, f"{unit} against none, paired")] if gains else []


def _plot_curves(rows: Sequence[Row]) -> Chart:
    def draw_panels(ranking_axes: Axes, calibration_axes: Axes) -> None:
        lines = []
        for row in rows:
            assert row.curves is not None
            width, style = (1.2, "--") if row.is_baseline else (2.2, "-")
            lines += ranking_axes.plot(row.curves.recalls, row.curves.precisions, style, linewidth=width)
            probabilities = row.curves.predicted_probabilities, row.curves.observed_frequencies
            calibration_axes.plot(*probabilities, style, linewidth=width, marker=".")
        calibration_axes.axline((0, 0), slope=1, color="gray", linewidth=0.6)
        ranking_axes.set(title="Precision-recall", xlabel="recall", ylabel="precision", xlim=(0, 1), ylim=(0, 1.02))
        calibration_axes.set(title="Calibration", xlabel="predicted probability", ylabel="observed frequency")
        names = [charts.shorten_name(row.name) for row in rows]
        ranking_axes.figure.legend(lines, names, loc="outside lower center", ncols=LEGEND_COLUMN_COUNT, frameon=False)

    return charts.render_chart("Precision-recall and calibration curves", CURVE_FIGURE_INCHES, draw_panels, 2)
