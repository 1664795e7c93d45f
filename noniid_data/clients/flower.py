"""Our partitions as a flwr-datasets Partitioner."""

from collections.abc import Callable

import datasets
import numpy as np
from flwr_datasets.partitioner import Partitioner

from ..common.labels import encode
from ..partitions.partition import Partition, check_split
from .client_data import ClientData


class FlowerPartitioner(Partitioner):
    """Deals a dataset that FederatedDataset assigns to it, or else the federation's own rows."""

    def __init__(
        self,
        name: str,
        label: str,
        partition: Partition,
        client: Callable[[int, str], ClientData],
        split: str,
    ) -> None:
        super().__init__()
        check_split(split, partition.splits)
        self._name, self._label, self._split = name, label, split
        self._partition, self._client = partition, client

    @property
    def num_partitions(self) -> int:
        return len(self._partition)

    @property
    def dataset(self) -> datasets.Dataset:
        if self._dataset is not None:
            return self._dataset
        shares = [self.load_partition(client) for client in range(self.num_partitions)]
        return datasets.concatenate_datasets(list(filter(len, shares))).sort("row")

    @dataset.setter
    def dataset(self, dataset: datasets.Dataset) -> None:
        self._check_order(dataset)
        self._dataset = dataset

    def load_partition(self, partition_id: int) -> datasets.Dataset:
        partition = self._partition
        recipe = partition.recipe
        if self._dataset is None or recipe.noise or recipe.rotation:
            return self._client(partition_id, self._split).to_hf()
        return self._dataset.select(partition.indices(partition_id, self._split))

    def _check_order(self, dataset: datasets.Dataset) -> None:
        """Row numbers mean nothing in another order, and the labels show the order."""
        name, label = self._name, self._label
        ours = self._partition.labels(self._split)
        if len(dataset) != len(ours):
            raise ValueError(
                f"this partitions the {len(ours):,} {self._split} rows of {name}, but was given "
                f"{len(dataset):,}. Give FederatedDataset that split whole, with shuffle=False"
            )
        if label not in dataset.column_names:
            raise ValueError(f"the dataset has no column {label!r} to check its row order by")
        column = dataset.select_columns(label).with_format("arrow")[:].column(0).to_numpy()
        theirs = encode({self._split: column})[1][self._split]
        # The classes may be numbered otherwise, so long as they pair off.
        pairs = len(np.unique(ours * (int(theirs.max()) + 1) + theirs))
        if not pairs == len(np.unique(ours)) == len(np.unique(theirs)):
            raise ValueError(
                f"the dataset's rows are not in the order of {name}, so clients would get the "
                "wrong ones. Pass shuffle=False to FederatedDataset; if you did, this is another "
                "source, and you can partition it itself with load_federation(dataset, ...)"
            )
