"""Which of a table's columns make `x`, and why each other one does not."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from .cells import as_booleans, as_numbers, holds_dates, is_text, stray_cell
from .columns import is_array, is_file, is_number, kind_of
from .image_modes import image_layout
from .names import find_column, is_identifier, matching_column
from .options import ReadOptions
from .source import Layout
from .targets import two_spellings

MAX_CATEGORIES = 100
MAX_CHOSEN_CATEGORIES = 10_000
_AS_THEY_ARE = ("free text", "values of type")  # what `x` is, if a table has nothing else
_FEW_NUMBERS = 10  # so few numbers among words, as in 2, 3, 4 and `more`, are categories


@dataclass
class Features:
    """What was decided about a table's columns."""

    layout: Layout = field(default_factory=lambda: Layout([], "matrix"))
    left_out: dict[str, str] = field(default_factory=dict)  # by column, the reason
    retyped: dict[str, pa.ChunkedArray] = field(default_factory=dict)  # text read as numbers


def choose_features(
    columns: Mapping[str, pa.ChunkedArray],
    kinds: Mapping[str, Any],
    options: ReadOptions,
    label_copies: Sequence[str],
) -> Features:
    """`columns` has all but the label, with all splits' rows; `kinds` their `datasets` types."""
    if options.layout:
        return _as_released(columns, options.layout)
    if options.feature_columns:
        chosen = [find_column(name, columns) for name in options.feature_columns]
        features = _chosen({name: columns[name] for name in chosen}, kinds)
        features.left_out = dict.fromkeys(
            (name for name in columns if name not in chosen), "not in feature_columns"
        )
        return features
    if options.format_1:
        numbers = [name for name, column in columns.items() if is_number(column.type)]
        return _chosen({name: columns[name] for name in numbers or list(columns)[:1]}, kinds)
    return _by_the_rules(columns, kinds, options.grouping, label_copies)


def _by_the_rules(
    columns: Mapping[str, pa.ChunkedArray],
    kinds: Mapping[str, Any],
    grouping: Mapping[str, str],
    label_copies: Sequence[str],
) -> Features:
    left_out = {
        name: "an identifier"
        for name, column in columns.items()
        if is_identifier(name) and not is_file(column.type) and not is_array(column.type)
    }
    left_out |= dict.fromkeys(label_copies, "the label again")
    for name, option in grouping.items():
        if column := matching_column(name, columns):
            left_out[column] = f"the {option} column"
    candidates = {name: column for name, column in columns.items() if name not in left_out}
    if layout := _one_rich_column(candidates, kinds):
        features = Features(layout)
    else:
        rows = max(map(len, columns.values()), default=0)
        features = _matrix(candidates, min(MAX_CATEGORIES, math.isqrt(rows)))
        texts = [name for name, why in features.left_out.items() if why.startswith(_AS_THEY_ARE)]
        # With nothing beside it, text is the data itself, however often it repeats.
        is_alone = len(candidates) == 1 and not features.retyped
        if is_alone and all(is_text(column.type) for column in candidates.values()):
            is_numeric = "text among numbers" in features.left_out.values()
            features.layout = Layout(
                list(candidates), "cells", features.layout.flaw if is_numeric else None
            )
        elif not features.layout.columns and texts:
            features.layout = Layout(texts[:1], "cells", features.layout.flaw)
    reasons, used = left_out | features.left_out, set(features.layout.columns)
    features.left_out = {
        name: reasons.get(name) or f"the features are the column {features.layout.columns[0]!r}"
        for name in columns
        if name not in used
    }
    return features


def _one_rich_column(
    columns: Mapping[str, pa.ChunkedArray], kinds: Mapping[str, Any]
) -> Layout | None:
    """The first column of images, or else of arrays or other media."""
    columns = {name: column for name, column in columns.items() if not is_number(column.type)}
    for name, column in columns.items():
        if not is_file(column.type) or kind_of(kinds, name) not in ("Image", None):
            continue
        if layout := image_layout(name, column, is_declared=bool(kind_of(kinds, name))):
            return layout
    for name, column in columns.items():
        if is_file(column.type) or is_array(column.type):
            return Layout([name], "cells")
    return None


def _chosen(columns: Mapping[str, pa.ChunkedArray], kinds: Mapping[str, Any]) -> Features:
    if len(columns) == 1:
        ((name, column),) = columns.items()
        if layout := _one_rich_column(columns, kinds):
            return Features(layout)
        if not is_number(column.type) and (not is_text(column.type) or _retyped(column) is None):
            return Features(Layout([name], "cells"))
    return _all_in_matrix(columns)


def _as_released(columns: Mapping[str, pa.ChunkedArray], layout: Layout) -> Features:
    for name in layout.columns:
        if name not in columns:
            raise ValueError(f"the release was built from other data, with a column {name!r}")
    features = Features(layout)
    if layout.kind == "matrix" and not layout.flaw:
        features = _all_in_matrix({name: columns[name] for name in layout.columns})
    features.left_out = dict.fromkeys(
        (name for name in columns if name not in layout.columns), "no feature of the release"
    )
    return features


def _all_in_matrix(columns: Mapping[str, pa.ChunkedArray]) -> Features:
    features = _matrix(columns, MAX_CHOSEN_CATEGORIES, is_chosen=True)
    if features.layout.flaw:
        raise ValueError(features.layout.flaw)
    if features.left_out:
        name, reason = next(iter(features.left_out.items()))
        raise ValueError(f"column {name!r} cannot be one of several features: it holds {reason}")
    return features


def _matrix(
    columns: Mapping[str, pa.ChunkedArray], most_categories: int, is_chosen: bool = False
) -> Features:
    """Numbers and booleans as they are, and categorical text as one-hot columns."""
    features = Features()
    categories: dict[str, list[str]] = {}
    flaws: list[str] = []
    for name, column in columns.items():
        if column.null_count == len(column) and not is_chosen:
            features.left_out[name] = "empty"
        elif is_number(column.type):
            continue
        elif not is_text(column.type):
            is_date = pa.types.is_temporal(column.type)
            features.left_out[name] = "dates" if is_date else f"values of type {column.type}"
        elif (numbers := _retyped(column)) is not None:
            features.retyped[name] = numbers
        else:
            try:
                categories[name] = _categories(name, column, most_categories, is_chosen)
            except _NoCategoriesError as error:
                features.left_out[name], *flaw = error.args
                flaws += flaw
    used = [name for name in columns if name not in features.left_out]
    features.layout = Layout(used, "matrix", flaws[0] if flaws else None, categories)
    return features


class _NoCategoriesError(Exception):
    """Holds why a column is left out and, if that leaves `x` in doubt, the flaw."""


def _categories(name: str, text: pa.ChunkedArray, most: int, is_chosen: bool) -> list[str]:
    distinct = pc.unique(text)
    values = distinct.filter(pc.not_equal(distinct, ""))
    is_date = holds_dates(values)
    if is_date and not is_chosen:
        raise _NoCategoriesError("dates")
    are_few = len(values) <= min(_FEW_NUMBERS, math.isqrt(len(text)))
    row = None if are_few or is_date else stray_cell(text)
    if row is not None:
        raise _NoCategoriesError(
            "text among numbers",
            f"column {name!r} looks numeric, but {text[row].as_py()!r} in row {row} (counting "
            "from 0) is not a plain number. Fix it, or name the features with feature_columns=",
        )
    if len(distinct) == 1 and not is_chosen:
        raise _NoCategoriesError("the same text in every row")
    clashes = [] if is_chosen or len(values) > 3 * most else two_spellings(values.to_pylist())
    if len(values) - len(clashes) > most:
        raise _NoCategoriesError(
            f"free text: {len(values):,} values, where a category has at most {most:,}"
        )
    if clashes:
        raise _NoCategoriesError(
            "a value spelled in two ways",
            f"in column {name!r} {clashes[0]}. Spell each value one way, or name the features "
            "with feature_columns=",
        )
    return sorted(values.to_pylist())


def _retyped(text: pa.ChunkedArray) -> pa.ChunkedArray | None:
    distinct = pa.chunked_array([pc.unique(text)])
    for read in (as_numbers, as_booleans):
        if read(distinct) is not None:
            return read(text)
    return None
