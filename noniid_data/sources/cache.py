"""The cache of catalogue datasets: decoded once, then memory-mapped.

A dataset's folder has `<split>-x.npy` and `<split>-y.npy`, and a record of their digest and of
each file's stamp. A load hashes the arrays only when a stamp has changed. Further columns are
small, and lie in `<column>.npz`, whose CRC is checked on every read.
"""

import io
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from tokenize import TokenError

import numpy as np

from ..common.files import atomic_path
from .catalogue import Entry
from .source import ArrayRows, Rows, Source

_RECORD = "source.json"
# What reading a missing or damaged record or array can raise.
_UNREADABLE = (FileNotFoundError, ValueError, EOFError, KeyError, TypeError, TokenError)


def cache_folder() -> Path:
    """The folder of all that is cached: `NONIID_DATA_CACHE`, or noniid-data in the user's cache."""
    usual = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "noniid-data"
    return Path(os.environ.get("NONIID_DATA_CACHE") or usual).expanduser()


def open_entry(entry: Entry, root: Path | None, download: bool = True) -> Source:
    """A catalogue dataset from the cache, which is first filled if it is empty or damaged.

    The official files are looked for under `root`, then among earlier downloads. Without them, and
    with `download` off, the error is a FileNotFoundError, or a ValueError if the cache is damaged.
    """
    cached = _Cached(entry, root, download)
    if source := cached.open():
        return source
    was_filled = (cached.folder / _RECORD).exists()
    try:
        with cached.locked():
            # Another process may have filled the cache while this one waited.
            if source := cached.open():
                return source
            if was_filled:
                import logging

                logging.getLogger(__name__).warning(
                    "The cached copy of %s is damaged, and is being made again", entry.name
                )
            return cached.fill()
    except OSError as error:
        if not was_filled:
            raise
        # Not a FileNotFoundError, which callers take to mean that the data was never here.
        raise ValueError(
            f"the cached copy of {entry.name} in {cached.folder} is damaged, and could not be "
            f"made again: {error}"
        ) from error


class _Cached:
    def __init__(self, entry: Entry, root: Path | None, download: bool) -> None:
        self._entry, self._root, self._download = entry, root, download
        self.folder = cache_folder() / "arrays" / entry.name
        self._downloads = cache_folder() / "downloads"
        self._origins = {
            column: origin for origin in (entry, *entry.supplements) for column in origin.columns
        }

    def open(self) -> Source | None:
        """None unless the cache is whole."""
        try:
            record = json.loads((self.folder / _RECORD).read_bytes())
            stamps = self._stamps()  # before hashing, so that a change meanwhile shows next time
            source = self._mapped()
            source.recorded_digest = str(record["digest"])
            if record.get("stamps") != stamps:
                digest = source.digest  # a ValueError unless it is the recorded one
                with suppress(OSError):  # a warm cache may be shared read-only
                    self._record(digest, stamps)
        except _UNREADABLE:
            return None
        return source

    def fill(self) -> Source:
        for leftover in self.folder.glob(".*.partial"):
            leftover.unlink(missing_ok=True)
        splits: dict[str, Rows] = {}
        for split, arrays in self._decode(self._entry).items():
            x, y = np.ascontiguousarray(arrays["x"]), arrays["y"].astype(np.int64)
            for path, array in zip(self._paths(split), (x, y), strict=True):
                with atomic_path(path) as unfinished, unfinished.open("wb") as file:
                    np.save(file, array)
            splits[split] = self._rows(split, x, y)
        stamps, source = self._stamps(), self._source(splits)
        self._record(source.digest, stamps)  # last: it marks the cache as whole
        source.recorded_digest = source.digest
        return source

    def column(self, name: str, split: str) -> np.ndarray:
        from zipfile import BadZipFile, ZipFile

        # A damaged directory can ask for a password, an unknown method or an impossible offset.
        unreadable = (*_UNREADABLE, BadZipFile, RuntimeError, OSError)
        with suppress(*unreadable), ZipFile(self.folder / f"{name}.npz") as saved:
            return np.load(io.BytesIO(saved.read(f"{split}.npy")))
        with self.locked():
            return self._decode(self._origins[name])[split][name]

    @contextmanager
    def locked(self) -> Iterator[None]:
        from filelock import FileLock

        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / "lock"):
            yield

    def _decode(self, origin: Entry) -> dict[str, dict[str, np.ndarray]]:
        """Read the official files of the dataset or of a supplement, and save their columns."""
        from .download import official_content
        from .official import READERS

        downloads = self._downloads / (origin.download_folder or origin.name)
        content = official_content(origin, self._root, downloads, self._download)
        splits = READERS[origin.reader](content, **origin.options)
        for name in origin.columns:
            values = {split: arrays[name] for split, arrays in splits.items()}
            with atomic_path(self.folder / f"{name}.npz") as saved, saved.open("wb") as file:
                np.savez(file, **values)  # type: ignore[arg-type]
        return splits

    def _paths(self, split: str) -> list[Path]:
        return [self.folder / f"{split}-{name}.npy" for name in ("x", "y")]

    def _stamps(self) -> dict[str, list[int]]:
        """What the file system changes whenever a file is written, replaced or copied."""
        stamps = {}
        for split in self._entry.rows:
            for path in self._paths(split):
                stat = path.stat()
                stamps[path.name] = [stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino]
        return stamps

    def _record(self, digest: str, stamps: dict[str, list[int]]) -> None:
        with atomic_path(self.folder / _RECORD) as unfinished:
            unfinished.write_text(json.dumps({"digest": digest, "stamps": stamps}))

    def _mapped(self) -> Source:
        splits: dict[str, Rows] = {}
        for split in self._entry.rows:
            x, y = (np.asarray(np.load(path, mmap_mode="r")) for path in self._paths(split))
            splits[split] = self._rows(split, x, y)
        return self._source(splits)

    def _rows(self, split: str, x: np.ndarray, y: np.ndarray) -> ArrayRows:
        return ArrayRows(x, y, {name: partial(self.column, name, split) for name in self._origins})

    def _source(self, splits: dict[str, Rows]) -> Source:
        entry = self._entry
        return Source(
            entry.name,
            splits,
            dict(enumerate(entry.classes)),
            in_catalogue=True,
            feature_names=tuple(entry.feature_names),
            client_column=entry.client_column,
            cache_folder=self.folder,
        )
