"""Which rows each voter of a fixed pool gets wrong, kept at one bit a row."""

from collections.abc import Sequence

import numpy as np

from .learners import Voter

MAX_BITS = 2**34  # 2 GiB
_BITS_OF_BYTE = np.unpackbits(np.arange(256, dtype=np.uint8)[None], axis=0).astype(np.float64)
_BLOCK = 2**16  # bytes looked up at once, so that their values stay in the processor's cache


class Mistakes:
    """Each of `voters` is asked about the rows `x`, with labels `y`, just once."""

    def __init__(self, voters: Sequence[Voter], x: np.ndarray, y: np.ndarray) -> None:
        self._rows = len(y)
        self._bytes = np.empty((-(-len(y) // 8), len(voters)), np.uint8)
        for number, voter in enumerate(voters):
            self._bytes[:, number] = np.packbits(voter(x) != y)

    def of(self, voter: int) -> np.ndarray:
        """Whether the voter with this number is wrong, for each row."""
        return np.unpackbits(self._bytes[:, voter], count=self._rows).astype(bool)

    def masses(self, weights: np.ndarray) -> np.ndarray:
        """For each voter, the sum of `weights` over the rows that it gets wrong."""
        eights = np.pad(weights, (0, -self._rows % 8)).reshape(-1, 8)
        weighty = np.flatnonzero(eights.any(1))
        totals = np.zeros(self._bytes.shape[1])
        step = min(256, max(1, _BLOCK // len(totals)))
        for start in range(0, len(weighty), step):
            block = weighty[start : start + step]
            # Eight rows have 256 patterns of mistakes, however many voters there are.
            mass_of_pattern = eights[block] @ _BITS_OF_BYTE
            places = self._bytes[block] + np.arange(0, mass_of_pattern.size, 256)[:, None]
            totals += mass_of_pattern.take(places).sum(0)
        return totals
