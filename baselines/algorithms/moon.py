"""MOON (Li, He and Song, CVPR 2021): FedAvg with a contrastive term in the local loss.

The term is mu ln(1 + exp((cos(z, z_old) - cos(z, z_x)) / tau)), for an input's representations z
under the current weights, z_x under x, and z_old under the client's last y.
"""

from dataclasses import dataclass

import torch.nn.functional as F
from torch import Tensor

from ..core.settings import option
from ..core.storage import Tensors
from ..training.client import Client
from ..training.network import Batch
from .fedavg import FedAvg


def contrastive_loss(z: Tensor, z_global: Tensor, z_old: Tensor, temperature: float) -> Tensor:
    """The batch's mean term, which is small where `z` points as `z_global` and not as `z_old`."""
    lead = F.cosine_similarity(z, z_old) - F.cosine_similarity(z, z_global)
    return F.softplus(lead / temperature).mean()


@dataclass(frozen=True)
class Moon(FedAvg):
    """MOON: `contrast` weighs the term, and `temperature` is its tau."""

    contrast: float = option(1.0, "weight of the contrastive term", least=0)
    temperature: float = option(0.5, "temperature of the contrastive term")

    def local(self, client: Client, server: Tensors, memory: Tensors) -> tuple[Tensors, Tensors]:
        def penalty(batch: Batch) -> Tensor:
            z_global, z_old = (
                client.under(each, batch).representation for each in (server, memory)
            )
            term = contrastive_loss(batch.representation, z_global, z_old, self.temperature)
            return self.contrast * term

        # In a client's first round the old model is x, and the term has no gradient.
        y = client.train(server["weights"], penalty=penalty if memory else None)
        return {"weights": client.share * y}, client.snapshot()
