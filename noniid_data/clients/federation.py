"""Federation: all the clients of one partition of one dataset."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..common.checks import whole_number
from ..partitions.partition import Partition, check_split
from ..partitions.recipe import Recipe
from ..skew.measures import measure_skew
from ..skew.sampling import draw_sample
from ..sources.source import Rows
from .client_data import ClientData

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
        ours = self.partition
        return {
            "dataset": self.name,
            "variant": ours.recipe.variant,
            **ours.identity,
            "moved_rows": ours.moved_rows,
            "classes": [self.classes[value] for value in ours.classes],
            "client_names": list(ours.client_names),
            "sizes": {split: ours.sizes(split).tolist() for split in ours.splits},
            "label_counts": ours.label_counts().tolist(),
            "skew": measure_skew(ours, draw_sample(ours, self._share)),
        }

    def plot(self, path: str | os.PathLike[str] | None = None) -> "Figure":
        """Labels by client, sample images and the PCA view; saved to `path` if given."""
        return plot_federations([self], path)

    def to_flower(self, split: str = "train") -> "Partitioner":
        """A flwr-datasets Partitioner that deals the same rows."""
        from .flower import FlowerPartitioner

        return FlowerPartitioner(self.name, self.label, self.partition, self.client, split)


def plot_federations(
    federations: Sequence[Federation], path: str | os.PathLike[str] | None
) -> "Figure":
    """Several partitions of one dataset in one figure."""
    from ..skew.plots import overview, save

    partitions = [federation.partition for federation in federations]
    samples = [draw_sample(federation.partition, federation._share) for federation in federations]
    return save(overview(federations[0].name, federations[0].classes, partitions, samples), path)
