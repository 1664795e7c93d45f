"""The report of a folder of runs: terminal text, Markdown, CSV, LaTeX and learning curves."""

import csv
import textwrap
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path

from noniid_data.common import (
    atomic_path,
    escaped,
    markdown_table,
    printable,
    read_results,
    text_table,
)

from ..paper.figures import Cell
from .comparison import best_counts, compare
from .latex import as_latex
from .measures import View
from .rows import Row
from .selection import select, tuned_options
from .table import Table, all_columns, table_of

_BEST = ("table", "paper", "paper, on our cells", "ours", "diverged seeds")
_USUAL = View()
_LEGEND = (
    '"Last N" is the mean over the scored ones among the last N rounds. "Paper" is Casella et al. '
    '(2022), and a blank beside it was not run. "Own classes" scores each client on every test '
    'row of the classes that it holds. "Diverged" counts the seeds that met a NaN by that round.'
)


def report_folder(
    out: Path,
    names: Collection[str] | None = None,
    rounds: Iterable[int] = (),
    blanks: Sequence[Cell] = (),
    view: View = _USUAL,
) -> list[Row]:
    """Print the runs with these `names`, or all, at `rounds`, and return the rows printed.

    The files `report` and `accuracy` cover the whole folder. What `view` asks for, the selected
    rows and the LaTeX, covers what is printed.
    """
    results = read_results(out)
    everything = compare(results, blanks=blanks)
    if not everything and names is None:
        raise ValueError(f"there are no runs in {out}")
    _write_report(out, "", everything, view, table_of(everything, view, {}))
    notes = [f"Every run is in {out / 'report.md'}, with report.csv and accuracy.png and .pdf."]

    rows = compare(
        [run for run in results if names is None or run["name"] in names], rounds, blanks
    )
    if not rows and names is None:
        raise ValueError(f"no run in {out} was scored in the rounds asked for")
    table = table_of(rows, view, {})
    if view.select:
        rows, table = _selected(rows, view)
        _write_report(out, "-selected", rows, view, table)
        notes.append("These rows are in report-selected and accuracy-selected, beside them.")
    if view.latex:
        _write_text(out / "report.tex", as_latex(table))
        notes.append(f"This table is in {out / 'report.tex'}.")
    print(as_text(rows, table), end="\n\n")
    print("\n".join(notes))
    return rows


def _selected(tried: Sequence[Row], view: View) -> tuple[list[Row], Table]:
    rows = select(tried)
    if not rows:
        raise ValueError("there are no runs to select among")
    table = table_of(rows, view, tuned_options(tried))
    diverged, runs = sum(row.diverged for row in tried), sum(len(row.seeds) for row in tried)
    if diverged:
        table = table._replace(
            caption=f"{table.caption} Of {runs} runs tried, {diverged} diverged."
        )
    return rows, table


def as_text(rows: Sequence[Row], table: Table) -> str:
    """The table of these rows for a terminal."""
    caption = textwrap.fill(printable(table.caption), 100, break_on_hyphens=False)
    return f"{caption}\n\n{_tables(rows, table, text_table)}"


def _tables(rows: Sequence[Row], table: Table, render: Callable[..., str]) -> str:
    parts = [render(table.header, table.lines)]
    if best := best_counts(rows):
        used = [k for k, name in enumerate(_BEST) if name == "ours" or any(b[k] for b in best)]
        parts.append("Best performance, as cells won by FedAvg : FedCurv")
        parts.append(render([_BEST[k] for k in used], [[line[k] for k in used] for line in best]))
    return "\n\n".join(parts)


def _write_report(out: Path, ending: str, rows: Sequence[Row], view: View, table: Table) -> None:
    from .curves import write_curves  # matplotlib is slow to import

    parts = ["# Results", escaped(table.caption), _tables(rows, table, markdown_table), _LEGEND]
    if any(row.seeds for row in rows):
        write_curves(out / f"accuracy{ending}", rows)
        parts.append(f"![Accuracy by round](accuracy{ending}.png)")
    _write_text(out / f"report{ending}.md", "\n\n".join(parts) + "\n")

    labels, scores = all_columns(rows, view)
    columns = [*(map(_never_a_formula, cells) for cells in labels.values()), *scores.values()]
    header = [name.replace(" ", "_") for name in (*labels, *map(str.lower, scores))]
    with (
        atomic_path(out / f"report{ending}.csv") as partial,
        partial.open("w", newline="", encoding="utf-8") as file,
    ):
        csv.writer(file, lineterminator="\n").writerows([header, *zip(*columns, strict=True)])


def _write_text(path: Path, text: str) -> None:
    with atomic_path(path) as partial:
        partial.write_text(text, "utf-8")


def _never_a_formula(name: str) -> str:
    """A spreadsheet must not take a dataset's name, or an option's value, for a formula."""
    text = printable(name)
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text
