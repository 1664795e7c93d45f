"""load_federation and load_partition: from a dataset and a scheme to clients' data."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from .clients.client_data import ClientData
from .clients.federation import Federation
from .clients.generation import GeneratedFederation
from .partitions.recipe import Recipe
from .sources import PathLike, open_source


def load_federation(
    dataset: Any,
    scheme: str,
    *,
    num_clients: int | None = None,
    seed: int = 0,
    root: PathLike | None = None,
    repo: PathLike | None = None,
    revision: str | None = None,
    label: str | None = None,
    feature_columns: Sequence[str] | None = None,
    download: bool = True,
    **parameters: Any,
) -> Federation:
    """Split `dataset` among `num_clients` (default 10) clients by `scheme`.

    `dataset` is a catalogue name, a path, or data in memory; `label` and `feature_columns` name
    a table's columns (docs/own-data.md). `root` is a folder that already holds the official
    files; without them, and with `download` off, the error is a FileNotFoundError. With `repo`,
    a Hub repository or a release folder, the partition is read instead of generated.
    docs/schemes.md lists the `parameters`.
    """
    recipe = Recipe.of(scheme, num_clients=num_clients, seed=seed, **parameters)
    opener = partial(open_source, dataset, root, label, feature_columns, download)
    if repo is not None:
        from .release.federation import ReleasedFederation
        from .release.reader import Release

        return ReleasedFederation(Release(repo, revision), recipe, dataset, opener)
    if revision is not None:
        raise ValueError("revision needs repo: without one, partitions are generated locally")
    return GeneratedFederation(opener(), recipe)


def load_partition(
    dataset: Any, scheme: str, client: int, split: str = "train", **options: Any
) -> ClientData:
    """One client's share of one split. `options` are those of `load_federation`."""
    return load_federation(dataset, scheme, **options).client(client, split)
