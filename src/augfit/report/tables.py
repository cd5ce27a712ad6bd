"""The report on an oversampled table."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import batched, combinations, pairwise

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.stats.contingency import association, crosstab

from augfit.core.types import IndexArray
from augfit.report import charts
from augfit.report.page import Chart, Page, Section, Table
from augfit.table.column_inference import infer_column
from augfit.table.columns import CategoricalColumn, NumericColumn
from augfit.table.containers import to_supported_dtype
from augfit.table.oversampling.oversampler import Oversampler
from augfit.table.parsing import Numbers

MAX_HEATMAP_CLASSES = 30
MAX_COMPARED_CLASSES = 3
MAX_COMPARED_COLUMNS = 6
MAX_PAIRED_COLUMNS = 30
MAX_LISTED_PAIRS = 10
MAX_BINS = 6
MAX_COUNTED_ROWS = 5000
MAX_PLOTTED_POINTS = 500
PANELS_PER_CHART = 3


@dataclass(frozen=True)
class _BinnedColumn:
    """One column of the real rows of a class, followed by its synthetic rows."""

    name: str
    bin_names: list[str]
    bins: IndexArray
    numbers: Numbers | None


def create_balance_page(sampler: Oversampler, resampled: pd.DataFrame, labels: pd.Series) -> Page:
    """Return the report on `resampled` and `labels`, which `sampler.fit_resample` returned."""
    summary, columns = sampler.summary_, sampler.columns_
    counts = Table(["class", *summary.columns], [[name, *map("{:,}".format, row)] for name, row in summary.iterrows()])
    kinds = Table(["column", *columns.columns], [[name, *row] for name, row in columns.iterrows()], "Column kinds")
    sections = [
        Section("Verdicts", "Rows by class, and the verdicts on the proposed ones.", [counts, kinds]),
        _create_separability_section(sampler),
    ]
    if len(sampler.rules_):
        rules = Table(["rule", "type"], sampler.rules_[["rule", "type"]].to_numpy().tolist())
        sections.append(Section("Rules", "These hold in every real row, and in every new row.", [rules]))

    synthetic = sampler.records_.query("verdict != 'copied'")
    real_labels = np.asarray(labels)[: summary["before"].sum()]
    for label in synthetic["label"].value_counts().index[:MAX_COMPARED_CLASSES]:
        real_indices = np.flatnonzero(real_labels == label)[:MAX_COUNTED_ROWS]
        indices = np.append(real_indices, synthetic.index[synthetic["label"] == label][:MAX_COUNTED_ROWS])
        binned = [
            _bin_column(str(name), to_supported_dtype(resampled.iloc[indices, index]), kind)
            for index, (name, kind) in enumerate(columns["kind"].items())
            if kind not in ("identifier", "constant")
        ]
        real_count = len(real_indices)
        text = f"{real_count:,} real and {len(indices) - real_count:,} synthetic rows, in the columns that differ most."
        sections.append(Section(f"Real against synthetic: {label}", text, _plot_distributions(binned, real_count)))
        if len(binned) > 1:
            sections.append(_create_pair_section(label, binned[:MAX_PAIRED_COLUMNS], real_count))
    return Page("augfit balance", sampler.describe(), sections)


def _create_separability_section(sampler: Oversampler) -> Section:
    separability = sampler.separability_
    rows = zip(separability.classes, separability.statuses, separability.roc_auc, separability.accuracies, strict=True)
    table = Table(
        ["class", "status", "ROC AUC", "recall"],
        [[name, status, f"{roc_auc:.3f}", f"{recall:.0%}"] for name, status, roc_auc, recall in rows],
    )
    distances = sampler.distances_.iloc[:MAX_HEATMAP_CLASSES, :MAX_HEATMAP_CLASSES]
    names = list(distances.index)
    text = (
        "The validator on held-out real rows, and the mean Mahalanobis distances. Classes are well separated where "
        "each row of the chart is lightest on the diagonal."
    )
    heatmap = charts.plot_heatmap(distances, names, names, "real rows of", "distance to")
    return Section("Distances by class", text, [table, heatmap])


def _bin_column(name: str, cells: pd.Series, kind: str) -> _BinnedColumn:
    column, values = infer_column(name, cells, "categorical")
    if kind in ("numeric", "date") and isinstance(column, CategoricalColumn) and len(column.levels) > MAX_BINS:
        inferred, numbers = infer_column(name, cells, "numeric")
        if isinstance(inferred, NumericColumn):
            return _bin_numbers(name, numbers, inferred.value_type == "date")
    texts = np.array(["(missing)", *map(str, getattr(column, "levels", ()))], dtype=object)[values]
    common_texts = pd.Series(texts).value_counts().index[:MAX_BINS]
    bins, bin_names = pd.factorize(np.where(pd.Index(texts).isin(common_texts), texts, "(other)"), sort=True)
    return _BinnedColumn(name, bin_names.tolist(), bins, None)


def _bin_numbers(name: str, numbers: Numbers, is_date: bool) -> _BinnedColumn:
    edges = np.unique(np.nanquantile(numbers, np.linspace(0, 1, MAX_BINS + 1)))
    texts = [str(np.datetime64(int(edge), "s"))[:10] if is_date else f"{edge:.4g}" for edge in edges]
    bin_names = [f"{low} to {high}" for low, high in pairwise(texts)] or texts
    bins = np.where(np.isnan(numbers), len(bin_names), np.searchsorted(edges[1:-1], numbers))
    if np.isnan(numbers).any():
        bin_names.append("(missing)")
    return _BinnedColumn(name, bin_names, bins, None if is_date else numbers)


def _plot_distributions(columns: Sequence[_BinnedColumn], real_count: int) -> list[Chart]:
    panels = []
    for column in columns:
        parts = np.split(column.bins, [real_count])
        real, synthetic = (np.bincount(part, minlength=len(column.bin_names)) / len(part) for part in parts)
        panels.append((column.name, (column.bin_names, real, synthetic)))
    panels.sort(key=lambda panel: -np.abs(panel[1][1] - panel[1][2]).sum())
    groups = batched(panels[:MAX_COMPARED_COLUMNS], PANELS_PER_CHART, strict=False)
    return [charts.plot_paired_proportions(dict(group), "real", "synthetic") for group in groups]


def _create_pair_section(label: object, columns: Sequence[_BinnedColumn], real_count: int) -> Section:
    parts = (slice(real_count), slice(real_count, None))
    pairs = [
        (first, second, _compute_association(first, second, parts[0]), _compute_association(first, second, parts[1]))
        for first, second in combinations(columns, 2)
    ]
    pairs.sort(key=lambda pair: -abs(pair[2]))
    rows = [[first.name, second.name, f"{real:.2f}", f"{new:.2f}"] for first, second, real, new in pairs]
    plotted = [(first, second) for first, second, _, _ in pairs if _are_numeric(first, second)][:PANELS_PER_CHART]

    def draw(association_axes: Axes, *scatter_axes: Axes) -> None:
        association_axes.axline((0, 0), slope=1, color=charts.GRAY, linewidth=0.8)
        association_axes.scatter([pair[2] for pair in pairs], [pair[3] for pair in pairs], s=10, color=charts.BLUE)
        association_axes.set(xlabel="association in real rows", ylabel="in synthetic rows")
        for axes, pair in zip(scatter_axes, plotted, strict=True):
            points = np.array([column.numbers for column in pair])
            for name, part, color in (("synthetic", parts[1], charts.ORANGE), ("real", parts[0], charts.BLUE)):
                x, y = points[:, part][:, :MAX_PLOTTED_POINTS]
                axes.scatter(x, y, s=6, alpha=0.6, color=color, label=name)
            axes.set(xlabel=charts.shorten_name(pair[0].name), ylabel=charts.shorten_name(pair[1].name))
            axes.legend(frameon=False, fontsize=8)

    panel_count = 1 + len(plotted)
    chart = charts.render_chart("Pairs of columns", (3 * panel_count, 2.8), draw, panel_count)
    text = (
        "Spearman's correlation for two numeric columns, and otherwise Cramér's V. The first panel has a point for "
        "each pair; the others, and the table, show the pairs that are most associated in the real rows."
    )
    table = Table(["column", "column", "real", "synthetic"], rows[:MAX_LISTED_PAIRS])
    return Section(f"Pairs of columns: {label}", text, [chart, table])


def _are_numeric(first: _BinnedColumn, second: _BinnedColumn) -> bool:
    return first.numbers is not None and second.numbers is not None


def _compute_association(first: _BinnedColumn, second: _BinnedColumn, rows: slice) -> float:
    """Return 0 where either column is constant."""
    if first.numbers is not None and second.numbers is not None:
        frame = pd.DataFrame({"first": first.numbers[rows], "second": second.numbers[rows]})
        return float(np.nan_to_num(frame.corr("spearman").to_numpy()[0, 1]))
    counts = crosstab(first.bins[rows], second.bins[rows]).count
    return float(association(counts)) if min(counts.shape) > 1 else 0.0
