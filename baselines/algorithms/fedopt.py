"""Server optimizers (Reddi et al., ICLR 2021), stepping along D = sum p (y - x).

FedAvgM: m = b m + D and x += rate m. The adaptive three: m = b1 m + (1 - b1) D and
x += rate m / (sqrt(v) + tau), with no bias correction and v starting at tau^2.
"""

from abc import abstractmethod
from dataclasses import dataclass

import torch
from torch import Tensor

from ..core.settings import option
from ..core.storage import Tensors
from ..training.algorithm import Algorithm
from ..training.client import Client


@dataclass(frozen=True)
class ServerOptimizer(Algorithm):
    """An algorithm whose clients report their weighted change, for `merge` to step along."""

    def local(self, client: Client, server: Tensors, memory: Tensors) -> tuple[Tensors, Tensors]:
        x = server["weights"]
        return {"change": client.train(x).sub_(x).mul_(client.share)}, {}


@dataclass(frozen=True)
class FedAvgM(ServerOptimizer):
    """FedAvgM: the server steps by `server_rate` along the mean change, with `server_momentum`."""

    server_rate: float = option(0.5, "the server's step size")
    server_momentum: float = option(0.9, "the server's momentum", least=0, below=1)

    def merge(self, server: Tensors, total: Tensors) -> Tensors:
        m = total["change"] + self.server_momentum * server.get("_m", 0.0)
        return {"weights": server["weights"] + self.server_rate * m, "_m": m}


@dataclass(frozen=True)
class Adaptive(ServerOptimizer):
    """A server step that is scaled weight by weight, by the `second_moment` of a subclass."""

    server_rate: float = option(0.003, "the server's step size")
    beta1: float = option(0.9, "decay of the server's first moment", least=0, below=1)
    tau: float = option(0.001, "floor of the server's adaptive scale")

    @abstractmethod
    def second_moment(self, v: Tensor, squared: Tensor) -> Tensor:
        """The next v, from the last and from the round's change squared."""

    def merge(self, server: Tensors, total: Tensors) -> Tensors:
        change = total["change"]
        m = (1 - self.beta1) * change + self.beta1 * server.get("_m", 0.0)
        v = server["_v"] if "_v" in server else torch.full_like(change, self.tau**2)
        v = self.second_moment(v, change.square())
        step = self.server_rate * m / (v.sqrt() + self.tau)
        return {"weights": server["weights"] + step, "_m": m, "_v": v}


@dataclass(frozen=True)
class FedAdagrad(Adaptive):
    """FedAdagrad: a server step of `server_rate`, over the root of the summed squared changes.

    `beta1` is the decay of the first moment, and `tau` the floor of the scale.
    """

    beta1: float = option(0.0, "decay of the server's first moment", least=0, below=1)

    def second_moment(self, v: Tensor, squared: Tensor) -> Tensor:
        return v + squared


@dataclass(frozen=True)
class FedAdam(Adaptive):
    """FedAdam: Adam on the server at `server_rate`, without bias correction.

    `beta1` and `beta2` are the decays of the two moments, and `tau` the floor of the scale.
    """

    beta2: float = option(0.99, "decay of the server's second moment", least=0, below=1)

    def second_moment(self, v: Tensor, squared: Tensor) -> Tensor:
        return self.beta2 * v + (1 - self.beta2) * squared


@dataclass(frozen=True)
class FedYogi(FedAdam):
    """FedYogi: FedAdam, with its options, but with a second moment that moves additively."""

    def second_moment(self, v: Tensor, squared: Tensor) -> Tensor:
        return v - (1 - self.beta2) * squared * torch.sign(v - squared)
