"""Label distribution skew (Yurochkin et al., 2019; the capped form is from NIID-Bench)."""

import numpy as np

from .rows import Outcome, Problem, scatter, shuffled_by
from .top_up import top_up

MAX_SHARES = 1_000_000_000


def dirichlet(problem: Problem, alpha: float = 0.5, capped: bool = False) -> Outcome:
    """Each class is dealt in shares drawn from a Dirichlet distribution."""
    labels, clients, random = problem.train, problem.num_clients, problem.random
    class_sizes = np.bincount(labels)
    if len(class_sizes) * clients > MAX_SHARES:
        raise ValueError(
            f"dirichlet draws a share per class and client: {len(class_sizes):,} x {clients:,} "
            f"is past the limit of {MAX_SHARES:,}"
        )
    everyone = np.arange(clients, dtype=np.int32)
    sizes = np.zeros(clients, np.int64)
    dealt = []
    for class_size in class_sizes[class_sizes > 0]:
        takers = everyone[sizes * clients < len(labels)] if capped else everyone
        cumulative = np.cumsum(_weights(alpha, len(takers), random))
        # A random offset rounds each share up or down without favouring any client.
        ends = (cumulative / cumulative[-1] * class_size + random.random_sample()).astype(np.int64)
        counts = np.minimum(ends, class_size)
        counts[1:] -= counts[:-1].copy()
        dealt.append(np.repeat(takers, counts))
        if capped:
            sizes[takers] += counts
    owner = scatter(shuffled_by(labels, random), np.concatenate(dealt))
    return Outcome({"train": owner}, top_up(problem, owner))


def _weights(alpha: float, count: int, random: np.random.RandomState) -> np.ndarray:
    """Gamma(alpha) draws, over the largest, as Gamma(alpha + 1) U^(1/alpha) in logarithms.

    Drawn directly, all of them underflow to 0 when alpha is tiny.
    """
    scale = min(alpha, 1.0)
    logs = scale * np.log(random.standard_gamma(alpha + 1, count))
    logs += scale / alpha * np.log(1 - random.random_sample(count))
    return np.exp(np.maximum(logs - logs.max(), -700 * scale) / scale)
