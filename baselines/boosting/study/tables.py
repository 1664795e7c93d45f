"""The study's folder of tables: their rows for each seed, and the published scores."""

import csv
from pathlib import Path
from typing import NamedTuple

import numpy as np

from noniid_data import Federation, Recipe, load_federation

SEEDS = range(5)
_SCHEMES = {
    "uniform": "iid",
    "num_examples_skw": "quantity",
    "lbl_skw": "label_quantity",
    "dirichlet_lbl_skw": "dirichlet",
    "pathological_skw": "pathological",
    "covariate_shift": "covariate",
}
_ALGORITHMS = {
    "samme": "samme",
    "distsamme": "distboost",
    "preweaksamme": "preweak",
    "adaboost.f1": "adaboost",
}


class Cell(NamedTuple):
    """What a score is about."""

    table: str
    scheme: str  # empty for centralized SAMME
    algorithm: str


def published_scores(folder: Path) -> dict[Cell, tuple[float, float]]:
    """The mean accuracy and its deviation over seeds, by cell. SAMME counts once a table."""
    scores = {}
    with (folder / "results.csv").open(newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            algorithm = _ALGORITHMS[row["algorithm"]]
            scheme = "" if algorithm == "samme" else _SCHEMES[row["skew"]]
            scores[Cell(row["dataset"], scheme, algorithm)] = float(row["mean"]), float(row["std"])
    return scores


class StudyTable:
    """The table `name` in `folder`. Some are split anew for each seed, as `splits.npz` lists."""

    def __init__(self, folder: Path, name: str) -> None:
        self._name = name
        whole = load_federation(folder / name, "iid", num_clients=1, label="label")
        train, test = whole.pooled("train"), whole.pooled("test")
        self._x, self._y = np.concatenate([train.x, test.x]), np.concatenate([train.y, test.y])
        self._fixed = np.arange(len(train)), np.arange(len(train), len(self._y))
        with np.load(folder / "splits.npz") as splits:
            self._listed = {key: splits[key] for key in splits if key.startswith(f"{name}_seed")}

    def federation(self, recipe: Recipe) -> Federation:
        """The authors' training and test rows for the recipe's seed, dealt by the recipe."""
        rows = self._fixed
        if self._listed:
            key = f"{self._name}_seed{recipe.seed}"
            rows = self._listed[f"{key}_train"], self._listed[f"{key}_test"]
        federation = load_federation(tuple((self._x[part], self._y[part]) for part in rows), recipe)
        federation.name = self._name  # arrays have no name of their own
        return federation
