"""Users' files and folders. They are read afresh on every call, so an edit is always seen."""

import re
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from .arrays import from_arrays, pairs_by_key
from .source import Source
from .splits import by_split, split_named

PARQUET = (".parquet", ".pq")
DELIMITED = (".csv", ".tsv", ".txt")


def name_of(path: Path) -> str:
    path = Path(path.expanduser().absolute())
    has_suffix = path.suffix.lower() in (*PARQUET, *DELIMITED, ".npz") and not path.is_dir()
    return path.stem if has_suffix else path.resolve().name


def read_path(path: Path, label: str | None, feature_columns: Sequence[str] | None) -> Source:
    if files := _table_files(path):
        return _read_tables(name_of(path), files, label, feature_columns)
    if label not in (None, "label") or feature_columns:
        raise ValueError(f"{path} is no table, so it has no columns to name")
    if path.is_dir():
        return _read_images(path)
    if path.suffix.lower() != ".npz":
        raise ValueError(f"cannot read {path}: give an npz, Parquet, CSV or TSV file, or a folder")
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as saved:
            pairs = pairs_by_key(saved)
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"cannot read {path}: {error}") from error
    return from_arrays(name_of(path), pairs)


def _table_files(path: Path) -> dict[str, list[Path]]:
    """The table files of each split, told by a word in the file's name or its folder's."""
    if not path.is_dir():
        return {"train": [path]} if path.suffix.lower() in PARQUET + DELIMITED else {}
    from .image_folder import SUFFIXES, is_visible

    nearby = sorted(f for f in (*path.glob("*"), *path.glob("*/*")) if is_visible(f.name))
    nearby = [file for file in nearby if file.parent == path or is_visible(file.parent.name)]
    files = [file for file in nearby if file.suffix.lower() in PARQUET]
    if not files and not any(f.suffix.lower() in SUFFIXES for f in path.glob("*/**/*")):
        files = [file for file in nearby if file.suffix.lower() in (".csv", ".tsv")]
    splits: dict[str | None, list[Path]] = {}
    for file in sorted(files, key=_in_numeric_order):
        words = re.findall("[a-z]+", str(file.relative_to(path)).lower())
        named = set(filter(None, map(split_named, words)))
        splits.setdefault(named.pop() if len(named) == 1 else None, []).append(file)
    if None in splits and len(splits) > 1:
        raise ValueError(f"cannot tell whether {splits[None][0]} is train, test or validation")
    return by_split({split or "train": part for split, part in splits.items()}) if files else {}


def _in_numeric_order(file: Path) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), file.as_posix())


def _read_tables(
    name: str,
    files: dict[str, list[Path]],
    label: str | None,
    feature_columns: Sequence[str] | None,
) -> Source:
    import pyarrow as pa
    import pyarrow.parquet as pq

    from .tabular import from_tables

    if files["train"][0].suffix.lower() in DELIMITED:
        from .delimited import read_delimited

        return read_delimited(name, files, label, feature_columns)

    def read(file: Path) -> pa.Table:
        try:
            table = pq.ParquetFile(file).read()
        except (pa.ArrowException, OSError) as error:
            raise ValueError(f"cannot read {file} as Parquet: {error}") from error
        # pandas saves a shuffled or filtered frame's index as a column; it is no feature.
        return table.drop_columns([n for n in table.column_names if n.startswith("__index_level_")])

    tables = {split: pa.concat_tables(map(read, part)) for split, part in files.items()}
    return from_tables(name, tables, label, feature_columns)


def _read_images(path: Path) -> Source:
    from .image_folder import from_image_files, is_visible, list_images

    folders = {
        child.name: child for child in path.iterdir() if child.is_dir() and is_visible(child.name)
    }
    has_splits = "train" in map(split_named, folders) and all(
        # A class may be called "train", but then it holds images rather than folders.
        any(child.is_dir() and is_visible(child.name) for child in folder.iterdir())
        for name, folder in folders.items()
        if split_named(name) == "train"
    )
    if not has_splits and len(folders) > 1 and all(map(split_named, folders)):
        raise ValueError(f"the splits in {path} need a subfolder per class")
    splits = by_split(folders) if has_splits else {"train": path}
    return from_image_files(name_of(path), {k: list_images(folder) for k, folder in splits.items()})
