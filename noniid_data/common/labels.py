"""Turning class labels of any type into numbers, the same way for every input form."""

import numbers
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

MAX_ROWS = 100_000_000
MAX_CLASSES = 100_000
_INTEGER_TEXT = re.compile(r"(0|-?[1-9]\d{0,17})(\.0+)?")


def as_numpy(values: Any) -> np.ndarray:
    """A list, array or tensor as an array."""
    if hasattr(values, "detach"):  # a torch tensor, perhaps on a GPU
        values = values.detach().cpu()
    if isinstance(values, np.ndarray) and hasattr(values, "filled"):  # spares importing np.ma
        return _unmasked(values)
    return np.asarray(values)


def _unmasked(values: Any) -> np.ndarray:
    """What lies under a mask is no data: it becomes a gap."""
    if not values.mask.any():
        return np.asarray(values)
    gap: Any = np.nan if values.dtype.kind in "biuf" else None
    return np.where(values.mask, gap, values.data)


def as_column(values: Any, what: str) -> np.ndarray:
    """One int64 or text value per row. Errors name the first row at fault."""
    several = f"{what} must hold one value per row; multi-label and one-hot data are not supported"
    try:
        column = as_numpy(values)
    except ValueError:
        raise ValueError(several) from None
    if column.dtype.kind == "U" and not isinstance(values, np.ndarray):
        column = np.asarray(values, dtype=object)  # NumPy would turn a NaN into the text "nan"
    if column.ndim == 2 and column.shape[1] == 1:
        column = column[:, 0]
    if column.ndim != 1:
        raise ValueError(f"{several} (the shape is {column.shape})")
    if len(column) > MAX_ROWS:
        raise ValueError(f"{what} has {len(column):,} rows; the limit is {MAX_ROWS:,}")
    if column.dtype.kind == "O":
        column = _unbox(column, what, several)
    if column.dtype.kind == "f":
        _refuse(np.isnan(column), f"{what}: the value is missing")
        fractional = (column != np.rint(column)) | (np.abs(column) > 2.0**53)
        _refuse(fractional, f"{what} must be classes, not continuous values: found one", column)
    if column.dtype.kind in "biuf":
        return column.astype(np.int64, copy=False)
    column = column.astype(str, copy=False)
    _refuse(column == "", f"{what}: the value is missing")
    return column


def _unbox(column: np.ndarray, what: str, several: str) -> np.ndarray:
    values = column.tolist()
    for row, value in enumerate(values):
        if isinstance(value, str | bytes):
            continue
        if isinstance(value, list | tuple | set | dict | np.ndarray):
            raise ValueError(f"{several} (row {row} holds {value!r})")
        is_nan = isinstance(value, numbers.Real) and value != value
        if value is None or is_nan or str(value) in ("<NA>", "NaT"):
            raise ValueError(f"{what}: the value is missing in row {row} (counting from 0)")
    return np.array(values)


def _refuse(faulty: np.ndarray, message: str, shown: np.ndarray | None = None) -> None:
    if faulty.any():
        row = int(faulty.argmax())
        value = "" if shown is None else f": {shown[row]}"
        raise ValueError(f"{message} in row {row} (counting from 0){value}")


def encode(
    splits: Mapping[str, Any], what: str = "labels", limit: int = MAX_CLASSES
) -> tuple[list[Any], dict[str, np.ndarray]]:
    """The sorted distinct values of all splits, and each row's position among them.

    Text that spells whole numbers counts as those numbers, so that folders named 2 and 10
    sort as the integers do.
    """
    columns = {name: as_column(values, f"{name} {what}") for name, values in splits.items()}
    joined = np.concatenate([c for c in columns.values() if len(c)] or [np.zeros(0, np.int64)])
    distinct, codes = _unique(joined)
    if len(distinct) > limit:
        raise ValueError(f"the {what} take {len(distinct):,} values; the limit is {limit:,}")
    if distinct.dtype.kind == "U" and all(map(_INTEGER_TEXT.fullmatch, distinct.tolist())):
        distinct, renumbered = _unique(np.array([int(text.split(".")[0]) for text in distinct]))
        codes = renumbered[codes]
    ends = np.cumsum([len(column) for column in columns.values()])
    return distinct.tolist(), dict(zip(columns, np.split(codes, ends[:-1]), strict=False))


def class_values(
    splits: Mapping[str, Any], names: Sequence[str] = ()
) -> tuple[dict[int, str], dict[str, np.ndarray]]:
    """Each value of `y` with its name, and each split's `y`.

    Whole numbers stay as they are, and text becomes its position in sorted order. With `names`,
    labels are positions in it, and -1 marks a missing one, as in `datasets`.
    """
    distinct, codes = encode(splits)
    if distinct and isinstance(distinct[0], str):
        return dict(enumerate(distinct)), {k: c.astype(np.int64) for k, c in codes.items()}
    y = {split: np.array(distinct, np.int64)[values] for split, values in codes.items()}
    for split, values in y.items() if names else ():
        _refuse(values < 0, f"{split} labels: the value is missing")
    if max(distinct, default=0) < len(names) == len(set(names)):
        return dict(enumerate(map(str, names))), y
    return {value: str(value) for value in distinct}, y


def _unique(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if values.dtype.kind == "i" and len(values) and 0 <= values.min() <= values.max() < 2**22:
        present = np.bincount(values) > 0  # counting is linear, sorting is not
        return np.flatnonzero(present), (np.cumsum(present, dtype=np.int32) - 1)[values]
    distinct, codes = np.unique(values, return_inverse=True)
    return distinct, codes.astype(np.int32)
