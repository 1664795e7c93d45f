"""The one interface of all algorithms."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from ..core.settings import check_options
from ..core.storage import Tensors
from .client import Client


@dataclass(frozen=True)
class Algorithm(ABC):
    """Hyperparameters as fields, and two methods over flat parameter vectors.

    `server` starts as `{"weights": x}`. Its keys that begin with an underscore are not sent to
    clients. `memory` is what this client returned when it last trained, and at first empty.
    With `pools_rows`, all the federation's training rows go to one client.
    """

    pools_rows: ClassVar[bool] = False

    def __post_init__(self) -> None:
        check_options(self)

    @property
    def name(self) -> str:
        """What runs and reports call it: its class's name in lower case."""
        return type(self).__name__.lower()

    @abstractmethod
    def local(self, client: Client, server: Tensors, memory: Tensors) -> tuple[Tensors, Tensors]:
        """Train one client. Returns its report and its new memory."""

    @abstractmethod
    def merge(self, server: Tensors, total: Tensors) -> Tensors:
        """The next server state, from the sum of the round's reports."""
