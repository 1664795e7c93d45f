"""FedPA (Al-Shedivat et al., ICLR 2021): federated posterior averaging.

A client samples its local posterior by averaging windows of its iterates, and reports
delta = Sigma^-1 (x - mean) for the shrinkage covariance Sigma = r I + (1 - r) S, where
r = 1 / (1 + (l - 1) rho). The server takes FedAvgM's step along -sum p delta.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..core.settings import option
from ..core.storage import Tensors
from ..training.client import Client
from .fedavg import FedAvg
from .fedopt import FedAvgM


def posterior_delta(x: Tensor, samples: Tensor, rho: float) -> Tensor:
    """Sigma^-1 (x - mean), solving in the smaller of the sample count and the dimension."""
    count, dimension = samples.shape
    mean = samples.mean(0)
    centred, error = samples - mean, x - mean

    def solve(gram: Tensor, vector: Tensor) -> Tensor:
        # On the CPU: the system is tiny, and PyTorch's GPU solver cannot start in two threads.
        system = torch.eye(len(gram), dtype=torch.float64) + rho * gram.cpu().double()
        solution: Tensor = torch.linalg.solve(system, vector.cpu().double())
        return solution.to(x)

    if dimension < count:
        shrunk = solve(centred.T @ centred, error)
    else:
        shrunk = error - rho * solve(centred @ centred.T, centred @ error) @ centred
    return (1 + (count - 1) * rho) * shrunk


@dataclass(frozen=True)
class FedPA(FedAvgM):
    """FedPA: FedAvgM along the clients' posterior deltas, after `burn_in_rounds` of FedAvg.

    A client skips the `burn_in` share of its steps, and cuts the rest into `samples` windows. `rho`
    weighs their covariance against the identity.
    """

    rho: float = option(0.01, "shrinkage: 0 ignores the sample covariance", least=0)
    samples: int = option(5, "posterior samples a client takes in a round")
    burn_in: float = option(0.5, "share of the local steps before sampling", least=0, below=1)
    burn_in_rounds: int = option(2, "rounds of FedAvg before sampling starts", least=0)

    def local(self, client: Client, server: Tensors, memory: Tensors) -> tuple[Tensors, Tensors]:
        if client.round <= self.burn_in_rounds:
            return FedAvg().local(client, server, memory)
        x = server["weights"]
        kept = client.steps - int(self.burn_in * client.steps)
        count = min(self.samples, kept)
        window = kept // count
        first = client.steps - count * window
        samples = x.new_zeros(count, len(x))

        def collect(step: int, weights: Tensor) -> None:
            if step >= first:
                samples[(step - first) // window].add_(weights)

        client.train(x, watch=collect)
        return {"change": -client.share * posterior_delta(x, samples.div_(window), self.rho)}, {}

    def merge(self, server: Tensors, total: Tensors) -> Tensors:
        return total if "weights" in total else super().merge(server, total)
