"""Sorted shards (McMahan et al., 2017)."""

import numpy as np

from .declaration import count, scheme
from .rows import Outcome, Problem, even_sizes, scatter, stable_order
from .top_up import top_up


@scheme("labels", in_paper=True, shards_per_client=count(2, "how many shards a client gets"))
def pathological(problem: Problem, shards_per_client: int) -> Outcome:
    """Rows sorted by label are cut into shards, which are dealt at random."""
    total, shards = len(problem.train), problem.num_clients * shards_per_client
    if shards > total:
        raise ValueError(
            f"{total} rows cannot fill {shards} shards "
            f"({problem.num_clients} clients x shards_per_client={shards_per_client})"
        )
    holder = problem.random.permutation(shards) // shards_per_client
    owner = scatter(stable_order(problem.train), np.repeat(holder, even_sizes(total, shards)))
    return Outcome({"train": owner}, top_up(problem, owner))
