"""From a command's options to the runs that it stands for."""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from noniid_data import Federation, Recipe
from noniid_data.cli import default_schemes, expand
from noniid_data.common import known_name, plain_name

from ..paper.splits import pooled
from . import published
from .algorithms import ALGORITHMS
from .running import Boosting, configured
from .settings import Settings

Loader = Callable[[Recipe], Federation]


@dataclass(frozen=True)
class Grid:
    """Empty sequences mean the six schemes and the four algorithms."""

    schemes: Sequence[str] = ()
    algorithms: Sequence[str] = ()
    as_published: bool = False
    recipe_options: dict[str, list[Any]] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)  # fields of Settings and algorithms

    def runs(self, load: Loader, machine: dict[str, Any]) -> list[Boosting]:
        """The runs on one dataset, each once. `load` gives its federation for a recipe."""
        options = self._options_by_algorithm()
        runs = {}
        for federation in self._federations(load):
            recipe = federation.partition.recipe
            for name, own in options.items():
                booster, settings = configured(name, self.as_published, own | {"seed": recipe.seed})
                data = load(pooled(recipe)) if booster.pools_rows else federation
                run = Boosting(data, booster, settings, machine)
                runs[run.name] = run
        return list(runs.values())

    def _options_by_algorithm(self) -> dict[str, dict[str, Any]]:
        found, untaken = {}, set(self.options)
        for given in self.algorithms or ALGORITHMS:
            name = known_name("algorithm", given, ALGORITHMS)
            taken = {spec.name for spec in (*fields(Settings), *fields(ALGORITHMS[name]))}
            found[name] = {key: value for key, value in self.options.items() if key in taken}
            untaken -= taken
        if untaken:
            raise ValueError(f"{min(untaken)} is not a setting of the algorithms asked for")
        return found

    def _federations(self, load: Loader) -> Iterator[Federation]:
        """A default scheme that the data does not allow is left out, unless it is the first."""
        schemes = self.schemes or default_schemes(self.recipe_options)
        recipes = expand(schemes, self.recipe_options)
        for recipe in recipes:
            if self.as_published and plain_name(recipe.scheme) in map(plain_name, schemes):
                recipe = self._with_published_parameters(recipe, load)
            try:
                federation = load(recipe)
                federation.partition  # noqa: B018 (deals the rows)
            except ValueError as error:
                if self.schemes or recipe.scheme == recipes[0].scheme:
                    raise
                print(f"{recipe.variant} is left out: {error}", file=sys.stderr)
            else:
                yield federation

    def _with_published_parameters(self, recipe: Recipe, load: Loader) -> Recipe:
        """What the user gave, as an option or in a variant's name, comes first."""
        if not recipe.is_reproducible or recipe.num_clients is None:
            return recipe
        # The scheme's own defaults may be impossible for this table, so IID counts its classes.
        common = {k: v for k, v in recipe.options.items() if k not in recipe.parameters}
        classes = len(load(Recipe.of("iid", **common)).classes)
        theirs = published.scheme_parameters(recipe.scheme, classes, recipe.num_clients)
        given = recipe.changes.keys() | self.recipe_options.keys()
        theirs = {name: value for name, value in theirs.items() if name not in given}
        return Recipe.of(recipe.scheme, **recipe.options | theirs)
