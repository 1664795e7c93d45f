"""Our partitions as a flwr-datasets Partitioner."""

import datasets
import numpy as np
from flwr_datasets.partitioner import Partitioner

from .assignment import check_split
from .federation import Federation
from .labels import encode


class FlowerPartitioner(Partitioner):
    """Deals a dataset that FederatedDataset assigns to it, or else the federation's own rows."""

    def __init__(self, federation: Federation, split: str = "train") -> None:
        super().__init__()
        check_split(split, federation.splits)
        self._federation, self._split = federation, split

    @property
    def num_partitions(self) -> int:
        return len(self._federation)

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
        partition = self._federation.partition
        recipe = partition.recipe
        if self._dataset is None or recipe.noise or recipe.rotation:
            return self._federation.client(partition_id, self._split).to_hf()
        return self._dataset.select(partition.indices(partition_id, self._split))

    def _check_order(self, dataset: datasets.Dataset) -> None:
        """Row numbers mean nothing in another order, and the labels show the order."""
        name, label = self._federation.name, self._federation.label
        ours = self._federation.partition.labels(self._split)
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
