"""A report's rows: runs gathered over their seeds."""

import json
import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from noniid_data.common import Result, own_accuracy, until_round

from ..paper.figures import Cell, Figure
from .records import data_options, training_options

Score = Callable[[Result], float | None]  # of a result that ends at its row's round


def accuracy(run: Result) -> float:
    """The percent correct in a run's last round, with each client's own model where it has one."""
    return 100 * own_accuracy(run["history"][-1])


@dataclass(frozen=True)
class Row:
    """One line of a report: the seeds that reached the cell's round, and those that diverged."""

    cell: Cell
    protocol: str = ""
    figure: Figure | None = None
    runs: Sequence[Result] = field(default=(), repr=False)  # one for each seed
    failed: Sequence[Result] = field(default=(), repr=False)

    @property
    def diverged(self) -> int:
        """How many seeds diverged by this round."""
        return len(self.failed)

    @property
    def seeds(self) -> list[Result]:
        """All its runs, diverged or not."""
        return [*self.runs, *self.failed]

    @cached_property
    def ends(self) -> list[Result]:
        """Its runs as they stood after its round."""
        return [until_round(run, self.cell.rounds) for run in self.runs]

    @cached_property
    def options(self) -> dict[str, list[Any]]:
        """Each option's value; or several, where seeds were tuned apart."""
        found: dict[str, list[Any]] = {}
        for run in sorted(self.seeds, key=lambda run: run["settings"]["seed"]):
            options = data_options(run) | training_options(run) | _origin(run)
            for name, value in options.items():
                found.setdefault(name, []).append(value)
        return {
            name: values[:1] if values.count(values[0]) == len(values) else values
            for name, values in found.items()
        }

    def values(self, score: Score = accuracy) -> list[float]:
        """Each seed's score. There are none unless every seed that got this far has it."""
        values = [value for value in map(score, self.ends) if value is not None]
        return values if len(values) == len(self.runs) else []

    def mean(self, score: Score = accuracy) -> float | None:
        """The mean of `values`, or None if there are none."""
        return statistics.fmean(values) if (values := self.values(score)) else None

    def deviation(self, score: Score = accuracy) -> float | None:
        """The sample deviation of `values`, or None with fewer than two."""
        return statistics.stdev(values) if len(values := self.values(score)) > 1 else None

    @property
    def difference(self) -> float | None:
        """Our mean accuracy less the paper's, or None if either is lacking."""
        mean = self.mean()
        return mean - self.figure.percent if self.figure and mean is not None else None


def _origin(run: Result) -> dict[str, Any]:
    return {
        "source": run["data"]["source_digest"][:12],
        "scheme_version": run["data"]["recipe"]["scheme_version"],
        "training_version": run["training_version"],
    }


def data_key(run: Result) -> str:
    """What the runs have in common whose data differs in nothing but its seed."""
    data = run["dataset"], run["data"]["source_digest"], run["data"]["recipe"] | {"seed": 0}
    return json.dumps(data, sort_keys=True)


def by_seed(results: Iterable[Result]) -> list[list[Result]]:
    """Runs that differ in nothing but their seed, together."""
    groups: dict[str, list[Result]] = {}
    for run in results:
        training = run["training_version"], run["hyperparameters"], run["settings"] | {"seed": 0}
        key = json.dumps([data_key(run), run["algorithm"], training], sort_keys=True)
        groups.setdefault(key, []).append(run)
    return list(groups.values())
