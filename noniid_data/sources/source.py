"""Source: a dataset's splits behind one interface, whatever form it came in."""

import copy
import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..common.images import is_images, stack
from ..partitions.strata import Strata, strata_of_target
from ..schemes.natural import USUAL_COLUMN
from .names import find_column, matching_column
from .targets import check_spellings

if TYPE_CHECKING:
    import pyarrow as pa

ADDED_COLUMNS = ("client_id", "row")
RENAMED_PREFIX = "source_"  # for a user's column that has one of those names
BLOCK_BYTES = 2**25
Extra = Mapping[str, Callable[[], np.ndarray]]


@dataclass(frozen=True)
class Layout:
    """How a table's columns make `x`.

    `kind` is "matrix" for columns side by side, "cells" for one column as it is, "image" for one
    of image files, and "rgb" for image files that all decode to colour.
    """

    columns: list[str]
    kind: str
    flaw: str | None = None  # why there is no `x`
    categories: dict[str, list[str]] = field(default_factory=dict)  # of the one-hot columns

    @property
    def images(self) -> bool:
        """Whether the features are pictures."""
        return self.kind in ("image", "rgb")

    @property
    def feature_names(self) -> list[str]:
        """The names of the columns of `x`; for any other kind than a matrix, of the one column."""
        names = []
        for name in self.columns:
            if name in self.categories:
                names += [f"{name}={value}" for value in self.categories[name]]
            else:
                names.append(name)
        return names


class Rows(ABC):
    """Some rows of a dataset. `y` holds their labels: for classes, as int64."""

    y: np.ndarray
    extra: Extra  # columns that are fetched on demand, and are no part of `x` or the digest

    @property
    @abstractmethod
    def x(self) -> np.ndarray:
        """The features: one array, or an array of objects if the rows differ in shape."""

    @property
    @abstractmethod
    def layout(self) -> Layout:
        """Which columns the features are in, and their kind."""

    @property
    def column_names(self) -> list[str]:
        """The columns that are at hand, other than the label."""
        return []

    @abstractmethod
    def take(self, rows: np.ndarray) -> "Rows":
        """A copy of these rows."""

    @abstractmethod
    def joined(self, others: Sequence[Any]) -> "Rows":
        """These rows, and then those of `others`, which are of the same kind."""

    @abstractmethod
    def with_x(self, x: np.ndarray) -> "Rows":
        """The same rows with other features."""

    def with_y(self, y: np.ndarray) -> "Rows":
        """The same rows with other labels."""
        changed = copy.copy(self)
        changed.y = y
        return changed

    def column(self, name: str) -> np.ndarray:
        """The values of one of `column_names` or `extra`."""
        return self.extra[name]()

    @abstractmethod
    def columns(self, names: Sequence[str] | None = None) -> tuple["pa.Table", dict[str, Any]]:
        """Every column but the label, or those named, and any `datasets` types of theirs."""

    @abstractmethod
    def blocks(self) -> Iterator[np.ndarray]:
        """`x`, a part at a time."""

    def item(self, row: int) -> Any:
        """One row's features."""
        return self.x[row]

    def items(self) -> Iterator[Any]:
        """Each row's features, without holding all of them if they have to be decoded."""
        return iter(self.x)

    def other_values(self) -> Iterator[bytes]:
        """The content of columns that are neither features nor label."""
        return iter(())

    def __len__(self) -> int:
        return len(self.y)


class ArrayRows(Rows):
    """8-bit arrays in the shape of images count as images, unless `may_be_images` is off."""

    def __init__(
        self, x: np.ndarray, y: np.ndarray, extra: Extra | None = None, may_be_images: bool = True
    ) -> None:
        self._x, self.y, self.extra = x, y, extra or {}
        self._are_images = may_be_images and (is_images(x) or (x.dtype == object and not len(x)))

    @property
    def x(self) -> np.ndarray:
        return self._x

    @property
    def layout(self) -> Layout:
        return Layout(["image"], "image") if self._are_images else Layout(["features"], "cells")

    def take(self, rows: np.ndarray) -> "ArrayRows":
        x = self._x.take(rows, axis=0) if self._x.flags.c_contiguous else self._x[rows]
        return ArrayRows(owned(x), owned(self.y[rows]), may_be_images=self._are_images)

    def joined(self, others: Sequence["ArrayRows"]) -> "ArrayRows":
        x, y = (join([getattr(rows, name) for rows in (self, *others)]) for name in "xy")
        return ArrayRows(x, y, may_be_images=self._are_images)

    def with_x(self, x: np.ndarray) -> "ArrayRows":
        return ArrayRows(x, self.y, may_be_images=self._are_images)

    def columns(self, names: Sequence[str] | None = None) -> tuple["pa.Table", dict[str, Any]]:
        import pyarrow as pa

        from .columns import IMAGE, from_array

        (name,) = self.layout.columns
        table = pa.table({name: from_array(self._x, self._are_images)})
        return table, {name: IMAGE} if self._are_images else {}

    def blocks(self) -> Iterator[np.ndarray]:
        step = max(1, BLOCK_BYTES // max(1, self._x[:1].nbytes))
        return (self._x[start : start + step] for start in range(0, len(self), step))


def owned(values: np.ndarray) -> np.ndarray:
    """Indexing copies an array, but not the objects in it."""
    return copy.deepcopy(values) if values.dtype == object else values


def join(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """The arrays' rows as one array, which is of objects if they differ in shape."""
    filled = [array for array in arrays if len(array)] or list(arrays[:1])
    if len({(array.shape[1:], array.dtype == object) for array in filled}) == 1:
        return np.concatenate(filled)
    return stack(row for array in filled for row in array)


@dataclass
class Source:
    """A dataset as it was read."""

    name: str
    splits: dict[str, Rows]
    classes: dict[int, str]  # the name of each value of y
    label: str | None = "label"
    in_catalogue: bool = False
    feature_names: tuple[str, ...] = ()
    client_column: str | None = None  # what `natural` goes by, if the data has its own clients
    recorded_digest: str | None = None  # what the cache holds to be the digest
    cache_folder: Path | None = None
    task: str = "classification"
    left_out: dict[str, str] = field(default_factory=dict)  # by column, why it is not in `x`
    notes: list[str] = field(default_factory=list)  # what else a user should know of the reading
    is_text: bool = False  # so perhaps typed by hand
    # The last sample of the training features, by its row numbers: several recipes can share it.
    sampled: dict[bytes, Any] = field(default_factory=dict, repr=False, compare=False)

    @property
    def layout(self) -> Layout:
        """The layout of the training rows."""
        return self.splits["train"].layout

    @cached_property
    def labels(self) -> Strata:
        """The classes, or for another task the strata of `y`."""
        y = {split: rows.y for split, rows in self.splits.items()}
        return strata_of_target(self.task, y, self.classes)

    def column(self, name: str) -> dict[str, np.ndarray]:
        """A column's values in each split that has it: a test file may be no client's."""
        train = self.splits["train"]
        names = [*train.column_names, *train.extra]
        if self.label and (names or name == self.label):
            names.append(self.label)
        if name == USUAL_COLUMN and self.client_column and not matching_column(name, names):
            name = self.client_column
        if not names:
            raise ValueError(
                f"there is no column {name!r}: this data is only features and labels. "
                "Give a table, or call partition(labels, ..., groups=...)"
            )
        if name == USUAL_COLUMN and not matching_column(name, names):
            raise ValueError(
                f"say which column names the clients, with by= or --by: {', '.join(names[:50])}"
            )
        name = find_column(RENAMED_PREFIX + name if name in ADDED_COLUMNS else name, names)
        if name == self.label:
            return {split: rows.y for split, rows in self.splits.items()}
        values = {
            split: rows.column(name)
            for split, rows in self.splits.items()
            if name in rows.extra or name not in train.extra
        }
        if self.is_text:
            distinct = {value for part in values.values() for value in set(part.tolist())}
            advice = "If they are meant to differ, pass a DataFrame"
            check_spellings(f"column {name!r}", distinct, advice)
        return values

    @cached_property
    def digest(self) -> str:
        """SHA-256 of the decoded content, in the byte form given in docs/formats.md."""
        digest = hashlib.sha256(b"noniid-data source 1\n")
        for split, rows in sorted(self.splits.items()):
            digest.update(f"{split} {len(rows)}\n".encode())
            digest.update(self._label_bytes(rows.y))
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

    def _label_bytes(self, y: np.ndarray) -> bytes:
        if self.task == "classification":
            return y.astype("<i8").tobytes()
        values = value_bytes(y.tolist()) if y.dtype == object else y.astype("<f8").tobytes()
        return f"{self.task}\n".encode() + values


def _spelled(item: Any) -> str:
    return hashlib.sha256(item).hexdigest() if isinstance(item, bytes) else str(item)


_AS_JSON = json.JSONEncoder(default=_spelled, sort_keys=True)
_AS_LINES = json.JSONEncoder(default=_spelled, separators=("\n", ""))


def value_bytes(value: Any) -> bytes:
    """One line of JSON, in which bytes appear as their SHA-256."""
    return _AS_JSON.encode(value).encode() + b"\n"


def values_bytes(values: list[Any]) -> bytes:
    """The `value_bytes` of each in turn: in one call, unless some value holds others."""
    if not values or any(issubclass(kind, list | tuple | dict) for kind in set(map(type, values))):
        return b"".join(map(value_bytes, values))
    return _AS_LINES.encode(values)[1:-1].encode() + b"\n"


def _feature_bytes(rows: Rows) -> Iterator[Any]:
    previous = None
    for block in rows.blocks():
        for run in block.tolist() if block.dtype == object else [block]:
            if not isinstance(run, np.ndarray) or run.dtype == object:
                yield value_bytes(run.tolist() if isinstance(run, np.ndarray) else run)
                continue
            values = run.astype(run.dtype.newbyteorder("<"), copy=False)
            shape = values.shape if block.dtype == object else values.shape[1:]
            form = f"{values.dtype.name} {','.join(map(str, shape))}\n"
            if form != previous:
                yield form.encode()
                previous = form
            yield np.ascontiguousarray(values).reshape(-1).view(np.uint8)
