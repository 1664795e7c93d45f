"""Ditto (Li et al., ICML 2021): FedAvg, beside a personal model v on each client.

v starts as the first x that its client receives, and trains with lambda (v - x) added to its
gradient.
"""

from dataclasses import dataclass

from ..core.settings import option
from ..core.storage import Tensors
from ..training.client import Client
from .fedavg import FedAvg


@dataclass(frozen=True)
class Ditto(FedAvg):
    """FedAvg, scored with personal models that `ditto_lambda` pulls towards the global weights."""

    ditto_lambda: float = option(0.1, "pull of a personal model to the global weights", least=0)

    def local(self, client: Client, server: Tensors, memory: Tensors) -> tuple[Tensors, Tensors]:
        x, pull = server["weights"], self.ditto_lambda
        personal = client.train_copy(
            memory or server, lambda v, g: g.add_(v, alpha=pull).sub_(x, alpha=pull)
        )
        return {"weights": client.share * client.train(x)}, personal

    def personal(self, client: Client, server: Tensors, memory: Tensors) -> Tensors:
        return memory or server
