"""The catalogue's own releases: which datasets can have one here, and with which variants."""

from collections.abc import Iterable

from ..common.checks import known_name
from ..common.results import Result
from ..partitions.pins import read_pins
from ..partitions.recipe import Recipe
from ..schemes import SCHEMES
from ..sources import PathLike, checked_root, open_source
from ..sources.source import Source
from .card_results import unseeded_name


def pinned_sources(
    names: Iterable[str], root: PathLike | None
) -> tuple[list[Source], dict[str, str]]:
    """The pinned datasets that are under `root` or in the cache, and why each other is not.

    Nothing is downloaded. With `names` it is just those, and one that is not at hand is an error.
    """
    pinned = list(read_pins())
    asked = [known_name("pinned dataset", name, pinned) for name in names]
    root = checked_root(root)
    sources, missing = [], {}
    for name in dict.fromkeys(asked or pinned):
        try:
            sources.append(open_source(name, root, download=False))
        except (FileNotFoundError, ValueError) as error:
            if asked:
                raise
            missing[name] = str(error)
    return sources, missing


def release_recipes(source: Source, runs: Iterable[Result]) -> list[Recipe]:
    """The pinned recipes, and any other that one of `runs` dealt this same data by."""
    pinned = read_pins()[source.name].keys() - {"source_digest"}
    trained_on = [
        Recipe(**run["data"]["recipe"])
        for run in runs
        if run["variant"] and run["data"]["source_digest"] == source.digest
    ]
    recipes = {*map(Recipe.of, pinned), *(each for each in trained_on if each.is_reproducible)}
    return sorted(recipes, key=_place)


def _place(recipe: Recipe) -> tuple[bool, int, str, int]:
    """The schemes at their defaults come first, and a recipe's seeds stay together."""
    is_changed = bool(recipe.changes.keys() - {"seed"})
    return is_changed, list(SCHEMES).index(recipe.scheme), unseeded_name(recipe), recipe.seed
