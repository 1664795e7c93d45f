"""The rows' weights, and the step of SAMME (Zhu, Zou, Rosset and Hastie, 2009) that moves them."""

import math

import numpy as np

_SMOOTHING = 1e-10
_TIE = 1 + 1e-12


def vote_weight(error: float, classes: int) -> float:
    """The say of a voter with this error, below 1. It is negative if worse than chance."""
    rivals = max(classes - 1, 1)  # a client on its own may have one class
    return math.log((1 - error) / (error + _SMOOTHING)) + math.log(rivals)


def least(errors: np.ndarray) -> int:
    """The place of the first least error. The order in which sums were added breaks no tie."""
    return int(np.argmax(errors <= errors.min() * _TIE))


class Weights:
    """A weight for each of `rows` rows, at first equal.

    They are kept as logarithms, so that a client whose rows are always right never has a total
    of zero to divide by.
    """

    def __init__(self, rows: int) -> None:
        self._logs = np.zeros(rows)

    def shares(self, rows: slice = slice(None)) -> np.ndarray:
        """The weights of `rows`, by default all, scaled to sum to 1."""
        logs = self._logs[rows]
        weights = np.exp(logs - logs.max())
        return np.asarray(weights / weights.sum())

    def draw(self, random: np.random.RandomState, rows: slice = slice(None)) -> np.ndarray:
        """A resample of `rows`, as large as they are, in numbers that count from their first."""
        shares = self.shares(rows)
        return random.choice(len(shares), len(shares), p=shares)

    def error(self, wrong: np.ndarray) -> float:
        """The share of all weight that is on the rows marked `wrong`."""
        shares = self.shares()
        missed, hit = shares[wrong].sum(), shares[~wrong].sum()
        return float(missed / (missed + hit))

    def boost(self, wrong: np.ndarray, vote_weight: float) -> None:
        """Multiply the weights of the rows marked `wrong` by exp(`vote_weight`)."""
        self._logs += vote_weight * wrong
