"""Where a dataset comes from: a catalogue name, a path, the Hub, or objects in memory."""

import os
from pathlib import Path
from typing import Any

from ..common.checks import known_name, plain_name
from .cache import open_entry
from .catalogue import CATALOGUE
from .hub import PREFIX, read_hub
from .memory import read_object
from .options import ReadOptions
from .source import Source

PathLike = str | os.PathLike[str]


def catalogue_name(dataset: Any) -> str | None:
    """The catalogue dataset that `dataset` names, if any. `./mnist` is a path."""
    names = (name for name in CATALOGUE if plain_name(name) == plain_name(dataset))
    return next(names, None) if isinstance(dataset, str) else None


def open_source(
    dataset: Any, root: PathLike | None = None, download: bool = True, **reading: Any
) -> Source:
    """Read anything that `load_federation` takes as data. `reading` is for `ReadOptions`."""
    options = ReadOptions(**reading)
    if isinstance(dataset, Source):
        return dataset
    if name := catalogue_name(dataset):
        if options.label not in (None, "label") or options.feature_columns:
            raise ValueError(f"{name} has no columns to choose from; your own tables do")
        if options.task not in (None, "classification"):
            raise ValueError(f"the task of {name} is classification")
        return open_entry(CATALOGUE[name], checked_root(root), download)
    if not isinstance(dataset, str | os.PathLike):
        return read_object(dataset, options)
    if isinstance(dataset, str) and dataset.startswith(PREFIX):
        return read_hub(dataset, options)
    path = Path(dataset).expanduser()
    if dataset == "" or not path.exists():
        if not path.suffix and len(path.parts) < 2 and isinstance(dataset, str):
            known_name("dataset", dataset, CATALOGUE)
        raise ValueError(f"there is no file or folder {dataset}")
    from .paths import read_path

    return read_path(path, options)


def checked_root(root: PathLike | None) -> Path | None:
    """The folder of official files: `root`, or else `NONIID_DATA_ROOT`, if either is given."""
    root = root or os.environ.get("NONIID_DATA_ROOT")
    if root and not Path(root).expanduser().is_dir():
        raise ValueError(f"root {os.fspath(root)!r} is not a folder")
    return Path(root).expanduser() if root else None
