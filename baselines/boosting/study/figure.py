"""The plot of our scores against the published ones."""

import statistics
from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from noniid_data import PAPER_SCHEMES
from noniid_data.common import atomic_path

from .comparison import Comparison

_STYLES = {
    "samme": ("SAMME, centralized", "D", "#000000"),
    "distboost": ("DistBoost.F", "o", "#0072B2"),
    "preweak": ("PreWeak.F", "s", "#D55E00"),
    "adaboost": ("AdaBoost.F", "^", "#009E73"),
}


def draw(path: Path, comparisons: Sequence[Comparison]) -> None:
    """Write a PNG with one panel a scheme. Centralized SAMME is in that of `iid`."""
    figure = Figure(figsize=(10, 7.2), layout="constrained")
    for axes, scheme in zip(figure.subplots(2, 3).flat, PAPER_SCHEMES, strict=True):
        shown = [each for each in comparisons if (each.cell.scheme or "iid") == scheme]
        _panel(axes, shown)
        name = "iid and centralized" if scheme == "iid" else scheme
        agreeing = sum(each.agrees for each in shown)
        axes.set_title(f"{name}: {agreeing} of {len(shown)} agree", fontsize=10)
    figure.supxlabel("accuracy in Polato, Esposito and Aldinucci (2022), %", fontsize=10)
    figure.supylabel("accuracy here, %", fontsize=10)
    keys = [
        Line2D([], [], marker=marker, color=colour, linestyle="", label=label)
        for label, marker, colour in _STYLES.values()
    ]
    label = "hollow: the bar of two standard errors misses the line"
    keys.append(Line2D([], [], marker="o", color="0.4", mfc="white", linestyle="", label=label))
    figure.legend(handles=keys, loc="outside upper center", ncols=5, frameon=False, fontsize=9)
    with atomic_path(path) as partial:
        figure.savefig(partial, format="png", dpi=110)


def _panel(axes: Axes, comparisons: Sequence[Comparison]) -> None:
    for each in comparisons:
        _, marker, colour = _STYLES[each.cell.algorithm]
        axes.errorbar(
            100 * each.their_mean,
            100 * statistics.fmean(each.ours),
            200 * each.standard_error,
            marker=marker,
            markersize=5,
            color=colour,
            markerfacecolor=colour if each.agrees else "white",
            elinewidth=0.8,
        )
    ends = min(axes.get_xlim()[0], axes.get_ylim()[0]), 102
    axes.plot(ends, ends, color="0.7", linewidth=0.8, zorder=0)
    axes.set(xlim=ends, ylim=ends, aspect="equal")
