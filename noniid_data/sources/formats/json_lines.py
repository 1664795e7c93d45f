"""JSON Lines: an object for each row."""

from pathlib import Path

import pyarrow as pa
import pyarrow.json

from ..options import ReadOptions
from ..parts import Part
from .text import read_text

_MAX_BLOCK = 2**31 - 1


def read(file: Path, name: str, options: ReadOptions) -> list[Part]:
    """The file's one table."""
    content = read_text(file)[0].encode()
    # As one block, or a column's type would be fixed by the first megabyte.
    whole = pyarrow.json.ReadOptions(block_size=min(len(content) + 1, _MAX_BLOCK))
    try:
        return [Part(name, pyarrow.json.read_json(pa.BufferReader(content), whole))]
    except pa.ArrowInvalid as error:
        raise ValueError(
            f"{error}. Each line needs an object, and each key one type; or pass a DataFrame"
        ) from error
