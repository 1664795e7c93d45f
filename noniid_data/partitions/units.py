"""Units: what is dealt. A unit is a row, or under `keep_together` a group of rows."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from ..common.labels import MAX_ROWS, encode
from ..schemes.rows import stable_order, starts


@dataclass(frozen=True)
class Units:
    """Some units of one of the source's splits, and what a scheme may know of each."""

    numbers: np.ndarray
    labels: np.ndarray
    strata: np.ndarray
    clients: np.ndarray | None = None
    features: np.ndarray | None = None

    def subset(self, mask: np.ndarray) -> "Units":
        """The units that `mask` marks."""
        arrays: list[Any] = [getattr(self, spec.name) for spec in fields(self)]
        picked: list[Any] = [None if values is None else values[mask] for values in arrays]
        return Units(*picked)


def group_rows(
    rows: Mapping[str, Units], values: Mapping[str, Any], column: str
) -> tuple[dict[str, Units], dict[str, np.ndarray]]:
    """By split: one unit for each value of the column, and each row's unit."""
    names, codes = encode(
        {split: values[split] for split in rows}, f"values of {column!r}", MAX_ROWS
    )
    home: dict[str, np.ndarray] = {}
    units, members = {}, {}
    for split, part in rows.items():
        present, members[split] = np.unique(codes[split], return_inverse=True)
        for other, theirs in home.items():
            shared = np.intersect1d(present, theirs, assume_unique=True)
            if len(shared):
                raise ValueError(
                    f"{column} {names[shared[0]]!r} has rows in both the {other} and {split} "
                    f"splits, as do {len(shared) - 1:,} more, so they cannot be kept together. "
                    "Join the splits and hold rows out with test_fraction="
                )
        home[split] = present
        clients = None
        if part.clients is not None:
            clients = np.zeros(len(present), np.int32)
            clients[members[split]] = part.clients
            strays = np.flatnonzero(clients[members[split]] != part.clients)
            if len(strays):
                raise ValueError(
                    f"{column} {names[codes[split][strays[0]]]!r} has rows on more than one "
                    "client, so they cannot be kept together"
                )
        units[split] = Units(
            np.arange(len(present)),
            _commonest(members[split], part.labels),
            _commonest(members[split], part.strata),
            clients,
            _means(members[split], part.features),
        )
    return units, members


def _commonest(members: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Each group's commonest code; the lowest, if several tie."""
    width = int(codes.max(initial=0)) + 1
    pairs, counts = np.unique(members.astype(np.int64) * width + codes, return_counts=True)
    groups = pairs // width
    best_first = np.lexsort((-counts, groups))
    return np.asarray(pairs[best_first[starts(np.bincount(groups))]] % width, np.int32)


def _means(members: np.ndarray, features: np.ndarray | None) -> np.ndarray | None:
    if features is None or features.dtype.kind not in "biuf" or not len(features):
        return features
    sizes = np.bincount(members)
    rows, first = stable_order(members), starts(sizes)
    # A row of each group at a time, so that the order of the sums is the same on every machine.
    sums = np.zeros((len(sizes), *features.shape[1:]))
    groups = np.arange(len(sizes))
    for place in range(sizes.max()):
        groups = groups[sizes[groups] > place]
        sums[groups] += features[rows[first[groups] + place]]
    return np.asarray((sums.T / sizes).T)
