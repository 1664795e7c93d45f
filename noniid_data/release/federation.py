"""A federation whose clients are read from a release, one file each."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ..clients.client_table import labels_in, whole_numbers
from ..clients.federation import Federation
from ..clients.shifts import shifted
from ..common.checks import plain_name
from ..partitions.exchange import recipe_for
from ..partitions.joining import check_labels
from ..partitions.partition import Partition
from ..partitions.pins import check_pins
from ..sources.columns import hf_features, is_file
from ..sources.formats import name_of
from ..sources.hub import PREFIX, parse_address
from ..sources.names import plain
from ..sources.reading import Reading
from ..sources.source import ADDED_COLUMNS, Rows, Source
from ..sources.table import TableRows
from .manifest import client_path
from .reader import Release, ReleaseError


class ReleasedFederation(Federation):
    """`open_source` reads the user's own copy of `dataset`, where one is given or needed."""

    def __init__(
        self,
        release: Release,
        variant: str,
        dataset: Any,
        open_source: Callable[..., Source],
        reading: Mapping[str, Any],
    ) -> None:
        manifest, listed = release.manifest, release.manifest.variants[variant]
        if manifest.in_catalogue:
            check_pins(manifest.dataset, manifest.source_digest, listed.recipe, listed.fingerprint)
        self._release, self._variant, self._source = release, variant, None
        _check_features(release, reading.get("feature_columns"))
        if _needs_source(release, dataset):
            self._source = checked_source(release, open_source, reading)
        super().__init__(
            self._what_is_read(),
            manifest.classes,
            manifest.in_catalogue,
            list(listed.sizes),
            listed.recipe,
        )

    def _what_is_read(self) -> Reading:
        manifest = self._release.manifest
        if self._source:
            return replace(Reading.of(self._source), dataset=manifest.dataset)
        layout, sizes = manifest.layout, manifest.variants[self._variant].sizes
        names = layout.feature_names if manifest.columns is None else manifest.feature_names
        return Reading(
            manifest.dataset,
            {split: sum(counts) for split, counts in sizes.items()},
            manifest.task,
            manifest.label,
            list(manifest.classes.values()),
            layout.kind,
            names,
        )

    @cached_property
    def partition(self) -> Partition:
        partition = self._release.partition(self._variant)
        if self._source:
            for split in partition.splits:
                check_labels(partition, split, self._source.labels)
        return partition

    def _share(self, client: int, split: str) -> tuple[Rows, np.ndarray]:
        manifest = self._release.manifest
        if not manifest.variants[self._variant].sizes[split][client]:
            # An empty share has no file. Another shows what columns and shape it would have.
            split, client = min(
                manifest.shares(self._variant), key=lambda share: share[1] != client
            )
            nothing = np.zeros(0, np.int64)
            return self._share(client, split)[0].take(nothing), nothing
        table = self._release.table(self._variant, split, client)
        indices = whole_numbers(table["row"])
        if self._source:
            rows = self._source.splits[self._recipe.source_split(split)].take(indices)
            if self._recipe.changes_labels:
                rows = rows.with_y(labels_in(table, manifest.label))
            return shifted(rows, self._recipe, client, split), indices
        if points_to_paths(table):
            name = client_path(self._variant, split, client)
            raise ReleaseError(f"{name} refers to files outside the release")
        y = labels_in(table, manifest.label)
        table = table.drop_columns([name for name in (manifest.label, *ADDED_COLUMNS) if name])
        layout = manifest.layout_of(self._variant)
        return TableRows(table, y, hf_features(table.schema), layout, is_released=True), indices


def checked_source(
    release: Release, open_source: Callable[..., Source], reading: Mapping[str, Any]
) -> Source:
    """The user's copy of a release's source, read as it was for the release, or an error."""
    manifest = release.manifest
    stored = manifest.reading if manifest.columns is not None else {"label": manifest.label}
    given = {name: value for name, value in reading.items() if value is not None}
    source = open_source(**{"task": manifest.task} | stored | given, layout=manifest.layout)
    if source.digest != manifest.source_digest:
        raise ReleaseError(
            f"{release.name} was built from other data than this {source.name}: its source "
            f"{manifest.dataset!r} has digest {manifest.source_digest}, not {source.digest}"
        )
    return source


def find_variant(release: Release, scheme: Any, options: Mapping[str, Any]) -> str:
    """The name of the release's variant that `load_federation`'s arguments ask for."""
    variants = release.manifest.variants
    has_options = any(value is not None for value in options.values())
    if isinstance(scheme, str) and scheme in variants and not has_options:
        return scheme
    wanted = recipe_for(scheme, **options)
    for name, variant in variants.items():
        # A release made by an older version of a scheme is still the one that was asked for.
        clients, version = variant.recipe.num_clients, variant.recipe.scheme_version
        asked = replace(wanted, num_clients=wanted.num_clients or clients, scheme_version=version)
        if variant.recipe.to_dict() == asked.to_dict():
            return name
    raise ValueError(f"{release.name} has no {wanted.variant}. It has: {', '.join(variants)}")


def _check_features(release: Release, chosen: Any) -> None:
    features = release.manifest.layout.columns
    names = [chosen] if isinstance(chosen, str) else chosen
    if names is not None and [plain(str(name)) for name in names] != list(map(plain, features)):
        raise ValueError(
            f"the features of {release.name} are {', '.join(features[:50])}; leave "
            "feature_columns out"
        )


def _needs_source(release: Release, dataset: Any) -> bool:
    """Whether `dataset` is data to join to the release, and not just the release's name."""
    manifest = release.manifest
    if not isinstance(dataset, str | os.PathLike):
        return True
    path, is_on_hub = Path(dataset).expanduser(), str(dataset).startswith(PREFIX)
    name = parse_address(str(dataset))[1] if is_on_hub else name_of(path)
    is_its_name = dataset == manifest.dataset or plain_name(name) == plain_name(manifest.dataset)
    if not manifest.index_only and not is_its_name:
        raise ValueError(f"{release.name} is a release of {manifest.dataset!r}, not of {dataset}")
    is_at_hand = manifest.in_catalogue or is_on_hub or path.exists()
    if manifest.index_only and is_its_name and not is_at_hand:
        raise ValueError(f"{release.name} is index-only: give your copy of {dataset} by its path")
    return manifest.index_only


def points_to_paths(table: pa.Table) -> bool:
    """Whether some cell names a file without holding it."""
    return any(
        column.flatten()[column.type.get_field_index("bytes")].null_count > column.null_count
        for column in table.columns
        if is_file(column.type)
    )
