"""One module for each file format, whose `read` gives a file's parts."""

from collections.abc import Callable, Mapping
from importlib import import_module
from pathlib import Path, PurePath
from typing import Any

from ..options import ReadOptions
from ..parts import Part

# By module, its suffixes. A module is imported only when a file needs it.
_FORMATS = {
    "delimited": (".csv", ".tsv", ".tab", ".txt", ".data", ".dat", ".train", ".test"),
    "json_lines": (".jsonl", ".ndjson"),
    "leaf": (".json",),
    "libsvm": (".libsvm", ".svm", ".svmlight"),
    "npz": (".npz",),
    "parquet": (".parquet", ".pq"),
    "xlsx": (".xlsx",),
}
_TEXT_FORMATS = ("delimited", "json_lines", "leaf", "libsvm")
ADVICE = (
    "The formats are CSV and other delimited text, xlsx, Parquet, JSON Lines, npz, LIBSVM, LEAF "
    "JSON and images. Read anything else yourself, and pass a DataFrame"
)


def format_of(name: str) -> str | None:
    """The format that a file's name says, if we read it. Text may be gzipped."""
    suffix = PurePath(name.lower().removesuffix(".gz")).suffix
    found = next((module for module, suffixes in _FORMATS.items() if suffix in suffixes), None)
    return found if found in _TEXT_FORMATS or not name.lower().endswith(".gz") else None


def stem_of(name: str) -> str:
    """A file's name without the suffixes that say its format."""
    if not format_of(name):
        return name
    return (name[: -len(".gz")] if name.lower().endswith(".gz") else name).rpartition(".")[0]


def name_of(path: Path) -> str:
    """A dataset's name: its folder's, or its file's without the suffix."""
    path = path.expanduser().absolute()
    return stem_of(path.name) if format_of(path.name) and not path.is_dir() else path.resolve().name


def read_files(files: Mapping[str, Path], options: ReadOptions) -> list[Part]:
    """The parts of the files, which are given by name, in their order."""
    parts: list[Part] = []
    by_format: dict[Any, list[Part]] = {}
    for name, file in files.items():
        if not format_of(name):
            raise ValueError(f"cannot read {file}. {ADVICE}")
        module = import_module(f"{__name__}.{format_of(name)}")
        try:
            found = module.read(file, name, options)
        except ValueError as error:
            raise ValueError(f"cannot read {file}: {error}") from error
        parts += found
        by_format.setdefault(getattr(module, "finish", None), []).extend(found)
    # What the files must agree on, such as a column's type, is settled once all are read.
    finish: Callable[[list[Part], ReadOptions], None] | None
    for finish, members in by_format.items():
        if finish:
            finish(members, options)
    return parts
