"""Source: a dataset's splits behind one interface, whatever form it came in."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..images import is_images

if TYPE_CHECKING:
    import pyarrow as pa

_BLOCK_BYTES = 2**25


class Rows(ABC):
    """Some rows of a dataset. `y` holds their labels, as int64."""

    y: np.ndarray

    @property
    @abstractmethod
    def x(self) -> np.ndarray:
        """The features: one array, or an array of objects if the rows differ in shape."""

    @abstractmethod
    def take(self, rows: np.ndarray) -> "Rows":
        """A copy of these rows."""

    @abstractmethod
    def with_x(self, x: np.ndarray) -> "Rows":
        """The same rows with other features."""

    @abstractmethod
    def column(self, name: str) -> np.ndarray: ...

    @abstractmethod
    def columns(self) -> tuple["pa.Table", dict[str, Any]]:
        """Every column but the label, and its `datasets` features where Arrow's type is too little."""

    def blocks(self) -> Iterator[np.ndarray]:
        """`x`, a part at a time."""
        yield self.x

    def other_values(self) -> Iterator[bytes]:
        """The content of columns that are neither features nor label."""
        return iter(())

    def __len__(self) -> int:
        return len(self.y)


class ArrayRows(Rows):
    def __init__(self, x: np.ndarray, y: np.ndarray) -> None:
        self._x, self.y = x, y

    @property
    def x(self) -> np.ndarray:
        return self._x

    def take(self, rows: np.ndarray) -> "ArrayRows":
        return ArrayRows(self._x.take(rows, axis=0), self.y[rows])

    def with_x(self, x: np.ndarray) -> "ArrayRows":
        return ArrayRows(x, self.y)

    def column(self, name: str) -> np.ndarray:
        raise ValueError(
            f"there is no column {name!r}: this data is only features and labels. "
            "Give a table, or call partition(labels, 'natural', groups=...)"
        )

    def columns(self) -> tuple["pa.Table", dict[str, Any]]:
        from .columns import IMAGE, from_array, table_of

        name = "image" if is_images(self._x) else "features"
        return table_of({name: from_array(self._x)}), {name: IMAGE} if name == "image" else {}

    def blocks(self) -> Iterator[np.ndarray]:
        step = max(1, _BLOCK_BYTES // max(1, self._x[:1].nbytes))
        return (self._x[start : start + step] for start in range(0, len(self), step))


@dataclass
class Source:
    name: str
    splits: dict[str, Rows]
    classes: dict[int, str]  # the name of each value of y
    label: str = "label"
    in_catalogue: bool = False

    @cached_property
    def digest(self) -> str:
        """SHA-256 of the decoded content, in the byte form given in docs/formats.md."""
        digest = hashlib.sha256(b"noniid-data source 1\n")
        for split, rows in sorted(self.splits.items()):
            digest.update(f"{split} {len(rows)}\n".encode())
            digest.update(rows.y.astype("<i8").tobytes())
            for part in (_feature_bytes(rows), rows.other_values()):
                for chunk in part:
                    digest.update(chunk)
        return digest.hexdigest()


def value_bytes(value: Any) -> bytes:
    def spell(item: Any) -> str:
        return hashlib.sha256(item).hexdigest() if isinstance(item, bytes) else str(item)

    return json.dumps(value, default=spell, sort_keys=True).encode() + b"\n"


def _feature_bytes(rows: Rows) -> Iterator[bytes]:
    layout = None
    for block in rows.blocks():
        for run in block.tolist() if block.dtype == object else [block]:
            if not isinstance(run, np.ndarray):
                yield value_bytes(run)
                continue
            values = run.astype(run.dtype.newbyteorder("<"), copy=False)
            shape = values.shape if block.dtype == object else values.shape[1:]
            if layout != (layout := f"{values.dtype.name} {','.join(map(str, shape))}\n"):
                yield layout.encode()
            yield values.tobytes()
