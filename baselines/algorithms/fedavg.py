"""FedAvg (McMahan et al., AISTATS 2017): x = sum p y."""

from dataclasses import dataclass

from ..core.storage import Tensors
from ..training.algorithm import Algorithm
from ..training.client import Client


@dataclass(frozen=True)
class FedAvg(Algorithm):
    """FedAvg: the next weights are the clients' own, averaged by their shares of the rows."""

    def local(self, client: Client, server: Tensors, memory: Tensors) -> tuple[Tensors, Tensors]:
        return {"weights": client.train(server["weights"]).mul_(client.share)}, {}

    def merge(self, server: Tensors, total: Tensors) -> Tensors:
        return total


@dataclass(frozen=True)
class Centralized(FedAvg):
    """FedAvg with one client, which holds every row."""

    pools_rows = True
