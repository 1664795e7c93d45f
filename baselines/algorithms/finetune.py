"""FedAvg with fine-tuning: to be scored, a client trains a copy of x, which is then discarded."""

from dataclasses import dataclass

from ..core.settings import option
from ..core.storage import Tensors
from ..training.client import Client
from .fedavg import FedAvg


@dataclass(frozen=True)
class FineTune(FedAvg):
    """FedAvg, scored after `finetune_epochs` on each client's training rows. All layers move."""

    finetune_epochs: int = option(1, "epochs that a client trains before it is scored", least=0)

    def personal(self, client: Client, server: Tensors, memory: Tensors) -> Tensors:
        return client.train_copy(server, epochs=self.finetune_epochs)
