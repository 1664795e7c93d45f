"""Features between NumPy arrays and Arrow columns."""

from pathlib import Path, PurePath
from typing import Any

import numpy as np
import pyarrow as pa

from ..common.images import encode_pngs, is_images, objects, stack

IMAGE = {"_type": "Image"}
FILE = pa.struct([("bytes", pa.binary()), ("path", pa.string())])  # how `datasets` holds media


def is_file(kind: pa.DataType) -> bool:
    return pa.types.is_struct(kind) and {field.name for field in kind} == {"bytes", "path"}


def is_number(kind: pa.DataType) -> bool:
    tests = pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_decimal
    return any(test(kind) for test in tests)


def is_array(kind: pa.DataType) -> bool:
    """Whether cells are lists of numbers, nested to any depth."""
    kind = getattr(kind, "storage_type", kind)
    tests = pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list
    return any(test(kind) for test in tests) and (
        is_number(kind.value_type) or is_array(kind.value_type)
    )


def from_array(x: np.ndarray) -> pa.Array | pa.ChunkedArray:
    if is_images(x):
        step = max(1, 2**27 // max(1, x[0].nbytes if len(x) else 1))  # a chunk holds under 2 GB
        parts = (encode_pngs(x[start : start + step]) for start in range(0, len(x), step))
        return pa.chunked_array([files(contents, None) for contents in parts], FILE)
    if x.dtype == object:
        return pa.array([row.tolist() if getattr(row, "ndim", 0) > 1 else row for row in x])
    column = pa.array(x.reshape(-1))
    for size in reversed(x.shape[1:]):
        column = pa.FixedSizeListArray.from_arrays(column, size)
    return column


def to_array(column: pa.ChunkedArray) -> np.ndarray:
    """One array if the cells are numbers or equal-shaped lists of them, else one of objects."""
    if is_number(column.type):
        values = column.cast(pa.float64()) if pa.types.is_decimal(column.type) else column
        return np.array(values.to_numpy())
    if not is_array(column.type):
        return objects(column.to_pylist())
    values, shape = column.combine_chunks(), [len(column)]
    while is_array(values.type):
        values = getattr(values, "storage", values)
        lengths = values.value_lengths().fill_null(0).to_numpy()
        if len(lengths) and lengths.min() != lengths.max():
            return _ragged(column)
        shape.append(int(lengths.max(initial=0)))
        values = values.flatten()
    return to_array(pa.chunked_array([values])).reshape(shape)


def _ragged(column: pa.ChunkedArray) -> np.ndarray:
    if len(column) == 1:
        return objects(column.to_pylist())
    return stack(np.asarray(to_array(column.slice(row, 1))[0]) for row in range(len(column)))


def files(contents: list[Any] | None, paths: list[Any] | None) -> pa.StructArray:
    count = len(contents or paths or ())
    children = [
        pa.nulls(count, field.type) if values is None else pa.array(values, field.type)
        for values, field in zip((contents, paths), FILE, strict=True)
    ]
    return pa.StructArray.from_arrays(children, fields=list(FILE))


def embedded(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Media with its bytes in place, and without the folders that it came from."""

    def embed(cell: dict[str, Any] | None) -> dict[str, Any] | None:
        if not cell or not cell["path"]:
            return cell
        content = Path(cell["path"]).read_bytes() if cell["bytes"] is None else cell["bytes"]
        return {"bytes": content, "path": PurePath(cell["path"]).name}

    if column.type == FILE and column.flatten()[1].null_count == len(column):
        return column
    parts = (column.slice(start, 100).to_pylist() for start in range(0, len(column), 100))
    return pa.chunked_array([pa.array(list(map(embed, part)), FILE) for part in parts], FILE)


def take(table: pa.Table, rows: np.ndarray) -> pa.Table:
    """Ascending `rows`, batch by batch: `Table.take` would first join all batches into one."""
    batches = table.to_batches()
    ends = np.cumsum([0, *map(len, batches)])
    cuts = np.searchsorted(rows, ends)
    taken = [
        batches[k].take(rows[cuts[k] : cuts[k + 1]] - ends[k])
        for k in np.flatnonzero(np.diff(cuts))
    ]
    return pa.Table.from_batches(taken, table.schema)
