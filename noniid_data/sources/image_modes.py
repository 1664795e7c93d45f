"""One scale and one number of channels for all the images of a column."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pyarrow as pa

from ..common.images import mode_of
from .columns import file_cells
from .source import Layout

_GLANCE = 64
_BYTE_MODES = {"L", "RGB", "RGBA"}


def image_layout(name: str, column: pa.ChunkedArray, is_declared: bool) -> Layout | None:
    """None if the column's files are not images, unless it `is_declared` to hold some."""
    rows = np.unique(np.linspace(0, len(column) - 1, min(len(column), _GLANCE), dtype=int))
    modes = dict(pair for row in rows for pair in _modes(column.slice(row, 1)))
    if not modes and not is_declared:
        return None
    # Any 8-bit image can become RGB. Without one in sight, a single odd image would change all.
    if "RGB" not in modes:
        modes = dict(_modes(column))
    if len(modes) > 1 and not modes.keys() <= _BYTE_MODES:
        found = " and ".join(f"{file} has mode {mode}" for mode, file in modes.items())
        return Layout(
            [name],
            "image",
            f"the images are on different scales: {found}. Save all in one bit depth",
        )
    return Layout([name], "rgb" if "RGB" in modes or len(modes) > 1 else "image")


def _modes(column: pa.ChunkedArray) -> Iterator[tuple[str, str]]:
    for content, path in file_cells(column):
        with suppress(ValueError):  # a bad image matters only to whoever reads it
            yield mode_of(content, path), path or "an image"
