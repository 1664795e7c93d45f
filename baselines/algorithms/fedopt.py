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
    def local(self, client: Client, server: Tensors, memory: Tensors) -> tuple[Tensors, Tensors]:
        x = server["weights"]
        return {"change": client.share * (client.train(x) - x)}, {}


@dataclass(frozen=True)
class FedAvgM(ServerOptimizer):
    server_rate: float = option(0.5, "the server's step size")
    server_momentum: float = option(0.9, "the server's momentum", least=0, below=1)

    def merge(self, server: Tensors, total: Tensors) -> Tensors:
        m = total["change"] + self.server_momentum * server.get("_m", 0.0)
        return {"weights": server["weights"] + self.server_rate * m, "_m": m}


@dataclass(frozen=True)
class Adaptive(ServerOptimizer):
    server_rate: float = option(0.003, "the server's step size")
    beta1: float = option(0.9, "decay of the server's first moment", least=0, below=1)
    tau: float = option(0.001, "floor of the server's adaptive scale")

    @abstractmethod
    def second_moment(self, v: Tensor, squared: Tensor) -> Tensor: ...

    def merge(self, server: Tensors, total: Tensors) -> Tensors:
        change = total["change"]
        m = (1 - self.beta1) * change + self.beta1 * server.get("_m", 0.0)
        v = server["_v"] if "_v" in server else torch.full_like(change, self.tau**2)
        v = self.second_moment(v, change.square())
        step = self.server_rate * m / (v.sqrt() + self.tau)
        return {"weights": server["weights"] + step, "_m": m, "_v": v}


@dataclass(frozen=True)
class FedAdagrad(Adaptive):
    beta1: float = option(0.0, "decay of the server's first moment", least=0, below=1)

    def second_moment(self, v: Tensor, squared: Tensor) -> Tensor:
        return v + squared


@dataclass(frozen=True)
class FedAdam(Adaptive):
    beta2: float = option(0.99, "decay of the server's second moment", least=0, below=1)

    def second_moment(self, v: Tensor, squared: Tensor) -> Tensor:
        return self.beta2 * v + (1 - self.beta2) * squared


@dataclass(frozen=True)
class FedYogi(FedAdam):
    def second_moment(self, v: Tensor, squared: Tensor) -> Tensor:
        return v - (1 - self.beta2) * squared * torch.sign(v - squared)
