"""FedNova (Wang et al., NeurIPS 2020): x -= tau sum p (x - y) / a, with tau = sum p a.

a is the total weight that local training gives its gradients: K steps under plain SGD, and
more under momentum. Adam has no exact a, so it counts as K.
"""

from dataclasses import dataclass

from ..core.storage import Tensors
from ..training.algorithm import Algorithm
from ..training.client import Client


def effective_steps(steps: int, momentum: float) -> float:
    """The total weight that `steps` of SGD with `momentum` give their gradients."""
    return (steps - momentum * (1 - momentum**steps) / (1 - momentum)) / (1 - momentum)


@dataclass(frozen=True)
class FedNova(Algorithm):
    """FedNova: averages each client's change per local step, so that more steps count no more."""

    def local(self, client: Client, server: Tensors, memory: Tensors) -> tuple[Tensors, Tensors]:
        x, a = server["weights"], effective_steps(client.steps, client.momentum)
        direction = (x - client.train(x)) * (client.share / a)
        return {"direction": direction, "tau": x.new_tensor(client.share * a)}, {}

    def merge(self, server: Tensors, total: Tensors) -> Tensors:
        return {"weights": server["weights"] - total["tau"] * total["direction"]}
