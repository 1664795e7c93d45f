"""The datasets known by name, and the official files that each is made from."""

from collections import UserDict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class OfficialFile:
    """A file as its publisher serves it. `members` has the MD5 of each file unpacked from it."""

    name: str
    url: str
    md5: str
    members: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Entry:
    """One table of catalogue.toml, whose opening comment explains the fields."""

    name: str
    reader: str
    folder: str
    license: str
    files: list[OfficialFile] = field(default_factory=list)
    options: dict[str, Any] = field(default_factory=dict)
    download_folder: str | None = None
    shape: list[int] = field(default_factory=list)
    classes: list[str] = field(default_factory=list)
    rows: dict[str, int] = field(default_factory=dict)
    feature_names: list[str] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    client_column: str | None = None
    supplements: list["Entry"] = field(default_factory=list)


def _entry(name: str, fields: dict[str, Any]) -> Entry:
    files = [OfficialFile(**file) for file in fields.get("files", [])]
    supplements = [_entry(*table) for table in fields.get("supplements", {}).items()]
    fields = fields | {"files": files, "supplements": supplements}
    return Entry(name, **fields)


class _Catalogue(UserDict[str, Entry]):
    """Read on first use, so that importing the package does not slow down as it grows."""

    def __init__(self, entries: Mapping[str, Entry] | None = None) -> None:
        if entries is not None:
            self.data = dict(entries)

    @cached_property
    def data(self) -> dict[str, Entry]:  # type: ignore[override]
        import tomllib

        tables = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
        return {name: _entry(name, fields) for name, fields in tables.items()}


CATALOGUE = _Catalogue()
