"""The one interface of all algorithms."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar

from ..core.settings import check_options
from ..core.storage import Tensors
from .client import Client
from .layers import Layers


@dataclass(frozen=True)
class Algorithm(ABC):
    """Hyperparameters as fields, and two methods over flat parameter vectors.

    `server` starts as `{"weights": x}`. Its keys that begin with an underscore are not sent to
    clients. `memory` is what this client returned when it last trained, and at first empty.
    With `pools_rows`, all the federation's training rows go to one client. With `stacks_reports`,
    `merge` is given the reports unsummed: each tensor has a first axis over the round's clients.
    """

    pools_rows: ClassVar[bool] = False
    stacks_reports: ClassVar[bool] = False

    def __post_init__(self) -> None:
        check_options(self)

    @property
    def name(self) -> str:
        """What runs and reports call it: its class's name in lower case."""
        return type(self).__name__.lower()

    @property
    def personalises(self) -> bool:
        """Whether it chooses the model that a client is scored with."""
        return type(self).personal is not Algorithm.personal

    @abstractmethod
    def local(self, client: Client, server: Tensors, memory: Tensors) -> tuple[Tensors, Tensors]:
        """Train one client. Returns its report and its new memory."""

    @abstractmethod
    def merge(self, server: Tensors, total: Tensors) -> Tensors:
        """The next server state, from the sum of the round's reports."""

    def private_layers(self, layers: Layers) -> Iterable[str]:
        """The names of the layers that stay on each client, with their statistics.

        `layers` are the model's, in the order in which they run. The vectors that the other
        methods see lack these layers: the client adds its own, for training and for scoring.
        """
        return ()

    def personal(self, client: Client, server: Tensors, memory: Tensors) -> Tensors:
        """The model that a client is scored with: `{"weights": w}`, or what `train_copy` gave.

        Nothing that it does is kept.
        """
        return server
