"""From a command's options to the runs that it stands for."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from noniid_data import PAPER_SCHEMES, Recipe
from noniid_data.cli import expand
from noniid_data.common import known_name

from ..algorithms import ALGORITHMS, Algorithm, Centralized, FedCurv
from ..core.settings import Settings
from . import figures as paper
from .figures import Cell
from .protocol import PUBLISHED_FISHER, published_parameters


@dataclass(frozen=True)
class Plan:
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
        schemes = [Recipe.of(scheme).scheme for scheme in self.schemes]
        algorithms = [known_name("algorithm", name, ALGORITHMS) for name in self.algorithms]
        if min(self.rounds, default=1) < 1:
            raise ValueError(f"rounds must be at least 1, not {min(self.rounds)}")
        if not self.tables:
            usual_schemes = ["natural"] if "by" in self.recipe_options else PAPER_SCHEMES
            axes = self.datasets, schemes or usual_schemes, algorithms or ("fedavg", "fedcurv")
            cells = [
                Cell(dataset, "" if algorithm == "centralized" else scheme, algorithm, *lengths)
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
            and paper.counterpart(Path(dataset).stem) == cell.dataset
            and all(getattr(cell, name) in wanted for name, wanted in narrowed.items() if wanted)
        ]
        if not cells:
            raise ValueError("the paper's tables have no cell for these options; leave --table out")
        return cells

    def plans(self) -> dict[Plan, int]:
        """Each run and its rounds. The longest run of a kind supplies the shorter ones' cells."""
        cells = self.cells()
        expand(sorted({cell.scheme or "iid" for cell in cells}), self.recipe_options)
        taken = {spec.name for cell in cells for spec in fields(ALGORITHMS[cell.algorithm])}
        for name in sorted(self.hyperparameters.keys() - taken)[:1]:
            raise ValueError(f"{name.rstrip('_')} is not a setting of the algorithms asked for")
        rounds: dict[Plan, int] = {}
        for cell in cells:
            for plan in self._plans_of(cell):
                rounds[plan] = max(cell.rounds, rounds.get(plan, 0))
        return rounds

    def _plans_of(self, cell: Cell) -> Iterator[Plan]:
        kind, scheme = ALGORITHMS[cell.algorithm], cell.scheme or "iid"
        names = {spec.name for spec in fields(kind)}
        hyperparameters = {k: v for k, v in self.hyperparameters.items() if k in names}
        options = {k: v for k, v in self.recipe_options.items() if k in Recipe.of(scheme).options}
        settings = {"replay": self.as_published, **self.settings, "epochs": cell.epochs}
        if self.as_published:
            published = published_parameters(Path(cell.dataset).stem, scheme)
            options = {name: [value] for name, value in published.items()} | options
            hyperparameters = (PUBLISHED_FISHER if kind is FedCurv else {}) | hyperparameters
        if kind is Centralized:
            options = {k: v for k, v in options.items() if k in ("seed", "test_fraction")}
            options["num_clients"] = [1]
        for recipe in expand([scheme], options):
            yield Plan(
                cell.dataset,
                recipe,
                kind(**hyperparameters),
                Settings(**settings, seed=recipe.seed),
            )
