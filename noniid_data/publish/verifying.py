"""Checking a release against its manifest, against itself, and against its source."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from ..clients.generation import GeneratedFederation, generate
from ..clients.shifts import seen_labels
from ..partitions.exchange import recipe_for
from ..partitions.partition import Partition
from ..partitions.pins import check_pins
from ..release.federation import checked_source, points_to_paths
from ..release.manifest import CARD, FIGURE, Manifest, assignment_path, client_path
from ..release.reader import Release, ReleaseError, is_data_file
from ..schemes.rows import NOBODY
from ..sources import PathLike, open_source
from ..sources.catalogue import CATALOGUE
from ..sources.columns import is_file
from ..sources.options import Label
from ..sources.source import ADDED_COLUMNS, Source, value_bytes
from .contents import Contents
from .stripping import stripped
from .threads import for_each_file


@dataclass(frozen=True)
class Verified:
    """What `verify` checked."""

    manifest: Manifest
    regenerated: list[str]  # the variants whose recipes were run again on the source
    has_source: bool  # whether every published column was compared with the source


def verify(
    repo: PathLike,
    revision: str | None = None,
    *,
    source: Any = None,
    root: PathLike | None = None,
    label: Label | None = None,
    feature_columns: Sequence[str] | None = None,
    task: str | None = None,
    header: bool | None = None,
) -> Verified:
    """Check a release folder, or a Hub repository at `revision`, and say what was checked.

    Raises a ValueError that names the file or client at fault, if there is one. `source` is the
    data that the release was built from, which is read as it was then. A catalogue dataset is
    used without being named, if it is under `root` or in the cache; it is never downloaded.
    """
    release = Release(repo, revision)
    manifest = release.manifest
    for name in release.present_files():
        # The card's configs would pick up a stray data file.
        if is_data_file(name) and name not in manifest.files:
            raise ReleaseError(f"{name} is in {release.name} but not in its manifest")
    for name in (CARD, FIGURE):
        release.fetch(name)
    reading = {"label": label, "feature_columns": feature_columns, "task": task, "header": header}
    data = _source(release, source, root, reading)

    partitions, federations, regenerated = {}, {}, []
    for name, listed in manifest.variants.items():
        partitions[name] = partition = release.partition(name)
        if manifest.in_catalogue:
            check_pins(manifest.dataset, manifest.source_digest, listed.recipe, listed.fingerprint)
        _check_assignment(name, partition, listed.sizes)
        if data and listed.recipe.is_reproducible:
            _check_regenerates(name, partition, data)
            regenerated.append(name)
        if data:
            federations[name] = GeneratedFederation(data, recipe_for(partition))
    contents = Contents(data, _source_columns(manifest, data)) if data else None
    columns = {name: manifest.columns_of(name) for name in manifest.variants}
    assigned = {manifest.label, *ADDED_COLUMNS}

    def check(variant: str, split: str, client: int) -> None:
        file = release.client_file(variant, split, client)
        fault = f"{client_path(variant, split, client)}: client {client}"
        schema = file.schema_arrow
        if manifest.columns is not None and set(schema.names) != columns[variant]:
            raise ReleaseError(f"{fault} has other columns than the manifest lists")
        if contents:
            table = file.read(use_threads=False)
            expected = contents.table(federations[variant], split, client)
            if table.equals(expected):  # which leaves nothing to check
                return
        else:  # only the hash can speak for the other columns
            checked = [f.name for f in schema if is_file(f.type) or f.name in assigned]
            table = file.read(checked, use_threads=False)
        if points_to_paths(table):
            raise ReleaseError(f"{fault} refers to files outside the release")
        _check_assigned(fault, table, manifest, partitions[variant], split, client)
        if contents:
            _check_columns(fault, table, expected)

    for_each_file(manifest, check, "verifying")
    return Verified(manifest, regenerated, data is not None)


def _source(
    release: Release, given: Any, root: PathLike | None, reading: dict[str, Any]
) -> Source | None:
    manifest = release.manifest
    if given is not None:
        source = checked_source(release, partial(open_source, given, root), reading)
    elif manifest.in_catalogue and manifest.dataset in CATALOGUE:
        try:
            source = checked_source(
                release, partial(open_source, manifest.dataset, root, False), {}
            )
        except FileNotFoundError:
            return None
    else:
        return None
    # The digest covers the values of x and y, and not their names.
    is_named_alike = manifest.classes == source.classes and (
        manifest.index_only or manifest.layout == source.layout
    )
    if manifest.columns is not None and not is_named_alike:
        raise ReleaseError(f"{release.name} names other classes or categories than the source has")
    return source


def _source_columns(manifest: Manifest, source: Source) -> list[str]:
    names = source.splits["train"].column_names or source.layout.columns
    if manifest.columns is None:
        return [] if manifest.index_only else names
    return [name for name in manifest.columns if name in names]


def _check_assignment(name: str, partition: Partition, sizes: dict[str, list[int]]) -> None:
    """One owner a row makes clients disjoint; here, that every row has one."""
    for split in partition.splits:
        owners = partition.owners(split)
        if ((owners < NOBODY) | (owners >= len(partition))).any():
            raise ReleaseError(f"{assignment_path(name)} gives {split} rows to no known client")
    for split, counts in partition.holders().items():
        wrong = np.flatnonzero(counts > 1 if partition.recipe.may_drop_rows else counts != 1)
        if len(wrong):
            raise ReleaseError(
                f"in {name}, {split} row {wrong[0]} has {counts[wrong[0]]} clients, not one"
            )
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


def _check_assigned(
    fault: str, table: pa.Table, manifest: Manifest, partition: Partition, split: str, client: int
) -> None:
    indices = partition.indices(client, split)
    wanted = {"row": indices, "client_id": np.full_like(indices, client)}
    if manifest.label and manifest.task == "classification":
        wanted[manifest.label] = seen_labels(partition, client, split)
    names = table.column_names
    for column, cells in wanted.items():
        if column not in names or not np.array_equal(table[column].to_numpy(), cells):
            raise ReleaseError(f"{fault} has other values in column {column!r} than were assigned")


def _check_columns(fault: str, stored: pa.Table, expected: pa.Table) -> None:
    if odd := set(stored.column_names) ^ set(expected.column_names):
        raise ReleaseError(f"{fault} and the source do not both have the column {min(odd)!r}")
    for name in stored.column_names:
        if stored[name].equals(expected[name]):
            continue
        # NaN equals nothing, Parquet changes some types, and format 1 kept images as they came.
        ours, theirs = (value_bytes(stripped(t[name]).to_pylist()) for t in (stored, expected))
        if ours != theirs:
            raise ReleaseError(f"{fault} has other values in column {name!r} than the source")
