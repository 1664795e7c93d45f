"""Strata: the kinds of row that schemes skew and that hold-outs keep in proportion."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from ..common.labels import as_numpy, encode

MAX_BINS = 10


@dataclass(frozen=True)
class Strata:
    """The strata's names, and by split each row's position among them."""

    names: list[Any]
    codes: dict[str, np.ndarray]


def strata_of_target(task: str, y: Mapping[str, Any], classes: Mapping[int, str]) -> Strata:
    """Classes as they are, quantile bins for regression, or each row's rarest label."""
    if task == "classification":
        return Strata(*encode(y))
    if task == "regression":
        return _quantile_bins(y)
    if task == "multilabel":
        return _rarest_labels(y, classes)
    return Strata(["all rows"], {split: np.zeros(len(rows), np.int32) for split, rows in y.items()})


def strata_of_column(values: Mapping[str, Any], name: str) -> Strata:
    """A column's distinct values, or its quantile bins if it holds fractions."""
    columns = {split: as_numpy(part) for split, part in values.items()}
    if all(
        part.dtype.kind in "iuf" and np.isfinite(part).all() for part in columns.values()
    ) and any((part != np.rint(part)).any() for part in columns.values()):
        return _quantile_bins(columns)
    return Strata(*encode(values, f"values of {name!r}"))


def _quantile_bins(y: Mapping[str, np.ndarray]) -> Strata:
    """Bins are cut at training values, so equal values share a bin."""
    ordered = np.sort(y["train"])
    bins = max(1, min(MAX_BINS, len(ordered) // 4))
    lows = np.unique(ordered[np.arange(bins) * len(ordered) // bins])
    codes = {
        split: np.searchsorted(lows[1:], values, side="right").astype(np.int32)
        for split, values in y.items()
    }
    names = [f"{low:.6g} to {high:.6g}" for low, high in pairwise([*lows, ordered[-1]])]
    return Strata(names, codes)


def _rarest_labels(y: Mapping[str, np.ndarray], classes: Mapping[int, str]) -> Strata:
    """Rarity is counted in training, and ties go to the earlier label."""
    names = [*classes.values(), "no label"]
    codes = {}
    if y["train"].dtype != object:
        rare_first = np.argsort(np.count_nonzero(y["train"], axis=0), kind="stable")
        for split, matrix in y.items():
            has = (matrix != 0)[:, rare_first]
            codes[split] = np.where(has.any(axis=1), rare_first[has.argmax(axis=1)], len(classes))
    else:
        position: dict[Any, int] = {}
        for number, (value, name) in enumerate(classes.items()):
            position[value] = position[name] = number
        counts = Counter(position[label] for row in y["train"] for label in set(row))
        for split, rows in y.items():
            ranked = ([(counts[position[label]], position[label]) for label in row] for row in rows)
            codes[split] = np.array([min(row)[1] if row else len(classes) for row in ranked], int)
    used, codes = encode(codes)
    return Strata([names[number] for number in used], codes)
