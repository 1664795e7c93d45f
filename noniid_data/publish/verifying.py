"""Checking a release against its manifest, against itself, and against its source."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from tqdm import tqdm

from ..clients.generation import GeneratedFederation, generate
from ..partitions.partition import NOT_IN_SPLIT, Partition
from ..partitions.pins import check_pins
from ..release.federation import checked_source
from ..release.manifest import CARD, FIGURE, Manifest, assignment_path, client_path
from ..release.reader import Release, ReleaseError
from ..schemes import SCHEMES
from ..sources import PathLike, open_source
from ..sources.catalogue import CATALOGUE
from ..sources.source import Source
from ..sources.table import TableRows


@dataclass(frozen=True)
class Verified:
    manifest: Manifest
    regenerated: list[str]  # the variants that were also compared with the source


def verify(
    repo: PathLike,
    revision: str | None = None,
    *,
    source: Any = None,
    root: PathLike | None = None,
    label: str | None = None,
    feature_columns: Sequence[str] | None = None,
) -> Verified:
    """Raise a ValueError that names the file or client at fault, if there is one.

    `source` is the data that the release was built from. A catalogue dataset is used without
    being named, if it is under `root` or in the cache; it is never downloaded.
    """
    release = Release(repo, revision)
    manifest = release.manifest
    for name in release.present_files():
        # The card's configs would pick up a stray data file.
        if name.startswith("data/") and name.endswith(".parquet") and name not in manifest.files:
            raise ReleaseError(f"{name} is in {release.name} but not in its manifest")
    for name in (CARD, FIGURE):
        release.fetch(name)
    data = None if source is None else open_source(source, root, label, feature_columns)
    if data is None and manifest.in_catalogue and manifest.dataset in CATALOGUE:
        try:
            data = open_source(manifest.dataset, root, download=False)
        except FileNotFoundError:
            data = None
    data = checked_source(release, data) if data else None

    regenerated = []
    for name, listed in tqdm(manifest.variants.items(), "verifying", leave=False, disable=None):
        partition, recipe = release.partition(name), listed.recipe
        if manifest.in_catalogue:
            check_pins(manifest.dataset, manifest.source_digest, recipe, listed.fingerprint)
        _check_assignment(name, partition, listed.sizes)
        is_current = (
            recipe.scheme in SCHEMES and SCHEMES[recipe.scheme].version == recipe.scheme_version
        )
        if data and is_current:
            _check_regenerates(name, partition, data)
            regenerated.append(name)
        expected = GeneratedFederation(data, recipe) if data and is_current else None
        for split, client in manifest.shares(name):
            _check_client(release, name, partition, split, client, expected)
    return Verified(manifest, regenerated)


def _check_assignment(name: str, partition: Partition, sizes: dict[str, list[int]]) -> None:
    """One owner a row makes clients disjoint; here, that every row has one."""
    holders: dict[str, np.ndarray] = {}
    for split in partition.splits:
        owners, of = partition.owners(split), partition.recipe.source_split(split)
        if ((owners < NOT_IN_SPLIT) | (owners >= len(partition))).any():
            raise ReleaseError(f"{assignment_path(name)} gives {split} rows to no known client")
        holders[of] = holders.get(of, 0) + (owners != NOT_IN_SPLIT).astype(int)
    for split, counts in holders.items():
        for row in np.flatnonzero(counts != 1)[:1]:
            raise ReleaseError(f"in {name}, {split} row {row} has {counts[row]} clients, not one")
    if {split: partition.sizes(split).tolist() for split in partition.splits} != sizes:
        raise ReleaseError(
            f"the manifest's sizes for {name} are not those of {assignment_path(name)}"
        )


def _check_regenerates(name: str, partition: Partition, source: Source) -> None:
    again = generate(source, partition.recipe)
    if again.fingerprint != partition.fingerprint:
        raise ReleaseError(
            f"{assignment_path(name)} has fingerprint {partition.fingerprint}, but its recipe "
            f"gives {again.fingerprint} on the source"
        )


def _check_client(
    release: Release,
    name: str,
    partition: Partition,
    split: str,
    client: int,
    expected: GeneratedFederation | None,
) -> None:
    manifest, table = release.manifest, release.table(name, split, client)
    fault = f"{client_path(name, split, client)}: client {client}"
    indices, values = partition.indices(client, split), np.array(partition.classes)
    share = expected.client(client, split) if expected else None
    y = share.y if share is not None else values[partition._labels[split][indices]]
    wanted = {"row": indices, "client_id": np.full_like(indices, client), manifest.label: y}
    for column, cells in wanted.items():
        if column not in table.column_names or not np.array_equal(table[column].to_numpy(), cells):
            raise ReleaseError(f"{fault} has other values in column {column!r} than were assigned")
    if share is not None and not manifest.index_only:
        if not set(manifest.layout.columns) <= set(table.column_names):
            raise ReleaseError(f"{fault} lacks its feature columns")
        stored = TableRows(table, y, {}, manifest.layout)
        if stored.feature_digest() != share._rows.feature_digest():
            raise ReleaseError(f"{fault} has other features than the source")
