"""Federation: all the clients of one partition of one dataset."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .assignment import Partition, check_split
from .checks import whole_number
from .client_data import ClientData
from .recipe import Recipe
from .sources.source import Rows

if TYPE_CHECKING:
    from flwr_datasets.partitioner import Partitioner
    from matplotlib.figure import Figure


class Federation(ABC):
    """Made by `load_federation`. Iterating gives the clients' training shares.

    `classes` names each value of `y`, and `label` is the label's column in `to_hf()`.
    """

    def __init__(
        self, name: str, classes: dict[int, str], label: str, splits: Sequence[str], recipe: Recipe
    ) -> None:
        self.name, self.classes, self.label, self.splits = name, dict(classes), label, tuple(splits)
        self._classes, self._recipe = dict(classes), recipe

    @property
    @abstractmethod
    def partition(self) -> Partition: ...

    @abstractmethod
    def _share(self, client: int, split: str) -> tuple[Rows, np.ndarray]:
        """The client's rows, and their numbers in the source."""

    def __len__(self) -> int:
        assert self._recipe.num_clients is not None
        return self._recipe.num_clients

    def __iter__(self) -> Iterator[ClientData]:
        return map(self.client, range(len(self)))

    def __repr__(self) -> str:
        return f"<Federation {self.name} {self._recipe.variant}: {len(self)} clients>"

    def client(self, client: int, split: str = "train") -> ClientData:
        check_split(split, self.splits)
        client = whole_number("client", client, 0, len(self) - 1)
        return ClientData(*self._share(client, split), client, self._classes, self.label)

    def stats(self) -> dict[str, Any]:
        """The partition's identity and its skew, each measure beside its value for an IID split."""
        from .metrics import describe

        return describe(self)

    def plot(self, path: str | os.PathLike[str] | None = None) -> "Figure":
        """Labels by client, sample images and the PCA view; saved to `path` if given."""
        from .plots import overview, save

        return save(overview([self]), path)

    def to_flower(self, split: str = "train") -> "Partitioner":
        """A flwr-datasets Partitioner that deals the same rows."""
        from .flower import FlowerPartitioner

        return FlowerPartitioner(self, split)
