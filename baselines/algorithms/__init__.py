"""The algorithms. x is the global weights, y a client's after training, p its share of the rows."""

from ..training.algorithm import Algorithm
from .fedavg import Centralized, FedAvg
from .fedcurv import FedCurv
from .fednova import FedNova
from .fedopt import FedAdagrad, FedAdam, FedAvgM, FedYogi
from .fedpa import FedPA
from .fedprox import FedProx
from .fedsgd import FedSGD
from .scaffold import Scaffold

__all__ = [
    "ALGORITHMS",
    "Algorithm",
    "Centralized",
    "FedAdagrad",
    "FedAdam",
    "FedAvg",
    "FedAvgM",
    "FedCurv",
    "FedNova",
    "FedPA",
    "FedProx",
    "FedSGD",
    "FedYogi",
    "Scaffold",
]

ALGORITHMS: dict[str, type[Algorithm]] = {
    "fedavg": FedAvg,
    "fedcurv": FedCurv,
    "centralized": Centralized,
    "fedsgd": FedSGD,
    "fedprox": FedProx,
    "fednova": FedNova,
    "scaffold": Scaffold,
    "fedpa": FedPA,
    "fedavgm": FedAvgM,
    "fedadam": FedAdam,
    "fedyogi": FedYogi,
    "fedadagrad": FedAdagrad,
}
