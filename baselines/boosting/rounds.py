"""The one round loop of boosting, and what an algorithm must give it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, count, pairwise
from typing import ClassVar, NamedTuple

import numpy as np

from ..core.settings import check_options
from ..training.rounds import DivergedError
from .learners import Constant, Learner, Voter
from .weights import Weights, vote_weight


class Training:
    """A boosting under way: the clients' rows end to end, their weights, and the random stream.

    `y` has class numbers, and `sizes` each client's number of rows, none of them 0.
    """

    def __init__(
        self, x: np.ndarray, y: np.ndarray, sizes: Sequence[int], learner: Learner, seed: int
    ) -> None:
        self.x: np.ndarray = np.ascontiguousarray(x, learner.dtype)
        self.y = y
        self.clients = [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]
        self.classes = len(np.unique(y))
        self.weights, self.random = Weights(len(y)), np.random.RandomState(seed)
        self._learner, self._seed = learner, seed

    def fit(self, rows: slice) -> Voter:
        """A voter fitted to a resample of `rows`, drawn by their weights."""
        drawn, y = self.weights.draw(self.random, rows), self.y[rows]
        if (y[drawn] == y[drawn[0]]).all():
            return Constant(int(y[drawn[0]]))
        return self._learner.fit(self.x[rows], y, drawn)

    def alone(self, rows: slice) -> "Training":
        """A new boosting of just these rows, with the random stream at its start."""
        y = self.y[rows]
        return Training(self.x[rows], y, [len(y)], self._learner, self._seed)

    def judged(self, voter: Voter) -> "Choice":
        """The voter with its mistakes on all rows, and their exact weight."""
        wrong = voter(self.x) != self.y
        return Choice(voter, wrong, self.weights.error(wrong))


class Choice(NamedTuple):
    """A round's voter, whether it is wrong on each row, and the error that decides its say."""

    voter: Voter
    wrong: np.ndarray
    error: float


class Member(NamedTuple):
    """A voter of the ensemble, with its say and its error when it joined."""

    voter: Voter
    weight: float
    error: float


@dataclass(frozen=True)
class Booster(ABC):
    """Hyperparameters as fields, and the way to choose each round's voter.

    With `pools_rows`, all the federation's training rows go to one client.
    """

    pools_rows: ClassVar[bool] = False

    def __post_init__(self) -> None:
        check_options(self)

    @property
    def name(self) -> str:
        """What runs and reports call it: its class's name in lower case."""
        return type(self).__name__.lower()

    def check_size(self, sizes: Sequence[int]) -> None:  # noqa: B027
        """Raise ValueError if clients with so many rows are past the algorithm's limit."""

    @abstractmethod
    def choices(self, training: Training) -> Iterator[Choice]:
        """One choice a round, without end. The weights move between one and the next."""

    def boost(self, training: Training) -> Iterator[Member]:
        """The ensemble's members, one a round. Raises DivergedError at an error of 1."""
        for round, (voter, wrong, error) in zip(count(1), self.choices(training)):
            if error >= 1:
                raise DivergedError(f"round {round}: the voter is wrong on every row with weight")
            weight = vote_weight(error, training.classes)
            training.weights.boost(wrong, weight)
            yield Member(voter, weight, error)
