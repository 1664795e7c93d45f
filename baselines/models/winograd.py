"""A padded 3-tap convolution along one axis, in fewer multiplications.

The result is three small matrices with `y = outputs @ ((taps @ w) * (inputs @ x))`. Applied
along both axes, they turn a 3x3 convolution into one batch of matrix products over channels
(Toom-Cook; for networks see Lavin and Gray, "Fast Algorithms for Convolutional Neural
Networks", 2016).
"""

from typing import NamedTuple

import numpy as np

LONGEST_TILE = 7  # rounding error grows with the tile
_POINTS = (0, 1, -1, 2, -2, 1 / 2, -1 / 2, 4)


class Plan(NamedTuple):
    """The three matrices of y = outputs @ ((taps @ kernel) * (inputs @ x))."""

    outputs: np.ndarray  # (pixels, products)
    taps: np.ndarray  # (products, 3)
    inputs: np.ndarray  # (products, pixels)


def plan(size: int) -> Plan:
    """The plan for an axis of `size` pixels."""
    if size == 2:  # cheaper the other way round: slide the two pixels along the kernel
        outputs, pixels, kernel = _toom_cook(2, 2)
        return Plan(outputs[::-1], kernel, pixels)
    padded = np.eye(size + 2)[:, 1:-1]
    tiles = [
        (tile[0], len(tile), _toom_cook(len(tile), 3))
        for tile in np.array_split(np.arange(size), -(-size // LONGEST_TILE))
    ]
    return Plan(
        np.hstack([np.eye(size)[:, at : at + n] @ part.outputs for at, n, part in tiles]),
        np.vstack([part.taps for _, _, part in tiles]),
        np.vstack([part.inputs @ padded[at : at + n + 2] for at, n, part in tiles]),
    )


def _toom_cook(outputs: int, taps: int) -> Plan:
    products = outputs + taps - 1

    def evaluation(degree: int) -> np.ndarray:
        finite = np.vander(np.array(_POINTS[: products - 1], float), degree, increasing=True)
        return np.vstack([finite, np.eye(degree)[-1]])  # the last point is infinity

    return Plan(evaluation(outputs).T, evaluation(taps), np.linalg.inv(evaluation(products)).T)
