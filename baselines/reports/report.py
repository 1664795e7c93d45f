"""The report of a folder of runs: terminal text, Markdown, CSV and accuracy by round."""

import csv
import math
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path

import numpy as np

from noniid_data.common import (
    Result,
    atomic_path,
    markdown_table,
    printable,
    read_results,
    text_table,
)

from ..paper.figures import Cell
from .comparison import Row, best_counts, by_seed, cell_of, compare, diverged_by, protocol_of

_HEADER = (
    *("dataset", "scheme", "algorithm", "epochs", "rounds", "seeds", "diverged"),
    *("accuracy", "deviation", "paper", "difference", "own classes", "protocol"),
)
_BEST = ("table", "paper", "paper, on our cells", "ours", "diverged seeds")
_MAX_PANELS = 36


def _cells(row: Row) -> list[object]:
    def number(value: float | None, sign: str = "") -> str:
        return "" if value is None else f"{value:{sign}.2f}"

    ours = number(row.mean()), number(row.deviation)
    theirs = number(row.figure.percent if row.figure else None), number(row.difference, "+")
    own_classes = number(row.mean("own_classes_accuracy"))
    seeds = len(row.runs) + row.diverged or "", row.diverged or ""
    cell = [part or "" for part in row.cell]
    return [*cell, *seeds, *ours, *theirs, own_classes, row.protocol]


def _render(rows: Sequence[Row], table: Callable[..., str]) -> str:
    parts = [table(*_filled_columns(_HEADER, list(map(_cells, rows)), always="accuracy"))]
    if best := best_counts(rows):
        parts.append("Best performance, as cells won by FedAvg : FedCurv")
        parts.append(table(*_filled_columns(_BEST, best, always="ours")))
    return "\n\n".join(parts)


def _filled_columns(
    header: Sequence[str], lines: Sequence[Sequence[object]], always: str
) -> tuple[list[str], list[list[object]]]:
    used = [k for k, name in enumerate(header) if name == always or any(line[k] for line in lines)]
    return [header[k] for k in used], [[line[k] for k in used] for line in lines]


def as_text(rows: Sequence[Row]) -> str:
    """The rows as tables for a terminal."""
    return _render(rows, text_table)


def report_folder(
    out: Path,
    names: Collection[str] | None = None,
    rounds: Iterable[int] = (),
    blanks: Sequence[Cell] = (),
) -> None:
    """Print the runs with these `names` at `rounds`, or all. The files cover the whole folder."""
    results = read_results(out)
    rows = compare(results, blanks=blanks)
    if not rows and names is None:
        raise ValueError(f"there are no runs in {out}")
    write_report(out, rows, results)
    if names is not None:
        rows = compare([run for run in results if run["name"] in names], rounds, blanks)
    print(as_text(rows))
    print(f"\nThe report of every run is in {out / 'report.md'}, with report.csv and accuracy.png.")


def write_report(out: Path, rows: Sequence[Row], results: Sequence[Result]) -> None:
    """Write `report.md` and `report.csv` of `rows`, and `accuracy.png` of `results`, in `out`."""
    with atomic_path(out / "report.md") as partial:
        legend = (
            "Percent correct on the whole test set: the mean and deviation over seeds, beside "
            'Casella et al. (2022). A blank was not run. "Own classes" scores each client on '
            'every test row of the classes that it holds. "Diverged" counts the seeds that met a '
            "NaN by that round, which the mean leaves out."
        )
        figure = "\n![Accuracy by round](accuracy.png)\n" if results else ""
        partial.write_text(
            f"# Results\n\n{legend}\n\n{_render(rows, markdown_table)}\n{figure}", "utf-8"
        )
    with (
        atomic_path(out / "report.csv") as partial,
        partial.open("w", newline="", encoding="utf-8") as file,
    ):
        lines = [[_as_text(line[0]), *line[1:]] for line in map(_cells, rows)]
        csv.writer(file, lineterminator="\n").writerows(
            [[name.replace(" ", "_") for name in _HEADER], *lines]
        )
    if results:
        _plot(out / "accuracy.png", results)


def _as_text(name: object) -> str:
    """A spreadsheet must not take a dataset's name for a formula."""
    text = printable(name)
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _plot(path: Path, results: Sequence[Result]) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    panels: dict[str, list[list[Result]]] = {}
    for runs in by_seed(results):
        dataset, scheme, *_ = cell_of(runs[0], 0)
        model = runs[0]["settings"]["model"]
        panels.setdefault(printable(f"{dataset}, {scheme or 'centralized'}, {model}"), []).append(
            runs
        )
    shown = list(panels.items())[:_MAX_PANELS]
    columns = min(3, len(shown))
    lines = math.ceil(len(shown) / columns)
    with rc_context({"text.parse_math": False, "font.size": 8}), atomic_path(path) as partial:
        figure = Figure(figsize=(4.2 * columns, 3.1 * lines), layout="constrained")
        for number, (title, groups) in enumerate(shown, start=1):
            axes = figure.add_subplot(
                lines, columns, number, title=title, xlabel="round", ylabel="accuracy, %"
            )
            shared = set.intersection(*(set(protocol_of(runs[0]).split(", ")) for runs in groups))
            for runs in groups:
                curves = np.full((len(runs), max(len(run["history"]) for run in runs)), np.nan)
                for curve, run in zip(curves, runs, strict=True):
                    curve[: len(run["history"])] = [100 * row["accuracy"] for row in run["history"]]
                rounds = np.arange(1, curves.shape[1] + 1)
                words = [
                    word for word in protocol_of(runs[0]).split(", ") if word and word not in shared
                ]
                if epochs := cell_of(runs[0], 0).epochs:
                    words.insert(0, f"E={epochs}")
                name = [runs[0]["algorithm"], *words]
                label = ", ".join(name)[:60]
                if diverged := diverged_by(runs, math.inf):
                    label += f" ({diverged} of {len(runs)} diverged)"
                axes.plot(
                    rounds,
                    np.nanmean(curves, 0),
                    marker="." if len(rounds) < 30 else "",
                    label=label,
                )
                axes.fill_between(rounds, np.nanmin(curves, 0), np.nanmax(curves, 0), alpha=0.2)
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
            axes.legend(frameon=False)
        figure.savefig(partial, format="png", dpi=100)
