"""A source's partition for a recipe: generated, checked against the pins, and remembered."""

import hashlib
from collections import OrderedDict
from contextlib import suppress
from pathlib import Path

from .assignment import Partition
from .partitioning import apply_recipe
from .pins import check_pins
from .recipe import Recipe
from .sources.cache import cache_folder
from .sources.source import Source

_REMEMBERED = 8
_recent: OrderedDict[Path, Partition] = OrderedDict()


def generate(source: Source, recipe: Recipe) -> Partition:
    splits = source.splits.items()
    made = apply_recipe(
        recipe,
        {name: rows.y for name, rows in splits},
        {name: rows.x for name, rows in splits if recipe.scheme == "covariate"},
        {n: rows.column(recipe.parameters["by"]) for n, rows in splits if recipe.scheme == "natural"},
    )
    check_pins(source, made)
    return made


def partition_of(source: Source, recipe: Recipe) -> Partition:
    """`generate`, remembered for catalogue datasets. Users' files can change, so theirs is not."""
    if not source.in_catalogue:
        return generate(source, recipe)
    key = hashlib.sha256(f"{source.digest} {recipe}".encode()).hexdigest()
    path = cache_folder() / "partitions" / f"{key[:32]}.npz"
    # Only covariate is slower to generate than to read back.
    made = _recent.pop(path, None) or (
        _saved(source, recipe, path) if recipe.scheme == "covariate" else generate(source, recipe)
    )
    _recent[path] = made
    if len(_recent) > _REMEMBERED:
        _recent.popitem(last=False)
    return made


def _saved(source: Source, recipe: Recipe, path: Path) -> Partition:
    try:
        made = Partition.load(path)
    except (FileNotFoundError, ValueError):
        made = generate(source, recipe)
        with suppress(OSError):  # a warm cache may be shared read-only
            made.save(path)
    check_pins(source, made)
    return made
