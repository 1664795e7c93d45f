"""Schemes that deal random rows and differ only in how many each client gets."""

import numpy as np

from .declaration import amount, scheme
from .rows import Outcome, Problem, deal, even_sizes

SIZE_SKEW = amount(None, "the sigma of log-normal client sizes", zero=True)


@scheme("nothing", in_paper=True, size_skew=SIZE_SKEW)
def iid(problem: Problem, size_skew: float | None) -> Outcome:
    """Random rows, in equal sizes."""
    sizes, moved = client_sizes(problem, size_skew)
    return Outcome({"train": deal(problem.random.permutation(len(problem.train)), sizes)}, moved)


@scheme("nothing", in_paper=True, alpha=amount(2.0, "the power of the law of sizes"))
def quantity(problem: Problem, alpha: float) -> Outcome:
    """Random rows, in sizes that follow a power law."""
    clients = problem.num_clients
    sizes, moved = _cut(problem, (np.arange(clients + 1) / clients) ** alpha)
    return Outcome({"train": deal(problem.random.permutation(len(problem.train)), sizes)}, moved)


def client_sizes(problem: Problem, size_skew: float | None) -> tuple[np.ndarray, int]:
    """Equal or log-normal sizes (Acar et al., 2021), and the rows moved to reach `min_size`."""
    if not size_skew:
        return even_sizes(len(problem.train), problem.num_clients), 0
    draws = problem.random.standard_normal(problem.num_clients)
    cumulative = np.cumsum(np.exp(size_skew * (draws - draws.max())))
    return _cut(problem, np.concatenate([[0], cumulative / cumulative[-1]]))


def _cut(problem: Problem, shares: np.ndarray) -> tuple[np.ndarray, int]:
    """Sizes between cumulative shares that run from 0 to 1, and the rows moved."""
    total = len(problem.train)
    # The nudge rounds exact halves up whatever the last bit of the share is.
    drawn = np.diff(np.floor(total * shares + (0.5 + 2.0**-20)).astype(np.int64))
    sizes = _level_down(np.maximum(drawn, problem.min_size), total)
    return sizes, int(np.maximum(sizes - drawn, 0).sum())


def _level_down(sizes: np.ndarray, total: int) -> np.ndarray:
    """Cut the largest sizes to a common ceiling, so that all sum to `total`."""
    low, high = 0, int(sizes.max())
    while low < high:
        middle = (low + high + 1) // 2
        if np.minimum(sizes, middle).sum() <= total:
            low = middle
        else:
            high = middle - 1
    levelled = np.minimum(sizes, low)
    cut = np.flatnonzero(sizes > low)
    levelled[cut[np.argsort(-sizes[cut], kind="stable")][: total - levelled.sum()]] += 1
    return levelled
