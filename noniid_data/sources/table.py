"""Rows that are held as an Arrow table, and decoded only when their features are asked for."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from ..common.checks import known_name
from ..common.images import decode, stack
from .columns import embedded, from_array, is_file, take, to_array
from .source import ADDED_COLUMNS, RENAMED_PREFIX, Layout, Rows, value_bytes

_BLOCK_ROWS = 256


@dataclass
class TableRows(Rows):
    table: pa.Table  # without the label
    y: np.ndarray
    hf_features: dict[str, Any]
    _layout: Layout
    _x: np.ndarray | None = None
    _is_shifted: bool = False  # `_x` then outdates the table's feature columns

    @property
    def layout(self) -> Layout:
        return self._layout

    @property
    def x(self) -> np.ndarray:
        if self._layout.flaw:
            raise ValueError(self._layout.flaw)
        if self._x is None:
            self._x = self._decode(self.table)
        return self._x

    def finite_x(self) -> np.ndarray:
        x, names = self.x, self._layout.columns
        if x.dtype.kind == "f" and x.ndim == 2 and len(names) == x.shape[1]:
            for row, column in np.argwhere(~np.isfinite(x))[:1]:
                raise ValueError(
                    f"covariate needs finite features: column {names[column]!r} is missing, NaN or "
                    f"infinite in row {row} (counting from 0)"
                )
        return x

    def item(self, row: int) -> Any:
        one_at_a_time = self._layout.images and self._x is None
        return self._decode(self.table.slice(row, 1))[0] if one_at_a_time else self.x[row]

    def take(self, rows: np.ndarray) -> "TableRows":
        x = None if self._x is None else self._x[rows]
        if x is None and not len(rows):  # no rows still have a shape
            x = self._decode(self.table.slice(0, 1))[:0]
        elif x is not None and x.dtype == object and not self._is_shifted:
            x = None  # indexing would share the objects
        return replace(self, table=take(self.table, rows), y=self.y[rows], _x=x)

    def with_x(self, x: np.ndarray) -> "TableRows":
        return replace(self, _x=x, _is_shifted=True)

    def column(self, name: str) -> np.ndarray:
        name = RENAMED_PREFIX + name if name in ADDED_COLUMNS else name
        column = self.table[known_name("column", name, self.table.column_names)]
        return np.asarray(column.to_numpy())

    def columns(self) -> tuple[pa.Table, dict[str, Any]]:
        columns = dict(zip(self.table.column_names, self.table.columns, strict=True))
        features = dict(self.hf_features)
        if self._is_shifted:
            parts = self.x.T if self._is_matrix else [self.x]
            for name, values in zip(self._layout.columns, parts, strict=True):
                columns[name] = pa.chunked_array(from_array(values))
                if not is_file(columns[name].type):
                    features.pop(name, None)
        whole = {k: embedded(v) if is_file(v.type) else v for k, v in columns.items()}
        return pa.table(whole) if whole else self.table, features

    def blocks(self) -> Iterator[np.ndarray]:
        if self._x is not None or self._is_matrix:
            yield self._decode(self.table) if self._x is None else self._x
        elif not is_file(self.table[self._layout.columns[0]].type) or self._layout.images:
            yield from map(self._decode, self._slices(self.table))
        else:  # other media count by content, wherever their files lie
            for part in self._slices(self.table.select(self._layout.columns)):
                yield to_array(_comparable(part.column(0)))

    def other_values(self) -> Iterator[bytes]:
        for name in self.table.column_names:
            if name not in self._layout.columns:
                yield value_bytes(name)
                for part in self._slices(self.table.select([name])):
                    yield b"".join(map(value_bytes, _comparable(part.column(0)).to_pylist()))

    @property
    def _is_matrix(self) -> bool:
        return self._layout.kind == "matrix"

    def _decode(self, table: pa.Table) -> np.ndarray:
        columns = [table[name] for name in self._layout.columns]
        if self._is_matrix:
            narrow = columns and all(column.type == pa.float32() for column in columns)
            matrix = np.empty((len(columns), len(table)), np.float32 if narrow else np.float64)
            for values, column in zip(matrix, columns, strict=True):
                values[:] = to_array(column)
            return np.ascontiguousarray(matrix.T)
        if not self._layout.images:
            return to_array(columns[0])
        contents, paths = (
            columns[0].flatten()[columns[0].type.get_field_index(name)]
            for name in ("bytes", "path")
        )
        cells = zip(contents.to_pylist(), paths.to_pylist(), strict=True)
        return stack(decode(content, path, self._layout.kind == "rgb") for content, path in cells)

    @staticmethod
    def _slices(table: pa.Table) -> Iterator[pa.Table]:
        return (table.slice(start, _BLOCK_ROWS) for start in range(0, len(table), _BLOCK_ROWS))


def _comparable(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return embedded(column).flatten()[0] if is_file(column.type) else column
