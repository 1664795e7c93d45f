"""Shares: getting at the clients' data, whether it is dealt here or read from a release."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

import numpy as np

from ..common.checks import known_name, whole_number
from ..partitions.partition import Partition, check_split
from ..partitions.recipe import Recipe
from ..sources.reading import Reading
from ..sources.source import Rows
from .client_data import ClientData, Labelling
from .shifts import seen_labels


class NoSuchClientError(ValueError, IndexError, KeyError):
    """A ValueError like any bad argument, and what Python expects of a failed `fed[...]`."""

    def __str__(self) -> str:
        return str(self.args[0])


class Shares(ABC):
    """The part of a `Federation` that its views and exports are built on."""

    def __init__(
        self,
        reading: Reading,
        classes: dict[int, str],
        in_catalogue: bool,
        splits: Sequence[str],
        recipe: Recipe,
    ) -> None:
        self.name, self.task, self.label = reading.dataset, reading.task, reading.label
        self.feature_names, self.in_catalogue = list(reading.feature_names), in_catalogue
        self.classes, self.splits = dict(classes), tuple(splits)
        self._labelling = Labelling(reading.task, reading.label, dict(classes))
        self._reading, self._recipe = reading, recipe

    @property
    @abstractmethod
    def partition(self) -> Partition:
        """Which client holds each row, with the recipe and the fingerprint."""

    @abstractmethod
    def _share(self, client: int, split: str) -> tuple[Rows, np.ndarray]:
        """The client's rows as it sees them, and their numbers in the source."""

    @property
    def unseen(self) -> list[int]:
        """Clients that never train: those of `unseen_clients`, and any without training rows."""
        return list(self.partition.unseen)

    def __len__(self) -> int:
        assert self._recipe.num_clients is not None
        return self._recipe.num_clients

    def __iter__(self) -> Iterator[ClientData]:
        return map(self.client, range(len(self)))

    def __getitem__(self, client: int | str) -> ClientData:
        if isinstance(client, int | np.integer) and -len(self) <= client < 0:
            client += len(self)
        return self.client(client)

    def client(self, client: int | str, split: str = "train") -> ClientData:
        """The share of `split` that a client holds. Give its number or, as text, its name."""
        check_split(split, self.splits)
        number = self._number(client)
        true_y = None
        if self._recipe.changes_labels:
            true_y = seen_labels(self.partition, number, split, true=True)
        return ClientData(*self._share(number, split), number, self._labelling, true_y)

    def pooled(self, split: str = "train") -> ClientData:
        """All clients' rows of `split`, as their clients see them, in the source's order."""
        owners = self.partition.owners(split)
        indices = np.flatnonzero(owners >= 0)
        rows = self._rows_at(indices, split)
        true_y = None
        if self._recipe.changes_labels:
            labels = self.partition.labels(split)[indices]
            true_y = np.array(self.partition.classes, np.int64)[labels]
        return ClientData(rows, indices, owners[indices], self._labelling, true_y)

    def _rows_at(self, indices: np.ndarray, split: str = "train") -> Rows:
        """These rows of a split, as their clients see them. `indices` ascend."""
        owners = self.partition.owners(split)[indices]
        order = np.argsort(owners, kind="stable")
        clients, starts = np.unique(owners[order], return_index=True)
        parts = []
        for client, wanted in zip(
            clients.tolist() or [0], np.split(indices[order], starts[1:]), strict=True
        ):
            share, held = self._share(client, split)
            is_whole = len(wanted) == len(held)
            parts.append(share if is_whole else share.take(np.searchsorted(held, wanted)))
        return parts[0].joined(parts[1:]).take(np.argsort(order))

    def _number(self, client: int | str) -> int:
        try:
            if not isinstance(client, str):
                return whole_number("client", client, 0, len(self) - 1)
            names = list(map(str, self.partition.client_names))
            if not names:
                raise ValueError(f"client must be a whole number, not {client!r}: none has a name")
            return names.index(known_name("client", client, names))
        except ValueError as error:
            raise NoSuchClientError(str(error)) from None
