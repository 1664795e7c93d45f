"""FLamby's heart disease, by its recipe. docs/results.md has the figures and the differences.

python results/outside/flamby.py OUT
"""

import math
import sys
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from baselines import run
from baselines.algorithms import FedAvg
from noniid_data import load_federation
from noniid_data.common import text_table

SEEDS = range(5)


class OneLogit(nn.Linear):
    """The built-in `logistic` has a logit for each class, and so learns twice as fast."""

    def __init__(self):
        super().__init__(13, 1)

    def forward(self, x):
        logit = super().forward(x)
        return torch.cat([torch.zeros_like(logit), logit], dim=1)


@dataclass(frozen=True)
class FixedSteps(FedAvg):
    """FedAvg in which every client takes the same number of steps, whatever its size."""

    steps: int = 100

    def local(self, client, server, memory):
        y = torch.empty_like(server["weights"])

        def keep(step, weights):
            if step + 1 == self.steps:
                y.copy_(weights)

        client.train(server["weights"], watch=keep, epochs=math.ceil(self.steps / client.steps))
        return {"weights": client.share * y}, {}


def standardised(hospitals, train_by, test_by):
    """Each split is scaled by its hospital's "own" training rows, or by the "pooled" ones."""
    splits, rows = [], {}
    for split, by in (("train", train_by), ("test", test_by)):
        everyone = hospitals.pooled(split)
        x, rows[split] = np.zeros(everyone.x.shape), {}
        y = np.zeros(len(x), int)
        for k in range(len(hospitals)):
            share = hospitals.client(k, split)
            basis = (hospitals[k] if by == "own" else hospitals.pooled()).x.astype(float)
            x[share.indices] = (share.x - basis.mean(0)) / (basis.std(0, ddof=1) + 1e-9)
            y[share.indices], rows[split][k] = share.y, share.indices
        splits.append((x, y))
    return load_federation(tuple(splits), rows)


def counts(federation, algorithm, out):
    """For each seed and hospital: its correct answers, and its test rows."""
    settings = {"model": OneLogit, "batch_size": 4, "lr": 0.001, "normalize": False, "threads": 1}
    if isinstance(algorithm, FixedSteps):
        settings |= {"optimizer": "sgd", "rounds": 15, "eval_every": 15}
    else:
        settings |= {"optimizer": "adam", "rounds": 1, "epochs": 50}
    results = [run(federation, algorithm, seed=seed, out=out, **settings) for seed in SEEDS]
    return (np.array([each["clients"][key] for each in results]) for key in ("correct", "total"))


if __name__ == "__main__":
    hospitals, lines = load_federation("heart-disease", "natural"), []
    for name, algorithm, train_by in (
        ("pooled", "centralized", "pooled"),
        ("FedAvg", FixedSteps(), "own"),
        ("local", "local", "own"),
    ):
        pooled_test = ""
        if name != "local":
            correct, total = counts(
                standardised(hospitals, train_by, "pooled"), algorithm, sys.argv[1]
            )
            percents = 100 * correct.sum(1) / total.sum(1)
            pooled_test = f"{percents.mean():.1f} ± {percents.std(ddof=1):.1f}"
        correct, total = counts(standardised(hospitals, train_by, "own"), algorithm, sys.argv[1])
        own_tests = [
            f"{each.mean():.1f} ± {each.std(ddof=1):.1f}" for each in 100 * (correct / total).T
        ]
        lines.append([name, pooled_test, *own_tests])
    print(text_table(["training", "pooled test", *hospitals.partition.client_names], lines))
