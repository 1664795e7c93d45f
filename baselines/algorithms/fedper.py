"""FedPer (Arivazhagan et al., 2019): FedAvg on the body, while each client keeps its own head."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass

from ..training.layers import Layers, head_of
from .fedavg import FedAvg


@dataclass(frozen=True)
class FedPer(FedAvg):
    """FedAvg in which the last dense layer stays on the client. Both parts train together."""

    def private_layers(self, layers: Layers) -> Iterable[str]:
        head = head_of(layers)
        if len(layers) == 1:
            print(
                f"the model is all head, so {self.name} trains each client alone", file=sys.stderr
            )
        return [head]
