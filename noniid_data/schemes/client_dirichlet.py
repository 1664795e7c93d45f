"""A Dirichlet class mix for each client (Hsu, Qi and Brown, 2019), in exact sizes."""

import numpy as np

from .declaration import amount, scheme
from .rows import Outcome, Problem, ranks, scatter, shuffled_by
from .shares import cumulative_shares, scaled_logs
from .sizes import SIZE_SKEW, client_sizes

MAX_SHARES = 100_000_000


@scheme("labels", alpha=amount(0.5, "the concentration of a client's mix"), size_skew=SIZE_SKEW)
def client_dirichlet(problem: Problem, alpha: float, size_skew: float | None) -> Outcome:
    """Each client draws its mix of classes from a Dirichlet distribution; sizes are equal."""
    class_sizes = np.bincount(problem.train)
    class_sizes = class_sizes[class_sizes > 0]
    shape = problem.num_clients, len(class_sizes)
    if shape[0] * shape[1] > MAX_SHARES:
        raise ValueError(
            f"client_dirichlet draws a share per client and class: {shape[0]:,} x {shape[1]:,} "
            f"is past the limit of {MAX_SHARES:,}"
        )
    sizes, moved = client_sizes(problem, size_skew)
    seat_client = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    mixes = scaled_logs(alpha, shape, problem.random)
    seat_class = _fill(seat_client, class_sizes, alpha, mixes, problem.random)
    dealt = seat_client[shuffled_by(seat_class, problem.random)]
    return Outcome({"train": scatter(shuffled_by(problem.train, problem.random), dealt)}, moved)


def _fill(
    seat_client: np.ndarray,
    class_sizes: np.ndarray,
    alpha: float,
    mixes: np.ndarray,
    random: np.random.RandomState,
) -> np.ndarray:
    """A class for every seat, so that each class is used up exactly.

    All open seats ask at once, each by its client's mix over the classes that are left. A class
    in too much demand is given by lot, so no client is served before another. Each turn but the
    last uses up a class.
    """
    seat_class, left = np.empty(len(seat_client), np.int32), class_sizes.copy()
    open_seats = np.arange(len(seat_client))
    while len(open_seats):
        classes = np.flatnonzero(left)
        demand = np.bincount(seat_client[open_seats])
        clients = np.flatnonzero(demand)
        asker = np.repeat(np.arange(len(clients)), demand[clients])
        # Client i's shares span i to i + 1, so that one search serves all clients.
        ends = cumulative_shares(alpha, mixes[np.ix_(clients, classes)])
        ends += np.arange(len(clients))[:, None]
        found = np.searchsorted(ends.ravel(), asker + random.random_sample(len(asker)), "right")
        asked = classes[np.minimum(found - asker * len(classes), len(classes) - 1)]

        queue, wanted = shuffled_by(asked, random), np.bincount(asked, minlength=len(left))
        is_served = scatter(queue, ranks(wanted) < np.repeat(left, wanted)) > 0
        seat_class[open_seats[is_served]] = asked[is_served]
        left -= np.minimum(left, wanted)
        open_seats = open_seats[~is_served]
    return seat_class
