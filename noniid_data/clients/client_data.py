"""ClientData: one client's share of one split, as arrays or as another library's dataset."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..sources.source import Rows

if TYPE_CHECKING:
    import datasets

    from .torch_view import TorchDataset


@dataclass(frozen=True)
class Labelling:
    """What `y` means."""

    task: str
    column: str | None
    classes: dict[int, str]


class ClientData:
    """`x` and `y` are the features and labels of rows `indices` of the source's split.

    `classes` names each value of `y`. `client_id` is None for all clients' rows pooled. The
    arrays belong to this object: changing them affects no other call.
    """

    def __init__(
        self,
        rows: Rows,
        indices: np.ndarray,
        owner: int | np.ndarray,
        labelling: Labelling,
        true_y: np.ndarray | None = None,
    ) -> None:
        self._rows, self._owner, self._labelling, self._true_y = rows, owner, labelling, true_y
        self.indices, self.classes = indices, dict(labelling.classes)
        self.client_id: Any = owner if isinstance(owner, int) else None

    @property
    def x(self) -> np.ndarray:
        """The features, a row each. Images have their channels last."""
        return self._rows.x

    @property
    def y(self) -> np.ndarray:
        """The labels as the client sees them. For unlabelled data it has no columns."""
        return self._rows.y

    @property
    def true_y(self) -> np.ndarray:
        """The source's labels, before any `label_noise` or `concept_groups`."""
        return self.y if self._true_y is None else self._true_y

    def __len__(self) -> int:
        return len(self.indices)

    def __repr__(self) -> str:
        whose = "all clients" if self.client_id is None else f"client {self.client_id}"
        return f"<ClientData: {whose}, {len(self)} rows>"

    def to_torch(
        self,
        transform: Callable[[Any], Any] | None = None,
        target_transform: Callable[[Any], Any] | None = None,
    ) -> "TorchDataset":
        """A map-style dataset of (features, label), or of features if there are no labels.

        As in torchvision, `transform` is given a PIL image. Without one, images come as
        float tensors in [0, 1] with channels first, ready for a DataLoader.
        """
        from .torch_view import TorchDataset

        names = list(self.classes.values())
        return TorchDataset(self._rows, self._labelling.task, names, transform, target_transform)

    def to_hf(self) -> "datasets.Dataset":
        """A `datasets.Dataset` with the source's columns, `client_id` and `row`."""
        import datasets
        from datasets.table import InMemoryTable

        from .client_table import client_table, labelled_table

        table = labelled_table(*self._rows.columns(), self.y, self._labelling)
        table = InMemoryTable(client_table(table, self._owner, self.indices))
        # Without a fingerprint `datasets` pickles the table to hash it, for a cache that it
        # keeps only of data on disk.
        return datasets.Dataset(table, fingerprint=os.urandom(8).hex())
