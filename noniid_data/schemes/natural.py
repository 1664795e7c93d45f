"""Clients that the data already has: hospitals, writers, devices."""

import numpy as np

from .declaration import column, scheme
from .rows import NOBODY, Outcome, Problem

USUAL_COLUMN = "group"


@scheme("clients", by=column(USUAL_COLUMN, "the column that names each row's client"))
def natural(problem: Problem, by: str) -> Outcome:
    """One client per value of a column, or per file or folder."""
    return as_they_are(problem, f"column {by!r}")


def as_they_are(problem: Problem, origin: str) -> Outcome:
    """The problem's own clients, which come from `origin`, if they are large enough."""
    owner = problem.clients["train"]
    sizes = np.bincount(owner[owner != NOBODY], minlength=problem.num_clients)
    if sizes.min() < problem.min_size:
        raise ValueError(
            f"client {sizes.argmin()} of {origin} has {sizes.min()} training rows, below "
            f"min_size={problem.min_size}; such clients are never topped up"
        )
    return Outcome(dict(problem.clients))
