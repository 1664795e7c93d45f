"""A Source from Arrow tables: which column is the label, and which are the features."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from ..common.checks import known_name, plain_name
from ..common.images import decode
from ..common.labels import class_values
from .columns import IMAGE, is_array, is_file, is_number
from .source import ADDED_COLUMNS, RENAMED_PREFIX, Layout, Rows, Source
from .table import TableRows

USUAL_LABELS = ("label", "labels", "target", "class")
_JOINED_BYTES = 2**29
_PEEKED_IMAGES = 64


def hf_features(schema: pa.Schema) -> dict[str, Any]:
    """The column types that `datasets` keeps in a table's metadata."""
    stored = json.loads((schema.metadata or {}).get(b"huggingface", b"{}"))
    features = stored.get("info", {}).get("features") or {}
    return {name: kind for name, kind in features.items() if name in schema.names}


def from_tables(
    name: str,
    tables: Mapping[str, pa.Table],
    label: str | None,
    feature_columns: Sequence[str] | None,
    flaws: Mapping[str, str] | None = None,
    rows_type: type[TableRows] = TableRows,
) -> Source:
    """`flaws` says, by column, why it cannot pass as either numbers or text."""
    features = hf_features(tables["train"].schema)
    tables = _aligned(tables)
    names = tables["train"].column_names
    label = _label_column(label, names, features)
    class_names = _kind(features, label) == "ClassLabel" and features[label]["names"]
    classes, y = class_values(
        {k: t[label].to_numpy() for k, t in tables.items()}, class_names or ()
    )

    renamed = {old: _free_name(old, names) for old in names}
    kept = [old for old in names if old != label]
    if isinstance(feature_columns, str):
        feature_columns = [feature_columns]
    chosen = [known_name("column", column, kept) for column in feature_columns or ()]
    layout = _layout(tables["train"].select(chosen or kept), features, bool(chosen), flaws or {})
    layout = Layout([renamed[old] for old in layout.columns], layout.kind, layout.flaw)
    features = {renamed[old]: features[old] for old in kept if old in features}
    if layout.images:
        features.setdefault(layout.columns[0], IMAGE)
    splits: dict[str, Rows] = {}
    for split, table in tables.items():
        table = table.select(kept)
        table = table.rename_columns([renamed[old] for old in kept]) if kept else table
        # One batch is quicker to take rows from; a large table may be memory-mapped, so stays.
        table = table.combine_chunks() if table.nbytes < _JOINED_BYTES else table
        splits[split] = rows_type(table, y[split], features, layout)
    return Source(name, splits, classes, renamed[label])


def _aligned(tables: Mapping[str, pa.Table]) -> dict[str, pa.Table]:
    """All splits with the same columns, in the same order and of the same types."""
    names = tables["train"].column_names
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise ValueError(f"two columns are named {twice!r}")
    for split, table in tables.items():
        for odd in sorted(set(names) ^ set(table.column_names))[:1]:
            raise ValueError(f"column {odd!r} is in only one of the train and {split} splits")
    schemas = [
        pa.schema(
            (f.name, f.type.value_type if pa.types.is_dictionary(f.type) else f.type)
            for f in table.schema
        )
        for table in tables.values()
    ]
    try:
        schema = pa.unify_schemas(schemas, promote_options="permissive")
    except pa.ArrowTypeError as error:
        raise ValueError(f"the splits' columns differ in type: {error}") from error
    return {split: table.select(names).cast(schema) for split, table in tables.items()}


def _kind(features: Mapping[str, Any], column: str) -> str | None:
    return features[column].get("_type") if isinstance(features.get(column), dict) else None


def _label_column(label: str | None, names: list[str], features: Mapping[str, Any]) -> str:
    if label is not None:
        return known_name("column", label, names)
    candidates = [name for name in names if plain_name(name) == USUAL_LABELS[0]]
    candidates = candidates or [name for name in names if _kind(features, name) == "ClassLabel"]
    candidates = candidates or [name for name in names if plain_name(name) in USUAL_LABELS]
    if len(candidates) != 1:
        raise ValueError(
            f"say which column is the label, with label= or --label: {', '.join(names[:50])}"
        )
    return candidates[0]


def _free_name(name: str, names: list[str]) -> str:
    if name in ADDED_COLUMNS and RENAMED_PREFIX + name in names:
        raise ValueError(f"rename column {name!r}: clients' tables add one of that name")
    return RENAMED_PREFIX + name if name in ADDED_COLUMNS else name


def _layout(
    table: pa.Table, features: Mapping[str, Any], is_chosen: bool, flaws: Mapping[str, str]
) -> Layout:
    types = {field.name: field.type for field in table.schema}
    numbers = [name for name, kind in types.items() if is_number(kind)]
    flaw = next((flaws[name] for name in types if name in flaws), None)
    if is_chosen and len(types) > max(1, len(numbers)):
        other = next(name for name in types if name not in numbers)
        raise ValueError(flaw or f"several feature columns must all be numbers; {other!r} is not")
    for name, kind in types.items():
        if is_file(kind) and _kind(features, name) in ("Image", None):
            colours = _peek(table[name])
            if colours or _kind(features, name):
                return Layout([name], "rgb" if (3,) in colours else "image")
    for name, kind in types.items():
        if is_file(kind) or is_array(kind):
            return Layout([name], "cells")
    if numbers or not types:
        return Layout(numbers, "matrix", flaw)
    return Layout(list(types)[:1], "cells", None if is_chosen else flaw)


def _peek(column: pa.ChunkedArray) -> set[tuple[int, ...]]:
    """The channel counts of a few images. Photo collections hold some grey ones among the RGB."""
    found = set()
    for row in np.unique(
        np.linspace(0, len(column) - 1, min(len(column), _PEEKED_IMAGES), dtype=int)
    ):
        cell = column[int(row)].as_py() or {}
        with suppress(ValueError):  # a bad image matters only to whoever reads it
            found.add(decode(cell.get("bytes"), cell.get("path")).shape[2:])
    return found
