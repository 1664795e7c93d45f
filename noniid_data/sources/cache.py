"""The cache of catalogue datasets: decoded once, then memory-mapped."""

import json
import os
from pathlib import Path

import numpy as np

from ..common.files import atomic_path
from .catalogue import Entry
from .source import ArrayRows, Rows, Source


def cache_folder() -> Path:
    usual = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "noniid-data"
    return Path(os.environ.get("NONIID_DATA_CACHE") or usual).expanduser()


def open_entry(entry: Entry, root: Path | None, download: bool = True) -> Source:
    folder = cache_folder() / "arrays" / entry.name
    if source := _open_cached(entry, folder):
        return source
    from filelock import FileLock

    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        # Another process may have filled the cache while this one waited.
        source = _open_cached(entry, folder) or _fill(entry, root, folder, download)
    return source


def _source(entry: Entry, splits: dict[str, Rows]) -> Source:
    return Source(entry.name, splits, dict(enumerate(entry.classes)), in_catalogue=True)


def _open_cached(entry: Entry, folder: Path) -> Source | None:
    def mapped(name: str) -> np.ndarray:
        return np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r"))

    try:
        digest = json.loads((folder / "source.json").read_bytes())["digest"]
        source = _source(
            entry, {s: ArrayRows(mapped(f"{s}-x"), mapped(f"{s}-y")) for s in entry.rows}
        )
    except (FileNotFoundError, ValueError, EOFError):  # never filled, or cut short since
        return None
    source.recorded_digest, source.cache_folder = digest, folder
    return source


def _fill(entry: Entry, root: Path | None, folder: Path, download: bool) -> Source:
    from .download import official_content
    from .official import READERS

    for leftover in folder.glob(".*.partial"):
        leftover.unlink()
    content = official_content(entry, root, cache_folder() / "downloads" / entry.name, download)
    splits: dict[str, Rows] = {
        split: ArrayRows(np.ascontiguousarray(x), y.astype(np.int64))
        for split, (x, y) in READERS[entry.reader](content).items()
    }
    for split, rows in splits.items():
        for name, array in (("x", rows.x), ("y", rows.y)):
            with atomic_path(folder / f"{split}-{name}.npy") as partial, partial.open("wb") as file:
                np.save(file, array)
    source = _source(entry, splits)
    with atomic_path(folder / "source.json") as partial:  # last: it marks the cache as whole
        partial.write_text(json.dumps({"digest": source.digest}))
    return source
