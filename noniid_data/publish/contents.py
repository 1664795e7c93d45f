"""What goes into each client's file: the same for `build`, which writes it, and for `verify`."""

from collections.abc import Sequence
from threading import Lock

import pyarrow as pa

from ..clients.client_table import client_table, labelled_table
from ..clients.generation import GeneratedFederation
from ..clients.shifts import seen_labels
from ..sources.columns import take
from ..sources.source import ArrayRows, Rows, Source
from .stripping import stripped

_JOINED_BYTES = 2**29


class Contents:
    """The clients' tables, with the label and those `columns` of the source."""

    def __init__(self, source: Source, columns: Sequence[str]) -> None:
        self._source, self._columns = source, list(columns)
        self._has_features = bool(set(columns) & set(source.layout.columns))
        self._whole: dict[str, pa.Table] = {}
        self._lock = Lock()

    def table(self, federation: GeneratedFederation, split: str, client: int) -> pa.Table:
        """One client's share of one split."""
        partition, recipe = federation.partition, federation._recipe
        indices, origin = partition.indices(client, split), recipe.source_split(split)
        if recipe.shifts_features and self._has_features:
            table = self._labelled(federation._share(client, split)[0], federation)
            return client_table(table, client, indices)
        with self._lock:  # so that each image is encoded once, for all variants and threads
            if origin not in self._whole:
                whole = self._labelled(self._source.splits[origin], federation)
                self._whole[origin] = (
                    whole.combine_chunks() if whole.nbytes < _JOINED_BYTES else whole
                )
        table = take(self._whole[origin], indices)
        if recipe.changes_labels:
            y = pa.array(seen_labels(partition, client, split))
            table = table.set_column(table.num_columns - 1, table.field(-1), y)
        return client_table(table, client, indices)

    def _labelled(self, rows: Rows, federation: GeneratedFederation) -> pa.Table:
        table, kinds = rows.columns(self._columns) if self._columns else (pa.table({}), {})
        if not isinstance(rows, ArrayRows):  # whose images were never files
            table = pa.table(list(map(stripped, table.columns)), table.column_names)
        return labelled_table(table, kinds, rows.y, federation._labelling)
