"""Bringing small clients up to `min_size` without redrawing."""

import numpy as np

from .rows import Problem, ranks, shuffled_by, stable_order, starts

_ANY_CLASS = 0


def top_up(problem: Problem, owner: np.ndarray, held: np.ndarray | None = None) -> int:
    """Move rows, in place, to clients below `min_size`. Returns how many moved.

    A short client takes rows of a class that it holds (of a random row's class if it is
    empty), from the largest clients first. If that class runs out it takes other classes.
    With `held`, each client's fixed classes, no client gains or loses a class.
    """
    labels, before = problem.train, owner.copy()
    sizes = np.bincount(owner, minlength=problem.num_clients)
    if sizes.min() >= problem.min_size:
        return 0
    if held is not None:
        for wanted in held.T:
            _move(problem, owner, labels, wanted, keep_classes=True)
    else:
        wanted = labels[problem.random.randint(len(labels), size=len(sizes), dtype=np.int64)]
        wanted[sizes > 0] = labels[stable_order(owner)[starts(sizes)[sizes > 0]]]
        _move(problem, owner, labels, wanted)
        _move(problem, owner, np.full_like(labels, _ANY_CLASS), np.full_like(wanted, _ANY_CLASS))
    return int((owner != before).sum())


def _move(
    problem: Problem,
    owner: np.ndarray,
    kinds: np.ndarray,
    wanted: np.ndarray,
    keep_classes: bool = False,
) -> None:
    """Give each short client spare rows whose kind is the one it wants, while they last."""
    sizes = np.bincount(owner, minlength=problem.num_clients)
    needs = np.maximum(problem.min_size - sizes, 0)
    if not needs.any():
        return
    rows = shuffled_by(owner, problem.random)
    if keep_classes:  # one row of each class goes first, among those that a client keeps
        cells = owner[rows].astype(np.int64) * (int(kinds.max()) + 1) + kinds[rows]
        repeats = np.ones(len(rows), np.int32)
        repeats[np.unique(cells, return_index=True)[1]] = 0
        rows = rows[stable_order(2 * owner[rows] + repeats)]
    height = ranks(sizes)
    is_spare = height >= problem.min_size
    spare = rows[is_spare][stable_order(sizes.max() - height[is_spare])]
    spare = spare[stable_order(kinds[spare])]

    takers = np.repeat(np.arange(len(sizes)), needs)
    takers = takers[stable_order(wanted[takers])]
    supply = np.bincount(kinds[spare], minlength=kinds.max() + 1)
    place = ranks(np.bincount(wanted[takers]))
    served = place < supply[wanted[takers]]
    given = spare[(starts(supply)[wanted[takers]] + place)[served]]
    # In class order, so that a client's new rows span as few classes as can be.
    owner[given[stable_order(problem.train[given])]] = takers[served]
