"""ClientData: one client's share of one split, as arrays or as another library's dataset."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from ..sources.source import Rows

if TYPE_CHECKING:
    import datasets

    from .torch_view import TorchDataset


class ClientData:
    """`x` and `y` are the features and labels of rows `indices` of the source's split.

    The arrays belong to this object: changing them affects no other call.
    """

    def __init__(
        self,
        rows: Rows,
        indices: np.ndarray,
        client_id: int,
        classes: dict[int, str],
        label: str = "label",
    ) -> None:
        self._rows, self._label = rows, label
        self.indices, self.client_id, self.classes = indices, client_id, dict(classes)

    @property
    def x(self) -> np.ndarray:
        return self._rows.x

    @property
    def y(self) -> np.ndarray:
        return self._rows.y

    def __len__(self) -> int:
        return len(self.indices)

    def __repr__(self) -> str:
        return f"<ClientData: client {self.client_id}, {len(self)} rows>"

    def to_torch(
        self,
        transform: Callable[[Any], Any] | None = None,
        target_transform: Callable[[int], Any] | None = None,
    ) -> "TorchDataset":
        """A map-style dataset of (features, label).

        As in torchvision, `transform` is given a PIL image. Without one, images come as
        float tensors in [0, 1] with channels first, ready for a DataLoader.
        """
        from .torch_view import TorchDataset

        return TorchDataset(self._rows, list(self.classes.values()), transform, target_transform)

    def to_hf(self) -> "datasets.Dataset":
        """A `datasets.Dataset` with the source's columns, `client_id` and `row`."""
        import datasets
        from datasets.table import InMemoryTable

        from .client_table import client_table, labelled_table

        table = labelled_table(self._rows, self.classes, self._label)
        return datasets.Dataset(InMemoryTable(client_table(table, self.client_id, self.indices)))
