"""Features between NumPy arrays and Arrow columns."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import pyarrow as pa

from ..common.images import encode_pngs, is_images, objects, stack

IMAGE = {"_type": "Image"}
FILE = pa.struct([("bytes", pa.binary()), ("path", pa.string())])  # how `datasets` holds media
_FILES_AT_ONCE = 64


def hf_features(schema: pa.Schema) -> dict[str, Any]:
    """The column types that `datasets` keeps in a table's metadata."""
    stored = json.loads((schema.metadata or {}).get(b"huggingface", b"{}"))
    features = stored.get("info", {}).get("features") or {}
    names = set(schema.names)
    return {name: kind for name, kind in features.items() if name in names}


def with_hf_features(table: pa.Table, features: Mapping[str, Any]) -> pa.Table:
    """The table with these `datasets` types as its only metadata."""
    described = json.dumps({"info": {"features": features}})
    return table.replace_schema_metadata({"huggingface": described})


def kind_of(features: Mapping[str, Any], column: str) -> str | None:
    """The name of a column's `datasets` type, such as `Image`."""
    return features[column].get("_type") if isinstance(features.get(column), dict) else None


def is_file(kind: pa.DataType) -> bool:
    """Whether cells are files, as `datasets` holds images and sounds."""
    return pa.types.is_struct(kind) and {field.name for field in kind} == {"bytes", "path"}


def is_number(kind: pa.DataType) -> bool:
    """Whether cells are numbers or booleans."""
    tests = pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_decimal
    return any(test(kind) for test in tests)


def is_list(kind: pa.DataType) -> bool:
    """Whether cells are lists of any kind."""
    tests = pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list
    return any(test(kind) for test in tests)


def is_array(kind: pa.DataType) -> bool:
    """Whether cells are lists of numbers, nested to any depth."""
    kind = getattr(kind, "storage_type", kind)
    return is_list(kind) and (is_number(kind.value_type) or is_array(kind.value_type))


def from_array(x: np.ndarray, as_images: bool = False) -> pa.Array | pa.ChunkedArray:
    """A column with a cell for each row of `x`: a PNG file if they are 8-bit images."""
    if as_images and is_images(x):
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
        has_gaps = column.null_count > 0  # which only floats can hold
        if has_gaps or pa.types.is_decimal(column.type):
            column = (
                column if pa.types.is_floating(column.type) else column.cast(pa.float64(), False)
            )
        return np.array(column.to_numpy())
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
    """A column of files, from their bytes or their paths."""
    count = len(contents or paths or ())
    children = [
        pa.nulls(count, field.type) if values is None else pa.array(values, field.type)
        for values, field in zip((contents, paths), FILE, strict=True)
    ]
    return pa.StructArray.from_arrays(children, fields=list(FILE))


def file_cells(column: pa.ChunkedArray) -> Iterator[tuple[bytes | None, str | None]]:
    """Each file's bytes and path, of which one may be None."""
    for start in range(0, len(column), _FILES_AT_ONCE):
        children = column.slice(start, _FILES_AT_ONCE).flatten()
        contents, paths = (children[column.type.get_field_index(field.name)] for field in FILE)
        yield from zip(contents.to_pylist(), paths.to_pylist(), strict=True)


def embedded(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Media with its bytes in place, and without the folders that it came from."""

    def embed(cell: dict[str, Any] | None) -> dict[str, Any] | None:
        if not cell or not cell["path"]:
            return cell
        content = Path(cell["path"]).read_bytes() if cell["bytes"] is None else cell["bytes"]
        return {"bytes": content, "path": PurePath(cell["path"]).name}

    if column.type == FILE and column.flatten()[1].null_count == len(column):
        return column
    parts = (
        column.slice(start, _FILES_AT_ONCE).to_pylist()
        for start in range(0, len(column), _FILES_AT_ONCE)
    )
    return pa.chunked_array([pa.array(list(map(embed, part)), FILE) for part in parts], FILE)


def take(table: pa.Table, rows: np.ndarray) -> pa.Table:
    """Batch by batch, if `rows` ascend: `Table.take` would first join all batches into one."""
    if not table.num_columns:
        return table
    if (rows[1:] < rows[:-1]).any():
        return table.take(rows)
    batches = table.to_batches()
    if len(batches) == 1:
        return table.take(rows)
    ends = np.cumsum([0, *map(len, batches)])
    cuts = np.searchsorted(rows, ends)
    taken = [
        batches[k].take(rows[cuts[k] : cuts[k + 1]] - ends[k])
        for k in np.flatnonzero(np.diff(cuts))
    ]
    return pa.Table.from_batches(taken, table.schema)
