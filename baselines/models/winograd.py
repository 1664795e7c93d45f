"""A convolution along one axis, in fewer multiplications.

The result is three small matrices with `y = outputs @ ((taps @ w) * (inputs @ x))`. Applied
along both axes, they turn a square convolution into one batch of matrix products over channels
(Toom-Cook; for networks see Lavin and Gray, "Fast Algorithms for Convolutional Neural
Networks", 2016).
"""

import math
from typing import NamedTuple

import numpy as np

_POINTS = (0, 1, -1, 2, -2, 1 / 2, -1 / 2, 4)


class Plan(NamedTuple):
    """The three matrices of y = outputs @ ((taps @ kernel) * (inputs @ x))."""

    outputs: np.ndarray  # (pixels, points)
    taps: np.ndarray  # (points, taps)
    inputs: np.ndarray  # (points, pixels)


def tiles(size: int, taps: int, padding: int, most_points: int) -> list[Plan]:
    """Plans whose results add up to that of an axis of `size` pixels. All have the same `taps`."""
    if (size, taps, padding) == (2, 3, 1):  # cheaper to slide the two pixels along the kernel
        outputs, pixels, kernel = _toom_cook(2, 2)
        return [Plan(outputs[::-1], kernel, pixels)]
    side = size + 2 * padding - taps + 1
    lengths = range(1, most_points - taps + 2)
    length = min(lengths, key=lambda each: math.ceil(side / each) * (each + taps - 1))
    tile = _toom_cook(length, taps)
    return [
        Plan(
            np.eye(side, length, -start) @ tile.outputs,
            tile.taps,
            tile.inputs @ np.eye(length + taps - 1, size, start - padding),
        )
        for start in range(0, side, length)
    ]


def _toom_cook(outputs: int, taps: int) -> Plan:
    products = outputs + taps - 1

    def evaluation(degree: int) -> np.ndarray:
        finite = np.vander(np.array(_POINTS[: products - 1], float), degree, increasing=True)
        return np.vstack([finite, np.eye(degree)[-1]])  # the last point is infinity

    return Plan(evaluation(outputs).T, evaluation(taps), np.linalg.inv(evaluation(products)).T)
