"""Evaluation rows: shares that follow the training shares, and stratified hold-outs."""

import numpy as np

from .rows import NOBODY, ranks, scatter, shuffled_by, stable_order, starts


def follow(
    owner: np.ndarray, train_strata: np.ndarray, strata: np.ndarray, random: np.random.RandomState
) -> np.ndarray:
    """Owners for rows of another split, in each stratum's training proportions.

    A stratum's training rows are lined up by client, and its new rows take the owners found
    at equal steps along that line, which puts every count within one row of its exact share.
    """
    if owner.min() == NOBODY:
        owner, train_strata = owner[owner != NOBODY], train_strata[owner != NOBODY]
    by_client = stable_order(owner)
    line = owner[np.concatenate([by_client[stable_order(train_strata[by_client])], by_client])]
    counts = np.bincount(strata, minlength=train_strata.max() + 1)
    lengths = np.bincount(train_strata, minlength=len(counts))
    first = starts(lengths)
    # A stratum that training lacks steps along the second half of the line: all rows.
    first[lengths == 0], lengths[lengths == 0] = len(owner), len(owner)
    first, lengths, counts = first[counts > 0], lengths[counts > 0], counts[counts > 0]

    offsets = (random.random_sample(len(counts)) * lengths).astype(np.int64)
    stratum = np.repeat(np.arange(len(counts)), counts)
    steps = (ranks(counts) * lengths[stratum] + offsets[stratum]) // counts[stratum]
    return scatter(shuffled_by(strata, random), line[first[stratum] + steps])


def hold_out(labels: np.ndarray, fraction: float, random: np.random.RandomState) -> np.ndarray:
    """A mask of `fraction` of each class's rows, within one; a class keeps a training row."""
    sizes = np.bincount(labels)
    ends = np.floor(np.cumsum(sizes) * fraction + 0.5).astype(np.int64)
    taken = np.minimum(np.diff(ends, prepend=0), sizes - 1)
    return scatter(shuffled_by(labels, random), ranks(sizes) < np.repeat(taken, sizes)) > 0


def hold_out_locally(
    owner: np.ndarray, labels: np.ndarray, taken: np.ndarray, random: np.random.RandomState
) -> np.ndarray:
    """A mask of `taken[k]` of client k's rows, with each class in proportion, within one row."""
    rows = shuffled_by(labels, random)
    rows = rows[owner[rows] != NOBODY]
    rows = rows[stable_order(owner[rows])]
    client, sizes = owner[rows], np.bincount(owner[rows], minlength=len(taken))
    offsets = (random.random_sample(len(sizes)) * sizes).astype(np.int64)
    # Equal steps along each client's rows, which are lined up by class.
    remainders = (ranks(sizes) * taken[client] + offsets[client]) % sizes[client]
    held = np.zeros(len(owner), bool)
    held[rows] = remainders < taken[client]
    return held
