"""Filling the gaps in a table, from its training rows alone."""

import numpy as np

from noniid_data import Federation


class Gaps:
    """NaN and infinity become the column's mean over the rows of all clients that train.

    A column with no value in training becomes 0 in every row, since nothing was learnt about it.
    `values` has what fills each column, or is None while no gap has been met.
    """

    def __init__(self, federation: Federation) -> None:
        self.values: np.ndarray | None = None
        self._federation = federation
        self._is_empty = np.False_

    def filled(self, x: np.ndarray) -> np.ndarray:
        """A client's rows without gaps. Give it the training rows before any others."""
        if x.dtype.kind != "f" or not len(x):
            return x
        is_gap = ~np.isfinite(x)
        if self.values is None:
            if not is_gap.any():
                return x
            self.values = self._training_means()
        return np.where(is_gap | self._is_empty, self.values, x)

    def _training_means(self) -> np.ndarray:
        sums, counts = [], []
        federation, unseen = self._federation, set(self._federation.unseen)
        for client in (federation[k] for k in range(len(federation)) if k not in unseen):
            x = client.x.reshape(len(client), -1)
            is_known = np.isfinite(x)
            sums.append(x.sum(0, np.float64, where=is_known))
            counts.append(is_known.sum(0))
        count = np.sum(counts, 0)
        self._is_empty = count == 0
        return np.asarray(np.sum(sums, 0) / np.maximum(count, 1))
