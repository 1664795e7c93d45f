"""A Source from arrays of features and labels."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..common.images import objects, pixels, stack
from ..common.labels import as_numpy, class_values
from .source import ArrayRows, Rows, Source
from .splits import split_named

_ROLES = dict.fromkeys(("x", "images", "features", "data"), 0) | dict.fromkeys(
    ("y", "labels", "label", "targets", "target"), 1
)
_CHANNELS = (1, 3, 4)


def pairs_by_key(arrays: Mapping[str, Any]) -> dict[str, tuple[Any, Any]]:
    """Features and labels per split, from keys such as `train_images`, `y_test`, or `x` and `y`."""
    keys: dict[str, dict[int, str]] = {}
    for key in arrays:
        words = re.split(r"[\W_]+", str(key).lower())
        roles = [_ROLES[word] for word in words if word in _ROLES]
        splits = [split for word in words if (split := split_named(word))]
        if len(roles) == 1 and len(words) == 1 + len(splits):
            found = keys.setdefault(splits[0] if splits else "train", {})
            if found.setdefault(roles[0], key) != key:
                raise ValueError(f"keys {found[roles[0]]!r} and {key!r} name the same thing")
    if "train" not in keys or any(len(found) < 2 for found in keys.values()):
        raise ValueError(
            "each split needs features and labels, under keys such as train_images and "
            f"train_labels, x_train and y_train, or x and y; found {', '.join(map(str, arrays))}"
        )
    return {split: (arrays[found[0]], arrays[found[1]]) for split, found in keys.items()}


def from_arrays(
    name: str, pairs: Mapping[str, tuple[Any, Any]], class_names: Sequence[str] = ()
) -> Source:
    classes, y = class_values({split: labels for split, (_, labels) in pairs.items()}, class_names)
    x = {split: _features(features) for split, (features, _) in pairs.items()}
    for split, values in x.items():
        if len(values) != len(y[split]):
            raise ValueError(
                f"{split} has {len(values)} rows of features for {len(y[split])} labels"
            )
    if all(map(_holds_pixels, x.values())):
        x = {split: values.astype(np.uint8, copy=False) for split, values in x.items()}
    splits: dict[str, Rows] = {split: ArrayRows(x[split], y[split]) for split in pairs}
    return Source(name, splits, classes)


def _features(values: Any) -> np.ndarray:
    """Images leave with their channels last, and grey ones without a channel axis."""
    if isinstance(values, list | tuple) and len(values):
        if isinstance(values[0], str | bytes | dict):
            return objects(values)
        rows = (pixels(row) if hasattr(row, "getbands") else as_numpy(row) for row in values)
        return stack(_channels_last(row[None])[0] for row in rows)
    x = as_numpy(values)
    if x.ndim == 0:
        raise ValueError(f"features must hold one entry per row, not be a {type(values).__name__}")
    return x.astype(object) if x.dtype.kind in "US" else _channels_last(x)


def _channels_last(x: np.ndarray) -> np.ndarray:
    if x.ndim == 4 and x.shape[1] in _CHANNELS and x.shape[3] not in _CHANNELS:
        x = x.transpose(0, 2, 3, 1)
    return x[..., 0] if x.shape[3:] == (1,) else x


def _holds_pixels(x: np.ndarray) -> bool:
    """Whether these are 8-bit images, perhaps saved in a wider type."""
    if x.ndim < 3 or x.shape[3:] not in ((), (3,), (4,)) or x.dtype.kind not in "iuf":
        return False
    blocks = (x[start : start + 256] for start in range(0, len(x), 256))
    return x.dtype == np.uint8 or all((b == np.rint(b.clip(0, 255))).all() for b in blocks)
