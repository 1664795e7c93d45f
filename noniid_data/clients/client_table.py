"""A client's rows as the Arrow table that `to_hf` returns and a release stores."""

import json

import numpy as np
import pyarrow as pa

from ..sources.source import ADDED_COLUMNS, Rows


def labelled_table(
    rows: Rows, classes: dict[int, str], label: str, features: bool = True
) -> pa.Table:
    """Every column, or only the label, with the metadata that tells `datasets` their types."""
    table, kinds = rows.columns() if features else (pa.table({}), {})
    if list(classes) == list(range(len(classes))):
        kinds = kinds | {label: {"names": list(classes.values()), "_type": "ClassLabel"}}
    metadata = {"huggingface": json.dumps({"info": {"features": kinds}})}
    return pa.table([*table.columns, rows.y], [*table.column_names, label], metadata=metadata)


def client_table(table: pa.Table, client: int, indices: np.ndarray) -> pa.Table:
    for name, values in zip(ADDED_COLUMNS, (np.full_like(indices, client), indices), strict=True):
        table = table.append_column(name, pa.array(values))
    return table
