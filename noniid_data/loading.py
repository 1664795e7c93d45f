"""load_federation and load_partition: from a dataset and a scheme to clients' data."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from .clients.client_data import ClientData
from .clients.federation import Federation
from .clients.generation import GeneratedFederation
from .partitions.exchange import recipe_for
from .partitions.recipe import Recipe
from .sources import PathLike, open_source
from .sources.options import Label
from .sources.source import Source


def load_federation(
    dataset: Any,
    scheme: Any,
    *,
    num_clients: int | None = None,
    seed: int | None = None,
    root: PathLike | None = None,
    repo: PathLike | None = None,
    revision: str | None = None,
    label: Label | None = None,
    feature_columns: Sequence[str] | None = None,
    task: str | None = None,
    header: bool | None = None,
    download: bool = True,
    **parameters: Any,
) -> Federation:
    """Split `dataset` among `num_clients` (default 10) clients, and give their `Federation`.

    `dataset` is a catalogue name, a path, `hf://owner/name`, or data in memory. `label`,
    `feature_columns`, `task` and `header` say how to read it (docs/own-data.md).

    `scheme` is a scheme's or a variant's name, with the `parameters` in docs/schemes.md; a
    `Recipe`; or a split made elsewhere (docs/exchange.md). `seed` is 0 by default.

    `root` is a folder that already holds the official files; without them, and with `download`
    off, the error is a FileNotFoundError. With `repo`, a Hub repository at `revision` or a release
    folder, the partition is read instead of generated.
    """
    options = {"num_clients": num_clients, "seed": seed, **parameters}
    reading = {"label": label, "feature_columns": feature_columns, "task": task, "header": header}
    if repo is not None:
        from .release.federation import ReleasedFederation, find_variant
        from .release.reader import Release

        release = Release(repo, revision)
        variant = find_variant(release, scheme, options)
        opener = partial(open_source, dataset, root, download)
        return ReleasedFederation(release, variant, dataset, opener, reading)
    if revision is not None:
        raise ValueError("revision needs repo: without one, partitions are generated locally")
    recipe = recipe_for(scheme, **options)
    return GeneratedFederation(source_for([recipe], dataset, root, download, **reading), recipe)


def load_partition(
    dataset: Any, scheme: Any, client: int | str, split: str = "train", **options: Any
) -> ClientData:
    """One client's share of one split. The other arguments are those of `load_federation`."""
    return load_federation(dataset, scheme, **options).client(client, split)


def source_for(
    recipes: Sequence[Recipe],
    dataset: Any,
    root: PathLike | None = None,
    download: bool = True,
    **reading: Any,
) -> Source:
    """The data, with one `x` for all the recipes: no column that any of them deals by is in it."""
    opener = partial(open_source, dataset, root, download, grouping=grouping_of(recipes), **reading)
    source = opener()
    saved = [recipe.given.partition for recipe in recipes if recipe.given]
    digests = {made.source_digest for made in saved if made is not None} - {None}
    if digests and source.digest not in digests and source.layout.kind in ("matrix", "cells"):
        # The digest covers `x`, and a partition of format 1 had other default features.
        earlier = opener(format_1=True)
        if earlier.digest in digests:
            return earlier
    return source


def grouping_of(recipes: Sequence[Recipe]) -> dict[str, str]:
    """The columns that any of the recipes deals by, each with the option that names it."""
    return {name: why for recipe in recipes for name, why in recipe.grouping_columns.items()}
