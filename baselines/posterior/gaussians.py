"""Gaussian client posteriors over two weights, and their product."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Gaussian:
    """The loss is (w - mean)' precision (w - mean) / 2."""

    mean: np.ndarray
    precision: np.ndarray

    @classmethod
    def of(cls, mean: ArrayLike, covariance: ArrayLike) -> "Gaussian":
        """Only the symmetric part of the covariance's inverse acts in a quadratic form."""
        centre, matrix = np.array(mean, float), np.array(covariance, float).reshape(2, 2)
        if not (np.isfinite(centre).all() and np.isfinite(matrix).all()):
            raise ValueError("means and covariances must be finite")
        if np.linalg.eigvalsh(matrix + matrix.T)[0] <= 0:
            raise ValueError(f"the covariance {matrix.tolist()} is not positive definite")
        inverse = np.linalg.inv(matrix)
        return cls(centre, (inverse + inverse.T) / 2)

    def loss(self, points: np.ndarray) -> np.ndarray:
        """The loss at each of `points`, shaped (..., 2)."""
        offsets = points - self.mean
        return np.asarray(((offsets @ self.precision) * offsets).sum(axis=-1) / 2)

    def density(self, points: np.ndarray) -> np.ndarray:
        """The probability density at each of `points`, shaped (..., 2)."""
        return np.asarray(
            np.exp(-self.loss(points)) * np.linalg.det(self.precision) ** 0.5 / (2 * np.pi)
        )


def product(clients: Sequence[Gaussian]) -> Gaussian:
    """The product of the clients' Gaussians, in closed form: the global posterior."""
    precision = np.sum([client.precision for client in clients], axis=0)
    pulls = np.sum([client.precision @ client.mean for client in clients], axis=0)
    return Gaussian(np.linalg.solve(precision, pulls), precision)


def grid_around(clients: Sequence[Gaussian], also: np.ndarray, side: int) -> np.ndarray:
    """Points, shaped (side, side, 2), that cover the clients and `also`."""
    reach = np.array([2 * np.sqrt(np.diag(np.linalg.inv(client.precision))) for client in clients])
    means = np.array([client.mean for client in clients])
    corners = np.vstack([means - reach, means + reach, also])
    low, high = corners.min(axis=0), corners.max(axis=0)
    axes = np.linspace(low - 0.05 * (high - low), high + 0.05 * (high - low), side).T
    return np.stack(np.meshgrid(*axes), axis=-1)


def product_on_grid(clients: Sequence[Gaussian], points: np.ndarray) -> np.ndarray:
    """The clients' densities multiplied point by point, and scaled to integrate to 1."""
    loss = np.sum([client.loss(points) for client in clients], axis=0)
    density = np.exp(loss.min() - loss)
    return np.asarray(density / (density.sum() * np.prod(points[1, 1] - points[0, 0])))
