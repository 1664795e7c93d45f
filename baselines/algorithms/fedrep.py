"""FedRep (Collins et al., ICML 2021): FedPer in two phases, first the head and then the body."""

from dataclasses import dataclass

from ..core.settings import option
from ..core.storage import Tensors
from ..training.client import Client
from .fedper import FedPer


@dataclass(frozen=True)
class FedRep(FedPer):
    """FedPer with `head_epochs` on the head alone, and then the run's epochs on the body alone."""

    head_epochs: int = option(1, "epochs on the head, before those on the body")

    def local(self, client: Client, server: Tensors, memory: Tensors) -> tuple[Tensors, Tensors]:
        x = server["weights"]
        client.train(x, epochs=self.head_epochs, only="private")
        return {"weights": client.share * client.train(x, only="shared")}, {}
