"""Local training: every client trains alone from the same start, and nothing is sent."""

from collections.abc import Iterable
from dataclasses import dataclass

from ..training.layers import Layers
from .fedavg import FedAvg


@dataclass(frozen=True)
class Local(FedAvg):
    """No federation: every layer stays on its client."""

    def private_layers(self, layers: Layers) -> Iterable[str]:
        return layers
