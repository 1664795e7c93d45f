"""The datasets known by name, and the official files that each is made from."""

import tomllib
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class OfficialFile:
    name: str
    url: str
    md5: str
    members: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Entry:
    name: str
    reader: str
    folder: str  # under a torchvision or medmnist root
    license: str
    shape: list[int]
    classes: list[str]
    rows: dict[str, int]
    files: list[OfficialFile]


CATALOGUE = {
    name: Entry(name, **fields | {"files": [OfficialFile(**f) for f in fields.get("files", [])]})
    for name, fields in tomllib.loads(
        Path(__file__).with_suffix(".toml").read_text("utf-8")
    ).items()
}
