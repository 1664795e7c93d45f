"""A folder's results as rows, set beside the paper's figures."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from noniid_data import PAPER_SCHEMES
from noniid_data.common import Result, rounds_done

from ..paper import figures as paper
from ..paper.figures import Cell, Figure
from ..paper.published import as_published
from .labels import sortable
from .records import data_options, scheme_of, training_options
from .rows import Row, by_seed


def cell_of(run: Result, rounds: int) -> Cell:
    """The cell that a run fills after `rounds`. Boosting has no epochs, which counts as 0."""
    epochs = run["settings"].get("epochs", 0)
    return Cell(run["dataset"], scheme_of(run), run["algorithm"], epochs, rounds)


def protocol_of(run: Result) -> str:
    """What sets a run apart from the paper's text."""
    words = ["as published"] if run["as_published"] else []
    words += [f"{name.rstrip('_')}={value}" for name, value in run["departures"].items()]
    if run["settings"].get("precision") == "bfloat16":
        words.append("bfloat16")
    return ", ".join(words)


def compare(
    results: Sequence[Result], rounds: Iterable[int] = (), blanks: Iterable[Cell] = ()
) -> list[Row]:
    """Rows at `rounds`, or else at the paper's and the last; and one for each blank not run."""
    rows, wanted = [], set(rounds)
    for runs in by_seed(results):
        for count in sorted(wanted or _usual_rounds(runs, results)):
            reached = [run for run in runs if any(e["round"] == count for e in run["history"])]
            failed = [run for run in runs if "diverged" in run and _last_round(run) <= count]
            if reached or failed:
                cell, figure = cell_of(runs[0], count), _figure_for(runs[0], count)
                rows.append(Row(cell, protocol_of(runs[0]), figure, reached, failed))
    filled = {_in_paper(row.cell) for row in rows if row.figure}
    rows += [
        Row(cell, figure=paper.figures()[cell])
        for cell in dict.fromkeys(map(_in_paper, blanks))
        if cell not in filled
    ]
    return sorted(rows, key=_place_in_report)


def _usual_rounds(runs: Sequence[Result], results: Sequence[Result]) -> set[int]:
    """The rounds at which one setting's seeds end, and those that the paper has a figure for."""
    last = max(map(_last_round, runs))
    ends = {rounds_done(run) for run in runs if "diverged" not in run}
    if not ends:  # all diverged, so they stand beside the runs that did not
        last = max(_last_round(run) for run in results if run["dataset"] == runs[0]["dataset"])
    in_paper = (count for count in paper.ROUNDS if count <= last and _figure_for(runs[0], count))
    return {last, *ends, *in_paper}


def _last_round(run: Result) -> int:
    return int(run["diverged"]["round"]) if "diverged" in run else rounds_done(run)


def _figure_for(run: Result, rounds: int) -> Figure | None:
    """Switching on single parts of "as published" still leaves the paper's experiment."""
    cell, dataset = cell_of(run, rounds), paper.counterpart_of_run(run)
    published = as_published(dataset, cell.scheme, cell.algorithm).together()
    if dataset and run["departures"].items() <= published.items():
        return paper.figures().get(cell._replace(dataset=dataset))
    return None


def _place_in_report(row: Row) -> tuple[Any, ...]:
    """The paper's schemes and algorithms come first, in its order."""

    def place(name: str, first: Sequence[str]) -> tuple[int, str]:
        return first.index(name) if name in first else len(first), name

    cell = row.cell
    scheme, algorithm = (
        place(cell.scheme, ["", *PAPER_SCHEMES]),
        place(cell.algorithm, ["centralized", *paper.RIVALS]),
    )
    data, training = [], []
    if row.seeds:
        run = row.seeds[0]
        changed = [name for name in data_options(run) if name in run["departures"]]
        data = [(name, sortable(run["departures"][name])) for name in changed]
        training = list(map(sortable, training_options(run).values()))
    return cell.dataset, scheme, data, cell.epochs, cell.rounds, algorithm, training


def _in_paper(cell: Cell) -> Cell:
    return cell._replace(dataset=paper.counterpart(cell.dataset) or "")


def best_counts(rows: Sequence[Row]) -> list[list[object]]:
    """Per table: how often FedAvg and FedCurv come first, in the paper and in our runs.

    Last comes how many seeds of each diverged. A cell with such a seed is won by neither.
    """
    compared = [row for row in rows if row.figure and row.cell.scheme]
    theirs = {(cell, ""): figure.percent for cell, figure in paper.figures().items()}
    ours = {
        (row.cell, row.protocol): row.mean() for row in compared if row.runs and not row.diverged
    }
    ran = {(_in_paper(cell), "") for cell, protocol in ours if (_rival(cell), protocol) in ours}
    diverged: Counter[tuple[int, str]] = Counter()
    # A seed that diverged is in the row of each later round too, so each kind's last row counts.
    for row in {(row.cell._replace(rounds=0), row.protocol): row for row in compared}.values():
        if row.diverged:
            diverged[_table_of(row.cell), row.cell.algorithm] += row.diverged
    counts = [_wins(theirs), _wins({key: theirs[key] for key in ran}), _wins(ours), diverged]
    tables = sorted({_table_of(row.cell) for row in compared})
    return [[table, *(_tally(count, table) for count in counts)] for table in tables]


def _tally(count: Counter[tuple[int, str]], table: int) -> str:
    keys = [(table, algorithm) for algorithm in paper.RIVALS]
    if not any(key in count for key in keys):
        return ""
    return " : ".join(str(count[key]) for key in keys)


def _table_of(cell: Cell) -> int:
    return paper.figures()[_in_paper(cell)].table


def _rival(cell: Cell) -> Cell:
    first, second = paper.RIVALS
    return cell._replace(algorithm=second if cell.algorithm == first else first)


def _wins(percents: Mapping[tuple[Cell, str], Any]) -> Counter[tuple[int, str]]:
    wins: Counter[tuple[int, str]] = Counter()
    for (cell, protocol), percent in percents.items():
        other = percents.get((_rival(cell), protocol))
        if other is not None:
            wins[_table_of(cell), cell.algorithm] += int(percent > other)
    return wins
