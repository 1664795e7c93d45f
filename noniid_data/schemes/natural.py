"""Clients that the data already has: hospitals, writers, devices."""

import numpy as np

from .rows import Outcome, Problem


def natural(problem: Problem, by: str = "group") -> Outcome:
    """One client per value of a column, in every split."""
    sizes = np.bincount(problem.groups["train"], minlength=problem.num_clients)
    if sizes.min() < problem.min_size:
        raise ValueError(
            f"client {sizes.argmin()} of column {by!r} has {sizes.min()} training rows, below "
            f"min_size={problem.min_size}; natural clients are never topped up"
        )
    return Outcome(dict(problem.groups))
