"""FedProx (Li et al., MLSys 2020): FedAvg with mu (w - x) added to the local gradient."""

from dataclasses import dataclass

from ..core.settings import option
from ..core.storage import Tensors
from ..training.client import Client
from .fedavg import FedAvg


@dataclass(frozen=True)
class FedProx(FedAvg):
    """FedAvg with a pull of strength `mu` towards the global weights."""

    mu: float = option(0.01, "strength of the pull to the global weights", least=0)

    def local(self, client: Client, server: Tensors, memory: Tensors) -> tuple[Tensors, Tensors]:
        x = server["weights"]
        y = client.train(x, lambda w, g: g.add_(w, alpha=self.mu).sub_(x, alpha=self.mu))
        return {"weights": client.share * y}, {}
