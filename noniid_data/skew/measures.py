"""How skewed a partition is, in sizes, labels and features. docs/schemes.md has the definitions."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..partitions.partition import Partition
from ..partitions.partitioning import partition
from .sampling import Sample


def strata_counts(ours: Partition, names: Mapping[int, str]) -> tuple[list[str], np.ndarray]:
    """What was skewed, which is the classes unless `stratify` says otherwise: names and counts."""
    if ours.strata:
        counts = ours.count(ours.strata.codes["train"], len(ours.strata.names))
        return list(map(str, ours.strata.names)), counts
    return [names.get(value, str(value)) for value in ours.classes], ours.label_counts()


def measure_skew(ours: Partition, sample: Sample | None) -> dict[str, Any]:
    """Each measure's value, beside its value for an IID split of the same rows."""
    is_train = ours.owners() >= 0
    clients = min(len(ours), int(is_train.sum()))
    strata = ours.strata.codes["train"] if ours.strata else ours.labels()
    iid = partition(strata[is_train], "iid", num_clients=clients, seed=ours.recipe.seed, min_size=0)
    values = _count_measures(strata_counts(ours, {})[1])
    iid_values = _count_measures(iid.label_counts())
    if sample:
        dealt = np.random.RandomState(0).permutation(iid.owners())[: len(sample.owners)]
        distances = feature_distances(sample, [sample.owners, dealt])
        values["feature_distance"], iid_values["feature_distance"] = distances
    return {name: {"value": value, "iid": iid_values[name]} for name, value in values.items()}


def _count_measures(counts: np.ndarray) -> dict[str, float | None]:
    sizes = counts.sum(axis=1)
    own, pooled = counts[sizes > 0] / sizes[sizes > 0, None], counts.sum(axis=0) / sizes.sum()
    divergence = _entropy((own + pooled) / 2) - (_entropy(own) + _entropy(pooled)) / 2
    hellinger = np.linalg.norm(np.sqrt(own) - np.sqrt(pooled), axis=1) / np.sqrt(2)
    return {
        "size_gini": gini(sizes),
        "jensen_shannon": float(np.sqrt(divergence.clip(0)).mean()),
        "hellinger": float(hellinger.mean()),
        "feature_distance": None,
    }


def _entropy(shares: np.ndarray) -> np.ndarray:
    return np.asarray(-(shares * np.log2(np.where(shares > 0, shares, 1))).sum(axis=-1))


def gini(sizes: np.ndarray) -> float:
    """0 for equal sizes, and nearly 1 where one holds everything."""
    count = len(sizes)
    return float(np.arange(1 - count, count, 2) @ np.sort(sizes) / (count * sizes.sum()))


def feature_distances(sample: Sample, assignments: list[np.ndarray]) -> list[float]:
    """The root of the share of within-class variance that knowing the client explains.

    This is ANOVA's omega, which subtracts what chance alone would explain. A row's distance
    from its class's mean counts as one more feature, so that noisier clients show too.
    """
    explained, total = np.zeros(len(assignments)), 0.0
    order = np.argsort(sample.labels, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(sample.labels[order])) + 1):
        x = sample.x[rows].reshape(len(rows), -1).astype(np.float64)
        x -= x.mean(axis=0)
        radius = np.sqrt(np.einsum("ij,ij->i", x, x))
        x = np.column_stack([x, radius - radius.mean()])
        squares = float(np.vdot(x, x))
        total += squares
        for number, owners in enumerate(assignments):
            by_client = np.argsort(owners[rows], kind="stable")
            groups = np.split(by_client, np.flatnonzero(np.diff(owners[rows][by_client])) + 1)
            if len(groups) < len(rows):
                between = sum(
                    np.square(x[group].sum(axis=0)).sum() / len(group) for group in groups
                )
                chance = (len(groups) - 1) * (squares - between) / (len(rows) - len(groups))
                explained[number] += between - chance
    return [float(value) for value in np.sqrt(explained.clip(0) / (total or 1))]
