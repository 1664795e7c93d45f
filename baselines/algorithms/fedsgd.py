"""FedSGD (McMahan et al., AISTATS 2017): one full-batch step, x -= rate sum p gradient."""

from dataclasses import dataclass

from ..core.settings import option
from ..core.storage import Tensors
from ..training.algorithm import Algorithm
from ..training.client import Client


@dataclass(frozen=True)
class FedSGD(Algorithm):
    """FedSGD: one step a round, of `server_rate` times the gradient over all the round's rows."""

    server_rate: float = option(0.05, "the server's step size")

    def local(self, client: Client, server: Tensors, memory: Tensors) -> tuple[Tensors, Tensors]:
        return {"gradient": client.share * client.full_gradient(server["weights"])}, {}

    def merge(self, server: Tensors, total: Tensors) -> Tensors:
        return {"weights": server["weights"] - self.server_rate * total["gradient"]}
