"""Parquet files."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ..options import ReadOptions
from ..parts import Part


def read(file: Path, name: str, options: ReadOptions) -> list[Part]:
    """The file's one table."""
    try:
        table = pq.ParquetFile(file).read()
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"it is no Parquet file: {error}") from error
    # pandas saves a shuffled or filtered frame's index as a column.
    index = [column for column in table.column_names if column.startswith("__index_level_")]
    left_out = dict.fromkeys(index, "an index without a name")
    return [Part(name, table.drop_columns(index), left_out=left_out)]
