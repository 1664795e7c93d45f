"""The figures that the baselines are compared with.

`paper_results.csv` holds Tables 2 to 6 of Casella, Esposito, Cavazzoni and Aldinucci,
"Benchmarking FedAvg and FedCurv for Image Classification Tasks", ITADATA 2022.
"""

import csv
import json
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from noniid_data import CATALOGUE
from noniid_data.common import Result, plain_name

TABLES = (2, 3, 4, 5, 6)
ROUNDS = (10, 100)
RIVALS = ("fedavg", "fedcurv")  # the algorithms that the paper compares
# From the catalogue's datasets to the paper's. It had OrganAMNIST's release of 2022.
_COUNTERPARTS = {
    "mnist": "mnist",
    "cifar10": "cifar10",
    "organamnist": "organamnist-2022",
    "organamnist2022": "organamnist-2022",
}


class Cell(NamedTuple):
    """What a table's entry is about, in the paper or in a report."""

    dataset: str
    scheme: str  # empty for centralized training
    algorithm: str
    epochs: int
    rounds: int


class Figure(NamedTuple):
    """An accuracy that the paper gives, and its table."""

    table: int
    percent: float


@cache
def figures() -> dict[Cell, Figure]:
    """Every figure of the paper, in its order."""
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


def counterpart(catalogue_name: str) -> str | None:
    """The paper's dataset that this one of the catalogue is, or is a later release of."""
    return _COUNTERPARTS.get(plain_name(catalogue_name))


def counterpart_of_run(run: Result) -> str | None:
    """The paper's dataset that a run trained on. A user's own data is none, whatever its name."""
    in_catalogue = run["in_catalogue"] if "in_catalogue" in run else _agrees_with_pins(run)
    return counterpart(run["dataset"]) if in_catalogue else None


def _agrees_with_pins(run: Result) -> bool:
    """For format 1, which did not say where data came from: nothing pinned contradicts the name."""
    found = {
        "source_digest": run["data"]["source_digest"],
        run["variant"]: run["data"]["fingerprint"],
    }
    pins = _pins().get(run["dataset"], {})
    agrees = all(pins.get(key, value) == value for key, value in found.items())
    return agrees and run["dataset"] in CATALOGUE


@cache
def _pins() -> dict[str, dict[str, str]]:
    return dict(json.loads(files("noniid_data").joinpath("pins.json").read_bytes()))
