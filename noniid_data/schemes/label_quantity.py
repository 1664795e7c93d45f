"""A fixed number of classes per client (Li et al., 2022)."""

import numpy as np

from .declaration import amount, count, scheme
from .rows import Outcome, Problem, ranks, scatter, shuffled_by, stable_order
from .shares import dirichlet_counts
from .top_up import top_up


@scheme(
    "labels",
    in_paper=True,
    classes_per_client=count(2, "how many classes a client holds"),
    share_alpha=amount(None, "a class's holders share it by a Dirichlet draw, and not evenly"),
)
def label_quantity(problem: Problem, classes_per_client: int, share_alpha: float | None) -> Outcome:
    """Each client holds a fixed number of classes, shared evenly among their holders."""
    labels, random = problem.train, problem.random
    class_sizes = np.bincount(labels)
    holders = _count_holders(problem, class_sizes, classes_per_client)
    held = _seat(holders, problem.num_clients, classes_per_client, random)

    seats = shuffled_by(held.ravel(), random)
    if share_alpha is None:
        seat_class = held.ravel()[seats]
        each, extra = np.divmod(class_sizes[seat_class], holders[seat_class])
        counts = each + (ranks(holders) < extra)
    else:
        counts = _uneven_counts(problem, class_sizes, holders, classes_per_client, share_alpha)
    dealt = np.repeat(seats // classes_per_client, counts)
    owner = scatter(shuffled_by(labels, random), dealt)
    moved = top_up(problem, owner, held)
    sizes = np.bincount(owner, minlength=problem.num_clients)
    if sizes.min() < problem.min_size:
        raise ValueError(
            f"client {sizes.argmin()} reaches only {sizes.min()} rows from its "
            f"{classes_per_client} classes, below min_size={problem.min_size}; "
            "lower min_size or num_clients, or raise classes_per_client"
        )
    return Outcome({"train": owner}, moved)


def _uneven_counts(
    problem: Problem, class_sizes: np.ndarray, holders: np.ndarray, per_client: int, alpha: float
) -> np.ndarray:
    """Each seat's rows, class by class: the extended Dirichlet of Li and Lyu (2023).

    A seat first gets its part of `min_size`, so that no draw can leave a client short.
    """
    counts = []
    for size, seats in zip(class_sizes[holders > 0], holders[holders > 0], strict=True):
        sure = min(size // seats, -(-problem.min_size // per_client))
        counts.append(sure + dirichlet_counts(alpha, size - sure * seats, seats, problem.random))
    return np.concatenate(counts)


def _count_holders(problem: Problem, class_sizes: np.ndarray, per_client: int) -> np.ndarray:
    """How many clients hold each class: one, and a random part of the remaining seats."""
    clients, present = problem.num_clients, class_sizes > 0
    classes, seats = int(present.sum()), clients * per_client
    asked = f"{clients} clients with classes_per_client={per_client}"
    if per_client > classes:
        raise ValueError(f"{asked}: the training rows have only {classes} classes")
    if seats < classes:
        raise ValueError(f"{asked} can hold only {seats} of the {classes} classes")
    # Where it can be done, leave every holder enough rows to reach min_size unaided.
    room = np.clip(class_sizes // max(1, -(-problem.min_size // per_client)), present, clients)
    if room.sum() < seats:
        room = np.minimum(class_sizes, clients)
    if room.sum() < seats:
        raise ValueError(
            f"{asked} need {seats} holdings, but a class has no more holders than rows, "
            f"which allows {room.sum()}"
        )
    free = np.repeat(np.arange(len(room), dtype=np.int32), room - present)
    taken = problem.random.permutation(free)[: seats - classes]
    return np.asarray(present + np.bincount(taken, minlength=len(room)))


def _seat(
    holders: np.ndarray, clients: int, per_client: int, random: np.random.RandomState
) -> np.ndarray:
    """Each client's distinct classes, dealt in rounds of one class to every client."""
    order = random.permutation(len(holders))
    rounds = np.repeat(order, holders[order]).reshape(per_client, clients)
    held = np.empty((clients, per_client), np.int64)
    for turn, classes in enumerate(rounds):
        queue = random.permutation(clients)
        if turn:  # only the first class can carry over from the last round: skip its holders
            fresh = np.flatnonzero(held[queue, turn - 1] != classes[0])
            later = np.ones(clients, np.int32)
            later[fresh[: (classes == classes[0]).sum()]] = 0
            queue = queue[stable_order(later)]
        held[queue, turn] = classes
    return held
