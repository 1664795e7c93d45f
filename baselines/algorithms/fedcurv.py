"""FedCurv (Shoham et al., 2019): a penalty of lambda sum_j F_j (w - y_j)^2 over the other clients.

With u = F and v = F y summed over the last round's clients into U and V, its gradient is
2 lambda [(U - u) w - (V - v)].
"""

from dataclasses import dataclass

import torch

from ..core.settings import option
from ..core.storage import Tensors
from ..training.client import Client
from .fedavg import FedAvg


@dataclass(frozen=True)
class FedCurv(FedAvg):
    """FedAvg with a pull to the other clients' weights, in proportion to their Fisher diagonals.

    `lambda_` is its strength. `fisher` is the estimator: `per-sample`, over a `fisher_share` of the
    client's rows, or OpenFL's `last-batch`.
    """

    lambda_: float = option(1.0, "strength of the Fisher penalty", least=0)
    fisher: str = option("per-sample", "the Fisher estimator", choices=("per-sample", "last-batch"))
    fisher_share: float = option(0.04, "share of a client's rows in the per-sample Fisher", most=1)

    def local(self, client: Client, server: Tensors, memory: Tensors) -> tuple[Tensors, Tensors]:
        if "u" in server:
            u, v = server["u"], server["v"]
            if memory and memory["round"] == client.round - 1:  # else the sums lack its terms
                u, v = (u - memory["u"]).clamp_(min=0), v - memory["v"]
            slope, offset = 2 * self.lambda_ * u, 2 * self.lambda_ * v
            y = client.train(server["weights"], lambda w, g: g.addcmul_(slope, w).sub_(offset))
        else:
            y = client.train(server["weights"])
        per_sample = self.fisher == "per-sample"
        fisher = client.fisher(y, self.fisher_share) if per_sample else client.last_batch_fisher(y)
        terms = {"u": fisher, "v": fisher * y}
        report = {"weights": client.share * y, **terms}
        return report, {"round": torch.tensor(client.round), **terms}
