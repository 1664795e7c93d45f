"""Results gathered over seeds, and set beside the paper's figures."""

import json
import statistics
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from noniid_data import PAPER_SCHEMES
from noniid_data.common import Result

from ..paper import figures as paper
from ..paper.figures import Cell, Figure

# Switching single parts of --as-published still leaves the paper's experiment.
_COMPARABLE = {
    "replay": True,
    "fisher": "last-batch",
    "lambda_": 1000,
    "capped": True,
    "shards_per_client": 3,
}


@dataclass(frozen=True)
class Row:
    cell: Cell
    protocol: str = ""
    figure: Figure | None = None
    runs: Sequence[Result] = field(default=(), repr=False)  # one for each seed

    def percents(self, score: str = "accuracy") -> list[float]:
        values = (run["history"][self.cell.rounds - 1][score] for run in self.runs)
        return [100 * value for value in values if value is not None]

    def mean(self, score: str = "accuracy") -> float | None:
        return statistics.fmean(values) if (values := self.percents(score)) else None

    @property
    def deviation(self) -> float | None:
        return statistics.stdev(self.percents()) if len(self.runs) > 1 else None

    @property
    def difference(self) -> float | None:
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
    scheme = run["data"]["recipe"]["scheme"] if run["variant"] else ""
    return Cell(run["dataset"], scheme, run["algorithm"], run["settings"]["epochs"], rounds)


def protocol_of(run: Result) -> str:
    """What sets a run apart from the paper's text."""
    words = ["as published"] * run["as_published"]
    words += [f"{name.rstrip('_')}={value}" for name, value in run["departures"].items()]
    return ", ".join(words + ["bfloat16"] * (run["settings"]["precision"] == "bfloat16"))


def compare(
    results: Iterable[Result], rounds: Iterable[int] = (), blanks: Iterable[Cell] = ()
) -> list[Row]:
    """Rows at `rounds`, or else at the paper's and the last; and one for each blank not run."""
    rows, wanted = [], set(rounds)
    for runs in by_seed(results):
        longest = max(len(run["history"]) for run in runs)
        comparable = runs[0]["departures"].items() <= _COMPARABLE.items()
        for count in sorted(n for n in wanted or {*paper.ROUNDS, longest} if n <= longest):
            cell, reached = cell_of(runs[0], count), [r for r in runs if len(r["history"]) >= count]
            figure = paper.figures().get(_in_paper(cell)) if comparable else None
            rows.append(Row(cell, protocol_of(runs[0]), figure, reached))
    filled = {_in_paper(row.cell) for row in rows if row.figure}
    rows += [
        Row(cell, figure=paper.figures()[cell])
        for cell in dict.fromkeys(map(_in_paper, blanks))
        if cell not in filled
    ]
    schemes, algorithms = ["", *PAPER_SCHEMES, "natural"], {"fedavg": "0", "fedcurv": "1"}
    return sorted(
        rows,
        key=lambda row: (
            row.cell.dataset,
            schemes.index(row.cell.scheme),
            row.cell[3:],
            algorithms.get(row.cell.algorithm, row.cell.algorithm),
            row.protocol,
        ),
    )


def _in_paper(cell: Cell) -> Cell:
    return cell._replace(dataset=paper.counterpart(Path(cell.dataset).stem) or "")


def best_counts(rows: Sequence[Row]) -> list[list[object]]:
    """Per table: how often FedAvg and FedCurv come first, in the paper and in our runs."""
    theirs = {(cell, ""): figure.percent for cell, figure in paper.figures().items()}
    ours = {(row.cell, row.protocol): row.mean() for row in rows if row.figure and row.runs}
    ran = {(_in_paper(cell), "") for cell, protocol in ours if (_rival(cell), protocol) in ours}
    counts = [_wins(theirs), _wins({key: theirs[key] for key in ran}), _wins(ours)]
    tables = sorted({row.figure.table for row in rows if row.figure and row.cell.scheme})
    return [
        [
            table,
            *(
                f"{c[table, 'fedavg']} : {c[table, 'fedcurv']}" if c[table, "pairs"] else ""
                for c in counts
            ),
        ]
        for table in tables
    ]


def _rival(cell: Cell) -> Cell:
    return cell._replace(algorithm="fedcurv" if cell.algorithm == "fedavg" else "fedavg")


def _wins(percents: Mapping[tuple[Cell, str], Any]) -> Counter[tuple[int, str]]:
    wins: Counter[tuple[int, str]] = Counter()
    for (cell, protocol), percent in percents.items():
        if (other := percents.get((_rival(cell), protocol))) is not None:
            table = paper.figures()[_in_paper(cell)].table
            wins[table, "pairs"] += 1
            wins[table, cell.algorithm] += percent > other
    return wins
