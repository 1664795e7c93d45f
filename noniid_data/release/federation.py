"""A federation whose clients are read from a release, one file each."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..clients.federation import Federation
from ..clients.shifts import shifted
from ..common.checks import plain_name
from ..partitions.partition import Partition
from ..partitions.pins import check_pins
from ..partitions.recipe import Recipe
from ..sources.columns import is_file
from ..sources.paths import name_of
from ..sources.source import ADDED_COLUMNS, Rows, Source
from ..sources.table import TableRows
from ..sources.tabular import hf_features
from .manifest import client_path
from .reader import Release, ReleaseError


class ReleasedFederation(Federation):
    def __init__(
        self, release: Release, recipe: Recipe, dataset: Any, open_source: Callable[[], Source]
    ) -> None:
        manifest = release.manifest
        self._release, self._variant = release, _find_variant(release, recipe)
        listed = manifest.variants[self._variant]
        super().__init__(
            manifest.dataset, manifest.classes, manifest.label, list(listed.sizes), listed.recipe
        )
        if manifest.in_catalogue:
            check_pins(manifest.dataset, manifest.source_digest, listed.recipe, listed.fingerprint)
        named = isinstance(dataset, str | os.PathLike)
        is_its_name = named and plain_name(name_of(Path(dataset))) == plain_name(manifest.dataset)
        is_its_name = is_its_name or (named and dataset == manifest.dataset)
        self._source = None
        if manifest.index_only or not named:
            if (
                is_its_name
                and not manifest.in_catalogue
                and not Path(dataset).expanduser().exists()
            ):
                raise ValueError(
                    f"{release.name} is index-only: give your copy of {dataset} by its path"
                )
            self._source = checked_source(release, open_source())
        elif not is_its_name:
            raise ValueError(
                f"{release.name} is a release of {manifest.dataset!r}, not of {dataset}"
            )

    @cached_property
    def partition(self) -> Partition:
        return self._release.partition(self._variant)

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
        # Not `to_numpy`, which imports pandas and so doubles the time of a fresh process.
        indices, y = (
            np.from_dlpack(table[k].combine_chunks()).copy() for k in ("row", manifest.label)
        )
        if self._source:
            rows = self._source.splits[self._recipe.source_split(split)].take(indices)
            return shifted(rows, self._recipe, client, split), indices
        if any(is_file(column.type) and _points_to_paths(column) for column in table.columns):
            name = client_path(self._variant, split, client)
            raise ReleaseError(f"{name} refers to files outside the release")
        table = table.drop_columns([manifest.label, *ADDED_COLUMNS])
        return TableRows(table, y, hf_features(table.schema), manifest.layout), indices


def checked_source(release: Release, source: Source) -> Source:
    if source.digest != release.manifest.source_digest:
        raise ReleaseError(
            f"{release.name} was built from other data than this {source.name}: its source "
            f"{release.manifest.dataset!r} has digest {release.manifest.source_digest}, "
            f"not {source.digest}"
        )
    return source


def _points_to_paths(column: Any) -> bool:
    return bool(
        column.flatten()[column.type.get_field_index("bytes")].null_count > column.null_count
    )


def _find_variant(release: Release, wanted: Recipe) -> str:
    variants = release.manifest.variants
    for name, variant in variants.items():
        # A release made by an older version of a scheme is still the one that was asked for.
        clients, version = variant.recipe.num_clients, variant.recipe.scheme_version
        if variant.recipe == replace(
            wanted, num_clients=wanted.num_clients or clients, scheme_version=version
        ):
            return name
    raise ValueError(f"{release.name} has no {wanted.variant}. It has: {', '.join(variants)}")
