"""Covariate shift by each class's first principal component (Casella et al., 2022)."""

import math
import os
from typing import Any

import numpy as np

from .declaration import count, scheme
from .projection import MAX_FEATURES, project
from .rows import Outcome, Problem, ranks, scatter, shuffled_by, stable_order, starts


@scheme("features", in_paper=True, modes=count(2, "how many groups each class is cut into"))
def covariate(problem: Problem, modes: int) -> Outcome:
    """Clients share the label distribution but hold different-looking rows of each class."""
    clients, labels, random = problem.num_clients, problem.train, problem.random
    if modes > clients:
        raise ValueError(f"modes={modes} needs at least {modes} clients, not {clients}")
    row_modes = _find_modes(problem, modes)
    mode_sizes = np.bincount(row_modes["train"], minlength=modes)
    mode_of_client = random.permutation(clients) % modes
    members = np.bincount(mode_of_client)
    if (short := mode_sizes < members * problem.min_size).any():
        mode = short.argmax()
        raise ValueError(
            f"mode {mode} has {mode_sizes[mode]} rows for {members[mode]} clients, "
            f"too few for min_size={problem.min_size}"
        )
    rows = shuffled_by(labels, random)
    rows = rows[stable_order(row_modes["train"][rows])]
    mode = row_modes["train"][rows]
    # Dealing in turn keeps a mode's clients within one row, per class and in all.
    turn = starts(members)[mode] + ranks(mode_sizes) % members[mode]
    owner = scatter(rows, shuffled_by(mode_of_client, random)[turn])
    strata = {name: codes * modes + row_modes[name] for name, codes in problem.labels.items()}
    return Outcome({"train": owner}, strata=strata)


def _find_modes(problem: Problem, modes: int) -> dict[str, np.ndarray]:
    from concurrent.futures import ThreadPoolExecutor

    from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

    features = _checked_features(problem)
    class_count = max(int(codes.max(initial=0)) for codes in problem.labels.values()) + 1
    if class_count * modes >= 2**31:
        raise ValueError(f"{class_count:,} classes x {modes:,} modes is past the limit of 2^31")
    class_rows = {
        name: np.split(stable_order(codes), np.cumsum(np.bincount(codes, minlength=class_count)))
        for name, codes in problem.labels.items()
    }
    found = {name: np.zeros(len(codes), np.int32) for name, codes in problem.labels.items()}
    other_splits = [name for name in found if name != "train"]

    def cut_class(label: int) -> None:
        rows = class_rows["train"][label]
        others = [features[name][class_rows[name][label]] for name in other_splits]
        scores, *other_scores = project(features["train"][rows], others)
        order = np.argsort(scores, kind="stable")
        mode_by_rank = np.arange(len(rows)) * modes // len(rows)
        found["train"][rows[order]] = mode_by_rank
        for name, values in zip(other_splits, other_scores, strict=True):
            below = np.searchsorted(scores[order], values, side="right") - 1
            found[name][class_rows[name][label]] = mode_by_rank[np.maximum(below, 0)]

    # Under a thread for each class, BLAS's own threads only wait for each other.
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
        list(pool.map(cut_class, np.flatnonzero(np.bincount(problem.train))))
    return found


def _checked_features(problem: Problem) -> dict[str, Any]:
    flat = {}
    for name in problem.labels:
        argument = "features" if name == "train" else f"{name}_features"
        if name not in problem.features:
            raise ValueError(f"the covariate scheme needs {argument}")
        values = problem.features[name]
        if values.dtype.kind not in "biuf" or values.ndim == 0 or 0 in values.shape[1:]:
            raise ValueError(
                f"covariate needs {argument} that are numbers, of one shape for all rows"
            )
        if values.shape[1:] != (shape := problem.features["train"].shape[1:]):
            raise ValueError(f"{argument} has rows of shape {values.shape[1:]}, features {shape}")
        if math.prod(shape) > MAX_FEATURES:
            raise ValueError(f"rows of shape {shape} are past the limit of {MAX_FEATURES:,} values")
        flat[name] = values.reshape(len(values), math.prod(shape))
        if values.dtype.kind == "f" and not np.isfinite(values).all():
            row, column = np.argwhere(~np.isfinite(flat[name]))[0]
            raise ValueError(
                f"covariate needs finite {argument}: NaN or infinity in row {row}, column {column}"
            )
    return flat
