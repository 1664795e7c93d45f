"""From a command's options to the runs that it stands for."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

from noniid_data import Recipe
from noniid_data.cli import default_schemes
from noniid_data.common import whole_number

from ..algorithms import Algorithm
from ..core.settings import Settings
from . import figures as paper
from .figures import Cell
from .lookup import algorithm_named
from .published import Published, as_published
from .splits import Splits, pooled


@dataclass(frozen=True)
class Plan:
    """One run, before its data is loaded."""

    dataset: str
    recipe: Recipe
    algorithm: Algorithm
    settings: Settings


@dataclass(frozen=True)
class Grid:
    """Empty sequences mean the defaults or, with `tables`, all that the paper has.

    The three dicts have a list of values for each option.
    """

    datasets: Sequence[str] = ()
    schemes: Sequence[str] = ()
    algorithms: Sequence[str] = ()
    epochs: Sequence[int] = ()
    rounds: Sequence[int] = ()
    tables: Sequence[int] = ()
    as_published: bool = False
    recipe_options: dict[str, list[Any]] = field(default_factory=dict)
    hyperparameters: dict[str, list[Any]] = field(default_factory=dict)
    settings: dict[str, list[Any]] = field(default_factory=dict)

    def cells(self) -> list[Cell]:
        """The table cells that the options stand for. Raises ValueError if there are none."""
        algorithms = list(self._kinds) if self.algorithms else []
        for rounds in self.rounds:
            whole_number("rounds", rounds, 1)
        if not self.tables:
            axes = self.datasets, self._splits.scheme_names, algorithms or paper.RIVALS
            cells = [
                Cell(
                    dataset, "" if self._kind(algorithm).pools_rows else scheme, algorithm, *lengths
                )
                for dataset, scheme, algorithm in itertools.product(*axes)
                for lengths in itertools.product(self.epochs or [1], self.rounds or [10])
            ]
            return list(dict.fromkeys(cells))
        narrowed = {
            "scheme": self._splits.scheme_names if self.schemes else [],
            "algorithm": algorithms,
            "epochs": self.epochs,
            "rounds": self.rounds,
        }
        cells = [
            cell._replace(dataset=dataset)
            for cell, figure in paper.figures().items()
            for dataset in self.datasets or [cell.dataset]
            if figure.table in self.tables
            and paper.counterpart(dataset) == cell.dataset
            and all(getattr(cell, name) in wanted for name, wanted in narrowed.items() if wanted)
        ]
        if not cells:
            raise ValueError(
                "the paper's tables have no cell for these options, or for data that is not the "
                "catalogue's; leave --table out"
            )
        return cells

    def plans(self) -> dict[Plan, int]:
        """Each run and its rounds. The longest run of a kind supplies the shorter ones' cells."""
        cells = self.cells()
        taken = {spec.name for cell in cells for spec in fields(self._kind(cell.algorithm))}
        untaken = self.hyperparameters.keys() - taken
        if untaken:
            name = min(untaken).rstrip("_")
            raise ValueError(f"{name} is not a setting of the algorithms asked for")
        rounds: dict[Plan, int] = {}
        for cell in cells:
            for plan in self._plans_of(cell):
                rounds[plan] = max(cell.rounds, rounds.get(plan, 0))
        return rounds

    @cached_property
    def _splits(self) -> Splits:
        return Splits(self.schemes or default_schemes(self.recipe_options), self.recipe_options)

    @cached_property
    def _kinds(self) -> dict[str, type[Algorithm]]:
        """The algorithms asked for, by the names that their runs will have."""
        kinds: dict[str, type[Algorithm]] = {}
        for kind in map(algorithm_named, self.algorithms):
            if kinds.setdefault(kind.__name__.lower(), kind) is not kind:
                raise ValueError(f"two algorithms are called {kind.__name__}; rename one")
        return kinds

    def _kind(self, algorithm: str) -> type[Algorithm]:
        return self._kinds.get(algorithm) or algorithm_named(algorithm)

    def _plans_of(self, cell: Cell) -> Iterator[Plan]:
        kind = self._kind(cell.algorithm)
        names = {spec.name for spec in fields(kind)}
        given = {name: values for name, values in self.hyperparameters.items() if name in names}
        for scheme in [cell.scheme] if cell.scheme else self._splits.scheme_names:
            published = Published({}, {}, {})
            if self.as_published:
                published = as_published(paper.counterpart(cell.dataset), scheme, cell.algorithm)
            for (recipe, seed), chosen, settings in itertools.product(
                self._splits.of(scheme, published.recipe_options),
                _combinations(given),
                _combinations(self.settings),
            ):
                yield Plan(
                    cell.dataset,
                    pooled(recipe) if kind.pools_rows else recipe,
                    kind(**published.hyperparameters | chosen),
                    Settings(**published.settings | settings, epochs=cell.epochs, seed=seed),
                )


def _combinations(options: Mapping[str, list[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(options, each, strict=True)) for each in itertools.product(*options.values())]
