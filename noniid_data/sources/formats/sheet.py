"""A grid of text cells as a table: where its header is, and which columns are numbers."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..cells import as_numbers, trimmed
from ..names import USUAL_LABELS, plain
from ..options import ReadOptions
from ..parts import NoRowsError, Part
from ..targets import MISSING_MARKS, is_number_text

_THREADED_ROWS = 10_000  # below this, threads cost more than they save
_LEAST_CLASS = 3


def first_data_row(top: Sequence[Sequence[str]], options: ReadOptions) -> int:
    """How many of the top rows are a title and the header. A title is emptier than the table."""
    filled = [sum(map(bool, row)) for row in top]
    start = 0
    if top and not options.has_header:
        start = next((number for number, row in enumerate(top) if len(row) > 1), 0)
    elif top:
        wanted = set(map(plain, options.label_names or USUAL_LABELS))
        widths = sorted(filled)
        usual = widths[len(widths) // 2]
        candidates = range(next(n for n, count in enumerate(filled) if count >= usual) + 1)
        naming = [n for n in candidates if wanted & set(map(plain, top[n]))]
        start = 1 + (naming[-1] if naming else next(n for n in candidates if 2 * filled[n] > usual))
    if start >= len(top):
        raise NoRowsError("it has no rows of data")
    return start


def named_part(
    name: str, top: Sequence[Sequence[str]], start: int, cells: pa.Table, options: ReadOptions
) -> Part:
    """The cells under their names. `top` has the first rows, with data from `start` on."""
    above, cells = top[:start], _without_empty_rows(cells)
    width, part = cells.num_columns, Part(name, is_text=True)
    header = list(above[-1]) if options.has_header else [f"column_{k}" for k in range(width)]
    titles = len(above) - options.has_header
    if titles:
        part.notes.append(f"{name} has a title above its table: {' '.join(above[0]).strip()[:60]}")
    if any(header[width:]):
        raise ValueError(f"its header names {len(header)} columns, and its rows have {width} cells")
    header = (header + [""] * width)[:width]
    if isinstance(options.label, int) and -width <= options.label < width:
        header[options.label] = header[options.label] if options.has_header else "label"
        part.label = header[options.label]
    _check_top(header, [row for row in top[start:] if len(row) == width], options)

    columns: dict[str, pa.ChunkedArray] = {}
    for number, (title, column) in enumerate(zip(header, cells.columns, strict=True)):
        if title in columns and not trimmed(column).equals(trimmed(columns[title])):
            raise ValueError(f"two columns are named {title!r}, and they differ")
        if title in columns:
            part.left_out[f"{title} (column {number + 1})"] = "a copy of the first of that name"
        elif title:
            columns[title] = column
        elif trimmed(column).null_count == len(column):
            continue
        elif number == 0:
            part.left_out["(column 1)"] = "an index without a name"
        else:
            row = pc.index(trimmed(column).is_valid(), True).as_py()
            raise ValueError(
                f"row {row} (counting from 0) has {column[row].as_py()!r} in column "
                f"{number + 1}, which has no name in the header"
            )
    part.table = pa.table(columns)
    _check_header_once(part.table)
    if options.header is None and part.label in columns:
        _check_first_label(top[start], trimmed(columns[part.label]))
    return part


def label_position(header: Sequence[str], options: ReadOptions) -> int | None:
    """The column that looks to be the label's, for the checks on a file's shape."""
    if isinstance(options.label, int):
        return options.label % len(header) if -len(header) <= options.label < len(header) else None
    wanted = set(map(plain, options.label_names or USUAL_LABELS))
    return next((k for k, title in enumerate(header) if plain(title) in wanted), None)


def _without_empty_rows(cells: pa.Table) -> pa.Table:
    is_empty = np.ones(len(cells), bool)
    for column in cells.itercolumns():
        is_empty &= trimmed(column).is_null().to_numpy()
        if not is_empty.any():
            return cells
    return cells.filter(~is_empty)


def _check_top(header: Sequence[str], rows: Sequence[Sequence[str]], options: ReadOptions) -> None:
    """Refuse data in the header's place, and a header or units in the data's."""
    label = label_position(header, options)
    labels = [] if label is None else [row[label] for row in rows]
    is_numbered = list(header) == [str(number) for number in range(len(header))]
    if options.header is None and options.has_header and not is_numbered:
        numbers = sum(map(is_number_text, header))
        if label is None:
            is_data = 2 * numbers > len(header)
        else:
            is_data = numbers == len(header) or (numbers > 0 and header[label] in labels)
        if is_data:
            raise ValueError(
                "its first row looks like data, and not a header. Give the label's position, as "
                "in label=0 or label=-1, or say header=False or header=True"
            )
    if len(labels) < 3 or labels.count(labels[0]) > 1:
        return
    is_odd = labels[0] == "-" or plain(labels[0]) in USUAL_LABELS
    for first, *rest in zip(*rows, strict=True):
        below = [cell for cell in rest if cell.lower() not in MISSING_MARKS]
        is_word = first.lower() not in MISSING_MARKS and not is_number_text(first)
        is_odd = is_odd or (is_word and bool(below) and all(map(is_number_text, below)))
    if is_odd:
        advice = "remove it" if options.has_header else "say header=True (--header)"
        raise ValueError(
            f"the row {', '.join(rows[0][:8])} looks like a header or units, and not data: {advice}"
        )


def _check_first_label(row: Sequence[str], labels: pa.ChunkedArray) -> None:
    """Above columns of words, a header shows only in being a class of its own."""
    counts = pc.value_counts(labels).field("counts").to_numpy()  # in order of appearance
    is_alone = counts[0] == 1 and len(counts) > 1 and counts[1:].min() >= _LEAST_CLASS
    if is_alone and not any(map(is_number_text, row)):
        raise ValueError(
            f"only the first row has the label {labels[0].as_py()!r}, so it may be a header: say "
            "header=True (--header) or header=False (--no-header)"
        )


def _check_header_once(table: pa.Table) -> None:
    repeats = np.ones(len(table), bool)
    for title, column in zip(table.schema.names, table.itercolumns(), strict=True):
        cells = pc.utf8_trim(column, ' \t"\ufeff')  # a file that was appended brings its BOM
        repeats &= pc.equal(cells, title).fill_null(False).to_numpy()
        if not repeats.any():
            return
    raise ValueError(f"row {repeats.argmax()} (counting from 0) repeats the header: remove it")


def _merges_codes(text: pa.ChunkedArray, numbers: pa.ChunkedArray) -> bool:
    """As numbers the classes 250.1 and 250.10 would be one. 1 and 1.0 are meant to be."""
    distinct = numbers.unique().drop_null().to_numpy()
    return len(distinct) < len(text.unique().drop_null()) and bool((distinct % 1).any())


def finish(parts: Sequence[Part], options: ReadOptions) -> None:
    """Read the numbers. A column has one type in all the parts, so they are read together."""
    texts: dict[str, list[pa.Array]] = {}
    for part in parts:
        for name, column in zip(part.table.column_names, part.table.columns, strict=True):
            texts.setdefault(name, []).extend(column.chunks)
    labels = {plain(part.label) for part in parts if part.label}
    labels = labels or set(map(plain, options.label_names or USUAL_LABELS))

    def typed(name: str) -> pa.ChunkedArray:
        text = pa.chunked_array(texts[name], pa.string())
        numbers = as_numbers(text)
        if numbers is None:
            return trimmed(text)
        if plain(name) not in labels:
            return numbers
        # Whether NA is a class or a gap is for the reading of the labels to say.
        has_marks = numbers.null_count > trimmed(text).null_count
        are_codes = options.task == "classification" and _merges_codes(trimmed(text), numbers)
        return trimmed(text) if has_marks or are_codes else numbers

    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
        is_long = sum(map(len, parts)) > _THREADED_ROWS
        whole = dict(
            zip(texts, pool.map(typed, texts) if is_long else map(typed, texts), strict=True)
        )
    done = dict.fromkeys(texts, 0)
    for part in parts:
        rows, names = len(part), part.table.column_names
        part.table = pa.table([whole[name].slice(done[name], rows) for name in names], names)
        done |= {name: done[name] + rows for name in names}
