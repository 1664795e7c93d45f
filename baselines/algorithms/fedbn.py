"""FedBN (Li et al., ICLR 2021): FedAvg on everything outside BatchNorm."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass

from torch.nn.modules.batchnorm import _BatchNorm

from ..training.layers import Layers
from .fedavg import FedAvg


@dataclass(frozen=True)
class FedBN(FedAvg):
    """FedAvg in which each BatchNorm's scale, shift and statistics stay on the client."""

    def private_layers(self, layers: Layers) -> Iterable[str]:
        # By type: three of ResNet-18's twenty have no "bn" in their names.
        names = [name for name, layer in layers.items() if isinstance(layer, _BatchNorm)]
        if not names:
            print(f"the model has no BatchNorm, so {self.name} is FedAvg", file=sys.stderr)
        return names
