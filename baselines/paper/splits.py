"""From a command's schemes and recipe options to the partitions that its runs train on."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from noniid_data import Recipe
from noniid_data.cli import expand

# Under these, the rows that train, or their labels, depend on how they were dealt.
_BY_CLIENT = (
    *("validation_fraction", "local_test_fraction", "unseen_clients"),
    *("label_noise", "concept_groups"),
)
# These decide the rows and columns of all clients together.
_OF_THE_WHOLE = ("seed", "test_fraction", "keep_together", "stratify", "long_tail")


class Split(NamedTuple):
    """A recipe, and the seed that training on it takes."""

    recipe: Recipe
    seed: int


class Splits:
    """`schemes` are names of schemes or variants, or paths. `options` have lists of values."""

    def __init__(self, schemes: Sequence[str], options: Mapping[str, list[Any]]) -> None:
        self._options = dict(options)
        self._bare = {scheme: expand([scheme], {})[0] for scheme in schemes}
        self._expanded: dict[str, list[Split]] = {}

    @property
    def scheme_names(self) -> list[str]:
        """The schemes that they belong to, each once."""
        return list(dict.fromkeys(recipe.scheme for recipe in self._bare.values()))

    def of(self, scheme_name: str, defaults: Mapping[str, Any]) -> list[Split]:
        """The splits of one scheme. `defaults` stand in for the options that were not given."""
        key = repr(defaults)
        if key not in self._expanded:
            self._expanded[key] = self._all({name: [value] for name, value in defaults.items()})
        return [split for split in self._expanded[key] if split.recipe.scheme == scheme_name]

    def _all(self, defaults: dict[str, list[Any]]) -> list[Split]:
        saved = [scheme for scheme, recipe in self._bare.items() if _is_complete(recipe)]
        dealt = [scheme for scheme in self._bare if scheme not in saved]
        splits = []
        if dealt:  # all at once, so that an option is refused only if none takes it
            taken = {name for scheme in dealt for name in self._bare[scheme].declaration.parameters}
            options = {k: v for k, v in defaults.items() if k in taken} | self._options
            splits += [Split(recipe, recipe.seed) for recipe in expand(dealt, options)]
        else:  # refuses the options that a saved partition contradicts
            expand(saved, {k: v for k, v in self._options.items() if k != "seed"})
        for recipe in (self._bare[scheme] for scheme in saved):
            splits += [Split(recipe, seed) for seed in self._options.get("seed", [recipe.seed])]
        return splits


def pooled(recipe: Recipe) -> Recipe:
    """The recipe that centralized training pools, to have the rows and labels of this one.

    Where those do not depend on the dealing, it is one IID client, which serves every scheme.
    """
    options = recipe.options
    is_from_data = recipe.given is not None or recipe.declaration.needs == "clients"
    if is_from_data or any(options.get(name) for name in _BY_CLIENT):
        return recipe
    kept = {name: options[name] for name in _OF_THE_WHOLE if name in options}
    return Recipe.of("iid", num_clients=1, **kept)


def _is_complete(recipe: Recipe) -> bool:
    return recipe.given is not None and recipe.given.partition is not None
