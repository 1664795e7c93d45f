"""The four algorithms of Polato, Esposito and Aldinucci, "Boosting the Federation", IJCNN 2022.

They differ only in how a round's voter is chosen.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from ..core.settings import option
from .learners import Majority, Voter
from .mistakes import MAX_BITS, Mistakes
from .rounds import Booster, Choice, Training
from .weights import least


@dataclass(frozen=True)
class Samme(Booster):
    """Centralized SAMME, the reference for the others."""

    pools_rows = True

    def choices(self, training: Training) -> Iterator[Choice]:
        """One voter, fitted to the pooled rows."""
        while True:
            yield training.judged(training.fit(slice(None)))


@dataclass(frozen=True)
class DistBoost(Booster):
    """DistBoost.F."""

    def choices(self, training: Training) -> Iterator[Choice]:
        """The majority vote of one voter from each client."""
        while True:
            voters = [training.fit(rows) for rows in training.clients]
            yield training.judged(Majority(voters, training.classes))


@dataclass(frozen=True)
class PreWeak(Booster):
    """PreWeak.F. With `errors="sampled"` it estimates errors as its authors' code does."""

    local_rounds: int = option(300, "rounds that each client of preweak first boosts alone")
    errors: str = option("exact", "how preweak measures errors", choices=("exact", "sampled"))

    def check_size(self, sizes: Sequence[int]) -> None:
        """Raise ValueError if the pool's mistakes would not fit in 2 GiB."""
        if self.local_rounds * len(sizes) * sum(sizes) > MAX_BITS:
            raise ValueError(
                f"preweak keeps a bit for each voter and row: {self.local_rounds:,} local rounds "
                f"x {len(sizes):,} clients x {sum(sizes):,} rows is past the limit of 2 GiB. "
                "Lower local_rounds, or use adaboost"
            )

    def choices(self, training: Training) -> Iterator[Choice]:
        """The best of all the voters that the clients' own SAMME fitted beforehand."""
        pool: list[Voter] = []
        for rows in training.clients:
            alone = training.alone(rows)
            pool += [member.voter for member in islice(Samme().boost(alone), self.local_rounds)]
        training.random = alone.random  # the authors' stream goes on from the last client's
        return self.choices_from(pool, training)

    def choices_from(self, pool: Sequence[Voter], training: Training) -> Iterator[Choice]:
        """Each round, the voter of `pool` with the least error; on a tie, the first."""
        mistakes = Mistakes(pool, training.x, training.y)
        while True:
            weights = training.weights.shares()
            if self.errors == "sampled":  # the i-th row drawn counts with the i-th row's weight
                weights = np.bincount(training.weights.draw(training.random), weights, len(weights))
            errors = mistakes.masses(weights)
            best = least(errors)
            yield Choice(pool[best], mistakes.of(best), float(errors[best]))


@dataclass(frozen=True)
class AdaBoost(Booster):
    """AdaBoost.F."""

    def choices(self, training: Training) -> Iterator[Choice]:
        """Of one voter from each client, the one with the least error; on a tie, the first."""
        while True:
            voters = [training.fit(rows) for rows in training.clients]
            weights = training.weights.shares()
            errors = [weights @ (voter(training.x) != training.y) for voter in voters]
            yield training.judged(voters[least(np.array(errors))])


ALGORITHMS: dict[str, type[Booster]] = {
    kind().name: kind for kind in (Samme, DistBoost, PreWeak, AdaBoost)
}
