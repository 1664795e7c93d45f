"""Writing a release folder."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ..clients.defaults import default_schemes, feasible
from ..clients.generation import GeneratedFederation
from ..common.results import read_results
from ..loading import grouping_of, source_for
from ..partitions.exchange import recipe_for
from ..release import manifest as layout
from ..release.manifest import File, Manifest, Variant
from ..sources import PathLike
from ..sources.catalogue import CATALOGUE
from ..sources.names import find_column, matching_column
from ..sources.options import Label, ReadOptions
from ..sources.source import ADDED_COLUMNS, RENAMED_PREFIX, Source
from .card import About, write_card
from .contents import Contents
from .replacing import replacing
from .stripping import holds_files
from .threads import for_each_file

_IMAGE_ROW_GROUP = 100  # what the Hub's viewer reads at a time


def build(
    dataset: Any,
    out: PathLike,
    recipes: Iterable[Any] | None = None,
    *,
    root: PathLike | None = None,
    label: Label | None = None,
    feature_columns: Sequence[str] | None = None,
    task: str | None = None,
    header: bool | None = None,
    index_only: bool | None = None,
    keep_columns: Sequence[str] = (),
    client_names: bool = False,
    name: str | None = None,
    license: str | None = None,
    description: str = "",
    repo: str | None = None,
    results: Iterable[PathLike] = (),
) -> Manifest:
    """Write a release of `dataset`, replacing any release at `out`, and give its manifest.

    It has a variant for each of `recipes`, which are anything that `load_federation` takes as a
    scheme; by default, those of the paper's six that the data allows. `root`, `label`,
    `feature_columns`, `task` and `header` are also `load_federation`'s.

    The label and the features are published, and nothing else unless `keep_columns` or
    `client_names` ask for it. `index_only` leaves the features out; it is the default for a
    catalogue dataset that has no licence.

    The card takes `name`, `license` and `description` for your own data, uses `repo` in its
    examples, and lists the matching runs in the `results` folders.
    """
    if isinstance(recipes, str | dict) or not isinstance(recipes, Iterable | None):
        recipes = [recipes]
    wanted = list(dict.fromkeys(map(recipe_for, default_schemes() if recipes is None else recipes)))
    if not wanted:
        raise ValueError("a release needs at least one recipe")
    _check_size([recipe.num_clients or 1 for recipe in wanted], splits=1)
    runs = [run for folder in results for run in read_results(Path(folder).expanduser())]
    about = About(license, description, repo, runs)
    with replacing(Path(out)) as folder:
        reading: dict[str, Any] = {
            "label": label,
            "feature_columns": feature_columns,
            "header": header,
        }
        source = source_for(wanted, dataset, root, task=task, **reading)
        if source.in_catalogue and (name or license):
            raise ValueError(f"{source.name} has its own name and licence")
        source = replace(source, name=name) if name else source
        if index_only is None:
            index_only = source.in_catalogue and CATALOGUE[source.name].license == "unknown"
        if source.layout.flaw:
            raise ValueError(source.layout.flaw)
        wanted = feasible(source, wanted) if recipes is None else wanted
        federations: dict[str, GeneratedFederation] = {}
        for recipe in wanted:
            federation = GeneratedFederation(source, recipe)
            if federations.setdefault(federation._recipe.variant, federation) is not federation:
                raise ValueError(f"two recipes would share the variant name {recipe.variant}")
        _check_size(
            list(map(len, federations.values())), max(len(f.splits) for f in federations.values())
        )
        options = ReadOptions(label, feature_columns, header=header, grouping=grouping_of(wanted))
        columns = _published_columns(source, index_only, keep_columns)
        manifest = _describe(source, options, index_only, columns, client_names)
        _write_data(folder, manifest, Contents(source, columns), federations)
        shown = [f.partition.without_columns(client_names) for f in federations.values()]
        write_card(folder, manifest, shown, about)
        for path in (layout.CARD, layout.FIGURE):
            manifest.files[path] = _listed((folder / path).read_bytes())
        (folder / layout.MANIFEST).write_bytes(manifest.to_bytes())
    return manifest


def _published_columns(source: Source, index_only: bool, kept: Sequence[str]) -> list[str]:
    """The features and the columns that were asked for, in the source's order."""
    features, names = source.layout.columns, source.splits["train"].column_names
    wanted = set() if index_only else set(features)
    for asked in [kept] if isinstance(kept, str) else kept:
        if source.label and matching_column(asked, [source.label]) and asked not in names:
            continue
        if not names:
            raise ValueError(f"{source.name} has no column {asked!r} to keep")
        name = find_column(RENAMED_PREFIX + asked if asked in ADDED_COLUMNS else asked, names)
        if index_only and name in features:
            raise ValueError(f"{name!r} is a feature, and an index-only release holds none")
        wanted.add(name)
    return [name for name in names or features if name in wanted]


def _describe(
    source: Source, options: ReadOptions, index_only: bool, columns: list[str], client_names: bool
) -> Manifest:
    """The manifest, as yet without variants or files."""
    given = {key: getattr(options, key) for key in layout.READING_KEYS}
    return Manifest(
        source.name,
        source.in_catalogue,
        source.digest,
        source.classes,
        source.label,
        # Categories are values of the features, so an index-only release has none.
        replace(source.layout, categories={}) if index_only else source.layout,
        index_only,
        variants={},
        files={},
        task=source.task,
        columns=columns,
        feature_names=[] if index_only else list(source.feature_names),
        client_names=client_names,
        reading={key: value for key, value in given.items() if value not in (None, {})},
    )


def _check_size(clients: list[int], splits: int) -> None:
    files = sum(clients) * splits + len(clients) + 3
    if max(clients) > layout.MAX_CLIENTS or files > layout.MAX_FILES:
        raise ValueError(
            f"{len(clients)} variants of up to {max(clients):,} clients take {files:,} files "
            f"or more; a release holds {layout.MAX_FILES:,} files, and {layout.MAX_CLIENTS:,} "
            "clients a variant. Build fewer variants, or share a file from Partition.save"
        )


def _write_data(
    folder: Path,
    manifest: Manifest,
    contents: Contents,
    federations: dict[str, GeneratedFederation],
) -> None:
    """Write the assignments and the clients' files, and list them in the manifest."""
    for name, federation in federations.items():
        partition, path = federation.partition, layout.assignment_path(name)
        partition.without_columns(manifest.client_names).save(folder / path)
        manifest.files[path] = _listed((folder / path).read_bytes())
        sizes = {split: partition.sizes(split).tolist() for split in partition.splits}
        manifest.variants[name] = Variant(partition.recipe, partition.fingerprint, sizes)

    def write(variant: str, split: str, client: int) -> File:
        table = contents.table(federations[variant], split, client)
        return _write_parquet(folder / layout.client_path(variant, split, client), table)

    manifest.files.update(for_each_file(manifest, write, "writing"))


def _write_parquet(path: Path, table: pa.Table) -> File:
    plain = [field.name for field in table.schema if not holds_files(field.type)]
    sink = pa.BufferOutputStream()
    pq.write_table(
        table,
        sink,
        row_group_size=_IMAGE_ROW_GROUP if len(plain) < table.num_columns else None,
        compression="zstd",
        use_dictionary=False,
        write_statistics=plain,
        write_page_index=True,
    )
    content = sink.getvalue()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return _listed(content)


def _listed(content: bytes) -> File:
    return File(hashlib.sha256(content).hexdigest(), len(content))
