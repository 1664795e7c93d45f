"""Dirichlet draws that stay finite however small alpha is."""

import numpy as np
from numpy.random import RandomState


def scaled_logs(alpha: float, shape: int | tuple[int, int], random: RandomState) -> np.ndarray:
    """The logarithms of Gamma(alpha) draws, times min(alpha, 1).

    They are drawn as Gamma(alpha + 1) U^(1/alpha): drawn directly, all underflow to 0 when
    alpha is tiny.
    """
    scale = min(alpha, 1.0)
    logs = scale * np.log(random.standard_gamma(alpha + 1, shape))
    logs += scale / alpha * np.log(1 - random.random_sample(shape))
    return np.asarray(logs)


def cumulative_shares(alpha: float, logs: np.ndarray) -> np.ndarray:
    """Along the last axis of `scaled_logs`, the running total of Dirichlet shares, up to 1."""
    scale = min(alpha, 1.0)
    below_largest = logs - logs.max(axis=-1, keepdims=True)
    cumulative = np.cumsum(np.exp(np.maximum(below_largest, -700 * scale) / scale), axis=-1)
    return np.asarray(cumulative / cumulative[..., -1:])


def dirichlet_counts(alpha: float, total: int, parts: int, random: RandomState) -> np.ndarray:
    """`total` cut into `parts` whole numbers, in shares drawn from Dir(alpha, ..., alpha)."""
    shares = cumulative_shares(alpha, scaled_logs(alpha, parts, random))
    # A random offset rounds each share up or down without favouring any part.
    counts = np.minimum((shares * total + random.random_sample()).astype(np.int64), total)
    counts[1:] -= counts[:-1].copy()
    return np.asarray(counts)
