"""A Source from tables: their parts joined, the label found, and the features chosen."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..schemes.natural import USUAL_COLUMN
from .cells import is_text
from .columns import IMAGE, hf_features, is_list, is_number, kind_of, to_array
from .features import choose_features
from .names import USUAL_LABELS, find_column, matching_column, plain, split_named
from .options import ReadOptions
from .parts import Part, client_names, of_each_split
from .source import ADDED_COLUMNS, RENAMED_PREFIX, Rows, Source
from .table import TableRows
from .targets import Target, no_target, read_target

_JOINED_BYTES = 2**29


def from_tables(name: str, parts: Sequence[Part], options: ReadOptions) -> Source:
    """One source from parts that all hold tables."""
    splits = of_each_split(parts)
    parts = [part for members in splits.values() for part in members]
    kinds = hf_features(parts[0].table.schema)
    labels = label_columns(parts[0], options)
    whole, class_names = _concatenated(parts, labels)
    ends = np.cumsum([sum(map(len, members)) for members in splits.values()]).tolist()
    spans = dict(zip(splits, map(slice, [0, *ends], ends), strict=False))
    target = _target(whole, spans, labels, class_names, options)

    columns = {
        _free_name(old, whole): column
        for old, column in zip(whole.column_names, whole.columns, strict=True)
        if old not in labels
    }
    kinds = {_free_name(old, whole): kind for old, kind in kinds.items() if old not in labels}
    copies = _label_copies(whole, labels)
    features = choose_features(columns, kinds, _with_free_names(options, whole), copies)
    kinds = {name: kind for name, kind in kinds.items() if name not in features.retyped}
    if features.layout.images:
        kinds.setdefault(features.layout.columns[0], IMAGE)
    table = pa.table(columns | features.retyped)
    # One batch is quicker to take rows from; a large table may be memory-mapped, so stays.
    table = table.combine_chunks() if table.nbytes < _JOINED_BYTES else table

    extra = _extra_columns(splits, [*columns, *labels])
    rows: dict[str, Rows] = {
        split: TableRows(
            table[span], target.y[split], kinds, features.layout, extra[split], bool(options.layout)
        )
        for split, span in spans.items()
    }
    left_out = {name: why for part in parts for name, why in part.left_out.items()}
    label = _free_name(labels[0], whole) if len(labels) == 1 else _unused_name("label", columns)
    if target.task == "unlabelled":
        left_out |= dict.fromkeys(labels, "labels, and the task is unlabelled")
    return Source(
        name,
        rows,
        target.classes,
        None if target.task == "unlabelled" else label,
        feature_names=tuple(features.layout.feature_names),
        task=target.task,
        left_out=left_out | features.left_out,
        notes=[note for part in parts for note in part.notes] + _unused_splits(columns, splits),
        is_text=any(part.is_text for part in parts),
    )


def usual_label(table: pa.Table) -> str | None:
    """The column that is the label without being named, if there is just one."""
    names, kinds = table.column_names, hf_features(table.schema)
    candidates = (
        [name for name in names if plain(name) == USUAL_LABELS[0]]
        or [name for name in names if kind_of(kinds, name) == "ClassLabel"]
        or [name for name in names if plain(name) in USUAL_LABELS]
    )
    return candidates[0] if len(candidates) == 1 else None


def label_columns(part: Part, options: ReadOptions) -> list[str]:
    """The label's column; several for a label of several columns, and perhaps none."""
    names = part.table.column_names
    if part.label:
        return [part.label]
    if isinstance(options.label, int):
        if not -len(names) <= options.label < len(names):
            raise ValueError(f"label={options.label}, but {part.name} has {len(names)} columns")
        return [names[options.label]]
    if options.label is not None:
        return [find_column(name, names) for name in options.label_names]
    label = usual_label(part.table)
    if label is None and options.task != "unlabelled":
        raise ValueError(
            f"say which column is the label, with label= or --label: {part.name} has "
            f"{', '.join(names[:50])}. For a file without a header give its position, as in "
            "label=-1; for data without labels, task='unlabelled'"
        )
    return [label] if label else []


def _concatenated(parts: Sequence[Part], labels: Sequence[str]) -> tuple[pa.Table, list[str]]:
    """All rows under the first part's columns, and the names of the label's classes if stated."""
    class_names: dict[str, int] = {}
    tables: list[pa.Table] = []
    for part in parts:
        table = _in_order(part, parts[0], labels)
        stated = _class_names(part.table, labels)
        if stated and not class_names and not tables:
            class_names = {name: number for number, name in enumerate(stated)}
        elif stated and class_names and stated != list(class_names)[: len(stated)]:
            # Each part numbers its own classes, so they are matched by name.
            numbers = pa.array([class_names.setdefault(name, len(class_names)) for name in stated])
            table = _renumbered(table, labels[0], numbers)
        if any(map(pa.types.is_dictionary, table.schema.types)):
            plain_types = (
                k.value_type if pa.types.is_dictionary(k) else k for k in table.schema.types
            )
            table = table.cast(pa.schema(zip(table.column_names, plain_types, strict=True)))
        tables.append(table)
    try:
        return pa.concat_tables(tables, promote_options="permissive"), list(class_names)
    except (pa.ArrowTypeError, pa.ArrowInvalid) as error:
        names = ", ".join(part.name for part in parts[:5])
        raise ValueError(f"the columns of {names} differ in type: {error}") from error


def _in_order(part: Part, first: Part, labels: Sequence[str]) -> pa.Table:
    ours, wanted = part.table.column_names, first.table.column_names
    if len(set(ours)) < len(ours):
        twice = next(name for name in ours if ours.count(name) > 1)
        raise ValueError(f"two columns are named {twice!r} in {part.name}")
    if ours == wanted:
        return part.table
    for label in labels:
        if not matching_column(label, ours):
            raise ValueError(
                f"{part.name} has no labels: it lacks the column {label!r}. Add them, or leave "
                "it out of the data"
            )
    found = [matching_column(name, ours) for name in wanted]
    odd = [name for name, match in zip(wanted, found, strict=True) if not match]
    odd += [name for name in ours if name not in found]
    if odd:
        raise ValueError(f"column {odd[0]!r} is in only one of {first.name} and {part.name}")
    return part.table.select(found).rename_columns(wanted)


def _class_names(table: pa.Table, labels: Sequence[str]) -> list[str]:
    """Those of a `ClassLabel`, or of a list of them."""
    kind = hf_features(table.schema).get(labels[0]) if len(labels) == 1 else None
    if isinstance(kind, list):
        kind = kind[0]
    if not isinstance(kind, dict):
        return []
    names = kind.get("feature", kind).get("names") or []
    return list(names) if len(set(names)) == len(names) else []


def _renumbered(table: pa.Table, label: str, numbers: pa.Array) -> pa.Table:
    old = table[label].combine_chunks()
    codes = old.flatten() if is_list(old.type) else old
    new = numbers.take(pc.if_else(pc.less(codes, 0), None, codes))
    if is_list(old.type):
        new = pa.ListArray.from_arrays(np.cumsum([0, *old.value_lengths().to_pylist()]), new)
    return table.set_column(table.column_names.index(label), label, new)


def _target(
    table: pa.Table,
    spans: Mapping[str, slice],
    labels: Sequence[str],
    class_names: Sequence[str],
    options: ReadOptions,
) -> Target:
    if options.task == "unlabelled":
        return no_target({split: span.stop - span.start for split, span in spans.items()})
    if len(labels) == 1:
        values = _label_values(table[labels[0]])
        y = {split: values[span] for split, span in spans.items()}
        return read_target(y, options.task, class_names, is_joined=bool(options.layout))
    for name in labels:
        if not is_number(table[name].type) or not np.isin(to_array(table[name]), (0, 1)).all():
            raise ValueError(f"as one of several labels, column {name!r} must hold only 0 and 1")
    matrix = np.column_stack([to_array(table[name]) for name in labels])
    target = read_target({split: matrix[span] for split, span in spans.items()}, options.task)
    return replace(target, classes=dict(enumerate(labels)))


def _label_copies(table: pa.Table, labels: Sequence[str]) -> list[str]:
    """Columns such as `label_name`, which are named for the label and pair off with it."""
    if len(labels) != 1 or pa.types.is_nested(table[labels[0]].type):
        return []
    label, copies = labels[0], []
    for name in table.column_names:
        is_namesake = name != label and name.lower().startswith(label.lower())
        if is_namesake and (is_text(table[name].type) or is_number(table[name].type)):
            pairs = table.select([label, name]).group_by([label, name]).aggregate([])
            if len(pairs) == len(pairs[label].unique()) == len(pairs[name].unique()) < len(table):
                copies.append(name)
    return copies


def _unused_splits(columns: Mapping[str, pa.ChunkedArray], splits: Mapping[str, Any]) -> list[str]:
    """A note for each column that holds the names of splits, where all rows are for training."""
    notes = []
    for name, column in columns.items():
        if len(splits) == 1 and is_text(column.type) and split_named(column[0].as_py() or ""):
            named = {split_named(value or "") for value in column.unique().to_pylist()}
            if len(named) > 1 and None not in named:
                notes.append(
                    f"column {name!r} names splits, but all rows were read as train: give a file "
                    "or a frame for each split"
                )
    return notes


def _label_values(column: pa.ChunkedArray) -> np.ndarray:
    if is_text(column.type):  # the distinct values are few, and Python's strings are slow
        encoded = column.fill_null("").combine_chunks().dictionary_encode()
        return np.array(encoded.dictionary.to_pylist(), str)[encoded.indices.to_numpy()]
    return to_array(column)


def _extra_columns(
    splits: Mapping[str, Sequence[Part]], taken: Sequence[str]
) -> dict[str, dict[str, Any]]:
    """By split: each row's file or folder, for `natural`, and a DataFrame's index."""
    parts = [part for members in splits.values() for part in members]
    extra: dict[str, dict[str, Any]] = {split: {} for split in splits}
    clients = {} if matching_column(USUAL_COLUMN, taken) else client_names(parts)
    for split, members in splits.items():
        if split in clients:
            extra[split][USUAL_COLUMN] = clients[split].copy
        for name in parts[0].index:
            if name not in taken and all(name in part.index for part in parts):
                extra[split][name] = partial(np.concatenate, [part.index[name] for part in members])
    return extra


def _free_name(name: str, table: pa.Table) -> str:
    if name not in ADDED_COLUMNS:
        return name
    if RENAMED_PREFIX + name in table.column_names:
        raise ValueError(f"rename column {name!r}: clients' tables add one of that name")
    return RENAMED_PREFIX + name


def _with_free_names(options: ReadOptions, table: pa.Table) -> ReadOptions:
    return replace(
        options,
        feature_columns=[_free_name(name, table) for name in options.feature_columns or ()],
        grouping={_free_name(name, table): why for name, why in options.grouping.items()},
    )


def _unused_name(name: str, taken: Mapping[str, Any]) -> str:
    while name in taken:
        name += "_"
    return name
