"""NumPy's archives of arrays."""

import zipfile
import zlib
from pathlib import Path

import numpy as np

from ..arrays import parts_by_key
from ..options import ReadOptions
from ..parts import Part


def read(file: Path, name: str, options: ReadOptions) -> list[Part]:
    """A part for each split that the keys name."""
    try:
        with file.open("rb") as stream, np.lib.npyio.NpzFile(stream) as saved:
            return parts_by_key(name, saved, options)
    except (EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(error) from error
