"""The chart types that reports use. Names are drawn as plain text, never parsed as formulas."""

import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from augfit.report.page import Chart

BLUE = "#2563a8"
GRAY = "#8a94a3"
ORANGE = "#d9822b"
_STYLE: Any = {"text.parse_math": False, "text.usetex": False, "axes.spines.top": False, "axes.spines.right": False}
_DOTS_PER_INCH = 96  # One dot is one CSS pixel.
_MAX_NAME_LENGTH = 44


def plot_bars[Name](values: Mapping[Name, float], axis_label: str) -> Chart:
    def draw(axes: Axes) -> None:
        axes.barh(range(len(values)), list(values.values()), color=BLUE)
        _label_rows(axes, list(values), axis_label)

    return render_chart(f"Bars of {axis_label}", (8, 0.8 + 0.22 * len(values)), draw)


def plot_intervals(
    estimates: Mapping[str, Sequence[float]], highlighted_names: Sequence[str], axis_label: str
) -> Chart:
    """Plot `estimates`, each (mean, low, high), against a line at zero."""

    def draw(axes: Axes) -> None:
        axes.axvline(0, color=GRAY, linewidth=0.8)
        for row_index, (name, (mean, low, high)) in enumerate(estimates.items()):
            color = BLUE if name in highlighted_names else GRAY
            errors = np.clip([[mean - low], [high - mean]], 0, None)
            axes.errorbar(mean, row_index, xerr=errors, fmt="o", capsize=3, color=color)
        _label_rows(axes, list(estimates), axis_label)

    return render_chart(f"Intervals of {axis_label}", (8, 0.9 + 0.32 * len(estimates)), draw)


def plot_heatmap(
    values: ArrayLike, row_names: Sequence[object], column_names: Sequence[object], row_label: str, column_label: str
) -> Chart:
    def draw(axes: Axes) -> None:
        axes.figure.colorbar(axes.imshow(values, cmap="Blues", aspect="auto"), shrink=0.7)
        axes.set_xticks(range(len(column_names)), map(shorten_name, column_names), rotation=90)
        _label_rows(axes, row_names, column_label)
        axes.set_ylabel(row_label)

    inches = 4.5 + 0.22 * len(column_names), 3 + 0.22 * len(row_names)
    return render_chart(f"{row_label} by {column_label}", inches, draw)


def plot_curves(updates: Sequence[float], panels: Mapping[str, Mapping[str, Sequence[float]]]) -> Chart:
    def draw(*panel_axes: Axes) -> None:
        for axes, (title, curves) in zip(panel_axes, panels.items(), strict=True):
            lines = [axes.plot(updates, values)[0] for values in curves.values()]
            axes.legend(lines, map(shorten_name, curves), frameon=False, fontsize=8)
            axes.set(title=title, xlabel="updates")

    return render_chart(", ".join(panels), (3.2 * len(panels), 2.8), draw, len(panels))


def plot_paired_proportions[Title](
    panels: Mapping[Title, tuple[Sequence[object], ArrayLike, ArrayLike]], first_name: str, second_name: str
) -> Chart:
    """Plot one panel for each (level names, first proportions, second proportions)."""

    def draw(*panel_axes: Axes) -> None:
        for axes, (title, (levels, first, second)) in zip(panel_axes, panels.items(), strict=True):
            row_indices = np.arange(len(levels))
            axes.barh(row_indices - 0.2, first, 0.4, color=GRAY, label=first_name)
            axes.barh(row_indices + 0.2, second, 0.4, color=ORANGE, label=second_name)
            _label_rows(axes, levels, "proportion of rows")
            axes.set_title(shorten_name(title), fontsize=10)
        handles, labels = panel_axes[0].get_legend_handles_labels()
        panel_axes[0].figure.legend(handles, labels, loc="outside right upper", frameon=False)

    return render_chart(f"{first_name} against {second_name}", (1.2 + 2.8 * len(panels), 2.5), draw, len(panels))


def render_chart(
    description: str, inches: tuple[float, float], draw: Callable[..., None], panel_count: int = 1
) -> Chart:
    """Return the chart that `draw` plots on `panel_count` axes, which it takes as positional arguments."""
    buffer = io.BytesIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        # The page's tables hold the names too, so a missing glyph loses nothing.
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not")
        figure = Figure(inches, layout="constrained")
        draw(*figure.subplots(1, panel_count, squeeze=False)[0])
        figure.savefig(buffer, format="png", dpi=_DOTS_PER_INCH)
    return Chart(buffer.getvalue(), description)


def shorten_name(name: object) -> str:
    text = " ".join(str(name).encode(errors="replace").decode().split())
    return text if len(text) <= _MAX_NAME_LENGTH else text[: _MAX_NAME_LENGTH - 1] + "…"


def _label_rows(axes: Axes, names: Sequence[object], axis_label: str) -> None:
    axes.set_yticks(range(len(names)), map(shorten_name, names))
    axes.set(xlabel=axis_label, ylim=(len(names) - 0.5, -0.5))
