"""A source's partition for a recipe: generated, checked against the pins, and remembered."""

import hashlib
from collections import OrderedDict
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from ..partitions.partition import Partition
from ..partitions.partitioning import apply_recipe
from ..partitions.pins import check_pins
from ..partitions.recipe import Recipe
from ..sources.cache import cache_folder
from ..sources.source import Rows, Source
from .federation import Federation
from .shifts import shifted

_REMEMBERED = 8
_recent: OrderedDict[Path, Partition] = OrderedDict()


class GeneratedFederation(Federation):
    def __init__(self, source: Source, recipe: Recipe) -> None:
        made = partition_of(source, recipe).of_source(partial(getattr, source, "digest"))
        super().__init__(source.name, source.classes, source.label, made.splits, made.recipe)
        self._source, self._partition = source, made

    @property
    def partition(self) -> Partition:
        return self._partition

    def _share(self, client: int, split: str) -> tuple[Rows, np.ndarray]:
        indices = self._partition.indices(client, split)
        rows = self._source.splits[self._recipe.source_split(split)].take(indices)
        return shifted(rows, self._recipe, client, split), indices


def generate(source: Source, recipe: Recipe) -> Partition:
    splits = source.splits.items()
    made = apply_recipe(
        recipe,
        {name: rows.y for name, rows in splits},
        {name: rows.finite_x() for name, rows in splits if recipe.scheme == "covariate"},
        {
            n: rows.column(recipe.parameters["by"])
            for n, rows in splits
            if recipe.scheme == "natural"
        },
    )
    return _pinned(source, made)


def _pinned(source: Source, made: Partition) -> Partition:
    if source.in_catalogue:
        check_pins(source.name, source.known_digest, made.recipe, made.fingerprint)
    return made


def partition_of(source: Source, recipe: Recipe) -> Partition:
    """`generate`, remembered for catalogue datasets. Users' files can change, so theirs is not."""
    if not source.in_catalogue:
        return generate(source, recipe)
    key = hashlib.sha256(f"{source.known_digest} {recipe}".encode()).hexdigest()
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
    return _pinned(source, made)
