"""Ordering and cutting rows in ways that do not depend on the CPU or the NumPy version."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.random import RandomState  # NumPy freezes this stream, unlike Generator's

NOBODY = -1  # the owner of a row that is unused, or that a hold-out moved to another split
# A stream's number is its position here, so new purposes go at the end.
_STREAMS = (
    "train",
    "test",
    "validation",
    "hold-out",
    "long tail",
    "local test",
    "local validation",
    "unseen",
    "concepts",
    "label noise",
)


@dataclass(frozen=True)
class Problem:
    """What a scheme works on, by split. Labels are the strata to skew, as positions from 0."""

    labels: dict[str, np.ndarray]
    num_clients: int
    min_size: int
    random: RandomState
    features: dict[str, Any] = field(default_factory=dict)
    clients: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def train(self) -> np.ndarray:
        """The training rows' labels."""
        return self.labels["train"]


@dataclass(frozen=True)
class Outcome:
    """Each row's client. Splits left out of `owners` follow training, stratum by stratum."""

    owners: dict[str, np.ndarray]
    moved: int = 0
    strata: dict[str, np.ndarray] | None = None  # the classes, unless given


def stream(seed: int, purpose: str, *more: int) -> RandomState:
    """The random stream of a seed for one purpose, which no other purpose disturbs."""
    return RandomState([seed, _STREAMS.index(purpose), *more])


def stable_order(keys: np.ndarray) -> np.ndarray:
    """A stable argsort of keys in [0, 2^31)."""
    if keys.max(initial=0) < 2**16:
        return np.argsort(keys.astype(np.uint16), kind="stable")  # a radix sort
    packed = keys.astype(np.int64) << 32
    packed |= np.arange(len(keys))
    packed.sort()  # no ties are left, so the fastest sort is stable
    packed &= 2**32 - 1
    return packed


def shuffled_by(keys: np.ndarray, random: RandomState) -> np.ndarray:
    """Row numbers ordered by key, and at random within a key."""
    rows = random.permutation(len(keys))
    return rows[stable_order(keys[rows])]


def starts(sizes: np.ndarray) -> np.ndarray:
    """Where each of consecutive runs of these sizes begins."""
    return np.cumsum(sizes) - sizes


def ranks(sizes: np.ndarray) -> np.ndarray:
    """0, 1, ... within each of consecutive runs of these sizes."""
    return np.arange(sizes.sum()) - np.repeat(starts(sizes), sizes)


def even_sizes(total: int, parts: int) -> np.ndarray:
    """Sizes that sum to `total` and differ by at most one."""
    return total // parts + (np.arange(parts) < total % parts)


def scatter(rows: np.ndarray, clients: np.ndarray) -> np.ndarray:
    """The owner of every row, given that `rows[i]` goes to `clients[i]`."""
    owner = np.empty(len(rows), np.int32)
    owner[rows] = clients
    return owner


def deal(rows: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Give the first `sizes[0]` of `rows` to client 0, the next `sizes[1]` to client 1, ..."""
    return scatter(rows, np.repeat(np.arange(len(sizes), dtype=np.int32), sizes))
