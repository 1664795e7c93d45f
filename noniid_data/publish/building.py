"""Writing a release folder."""

import hashlib
import os
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from tqdm import tqdm

from ..clients.client_table import client_table, labelled_table
from ..clients.generation import GeneratedFederation
from ..common.results import read_results
from ..partitions.recipe import Recipe
from ..release import manifest as layout
from ..release.manifest import File, Manifest, Variant
from ..schemes import PAPER_SCHEMES
from ..sources import PathLike, open_source
from ..sources.catalogue import CATALOGUE
from ..sources.columns import is_file, take
from ..sources.source import Source
from .card import About, write_card
from .replacing import replacing

_IMAGE_ROW_GROUP = 100  # what the Hub's viewer reads at a time


def build(
    dataset: Any,
    out: PathLike,
    recipes: Iterable[Recipe | str] = PAPER_SCHEMES,
    *,
    root: PathLike | None = None,
    label: str | None = None,
    feature_columns: Sequence[str] | None = None,
    index_only: bool | None = None,
    name: str | None = None,
    license: str | None = None,
    description: str = "",
    repo: str | None = None,
    results: Iterable[PathLike] = (),
) -> Manifest:
    """Write a release with one variant for each of `recipes`, replacing any release at `out`.

    `index_only` leaves the features out; it is the default for a catalogue dataset that has
    no licence. The card takes `name`, `license` and `description` for your own data, uses
    `repo` in its examples, and lists the matching runs in the `results` folders.
    """
    wanted = [Recipe.of(recipe) if isinstance(recipe, str) else recipe for recipe in recipes]
    wanted = list(dict.fromkeys(wanted))
    if not wanted:
        raise ValueError("a release needs at least one recipe")
    _check_size([recipe.num_clients or 1 for recipe in wanted], splits=1)
    about = About(
        license, description, repo, [run for f in results for run in read_results(Path(f))]
    )
    with replacing(Path(out)) as folder:
        source = open_source(dataset, root, label, feature_columns)
        if source.in_catalogue and (name or license):
            raise ValueError(f"{source.name} has its own name and licence")
        source = replace(source, name=name) if name else source
        if index_only is None:
            index_only = source.in_catalogue and CATALOGUE[source.name].license == "unknown"
        federations = {recipe.variant: GeneratedFederation(source, recipe) for recipe in wanted}
        if len(federations) < len(wanted):
            raise ValueError("two recipes would share one variant name; rename a column")
        _check_size(
            list(map(len, federations.values())), max(len(f.splits) for f in federations.values())
        )
        manifest = _write_data(folder, source, federations, index_only)
        write_card(folder, manifest, [f.partition for f in federations.values()], about)
        for path in (layout.CARD, layout.FIGURE):
            manifest.files[path] = _listed((folder / path).read_bytes())
        (folder / layout.MANIFEST).write_bytes(manifest.to_bytes())
    return manifest


def _check_size(clients: list[int], splits: int) -> None:
    files = sum(clients) * splits + len(clients) + 3
    if max(clients) > layout.MAX_CLIENTS or files > layout.MAX_FILES:
        raise ValueError(
            f"{len(clients)} variants of up to {max(clients):,} clients take {files:,} files "
            f"or more; a release holds {layout.MAX_FILES:,} files, and {layout.MAX_CLIENTS:,} "
            "clients a variant. Build fewer variants, or share a file from Partition.save"
        )


def _write_data(
    folder: Path, source: Source, federations: dict[str, GeneratedFederation], index_only: bool
) -> Manifest:
    @cache  # so that each image is encoded once for all variants
    def whole(split: str) -> pa.Table:
        table = labelled_table(source.splits[split], source.classes, source.label, not index_only)
        return table.combine_chunks() if table.nbytes < 2**29 else table

    variants, files = {}, {}
    for name, federation in federations.items():
        partition, path = federation.partition, layout.assignment_path(name)
        partition.save(folder / path)
        files[path] = _listed((folder / path).read_bytes())
        sizes = {split: partition.sizes(split).tolist() for split in partition.splits}
        variants[name] = Variant(partition.recipe, partition.fingerprint, sizes)
    described = source.name, source.in_catalogue, source.digest, source.classes, source.label
    manifest = Manifest(*described, source.splits["train"].layout, index_only, variants, files)

    def is_shifted(name: str) -> bool:
        return not index_only and bool(
            variants[name].recipe.noise or variants[name].recipe.rotation
        )

    def write(share: tuple[str, str, int]) -> File:
        name, split, client = share
        indices = federations[name].partition.indices(client, split)
        if is_shifted(name):
            rows = federations[name]._share(client, split)[0]
            table = labelled_table(rows, source.classes, source.label)
        else:
            table = take(whole(variants[name].recipe.source_split(split)), indices)
        return _write_parquet(folder / layout.client_path(*share), table, client, indices)

    if not all(map(is_shifted, variants)):
        for split in source.splits:  # before the threads start, or each would encode it
            whole(split)
    shares = [(name, *share) for name in variants for share in manifest.shares(name)]
    pool = ThreadPoolExecutor(min(8, os.cpu_count() or 1))
    try:
        written = tqdm(
            pool.map(write, shares), "writing", len(shares), False, unit="file", disable=None
        )
        files.update(zip((layout.client_path(*share) for share in shares), written, strict=True))
    finally:
        pool.shutdown(cancel_futures=True)
    return manifest


def _write_parquet(path: Path, table: pa.Table, client: int, indices: np.ndarray) -> File:
    has_media = any(is_file(field.type) for field in table.schema)
    plain = [field.name for field in table.schema if not is_file(field.type)]
    sink = pa.BufferOutputStream()
    pq.write_table(
        client_table(table, client, indices),
        sink,
        row_group_size=_IMAGE_ROW_GROUP if has_media else None,
        compression="zstd",
        use_dictionary=False,
        write_statistics=[*plain, "client_id", "row"],
        write_page_index=True,
    )
    content = sink.getvalue()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return _listed(content)


def _listed(content: bytes) -> File:
    return File(hashlib.sha256(content).hexdigest(), len(content))
