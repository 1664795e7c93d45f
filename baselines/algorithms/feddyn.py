"""FedDyn (Acar et al., ICLR 2021): a (w - x + d) added to the local gradient.

a = alpha / (N p), with p the client's share of all rows, and d sums the client's y - x over its
rounds. The next x is the plain mean of y over the round's clients, plus that of d over all N.
"""

from dataclasses import dataclass

from ..core.settings import option
from ..core.storage import Tensors
from ..training.algorithm import Algorithm
from ..training.client import Client


@dataclass(frozen=True)
class FedDyn(Algorithm):
    """FedDyn: a regulariser of strength `dyn_alpha` that moves with each client's drift."""

    dyn_alpha: float = option(0.01, "strength of the dynamic regulariser")

    def local(self, client: Client, server: Tensors, memory: Tensors) -> tuple[Tensors, Tensors]:
        x, drift = server["weights"], memory.get("drift", 0.0)
        a, centre = self.dyn_alpha / (client.num_clients * client.population_share), x - drift
        change = client.train(x, lambda w, g: g.add_(w, alpha=a).sub_(centre, alpha=a)) - x
        counts = {"clients": x.new_tensor(1), "part": x.new_tensor(1 / client.num_clients)}
        return {"change": change, **counts}, {"drift": drift + change}

    def merge(self, server: Tensors, total: Tensors) -> Tensors:
        change = total["change"] / total["clients"]
        drift = server.get("_drift", 0.0) + total["part"] * change
        return {"weights": server["weights"] + change + drift, "_drift": drift}
