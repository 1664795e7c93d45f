"""Splits that were made elsewhere: lists of rows, or the user's own function."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..common.labels import as_numpy
from ..schemes.declaration import column, scheme
from ..schemes.natural import as_they_are
from ..schemes.rows import NOBODY, Outcome, Problem

Dealer = Callable[[np.ndarray, int, np.random.RandomState], Any]


@dataclass(frozen=True, eq=False)
class Given:
    """One of: each client's rows by split, a function that deals them, or a whole Partition."""

    rows: dict[str, list[np.ndarray]] = field(default_factory=dict)
    client_names: tuple[Any, ...] = ()
    function: Dealer | None = None
    partition: Any = None

    def __deepcopy__(self, memo: Any) -> "Given":
        return self


@scheme("clients", id=column(None, "what tells this split from others"))
def given(problem: Problem, id: str | None) -> Outcome:
    """A split that was made elsewhere."""
    return as_they_are(problem, "the given split")


GIVEN = given


def from_lists(splits: Mapping[str, Mapping[Any, Any]]) -> Given:
    """From each split's dict of client to rows. Clients other than 0 to N - 1 keep names."""
    if not splits.get("train"):
        raise ValueError("the given split lists no client's training rows")
    keyed = {}
    for split, part in splits.items():
        keyed[split] = {str(client): rows for client, rows in part.items()}
        if len(keyed[split]) < len(part):
            raise ValueError(f"the given split names a client twice in {split}")
    names = list(dict.fromkeys(name for part in keyed.values() for name in part))
    if all(name.isdecimal() for name in names):
        names.sort(key=int)
    rows = {
        split: [row_numbers(part.get(name, ()), f"client {name}") for name in names]
        for split, part in keyed.items()
    }
    is_numbered = names == [str(number) for number in range(len(names))]
    return Given(rows, () if is_numbered else tuple(names))


def row_numbers(values: Any, holder: str) -> np.ndarray:
    """One client's rows as sorted int64, or an error that names the `holder`."""
    rows = as_numpy(sorted(values) if isinstance(values, set | frozenset) else values)
    if rows.ndim != 1 or (rows.size and rows.dtype.kind not in "iu"):
        raise ValueError(f"the rows of {holder} must be a flat list of whole numbers")
    return np.sort(rows.astype(np.int64))


def digest_of(lists: Given) -> str:
    """A short name for the lists, which is the same whatever form they came in."""
    digest = hashlib.sha256()
    for split, clients in sorted(lists.rows.items()):
        for rows in clients:
            digest.update(f"{split} {len(rows)}\n".encode() + rows.astype("<i8").tobytes())
    return digest.hexdigest()[:8]


def owners_from_lists(clients: list[np.ndarray], total: int, split: str) -> np.ndarray:
    """Each of `total` rows' client. Refuses a row that is out of range or listed twice."""
    rows = np.concatenate(clients)
    holders = np.repeat(np.arange(len(clients), dtype=np.int32), [len(part) for part in clients])
    outside = np.flatnonzero((rows < 0) | (rows >= total))
    if len(outside):
        raise ValueError(
            f"client {holders[outside[0]]} is given {split} row {rows[outside[0]]}, which is out "
            f"of range: the data's rows run from 0 to {total - 1:,}"
        )
    repeated = np.flatnonzero(np.bincount(rows, minlength=1) > 1)
    if len(repeated):
        first, second = holders[rows == repeated[0]][:2]
        raise ValueError(
            f"{split} row {repeated[0]} is given twice, to clients {first} and {second}: shares "
            "cannot overlap"
        )
    owner = np.full(total, NOBODY, np.int32)
    owner[rows] = holders
    return owner


def dealt_by(function: Dealer, problem: Problem) -> Problem:
    """The problem with the training clients that the user's function chooses."""
    clients, rows = problem.num_clients, len(problem.train)
    owner = as_numpy(function(problem.train.astype(np.int64), clients, problem.random))
    if owner.shape != (rows,) or owner.dtype.kind not in "iu":
        raise ValueError(
            f"your function must return a whole number, the owner, for each of the {rows:,} "
            f"labels; it gave {owner.dtype} of shape {owner.shape}"
        )
    outside = np.flatnonzero((owner < NOBODY) | (owner >= clients))
    if len(outside):
        raise ValueError(
            f"your function gives row {outside[0]} to client {owner[outside[0]]}, which is out "
            f"of range: clients run from 0 to {clients - 1}, and -1 marks an unused row"
        )
    return replace(problem, clients={"train": owner.astype(np.int32)})
