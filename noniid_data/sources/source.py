"""Source: a dataset's splits behind one interface, whatever form it came in."""

import copy
import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..common.checks import known_name
from ..common.images import is_images

if TYPE_CHECKING:
    import pyarrow as pa

ADDED_COLUMNS = ("client_id", "row")
RENAMED_PREFIX = "source_"  # for a user's column that has one of those names
_BLOCK_BYTES = 2**25


@dataclass(frozen=True)
class Layout:
    """How a table's columns make `x`.

    `kind` is "matrix" for columns of numbers side by side, "cells" for one column as it is,
    "image" for one of image files, and "rgb" for image files that all decode to colour.
    """

    columns: list[str]
    kind: str
    flaw: str | None = None  # why there is no `x`

    @property
    def images(self) -> bool:
        return self.kind in ("image", "rgb")


class Rows(ABC):
    """Some rows of a dataset. `y` holds their labels, as int64."""

    y: np.ndarray

    @property
    @abstractmethod
    def x(self) -> np.ndarray:
        """The features: one array, or an array of objects if the rows differ in shape."""

    @property
    @abstractmethod
    def layout(self) -> Layout: ...

    @abstractmethod
    def take(self, rows: np.ndarray) -> "Rows":
        """A copy of these rows, which are given in ascending order."""

    @abstractmethod
    def with_x(self, x: np.ndarray) -> "Rows":
        """The same rows with other features."""

    @abstractmethod
    def column(self, name: str) -> np.ndarray: ...

    @abstractmethod
    def columns(self) -> tuple["pa.Table", dict[str, Any]]:
        """Every column but the label, and the `datasets` features of those that have one."""

    @abstractmethod
    def blocks(self) -> Iterator[np.ndarray]:
        """`x`, a part at a time."""

    def finite_x(self) -> np.ndarray:
        """`x` for the covariate scheme. A table can name the column that holds a NaN."""
        return self.x

    def item(self, row: int) -> Any:
        return self.x[row]

    def other_values(self) -> Iterator[bytes]:
        """The content of columns that are neither features nor label."""
        return iter(())

    def feature_digest(self) -> bytes:
        digest = hashlib.sha256()
        for chunk in _feature_bytes(self):
            digest.update(chunk)
        return digest.digest()

    def __len__(self) -> int:
        return len(self.y)


class ArrayRows(Rows):
    """`extra` has columns that are fetched on demand, and are no part of `x` or the digest."""

    def __init__(
        self,
        x: np.ndarray,
        y: np.ndarray,
        extra: Mapping[str, Callable[[], np.ndarray]] | None = None,
    ) -> None:
        self._x, self.y, self._extra = x, y, extra or {}

    @property
    def x(self) -> np.ndarray:
        return self._x

    @property
    def layout(self) -> Layout:
        return Layout(["image"], "image") if is_images(self._x) else Layout(["features"], "cells")

    def take(self, rows: np.ndarray) -> "ArrayRows":
        x = self._x.take(rows, axis=0) if self._x.flags.c_contiguous else self._x[rows]
        return ArrayRows(copy.deepcopy(x) if x.dtype == object else x, self.y[rows])

    def with_x(self, x: np.ndarray) -> "ArrayRows":
        return ArrayRows(x, self.y)

    def column(self, name: str) -> np.ndarray:
        if self._extra:
            return self._extra[known_name("column", name, self._extra)]()
        raise ValueError(
            f"there is no column {name!r}: this data is only features and labels. "
            "Give a table, or call partition(labels, 'natural', groups=...)"
        )

    def columns(self) -> tuple["pa.Table", dict[str, Any]]:
        import pyarrow as pa

        from .columns import IMAGE, from_array

        (name,) = self.layout.columns
        return pa.table({name: from_array(self._x)}), {name: IMAGE} if name == "image" else {}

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
    feature_names: tuple[str, ...] = ()
    client_column: str | None = None  # what `natural` goes by, if the data has its own clients
    recorded_digest: str | None = None  # what the cache holds to be the digest
    cache_folder: Path | None = None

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
        if self.recorded_digest not in (None, digest.hexdigest()):
            raise ValueError(
                f"the cached copy of {self.name} is damaged: delete {self.cache_folder}, and it "
                "will be made again"
            )
        return digest.hexdigest()

    @property
    def known_digest(self) -> str:
        """The digest, taken from the cache's record if there is one, to spare reading it all."""
        return self.recorded_digest or self.digest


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
