"""Our partitions as a flwr-datasets Partitioner."""

from dataclasses import replace
from functools import cached_property

import datasets
import numpy as np
from flwr_datasets.partitioner import Partitioner

from ..common.labels import encode
from ..partitions.partition import check_split
from ..sources import open_source
from ..sources.source import ADDED_COLUMNS, Source
from .client_data import ClientData
from .client_table import labels_in
from .shares import Shares
from .shifts import shifted


class FlowerPartitioner(Partitioner):
    """Deals a dataset that FederatedDataset assigns to it, or else the federation's own rows."""

    def __init__(self, federation: Shares, split: str = "train") -> None:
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
        return self._federation.pooled(self._split).to_hf()

    @dataset.setter
    def dataset(self, dataset: datasets.Dataset) -> None:
        self._check_order(dataset)
        self._dataset = dataset
        self.__dict__.pop("_assigned", None)

    def load_partition(self, partition_id: int) -> datasets.Dataset:
        """The client's rows, with any noise, rotation or changed labels of the recipe."""
        if self._dataset is None:
            return self._federation.client(partition_id, self._split).to_hf()
        partition = self._federation.partition
        recipe, indices = partition.recipe, partition.indices(partition_id, self._split)
        if not recipe.shifts_features and not recipe.changes_labels:
            return self._dataset.select(indices)
        whole = self._assigned.splits["train"]
        rows = shifted(whole.take(indices), recipe, partition_id, self._split)
        if recipe.changes_labels:
            theirs = np.full(len(partition.classes), -1)
            theirs[partition.labels(self._split)] = whole.y
            rows = rows.with_y(theirs[partition.client_labels(partition_id, self._split)])
            if (rows.y < 0).any():
                raise ValueError("a label changes to a class that the assigned dataset lacks")
        labelling = replace(self._federation._labelling, classes=self._assigned.classes)
        share = ClientData(rows, indices, partition_id, labelling).to_hf()
        return share.remove_columns(list(ADDED_COLUMNS))

    @cached_property
    def _assigned(self) -> Source:
        """The assigned dataset, read with the federation's features if it is a table of them."""
        layout = self._federation.client(0, self._split)._rows.layout
        return open_source(
            self._dataset,
            label=self._federation.label,
            task=self._federation.task,
            layout=layout if layout.kind == "matrix" else None,
        )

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
        y = labels_in(dataset.select_columns(label).with_format("arrow")[:], label)
        if self._federation.task == "classification":
            # The classes may be numbered otherwise, so long as they pair off.
            theirs = encode({self._split: y})[1][self._split]
            pairs = len(np.unique(ours * (int(theirs.max()) + 1) + theirs))
            is_in_order = pairs == len(np.unique(ours)) == len(np.unique(theirs))
        else:
            pooled = self._federation.pooled(self._split)
            is_in_order = y[pooled.indices].tolist() == pooled.y.tolist()
        if not is_in_order:
            raise ValueError(
                f"the dataset's rows are not in the order of {name}, so clients would get the "
                "wrong ones. Pass shuffle=False to FederatedDataset; if you did, this is another "
                "source, and you can partition it itself with load_federation(dataset, ...)"
            )
