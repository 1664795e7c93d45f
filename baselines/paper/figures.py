"""The figures that the baselines are compared with.

`paper_results.csv` holds Tables 2 to 6 of Casella, Esposito, Cavazzoni and Aldinucci,
"Benchmarking FedAvg and FedCurv for Image Classification Tasks", ITADATA 2022.
"""

import csv
import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

TABLES = (2, 3, 4, 5, 6)
ROUNDS = (10, 100)


class Cell(NamedTuple):
    dataset: str
    scheme: str  # empty for centralized training
    algorithm: str
    epochs: int
    rounds: int


class Figure(NamedTuple):
    table: int
    percent: float


@cache
def figures() -> dict[Cell, Figure]:
    with Path(__file__).with_name("paper_results.csv").open(newline="") as file:
        return {
            Cell(
                row["dataset"],
                row["scheme"],
                row["algorithm"],
                int(row["epochs"]),
                int(row["rounds"]),
            ): Figure(int(row["table"]), float(row["accuracy_percent"]))
            for row in csv.DictReader(file)
        }


def counterpart(dataset: str) -> str | None:
    """The paper's dataset that this one is, or is another release or copy of."""
    key = re.sub(r"[-_]", "", dataset.lower())
    if re.match(r"cifar10(\D|$)", key):
        return "cifar10"
    organ = "organamnist-2022"
    return {"mnist": "mnist", "organamnist": organ, "organamnist2022": organ}.get(key)
