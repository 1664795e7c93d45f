"""A Source from arrays of features and labels."""

import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..common.images import objects, pixels, stack
from ..common.labels import as_numpy
from ..schemes.natural import USUAL_COLUMN
from .names import split_named, words
from .options import ReadOptions
from .parts import Part, client_names, of_each_split
from .source import ArrayRows, Rows, Source, join, owned
from .targets import no_target, read_target

_FEATURE_KEYS = ("x", "images", "features", "data")
_LABEL_KEYS = ("y", "labels", "label", "targets", "target")
_CHANNELS = (1, 3, 4)
_BRIGHT, _NARROWEST = 128, 5


def parts_by_key(name: str, arrays: Mapping[str, Any], options: ReadOptions) -> list[Part]:
    """A part for each split, from keys such as `train_images`, `y_test`, or `x` and `y`."""
    keys: dict[str | None, dict[str, str]] = {}
    unknown = []
    for key in arrays:
        spelled = words(str(key))
        splits = [split for word in spelled if (split := split_named(word))]
        rest = [word for word in spelled if not split_named(word)]
        if len(splits) > 1 or len(rest) != 1 or rest[0] not in _FEATURE_KEYS + _LABEL_KEYS:
            unknown.append(str(key))
            continue
        found = keys.setdefault(splits[0] if splits else None, {})
        role = "x" if rest[0] in _FEATURE_KEYS else "y"
        if found.setdefault(role, key) != key:
            raise ValueError(f"keys {found[role]!r} and {key!r} name the same thing")
    needed = {"x"} if options.task == "unlabelled" else {"x", "y"}
    if not keys or any(not needed <= found.keys() for found in keys.values()):
        raise ValueError(
            "each split needs features and labels, under keys such as train_images and "
            f"train_labels, x_train and y_train, or x and y; found {', '.join(map(str, arrays))}. "
            "For a table, pass a DataFrame"
        )
    if unknown:
        raise ValueError(
            f"cannot place the keys {', '.join(unknown)}: only the features and labels of train, "
            "test and validation are read. Rename them, or pass a dict without them"
        )
    if None in keys and "train" in keys:
        raise ValueError(f"cannot tell which split the key {keys[None]['x']!r} is of")
    return [
        Part(
            name,
            arrays=(arrays[found["x"]], arrays[found["y"]] if "y" in found else None),
            split=split or ("train" if len(keys) > 1 else None),
        )
        for split, found in keys.items()
    ]


def from_arrays(name: str, parts: Sequence[Part], options: ReadOptions) -> Source:
    """One source from parts that all hold arrays. It keeps copies, so later edits do not show."""
    options.refuse_columns(name)
    for part in parts:
        assert part.arrays
        part.arrays = _features(part.arrays[0]), part.arrays[1]
    splits = of_each_split(parts)
    x, labels = {}, {}
    for split, members in splits.items():
        pairs = [part.arrays for part in members if part.arrays]
        for part, (features, values) in zip(members, pairs, strict=True):
            if options.task != "unlabelled" and not hasattr(values, "__len__"):
                raise ValueError(
                    f"{part.name} has no labels; if it needs none, say task='unlabelled'"
                )
            if options.task != "unlabelled" and len(values) != len(features):
                raise ValueError(
                    f"{part.name} has {len(features)} rows of features for {len(values)} labels"
                )
        x[split], labels[split] = pairs[0]
        if len(pairs) > 1:
            x[split] = join([features for features, _ in pairs])
            labels[split] = [value for _, values in pairs for value in _listed(values)]
    if options.task == "unlabelled":
        target = no_target({split: len(values) for split, values in x.items()})
    else:
        class_names = splits["train"][0].class_names
        target = read_target(labels, options.task, class_names, is_joined=bool(options.layout))
    are_images = options.layout.images if options.layout else _are_images(list(x.values()))
    clients = client_names(parts)
    rows: dict[str, Rows] = {
        split: ArrayRows(
            _kept(values, are_images),
            target.y[split],
            {USUAL_COLUMN: clients[split].copy} if split in clients else None,
            are_images,
        )
        for split, values in x.items()
    }
    label = None if target.task == "unlabelled" else "label"
    return Source(name, rows, target.classes, label, task=target.task, notes=_differences(rows))


def _differences(splits: Mapping[str, Rows]) -> list[str]:
    """A note for each split whose rows have another shape or scale than the training rows."""
    forms = {
        split: f"{rows.x.dtype} of shape {rows.x.shape[1:]}"
        for split, rows in splits.items()
        if len(rows) and rows.x.dtype != object
    }
    usual = forms.get("train")
    return [
        f"train rows are {usual}, but {split} rows are {form}"
        for split, form in forms.items()
        if usual not in (None, form)
    ]


def _listed(values: Any) -> list[Any]:
    if values is None:
        return []
    return values if isinstance(values, list) else list(as_numpy(values).tolist())


def _features(values: Any) -> np.ndarray:
    """Images leave with their channels last, and grey ones without a channel axis."""
    if isinstance(values, list | tuple) and len(values):
        if isinstance(values[0], str | bytes | dict):
            return objects(values)
        rows = (pixels(row) if hasattr(row, "getbands") else as_numpy(row) for row in values)
        values = [_channels_last(row[None])[0] for row in rows]
        shapes = {np.shape(row) for row in values}
        # Numbers take one type for all rows. Images do not, as their scales would differ.
        values = np.array(values) if len(shapes) == 1 and len(*shapes) < 2 else stack(values)
    x = values if isinstance(values, np.memmap) else as_numpy(values)
    if x.ndim == 0:
        raise ValueError(f"features must hold one entry per row, not be a {type(values).__name__}")
    if x.dtype.kind not in "OUS":
        return _channels_last(x)
    if x.ndim == 1:
        return x.astype(object)
    if x.dtype == object and all(isinstance(v, numbers.Real | np.bool_ | None) for v in x.flat):
        return x.astype(np.float64)  # as from a DataFrame of numbers and booleans
    return objects(x.tolist())


def _channels_last(x: np.ndarray) -> np.ndarray:
    if x.ndim == 4 and x.shape[1] in _CHANNELS and x.shape[3] not in _CHANNELS:
        x = x.transpose(0, 2, 3, 1)
    return x[..., 0] if x.shape[3:] == (1,) else x


def _are_images(arrays: Sequence[np.ndarray]) -> bool:
    """Whether these are 8-bit images, perhaps saved in a wider type, and not counts or one-hot."""
    if any(x.dtype == object for x in arrays):
        return True  # `ArrayRows` looks at each row
    if not all(map(_holds_bytes, arrays)):
        return False
    brightest = max(x.max(initial=0) for x in arrays)
    if all(x.dtype == np.uint8 for x in arrays):
        return bool(brightest != 1)
    return bool(brightest >= _BRIGHT) and min(arrays[0].shape[1:3]) >= _NARROWEST


def _holds_bytes(x: np.ndarray) -> bool:
    if x.ndim < 3 or x.shape[3:] not in ((), (3,), (4,)) or x.dtype.kind not in "iuf":
        return False
    blocks = (x[start : start + 256] for start in range(0, len(x), 256))
    return x.dtype == np.uint8 or all((b == np.rint(b.clip(0, 255))).all() for b in blocks)


def _kept(x: np.ndarray, are_images: bool) -> np.ndarray:
    """A copy; but a file that is mapped read-only may not fit in memory, and cannot be edited."""
    kind = np.uint8 if are_images and _holds_bytes(x) else x.dtype.newbyteorder("=")
    is_fixed = isinstance(x, np.memmap) and x.mode == "r"
    return owned(np.asarray(x).astype(kind, order="K" if is_fixed else "C", copy=not is_fixed))
