"""Results gathered over seeds, and set beside the paper's figures."""

import json
import statistics
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from noniid_data import PAPER_SCHEMES
from noniid_data.common import Result, rounds_done, until_round

from ..paper import figures as paper
from ..paper.figures import Cell, Figure
from ..paper.published import as_published


@dataclass(frozen=True)
class Row:
    """One line of a report: the seeds that reached the cell's round, and those that diverged."""

    cell: Cell
    protocol: str = ""
    figure: Figure | None = None
    runs: Sequence[Result] = field(default=(), repr=False)  # one for each seed
    diverged: int = 0

    def percents(self, score: str = "accuracy") -> list[float]:
        """The score, in percent, of each seed that has it at this round."""
        values = (until_round(run, self.cell.rounds)["history"][-1].get(score) for run in self.runs)
        return [100 * value for value in values if value is not None]

    def mean(self, score: str = "accuracy") -> float | None:
        """The mean of `percents`, or None if there are none."""
        return statistics.fmean(values) if (values := self.percents(score)) else None

    @property
    def deviation(self) -> float | None:
        """The accuracy's standard deviation over seeds, or None with fewer than two."""
        return statistics.stdev(self.percents()) if len(self.runs) > 1 else None

    @property
    def difference(self) -> float | None:
        """Our mean accuracy less the paper's, or None if either is lacking."""
        mean = self.mean()
        return mean - self.figure.percent if self.figure and mean is not None else None


def by_seed(results: Iterable[Result]) -> list[list[Result]]:
    """Runs that differ in nothing but their seed, together."""
    groups: dict[str, list[Result]] = {}
    for run in results:
        data = run["data"]["source_digest"], run["data"]["recipe"] | {"seed": 0}
        training = run["training_version"], run["hyperparameters"], run["settings"] | {"seed": 0}
        key = json.dumps([run["dataset"], run["algorithm"], data, training], sort_keys=True)
        groups.setdefault(key, []).append(run)
    return list(groups.values())


def cell_of(run: Result, rounds: int) -> Cell:
    """The cell that a run fills after `rounds`. Boosting has no epochs, which counts as 0."""
    scheme = run["data"]["recipe"]["scheme"] if run["variant"] else ""
    return Cell(run["dataset"], scheme, run["algorithm"], run["settings"].get("epochs", 0), rounds)


def protocol_of(run: Result) -> str:
    """What sets a run apart from the paper's text."""
    words = ["as published"] if run["as_published"] else []
    words += [f"{name.rstrip('_')}={value}" for name, value in run["departures"].items()]
    if run["settings"].get("precision") == "bfloat16":
        words.append("bfloat16")
    return ", ".join(words)


def diverged_by(runs: Iterable[Result], round: float) -> int:
    """How many of the runs diverged in `round` or before it."""
    return sum("diverged" in run and run["diverged"]["round"] <= round for run in runs)


def compare(
    results: Iterable[Result], rounds: Iterable[int] = (), blanks: Iterable[Cell] = ()
) -> list[Row]:
    """Rows at `rounds`, or else at the paper's and the last; and one for each blank not run."""
    rows, wanted = [], set(rounds)
    for runs in by_seed(results):
        last = max(map(_last_round, runs))
        counts = wanted or {last, *(count for count in paper.ROUNDS if count <= last)}
        for count in sorted(counts):
            reached = [run for run in runs if rounds_done(run) >= count]
            diverged = diverged_by(runs, count)
            if reached or diverged:
                cell, figure = cell_of(runs[0], count), _figure_for(runs[0], count)
                rows.append(Row(cell, protocol_of(runs[0]), figure, reached, diverged))
    filled = {_in_paper(row.cell) for row in rows if row.figure}
    rows += [
        Row(cell, figure=paper.figures()[cell])
        for cell in dict.fromkeys(map(_in_paper, blanks))
        if cell not in filled
    ]
    return sorted(rows, key=_place_in_report)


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
        place(cell.algorithm, paper.RIVALS),
    )
    return cell.dataset, scheme, cell.epochs, cell.rounds, algorithm, row.protocol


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
