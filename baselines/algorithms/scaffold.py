"""SCAFFOLD (Karimireddy et al., ICML 2020): c - c_i added to the local gradient.

c_i is the client's mean uncorrected gradient in its last round. That is the paper's option II
under plain SGD, and unlike option II's formula it also holds under momentum and Adam.
c is the size-weighted mean of all clients' c_i, whether or not they train in this round.
"""

from dataclasses import dataclass

import torch

from ..core.storage import Tensors
from ..training.algorithm import Algorithm
from ..training.client import Client


@dataclass(frozen=True)
class Scaffold(Algorithm):
    """SCAFFOLD: FedAvg with each local gradient corrected for its client's drift."""

    def local(self, client: Client, server: Tensors, memory: Tensors) -> tuple[Tensors, Tensors]:
        x = server["weights"]
        gradient_sum = torch.zeros_like(x)
        old = memory.get("control", 0.0)
        correction = server.get("control", 0.0) - old

        def correct(weights: torch.Tensor, gradient: torch.Tensor) -> None:
            gradient_sum.add_(gradient)
            gradient.add_(correction)

        y = client.train(x, correct)
        new = gradient_sum / client.steps
        report = {"weights": client.share * y, "change": client.population_share * (new - old)}
        return report, {"control": new}

    def merge(self, server: Tensors, total: Tensors) -> Tensors:
        return {
            "weights": total["weights"],
            "control": total["change"] + server.get("control", 0.0),
        }
