"""Boosting beside the plain way, which calls `predict` for every tree on every client each round.

Both start from a loaded federation and give the same accuracy after every round. The plain way
keeps a running sum of votes, so it does not ask the ensemble's earlier trees again.
"""

import math
import time
from collections.abc import Sequence

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from baselines.boosting import fit
from noniid_data import ClientData, Federation, load_federation

Rows = tuple[np.ndarray, np.ndarray]
Trees = list[DecisionTreeClassifier]


def our_curve(federation: Federation, algorithm: str, rounds: int) -> list[float]:
    options = {"local_rounds": rounds} if algorithm == "preweak" else {}
    model, test = fit(federation, algorithm, rounds=rounds, **options), federation.pooled("test")
    return [np.mean(answers == test.y) for answers in model.staged_predict(test.x)]


def plain_curve(federation: Federation, algorithm: str, rounds: int) -> list[float]:
    clients, classes = list(map(_rows, federation)), len(federation.classes)
    pool = []
    if algorithm == "preweak":
        for client in clients:
            pool += [trees for trees, _ in _boost([client], "adaboost", rounds, classes, [])]
    tests = [_rows(federation.client(k, "test")) for k in range(len(federation))]
    votes, curve = [np.zeros((len(y), classes)) for _, y in tests], []
    for trees, weight in _boost(clients, algorithm, rounds, classes, pool):
        right = []
        for (x, y), tally in zip(tests, votes, strict=True):
            tally[np.arange(len(y)), _vote(trees, x, classes)] += weight
            right.append(tally.argmax(1) == y)
        curve.append(np.concatenate(right).mean())
    return curve


def _rows(client: ClientData) -> Rows:
    return client.x.reshape(len(client), -1).astype(np.float32), client.y


def _boost(
    clients: Sequence[Rows], algorithm: str, rounds: int, classes: int, pool: list[Trees]
) -> list[tuple[Trees, float]]:
    random, ensemble = np.random.RandomState(0), []
    rivals = len(set(np.concatenate([y for _, y in clients]))) - 1
    weights = [np.full(len(y), 1 / sum(len(y) for _, y in clients)) for _, y in clients]
    for _ in range(rounds):
        candidates = pool
        if algorithm != "preweak":
            trees = [_fit(*client, d, random) for client, d in zip(clients, weights, strict=True)]
            candidates = [trees] if algorithm == "distboost" else [[tree] for tree in trees]
        best, error, mistakes = candidates[0], math.inf, []
        for candidate in candidates:
            wrong = [_vote(candidate, x, classes) != y for x, y in clients]
            mass = sum(d[missed].sum() for d, missed in zip(weights, wrong, strict=True))
            if mass < error * (1 - 1e-12):
                best, error, mistakes = candidate, mass, wrong
        weight = math.log((1 - error) / (error + 1e-10)) + math.log(rivals)
        weights = [d * np.exp(weight * missed) for d, missed in zip(weights, mistakes, strict=True)]
        total = sum(d.sum() for d in weights)
        weights = [d / total for d in weights]
        ensemble.append((best, weight))
    return ensemble


def _fit(
    x: np.ndarray, y: np.ndarray, weights: np.ndarray, random: np.random.RandomState
) -> DecisionTreeClassifier:
    drawn = random.choice(len(y), len(y), p=weights / weights.sum())
    return DecisionTreeClassifier(max_leaf_nodes=10, random_state=0).fit(x[drawn], y[drawn])


def _vote(trees: Trees, x: np.ndarray, classes: int) -> np.ndarray:
    if len(trees) == 1:
        return trees[0].predict(x)
    votes = np.zeros((len(x), classes), int)
    for tree in trees:
        votes[np.arange(len(x)), tree.predict(x)] += 1
    return votes.argmax(1)


def seconds(work: str, way: str, algorithm: str, rounds: int) -> float:
    """Ten IID clients of the digits. `way` is "ours" or "plain"."""
    federation = load_federation("digits", "iid")
    curve = {"ours": our_curve, "plain": plain_curve}[way]
    curve(federation, algorithm, 1)  # warms up
    started = time.perf_counter()
    curve(federation, algorithm, rounds)
    return time.perf_counter() - started
