"""The algorithms. x is the global weights, y a client's after training, p its share of the rows.

Importing an algorithm here registers it, under its class's name in lower case.
"""

from ..training.algorithm import Algorithm as Algorithm
from .ditto import Ditto as Ditto
from .fedavg import Centralized as Centralized
from .fedavg import FedAvg as FedAvg
from .fedbn import FedBN as FedBN
from .fedcurv import FedCurv as FedCurv
from .feddyn import FedDyn as FedDyn
from .fednova import FedNova as FedNova
from .fedopt import FedAdagrad as FedAdagrad
from .fedopt import FedAdam as FedAdam
from .fedopt import FedAvgM as FedAvgM
from .fedopt import FedYogi as FedYogi
from .fedpa import FedPA as FedPA
from .fedper import FedPer as FedPer
from .fedprox import FedProx as FedProx
from .fedrep import FedRep as FedRep
from .fedsgd import FedSGD as FedSGD
from .finetune import FineTune as FineTune
from .local import Local as Local
from .moon import Moon as Moon
from .scaffold import Scaffold as Scaffold

ALGORITHMS: dict[str, type[Algorithm]] = {
    name.lower(): kind
    for name, kind in list(globals().items())
    if isinstance(kind, type) and kind is not Algorithm
}
__all__ = ["ALGORITHMS", "Algorithm"]
__all__ += [kind.__name__ for kind in ALGORITHMS.values()]
