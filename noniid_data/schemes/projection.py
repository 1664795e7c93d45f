"""A class's first principal component, and projections on it that are exact."""

from collections.abc import Callable, Iterator

import numpy as np

COMPONENT_GRID = 2.0**24
TOLERANCE = 1e-11
MAX_FEATURES = 2**22
_BLOCK = 2**18  # float64 values at a time: within the CPU's cache, and worth releasing the GIL


def project(train: np.ndarray, others: list[np.ndarray]) -> list[np.ndarray]:
    """Scores of `train`, then of each of `others`, on train's first principal component.

    Features and component are whole numbers small enough for float64 to sum without
    rounding, so equal rows get equal scores in any order of summation.
    """
    low, high = train.min(axis=0), train.max(axis=0)
    varying = np.flatnonzero(low != high)
    parts = [train, *others]
    if not len(varying):
        return [np.zeros(len(part)) for part in parts]
    if len(varying) < len(low):
        parts = [part.take(varying, axis=1) for part in parts]
    if train.dtype != np.uint8:
        origin = low[varying].astype(np.float64)
        bits = 28 - (len(varying).bit_length() + 1) // 2
        exponent = bits - int(np.frexp((high[varying] - origin).max())[1])
        parts = [np.rint(np.ldexp(part - origin, exponent)) for part in parts]
    component = np.rint(first_component(parts[0]) * COMPONENT_GRID)
    component *= np.sign(component[np.abs(component).argmax()])
    return [np.concatenate([[], *(block @ component for block in _blocks(part))]) for part in parts]


def first_component(rows: np.ndarray, tolerance: float = TOLERANCE) -> np.ndarray:
    """The unit vector along which the rows vary most."""
    mean = rows.mean(axis=0, dtype=np.float64)

    def scatter_times(vector: np.ndarray) -> np.ndarray:
        offset, product, total = mean @ vector, np.zeros_like(vector), 0.0
        for block in _blocks(rows):
            scores = block @ vector - offset
            product += scores @ block
            total += scores.sum()
        return np.asarray(product - total * mean)

    return _lanczos(scatter_times, rows.shape[1], tolerance)


def _blocks(rows: np.ndarray) -> Iterator[np.ndarray]:
    step = max(8, _BLOCK // rows.shape[1])
    for start in range(0, len(rows), step):
        yield rows[start : start + step].astype(np.float64, copy=False)


def _lanczos(times: Callable[[np.ndarray], np.ndarray], size: int, tolerance: float) -> np.ndarray:
    """The top eigenvector of a symmetric operator, from a fixed start.

    It stops at the first step that converges; ARPACK tests only after each restart, which
    nearly doubles the passes over the data.
    """
    start = np.random.RandomState(0).random_sample(size) - 0.5
    basis = (start / np.linalg.norm(start))[None]
    diagonal: list[float] = []
    below: list[float] = []
    while True:
        residual = times(basis[-1])
        diagonal.append(residual @ basis[-1])
        for _ in range(2):  # the second pass removes what rounding left of the first
            residual -= (basis @ residual) @ basis
        length = float(np.linalg.norm(residual))
        values, vectors = np.linalg.eigh(np.diag(diagonal) + np.diag(below, -1))
        if length * abs(vectors[-1, -1]) <= tolerance * values[-1] or len(basis) == size:
            return np.asarray(vectors[:, -1] @ basis)
        below.append(length)
        basis = np.vstack([basis, residual / length])
