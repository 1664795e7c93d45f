"""Rows that are held as an Arrow table, and decoded only when their features are asked for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..common.images import decode_each, stack
from .columns import embedded, file_cells, from_array, is_file, take, to_array
from .source import BLOCK_BYTES, Extra, Layout, Rows, join, owned, value_bytes, values_bytes

_BLOCK_ROWS = 256
_MANY_COLUMNS = 500  # each costs a call, so past this `x` is made once, and not for each client


@dataclass
class TableRows(Rows):
    """Rows of a table, whose `layout` says which columns make `x`."""

    table: pa.Table  # without the label
    y: np.ndarray
    hf_features: dict[str, Any]
    _layout: Layout
    extra: Extra = field(default_factory=dict)
    is_released: bool = False  # then images decode as they did for the release, whatever is lost
    _x: np.ndarray | None = None
    _is_shifted: bool = False  # `_x` then outdates the table's feature columns

    @property
    def layout(self) -> Layout:
        return self._layout

    @property
    def column_names(self) -> list[str]:
        return list(self.table.column_names)

    @property
    def x(self) -> np.ndarray:
        if self._layout.flaw:
            raise ValueError(self._layout.flaw)
        if not self._layout.columns:
            return np.zeros((len(self), 0))
        if self._x is None:
            self._x = self._decode(self.table)
        return self._x

    def item(self, row: int) -> Any:
        one_at_a_time = self._layout.images and self._x is None and not self._layout.flaw
        return self._decode(self.table.slice(row, 1))[0] if one_at_a_time else self.x[row]

    def take(self, rows: np.ndarray) -> "TableRows":
        if self._x is None and len(self._layout.columns) > _MANY_COLUMNS:
            self._x = self._decode(self.table)
        x = None if self._x is None else owned(self._x[rows])
        if x is None and not len(rows):  # no rows still have a shape
            x = self._decode(self.table.slice(0, 1))[:0]
        return replace(self, table=take(self.table, rows), y=owned(self.y[rows]), extra={}, _x=x)

    def items(self) -> Iterator[Any]:
        is_encoded = self._holds_image_files and self._x is None and not self._layout.flaw
        return self._images(self.table) if is_encoded else super().items()

    def joined(self, others: Sequence["TableRows"]) -> "TableRows":
        parts = [self, *others]
        is_shifted = any(part._is_shifted for part in parts)
        return replace(
            self,
            table=pa.concat_tables([part.table for part in parts], promote_options="permissive"),
            y=join([part.y for part in parts]),
            _x=join([part.x for part in parts]) if is_shifted else None,
            _is_shifted=is_shifted,
        )

    def with_x(self, x: np.ndarray) -> "TableRows":
        return replace(self, _x=x, _is_shifted=True)

    def column(self, name: str) -> np.ndarray:
        return self.extra[name]() if name in self.extra else to_array(self.table[name])

    def columns(self, names: Sequence[str] | None = None) -> tuple[pa.Table, dict[str, Any]]:
        table = self.table if names is None else self.table.select(names)
        columns = dict(zip(table.column_names, table.columns, strict=True))
        features = {name: kind for name, kind in self.hf_features.items() if name in columns}
        if self._is_shifted:
            for name in self._layout.categories:  # noise leaves no category, only its columns
                del columns[name]
            parts = self.x.T if self._is_matrix else [self.x]
            for name, values in zip(self._layout.feature_names, parts, strict=True):
                columns[name] = pa.chunked_array(from_array(values, self._layout.images))
            features = {
                name: kind
                for name, kind in features.items()
                if name not in self._layout.columns
                or (name in columns and is_file(columns[name].type))
            }
        whole = {k: embedded(v) if is_file(v.type) else v for k, v in columns.items()}
        return pa.table(whole) if whole else table, features

    def blocks(self) -> Iterator[np.ndarray]:
        if self._x is not None:
            yield self._x
        elif self._is_matrix:
            step = max(1, BLOCK_BYTES // (8 * len(self._layout.feature_names) or 1))
            for start in range(0, len(self) or 1, step):  # no rows still have a shape
                yield self._decode(self.table.slice(start, step))
        elif self._holds_image_files:
            yield from (image[None] for image in self._images(self.table))
        else:  # other media count by content, wherever their files lie
            for part in _slices(self.table.select(self._layout.columns)):
                yield to_array(_comparable(part.column(0)))

    def other_values(self) -> Iterator[bytes]:
        features = set(self._layout.columns)
        for name in self.table.column_names:
            if name not in features:
                yield value_bytes(name)
                for part in _slices(self.table.select([name])):
                    yield values_bytes(_comparable(part.column(0)).to_pylist())

    @property
    def _is_matrix(self) -> bool:
        return self._layout.kind == "matrix"

    @property
    def _holds_image_files(self) -> bool:
        """Noise makes floats of 16-bit images, and those are held as lists."""
        return self._layout.images and is_file(self.table[self._layout.columns[0]].type)

    def _decode(self, table: pa.Table) -> np.ndarray:
        if self._is_matrix:
            return _matrix(table, self._layout)
        if self._holds_image_files:
            return stack(self._images(table))
        return to_array(table[self._layout.columns[0]])

    def _images(self, table: pa.Table) -> Iterator[np.ndarray]:
        cells = file_cells(table[self._layout.columns[0]])
        return decode_each(cells, self._layout.kind == "rgb", not self.is_released)


def _matrix(table: pa.Table, layout: Layout) -> np.ndarray:
    """A missing number is NaN, and a missing category has 0 in all its columns."""
    columns = [table[name] for name in layout.columns]
    is_narrow = columns and all(column.type == pa.float32() for column in columns)
    matrix = np.empty((len(layout.feature_names), len(table)), np.float32 if is_narrow else float)
    start = 0
    for name, column in zip(layout.columns, columns, strict=True):
        if name in layout.categories:
            values = pa.array(layout.categories[name], column.type)
            codes = to_array(pc.index_in(column, values).fill_null(-1))
            block = codes == np.arange(len(values))[:, None]
        else:
            block = to_array(column)[None]
        matrix[start : start + len(block)] = block
        start += len(block)
    return np.ascontiguousarray(matrix.T)


def _slices(table: pa.Table) -> Iterator[pa.Table]:
    return (table.slice(start, _BLOCK_ROWS) for start in range(0, len(table), _BLOCK_ROWS))


def _comparable(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return embedded(column).flatten()[0] if is_file(column.type) else column
