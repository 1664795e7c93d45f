"""Learning curves: a panel for each kind of data, and a line for each of its rows."""

import math
import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from noniid_data.common import atomic_path, own_accuracy, printable

from .labels import differing, option_of
from .records import data_options
from .rows import Row, data_key

_MAX_PANELS, _MAX_LINES = 36, 40
_DASHES = ("-", "--", ":", "-.")
_WIDTH, _NARROW_WIDTH = 7.0, 3.5  # inches: a page's text, and one of its two columns
_CHARACTERS_AN_INCH = 16
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
}


@matplotlib.rc_context(_STYLE)
def write_curves(stem: Path, rows: Sequence[Row]) -> None:
    """Write the figure of `rows` as `stem`.png and `stem`.pdf."""
    figure = curves(rows)
    for suffix, options in (("png", {"dpi": 200}), ("pdf", {"metadata": {"CreationDate": None}})):
        with atomic_path(stem.with_suffix(f".{suffix}")) as partial:
            figure.savefig(partial, format=suffix, **options)


@matplotlib.rc_context(_STYLE)
def curves(rows: Sequence[Row]) -> Figure:
    """Each row's mean accuracy by round, in a band of one deviation. The legend is below."""
    rows = _longest(rows)
    options, panels = differing(rows), _panels(rows)
    telling = {"model"}  # and whatever tells one algorithm's lines in a panel apart
    for panel in panels:
        for algorithm in {row.cell.algorithm for row in panel}:
            telling.update(differing([row for row in panel if row.cell.algorithm == algorithm]))
    names = {id(row): _name(row, [name for name in options if name in telling]) for row in rows}
    drawn = list(dict.fromkeys(names.values()))[:_MAX_LINES]
    styles = {name: _style(place) for place, name in enumerate(drawn)}
    labels = [_label(name, [row for row in rows if names[id(row)] == name]) for name in drawn]

    shown = panels[:_MAX_PANELS]
    columns = 2 if len(shown) == 4 else min(3, len(shown))
    lines = math.ceil(len(shown) / columns)
    entry_width = 0.6 + max(map(len, labels)) / _CHARACTERS_AN_INCH
    width = _NARROW_WIDTH if columns == 1 and entry_width < _NARROW_WIDTH else _WIDTH
    labels = [textwrap.fill(label, 95) for label in labels]
    legend_columns = max(1, min(len(labels), int(width / entry_width)))
    legend_lines = math.ceil(sum(1 + label.count("\n") for label in labels) / legend_columns)
    figure = Figure(figsize=(width, 2.3 * lines + 0.17 * legend_lines + 0.2), layout="constrained")
    for number, panel in enumerate(shown, start=1):
        axes = figure.add_subplot(lines, columns, number, xlabel="round")
        room = int(_CHARACTERS_AN_INCH * (width / columns - 0.5))
        axes.set_title(textwrap.fill(_title(panel[0], options), room, max_lines=3))
        if (number - 1) % columns == 0:
            axes.set_ylabel("test accuracy, %")
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1, steps=[1, 2, 5]))
        axes.grid(alpha=0.25, linewidth=0.5)
        for row in panel:
            if row.runs and names[id(row)] in styles:
                _draw(axes, row, styles[names[id(row)]])
    handles = [Line2D([], [], **style) for style in styles.values()]
    figure.legend(handles, labels, loc="outside lower center", ncols=legend_columns, frameon=False)
    if len(panels) > _MAX_PANELS or len(set(names.values())) > _MAX_LINES:
        figure.suptitle(f"Only the first {_MAX_PANELS} panels and {_MAX_LINES} lines are drawn")
    return figure


def _longest(rows: Iterable[Row]) -> list[Row]:
    """Of the rows that show the same runs at several rounds, the last."""
    longest: dict[str, Row] = {}
    for row in (row for row in rows if row.seeds):
        key = repr([row.cell._replace(rounds=0), sorted(row.options.items())])
        if key not in longest or row.cell.rounds > longest[key].cell.rounds:
            longest[key] = row
    return list(longest.values())


def _panels(rows: Iterable[Row]) -> list[list[Row]]:
    """Centralized training joins each panel whose rows it pools, or else has its own."""
    panels: dict[str, list[Row]] = {}
    for row in sorted(rows, key=lambda row: not row.cell.scheme):
        homes = [panel for panel in panels.values() if _pools(row, panel[0])]
        for panel in homes or [panels.setdefault(data_key(row.seeds[0]), [])]:
            panel.append(row)
    return list(panels.values())


def _pools(row: Row, other: Row) -> bool:
    ours, theirs = (data_options(each.seeds[0]) for each in (row, other))
    is_same_source = row.options["source"] == other.options["source"]
    agree = all(theirs.get(name, value) == value for name, value in ours.items())
    return not row.cell.scheme and is_same_source and agree


def _title(row: Row, options: Sequence[str]) -> str:
    of_data = [name for name in options if name in data_options(row.seeds[0]) or name == "source"]
    return _with_options([row.cell.dataset, row.cell.scheme or "centralized"], row, of_data)


def _name(row: Row, options: Sequence[str]) -> str:
    of_data = {*data_options(row.seeds[0]), "source"}
    return _with_options([row.cell.algorithm], row, [n for n in options if n not in of_data])


def _with_options(words: list[str], row: Row, names: Iterable[str]) -> str:
    options = [f"{name}={option_of(row, name)}" for name in names if name in row.options]
    return printable(", ".join([*words, *options]))


def _label(name: str, rows: Sequence[Row]) -> str:
    diverged, seeds = sum(row.diverged for row in rows), sum(len(row.seeds) for row in rows)
    return f"{name} ({diverged} of {seeds} diverged)" if diverged else name


def _style(place: int) -> dict[str, Any]:
    """Neighbours differ in their dashes too, for print in grey. No two lines look the same."""
    colours = matplotlib.color_sequences["tab10"]
    lap, colour = divmod(place, len(colours))
    return {"color": colours[colour], "linestyle": _DASHES[(lap + colour) % len(_DASHES)]}


def _draw(axes: Axes, row: Row, style: dict[str, Any]) -> None:
    by_round = [{e["round"]: 100 * own_accuracy(e) for e in run["history"]} for run in row.ends]
    rounds = sorted(set.intersection(*map(set, by_round)))
    percents = np.array([[scores[round] for round in rounds] for scores in by_round])
    mean = percents.mean(0)
    axes.plot(rounds, mean, linewidth=1.3, marker="o" if len(rounds) == 1 else "", **style)
    if len(percents) > 1:
        deviation = percents.std(0, ddof=1)
        low, high = np.clip([mean - deviation, mean + deviation], 0, 100)
        axes.fill_between(rounds, low, high, color=style["color"], alpha=0.15, linewidth=0)
