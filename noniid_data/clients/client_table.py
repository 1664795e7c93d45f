"""A client's rows as the Arrow table that `to_hf` returns and a release stores."""

from typing import Any

import numpy as np
import pyarrow as pa

from ..common.images import objects
from ..sources.columns import from_array, to_array, with_hf_features
from ..sources.source import ADDED_COLUMNS
from .client_data import Labelling


def labelled_table(
    table: pa.Table, kinds: dict[str, Any], y: np.ndarray, labelling: Labelling
) -> pa.Table:
    """The table and then the label, with the metadata that tells `datasets` their types."""
    columns = dict(zip(table.column_names, table.columns, strict=True))
    if labelling.column is not None:
        columns[labelling.column] = label_column(y, labelling)
        is_numbered = list(labelling.classes) == list(range(len(labelling.classes)))
        if labelling.task == "classification" and is_numbered:
            names = list(labelling.classes.values())
            kinds = kinds | {labelling.column: {"names": names, "_type": "ClassLabel"}}
    return with_hf_features(pa.table(columns), kinds)


def label_column(y: np.ndarray, labelling: Labelling) -> pa.Array:
    """`y` as a column. Lists of labels have one type, even where all in `y` are empty."""
    if y.dtype != object:
        return from_array(y)
    are_text = next((isinstance(row[0], str) for row in y if row), None)
    if are_text is None:
        are_text = any(name != str(value) for value, name in labelling.classes.items())
    return pa.array(y.tolist(), pa.list_(pa.string() if are_text else pa.int64()))


def labels_in(table: pa.Table, column: str | None) -> np.ndarray:
    """The inverse of `label_column`."""
    if column is None:
        return np.zeros((len(table), 0), np.int64)
    if pa.types.is_list(table[column].type):
        return objects(table[column].to_pylist())
    return (
        whole_numbers(table[column])
        if table[column].type == pa.int64()
        else to_array(table[column])
    )


def whole_numbers(column: pa.ChunkedArray) -> np.ndarray:
    """Not `to_numpy`, which imports pandas and so doubles the time of a fresh process."""
    if column.null_count:
        raise ValueError("a column of whole numbers has gaps")
    return np.from_dlpack(column.combine_chunks()).copy()


def client_table(table: pa.Table, owner: int | np.ndarray, indices: np.ndarray) -> pa.Table:
    """The table with each row's client and its number in the source."""
    added = [pa.array(np.full_like(indices, owner)), pa.array(indices)]
    names = [*table.column_names, *ADDED_COLUMNS]
    return pa.table([*table.columns, *added], names, metadata=table.schema.metadata)
