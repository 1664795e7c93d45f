"""Label distribution skew (Yurochkin et al., 2019; the capped form is from NIID-Bench)."""

import numpy as np

from .declaration import amount, scheme, switch
from .rows import Outcome, Problem, scatter, shuffled_by
from .shares import dirichlet_counts
from .top_up import top_up

MAX_SHARES = 1_000_000_000


@scheme(
    "labels",
    in_paper=True,
    alpha=amount(0.5, "the concentration of a class's shares"),
    capped=switch("a client with its even share of rows takes no more classes, as in NIID-Bench"),
)
def dirichlet(problem: Problem, alpha: float, capped: bool) -> Outcome:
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
        counts = dirichlet_counts(alpha, class_size, len(takers), random)
        dealt.append(np.repeat(takers, counts))
        if capped:
            sizes[takers] += counts
    owner = scatter(shuffled_by(labels, random), np.concatenate(dealt))
    return Outcome({"train": owner}, top_up(problem, owner))
