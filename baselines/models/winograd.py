"""A padded 3-tap convolution along one axis, in fewer multiplications.

The result is three small matrices with `y = outputs @ ((taps @ w) * (inputs @ x))`. Applied
along both axes, they turn a 3x3 convolution into one batch of matrix products over channels
(Toom-Cook; for networks see Lavin and Gray, "Fast Algorithms for Convolutional Neural
Networks", 2016).
"""

import math
from typing import NamedTuple

import numpy as np

LONGEST_TILE = 7  # rounding error grows with the tile
_POINTS = (0, 1, -1, 2, -2, 1 / 2, -1 / 2, 4)


class Plan(NamedTuple):
    """The three matrices of y = outputs @ ((taps @ kernel) * (inputs @ x))."""

    outputs: np.ndarray  # (pixels, points)
    taps: np.ndarray  # (points, 3)
    inputs: np.ndarray  # (points, pixels)


def tiles(size: int) -> list[Plan]:
    """Plans whose results add up to that of an axis of `size` pixels. All have the same `taps`."""
    if size == 2:  # cheaper the other way round: slide the two pixels along the kernel
        outputs, pixels, kernel = _toom_cook(2, 2)
        return [Plan(outputs[::-1], kernel, pixels)]
    lengths = range(2, min(size, LONGEST_TILE) + 1)
    length = min(lengths, key=lambda each: math.ceil(size / each) * (each + 2))
    tile = _toom_cook(length, 3)
    return [
        Plan(
            np.eye(size, length, -start) @ tile.outputs,
            tile.taps,
            tile.inputs @ np.eye(length + 2, size, start - 1),
        )
        for start in range(0, size, length)
    ]


def _toom_cook(outputs: int, taps: int) -> Plan:
    products = outputs + taps - 1

    def evaluation(degree: int) -> np.ndarray:
        finite = np.vander(np.array(_POINTS[: products - 1], float), degree, increasing=True)
        return np.vstack([finite, np.eye(degree)[-1]])  # the last point is infinity

    return Plan(evaluation(outputs).T, evaluation(taps), np.linalg.inv(evaluation(products)).T)
