"""From labels as they were given to `y`: which task they are, and whether they are plausible."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..common.images import objects
from ..common.labels import MAX_CLASSES, as_numpy, class_values

MISSING_MARKS = ("", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-")
_AS_STATED = "If they are right as they are, say task='classification' (--task classification)"


@dataclass(frozen=True)
class Target:
    """The labels of every split, and what they mean."""

    task: str
    classes: dict[int, str]  # for multi-label data, the labels' names
    y: dict[str, np.ndarray]


def no_target(sizes: Mapping[str, int]) -> Target:
    """Unlabelled rows have a `y` without columns."""
    return Target("unlabelled", {}, {k: np.zeros((n, 0), np.int64) for k, n in sizes.items()})


def read_target(
    labels: Mapping[str, Any], task: str | None, names: Sequence[str] = (), is_joined: bool = False
) -> Target:
    """`names` are those of a `ClassLabel`. With them or with `task`, labels are taken as stated.

    Data that `is_joined` to a release is judged by the release's digest instead.
    """
    arrays = {split: _as_array(values) for split, values in labels.items()}
    if any(map(_holds_several, arrays.values())):
        return _several_labels(arrays, task, names)
    if task == "multilabel":
        raise ValueError(
            "task='multilabel' needs a list of labels in each row, or several columns of 0 and 1, "
            "as in label=['cough', 'fever']"
        )
    arrays = {k: _unboxed(v[:, 0] if v.shape[1:] == (1,) else v) for k, v in arrays.items()}
    has_fractions = any(map(_has_fractions, arrays.values()))
    if task == "regression" or (task is None and has_fractions):
        return Target("regression", {}, {k: _measurements(v, k) for k, v in arrays.items()})
    if has_fractions:
        return _fractions_as_classes({k: _measurements(v, k) for k, v in arrays.items()})
    if task is None and not names:
        _check_repeats(arrays["train"])
    classes, y = class_values(arrays, names)
    if not names and not is_joined:
        _check_gaps(classes, y)
    if task is None and not names:
        _check_shared(classes, y)
        check_spellings("the labels", classes.values(), _AS_STATED)
    return Target("classification", classes, y)


def _as_array(values: Any) -> np.ndarray:
    if isinstance(values, list | tuple) and any(map(_is_list, values)):
        try:
            return np.array(values)
        except ValueError:  # of different lengths
            return objects(values)
    array = as_numpy(values)
    if array.ndim == 0:
        raise ValueError(f"labels must hold one entry per row, not be a {type(values).__name__}")
    # From a list, NumPy would turn a NaN among text into the text "nan".
    return np.asarray(values, object) if array.dtype.kind == "U" and values is not array else array


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | set) or getattr(value, "ndim", 0) > 0


def _holds_several(array: np.ndarray) -> bool:
    if array.ndim > 1:
        return array.shape[1:] != (1,)
    return array.dtype == object and len(array) > 0 and _is_list(array[0])


def _unboxed(array: np.ndarray) -> np.ndarray:
    if array.dtype == object and all(isinstance(value, float) for value in array):
        return array.astype(np.float64)
    return array


def _has_fractions(array: np.ndarray) -> bool:
    return array.dtype.kind == "f" and bool((np.isfinite(array) & (array != np.rint(array))).any())


def _measurements(array: np.ndarray, split: str) -> np.ndarray:
    if array.dtype.kind not in "biuf":
        raise ValueError(f"for regression the {split} labels must all be numbers, and some are not")
    missing = np.flatnonzero(~np.isfinite(array))
    if len(missing):
        raise ValueError(
            f"{split} labels: the value is missing in row {missing[0]} (counting from 0)"
        )
    return array.copy()


def _fractions_as_classes(arrays: Mapping[str, np.ndarray]) -> Target:
    distinct = np.unique(np.concatenate(list(arrays.values())))
    if len(distinct) > MAX_CLASSES:
        raise ValueError(f"the labels take {len(distinct):,} values; the limit is {MAX_CLASSES:,}")
    y = {k: np.searchsorted(distinct, values).astype(np.int64) for k, values in arrays.items()}
    return Target("classification", dict(enumerate(map(str, distinct))), y)


def _several_labels(
    arrays: Mapping[str, np.ndarray], task: str | None, names: Sequence[str]
) -> Target:
    """A matrix of 0 and 1 with a column for each label, or else a list of labels in each row."""
    train = arrays["train"]
    is_matrix = not names and all(
        array.ndim == 2 and array.shape[1:] == train.shape[1:] and np.isin(array, (0, 1)).all()
        for array in arrays.values()
    )
    is_one_hot = is_matrix and all((array.sum(axis=1) == 1).all() for array in arrays.values())
    if is_one_hot and task == "classification":
        return read_target({k: array.argmax(axis=1) for k, array in arrays.items()}, task)
    if is_one_hot and task is None:
        raise ValueError(
            "the labels are one-hot, which could be classes or multi-label data: say "
            "task='classification' or task='multilabel'"
        )
    if task not in (None, "multilabel"):
        raise ValueError(f"{task} needs one value per row, and these labels look multi-label")
    if is_matrix:
        y = {k: v.astype(np.int64 if v.dtype == object else v.dtype) for k, v in arrays.items()}
        return Target("multilabel", {k: str(k) for k in range(train.shape[1])}, y)
    y = {split: _label_lists(array, split) for split, array in arrays.items()}
    seen = {label for rows in y.values() for row in rows for label in row}
    if all(isinstance(label, str) for label in seen):
        return Target("multilabel", dict(enumerate(sorted(seen))), y)
    if not all(isinstance(label, int) for label in seen):
        raise ValueError(
            "a row's labels must all be text, or all whole numbers, or be a row of 0 and 1; "
            "regression takes one value per row"
        )
    if seen <= set(range(len(names))):
        return Target("multilabel", dict(enumerate(names)), y)
    return Target("multilabel", {label: str(label) for label in sorted(seen)}, y)


def _label_lists(array: np.ndarray, split: str) -> np.ndarray:
    rows = []
    for number, row in enumerate(array):
        if not _is_list(row):
            raise ValueError(f"{split} labels: row {number} holds {row!r}, and no list of labels")
        flat = np.asarray(sorted(row) if isinstance(row, set) else row)
        if flat.ndim != 1:
            raise ValueError(f"{split} labels: row {number} has the shape {flat.shape}")
        rows.append(flat.tolist())
    return objects(rows)


def _check_repeats(train: np.ndarray) -> None:
    """Classes repeat. Whole numbers that repeat little and skip values are measurements too."""
    is_numeric = train.dtype.kind in "iuf"
    distinct = np.unique(train) if is_numeric else set(map(str, train[:MAX_CLASSES].tolist()))
    count, rows = len(distinct), len(train) if is_numeric else min(len(train), MAX_CLASSES)
    has_gaps = is_numeric and count > 20 and np.ptp(np.float64(train)) >= count
    if count >= 8 and count > rows * (0.25 if has_gaps else 0.75):
        raise ValueError(
            f"the labels take {count:,} values in {rows:,} training rows, which is unlike classes. "
            "Say task='regression' or task='classification' (--task), or name another label"
        )


def _check_gaps(classes: Mapping[int, str], y: Mapping[str, np.ndarray]) -> None:
    """`NA` is a class among words, and a gap among numbers."""
    marks = [value for value, name in classes.items() if name.strip().lower() in MISSING_MARKS]
    others = [name for value, name in classes.items() if value not in marks]
    if not marks or not others or not all(map(is_number_text, others)):
        return
    for split, values in y.items():
        rows = np.flatnonzero(np.isin(values, marks))
        if len(rows):
            raise ValueError(
                f"{split} labels: the value is missing in row {rows[0]} (counting from 0): "
                f"{classes[values[rows[0]]]!r}"
            )


def is_number_text(text: str) -> bool:
    """Whether the text spells a finite number, with a decimal point or a decimal comma."""
    try:
        return bool(np.isfinite(float(text.replace(",", "."))))
    except ValueError:
        return False


def _check_shared(classes: Mapping[int, str], y: Mapping[str, np.ndarray]) -> None:
    def listed(values: np.ndarray) -> str:
        return ", ".join(repr(classes[value]) for value in np.unique(values)[:5])

    for split, values in y.items():
        if split != "train" and len(values) and not np.isin(values, y["train"]).any():
            raise ValueError(
                f"no {split} label occurs in training: {split} has {listed(values)}, and train "
                f"has {listed(y['train'])}. Give both the same labels, or leave that split out"
            )


def check_spellings(what: str, values: Iterable[object], advice: str) -> None:
    """Raise a ValueError if some value is spelled in two ways."""
    if clashes := two_spellings(values):
        raise ValueError(f"{what}: {clashes[0]}. Spell each value one way. {advice}")


def two_spellings(values: Iterable[object]) -> list[str]:
    """Lyon, LYON and `Lyon.` are more likely one value than three. An alphabet has both a and A."""
    texts = sorted(value for value in values if isinstance(value, str))
    is_alphabet = sum(len(text) == 1 for text in texts) > 10
    seen: dict[str, str] = {}
    clashes = []
    for text in texts:
        if is_alphabet and len(text) == 1:
            continue
        key = unicodedata.normalize("NFKC", text).casefold().strip().rstrip(".")
        if seen.setdefault(key, text) != text:
            clashes.append(f"there is both {seen[key]!r} and {text!r}")
    return clashes
