"""A federation as boosting needs it: one matrix of the clients that train, without gaps."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from noniid_data import Federation

from ..experiment.data import row_shape
from ..experiment.gaps import Gaps


@dataclass(frozen=True)
class Encoding:
    """How rows reach the voters, and which label each class number stands for."""

    gap_values: np.ndarray  # for each column
    dtype: type
    labels: np.ndarray

    def rows(self, x: Any) -> np.ndarray:
        """`x` as a C-ordered matrix of `dtype`, with NaN and infinity filled in."""
        x, columns = np.asarray(x, np.float64), len(self.gap_values)
        if x.ndim < 2 or math.prod(x.shape[1:]) != columns:
            raise ValueError(f"x must be rows of {columns} values, but its shape is {x.shape}")
        x = x.reshape(len(x), columns)
        x = np.where(np.isfinite(x), x, self.gap_values)
        too_large = np.argwhere(np.abs(x) > np.finfo(self.dtype).max)
        if len(too_large):
            row, column = too_large[0]
            raise ValueError(
                f"column {column} has the value {x[row, column]:g}, beyond the float32 of "
                "scikit-learn's trees"
            )
        return np.ascontiguousarray(x, self.dtype)


class Table(NamedTuple):
    """The training rows, client after client, with class numbers for labels."""

    x: np.ndarray
    y: np.ndarray
    sizes: list[int]
    encoding: Encoding


def training_sizes(federation: Federation, pooled: bool) -> list[int]:
    """The rows of each client that trains. Raises ValueError for data that cannot be boosted."""
    if federation.task != "classification":
        raise ValueError(
            f"boosting trains classifiers, but the task of {federation.name} is {federation.task}"
        )
    if 0 in row_shape(federation):
        raise ValueError(f"boosting needs rows of one shape, and {federation.name} has several")
    sizes: list[int] = np.delete(federation.partition.sizes(), federation.unseen).tolist()
    return [sum(sizes)] if pooled else sizes


def table_of(federation: Federation, pooled: bool, dtype: type) -> Table:
    """The rows of the clients that train. If `pooled`, as one client's, in the source's order."""
    sizes = training_sizes(federation, pooled)
    everyone = federation.pooled()
    owners = federation.partition.owners("train")[everyone.indices]
    order = np.arange(len(owners)) if pooled else np.argsort(owners, kind="stable")
    order = order[~np.isin(owners[order], federation.unseen)]
    labels, y = np.unique(everyone.y[order], return_inverse=True)
    all_gaps = np.full((1, everyone.x[0].size), np.nan)
    encoding = Encoding(Gaps(federation).filled(all_gaps)[0], dtype, labels)
    return Table(encoding.rows(everyone.x[order]), y, sizes, encoding)
