"""A long tail of class sizes (Cao et al., 2019)."""

import math
from fractions import Fraction

import numpy as np

from .rows import ranks, scatter, shuffled_by


def long_tail(labels: np.ndarray, factor: float, random: np.random.RandomState) -> np.ndarray:
    """A mask of the rows that stay, so that the first class is `factor` times the last."""
    sizes = np.bincount(labels)
    present = np.flatnonzero(sizes)
    smallest, steps = int(sizes[present].min()), max(1, len(present) - 1)
    kept = np.zeros_like(sizes)
    kept[present] = [_floor(smallest, factor, Fraction(k, steps)) for k in range(len(present))]
    if not kept[present[-1]]:
        raise ValueError(
            f"long_tail={factor:g} would empty a class: the smallest has {smallest} training "
            f"rows, so the factor can be at most {smallest}"
        )
    return scatter(shuffled_by(labels, random), ranks(sizes) < np.repeat(kept, sizes)) > 0


def _floor(size: int, factor: float, power: Fraction) -> int:
    """floor(size / factor^power), exactly: floats can fall just short of a whole number."""
    if factor == 1:
        return size
    rough = size / factor ** float(power)
    nearest = round(rough)
    if abs(rough - nearest) > 1e-12 * rough:
        return math.floor(rough)
    fits = Fraction(str(factor)) ** power.numerator <= Fraction(size, nearest) ** power.denominator
    return nearest if fits else nearest - 1
