"""Schemes that deal random rows and differ only in how many each client gets."""

import numpy as np

from .rows import Outcome, Problem, deal, even_sizes


def iid(problem: Problem) -> Outcome:
    """Random rows, in equal sizes."""
    total = len(problem.train)
    sizes = even_sizes(total, problem.num_clients)
    return Outcome({"train": deal(problem.random.permutation(total), sizes)})


def quantity(problem: Problem, alpha: float = 2.0) -> Outcome:
    """Random rows, in sizes that follow a power law."""
    total, clients = len(problem.train), problem.num_clients
    shares = (np.arange(clients + 1) / clients) ** alpha
    # The nudge rounds exact halves up whatever the last bit of the power is.
    drawn = np.diff(np.floor(total * shares + (0.5 + 2.0**-20)).astype(np.int64))
    sizes = _level_down(np.maximum(drawn, problem.min_size), total)
    moved = int(np.maximum(sizes - drawn, 0).sum())
    return Outcome({"train": deal(problem.random.permutation(total), sizes)}, moved)


def _level_down(sizes: np.ndarray, total: int) -> np.ndarray:
    """Cut the largest sizes to a common ceiling, so that all sum to `total`."""
    low, high = 0, int(sizes.max())
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (
            (middle, high) if np.minimum(sizes, middle).sum() <= total else (low, middle - 1)
        )
    levelled = np.minimum(sizes, low)
    cut = np.flatnonzero(sizes > low)
    levelled[cut[np.argsort(-sizes[cut], kind="stable")][: total - levelled.sum()]] += 1
    return levelled
