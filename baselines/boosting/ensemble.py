"""The model that boosting makes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .rounds import Member
from .table import Encoding


class Tally:
    """The weighted votes on the rows `x`, among `classes` classes, counted a member at a time."""

    def __init__(self, x: np.ndarray, classes: int, members: Iterable[Member] = ()) -> None:
        self._x, self._rows = x, np.arange(len(x))
        self._votes = np.zeros((len(x), classes))
        for member in members:
            self.add(member)

    def add(self, member: Member) -> None:
        """Count one more member's votes."""
        self._votes[self._rows, member.voter(self._x)] += member.weight

    def winners(self) -> np.ndarray:
        """Each row's class with the largest sum of weights; on a tie, the lowest."""
        return np.asarray(self._votes.argmax(1))


@dataclass(frozen=True)
class Ensemble:
    """A boosted classifier. Each of its `members` has a `voter`, a `weight` and an `error`."""

    members: Sequence[Member] = field(repr=False)
    encoding: Encoding = field(repr=False)

    def predict(self, x: Any) -> np.ndarray:
        """The label of each row of `x`, which has the columns of the federation's `x`."""
        labels = self.encoding.labels
        return np.asarray(labels[Tally(self.encoding.rows(x), len(labels), self.members).winners()])

    def staged_predict(self, x: Any) -> Iterator[np.ndarray]:
        """What `predict` gave after each round."""
        tally = Tally(self.encoding.rows(x), len(self.encoding.labels))
        for member in self.members:
            tally.add(member)
            yield self.encoding.labels[tally.winners()]
