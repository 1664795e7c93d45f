"""From a command's options to the runs that it stands for."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from noniid_data import Recipe
from noniid_data.cli import default_schemes, expand
from noniid_data.common import known_name, whole_number

from ..algorithms import ALGORITHMS, Algorithm
from ..core.settings import Settings
from . import figures as paper
from .figures import Cell
from .published import Published, as_published

_POOLED_SCHEME = "iid"  # with one client
# They say how clients differ, so they mean nothing once the rows are pooled.
_BETWEEN_CLIENTS = ("num_clients", "min_size", "noise", "rotation")


@dataclass(frozen=True)
class Plan:
    """One run, before its data is loaded."""

    dataset: str
    recipe: Recipe
    algorithm: Algorithm
    settings: Settings


@dataclass(frozen=True)
class Grid:
    """Empty sequences mean the defaults or, with `tables`, all that the paper has."""

    datasets: Sequence[str] = ()
    schemes: Sequence[str] = ()
    algorithms: Sequence[str] = ()
    epochs: Sequence[int] = ()
    rounds: Sequence[int] = ()
    tables: Sequence[int] = ()
    as_published: bool = False
    recipe_options: dict[str, list[Any]] = field(default_factory=dict)
    hyperparameters: dict[str, Any] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)

    def cells(self) -> list[Cell]:
        """The table cells that the options stand for. Raises ValueError if there are none."""
        schemes = [Recipe.of(scheme).scheme for scheme in self.schemes]
        algorithms = [known_name("algorithm", name, ALGORITHMS) for name in self.algorithms]
        for rounds in self.rounds:
            whole_number("rounds", rounds, 1)
        if not self.tables:
            axes = self.datasets, self._schemes(), algorithms or paper.RIVALS
            cells = [
                Cell(
                    dataset, "" if ALGORITHMS[algorithm].pools_rows else scheme, algorithm, *lengths
                )
                for dataset, scheme, algorithm in itertools.product(*axes)
                for lengths in itertools.product(self.epochs or [1], self.rounds or [10])
            ]
            return list(dict.fromkeys(cells))
        narrowed = {
            "scheme": schemes,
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
        schemes = sorted({self._scheme_of(cell) for cell in cells})
        taken = {spec.name for cell in cells for spec in fields(ALGORITHMS[cell.algorithm])}
        untaken = self.hyperparameters.keys() - taken
        if untaken:
            name = min(untaken).rstrip("_")
            raise ValueError(f"{name} is not a setting of the algorithms asked for")
        rounds: dict[Plan, int] = {}
        for cell in cells:
            for plan in self._plans_of(cell, schemes):
                rounds[plan] = max(cell.rounds, rounds.get(plan, 0))
        return rounds

    def _schemes(self) -> list[str]:
        usual = default_schemes(self.recipe_options)
        return [Recipe.of(scheme).scheme for scheme in self.schemes or usual]

    def _scheme_of(self, cell: Cell) -> str:
        """Where the data names the clients, pooling keeps their features and their test rows."""
        from_data = [name for name in self._schemes() if Recipe.of(name).num_clients is None]
        return cell.scheme or next(iter(from_data), _POOLED_SCHEME)

    def _plans_of(self, cell: Cell, all_schemes: Sequence[str]) -> Iterator[Plan]:
        kind, scheme = ALGORITHMS[cell.algorithm], self._scheme_of(cell)
        published = Published({}, {}, {})
        if self.as_published:
            published = as_published(paper.counterpart(cell.dataset), scheme, cell.algorithm)
        names = {spec.name for spec in fields(kind)}
        given = {name: value for name, value in self.hyperparameters.items() if name in names}
        algorithm = kind(**published.hyperparameters | given)
        settings: dict[str, Any] = published.settings | self.settings | {"epochs": cell.epochs}
        options = {name: [value] for name, value in published.recipe_options.items()}
        options |= self.recipe_options
        if kind.pools_rows and scheme == _POOLED_SCHEME:
            options = {k: v for k, v in options.items() if k not in _BETWEEN_CLIENTS}
            options["num_clients"] = [1]
        # Expanded for all the schemes, so that an option is refused only if none takes it.
        for recipe in expand(all_schemes, options):
            if recipe.scheme == scheme:
                yield Plan(cell.dataset, recipe, algorithm, Settings(**settings, seed=recipe.seed))
