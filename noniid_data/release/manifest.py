"""A release's manifest and file layout. A manifest that is read is untrusted."""

import json
import re
from dataclasses import asdict, dataclass
from typing import Any

from ..common.checks import check_format_version, whole_number
from ..partitions.partition import SPLITS
from ..partitions.recipe import Recipe
from ..sources.source import Layout

FORMAT = "noniid-data release"
FORMAT_VERSION = 1
MANIFEST, CARD, FIGURE = "manifest.json", "README.md", "labels.png"
MAX_FILES = 25_000  # the Hub's limit for one commit
MAX_CLIENTS = 10_000  # and its advice for one folder
_MAX_BYTES = 2**26
_VARIANT = r"[a-z][A-Za-z0-9_.-]{0,200}"
_SHA256 = r"[0-9a-f]{64}"


def client_path(variant: str, split: str, client: int | str) -> str:
    return f"data/{variant}/{split}/client_{client}.parquet"


def assignment_path(variant: str) -> str:
    return f"assignments/{variant}.npz"


@dataclass(frozen=True)
class Variant:
    recipe: Recipe
    fingerprint: str
    sizes: dict[str, list[int]]  # per split and client


@dataclass(frozen=True)
class File:
    sha256: str
    bytes: int


@dataclass(frozen=True)
class Manifest:
    dataset: str
    in_catalogue: bool
    source_digest: str
    classes: dict[int, str]
    label: str
    layout: Layout
    index_only: bool
    variants: dict[str, Variant]
    files: dict[str, File]

    def to_bytes(self) -> bytes:
        content = {"format": FORMAT, "format_version": FORMAT_VERSION, **asdict(self)}
        return json.dumps(content, separators=(",", ":")).encode() + b"\n"

    def shares(self, variant: str) -> list[tuple[str, int]]:
        """The (split, client) pairs that have rows, and so a file."""
        sizes = self.variants[variant].sizes
        return [(split, k) for split in sizes for k, size in enumerate(sizes[split]) if size]

    @classmethod
    def from_bytes(cls, raw: bytes, origin: str) -> "Manifest":
        what = f"the {MANIFEST} of {origin}"
        try:
            content = json.loads(raw) if len(raw) <= _MAX_BYTES else {}
            is_ours = content["format"] == FORMAT
        except (ValueError, KeyError, TypeError, RecursionError):
            is_ours = False
        if not is_ours:
            raise ValueError(f"{what} is not that of a noniid-data release, or is damaged")
        check_format_version(content.get("format_version"), FORMAT_VERSION, what)
        try:
            manifest = cls._parse(content)
            manifest._check_paths()
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise ValueError(f"{what} is not valid: {cause}") from error
        return manifest

    @classmethod
    def _parse(cls, content: dict[str, Any]) -> "Manifest":
        return cls(
            str(content["dataset"]),
            bool(content["in_catalogue"]),
            _matching(_SHA256, content["source_digest"]),
            {int(value): str(name) for value, name in content["classes"].items()},
            str(content["label"]),
            Layout(**content["layout"]),
            bool(content["index_only"]),
            {_matching(_VARIANT, k): _variant(k, v) for k, v in content["variants"].items()},
            {
                path: File(_matching(_SHA256, file["sha256"]), whole_number(path, file["bytes"], 0))
                for path, file in content["files"].items()
            },
        )

    def _check_paths(self) -> None:
        """Only the layout's own paths may be listed, so none can lead out of the release."""
        expected = {CARD, FIGURE, *map(assignment_path, self.variants)}
        expected |= {client_path(v, *share) for v in self.variants for share in self.shares(v)}
        for path in sorted(self.files.keys() - expected)[:1]:
            raise ValueError(f"it lists {path!r}, which is outside the release's layout")
        for path in sorted(expected - self.files.keys())[:1]:
            raise ValueError(f"it does not list {path}")


def _variant(name: str, content: dict[str, Any]) -> Variant:
    recipe, sizes = Recipe(**content["recipe"]), content["sizes"]
    clients = whole_number(f"num_clients of {name}", recipe.num_clients, 1, MAX_CLIENTS)
    if "train" not in sizes or any(k not in SPLITS or len(v) != clients for k, v in sizes.items()):
        raise ValueError(f"the sizes of {name} do not fit its splits and {clients} clients")
    sizes = {k: [whole_number(f"a size in {name}", n, 0) for n in v] for k, v in sizes.items()}
    return Variant(recipe, _matching(_SHA256, content["fingerprint"]), sizes)


def _matching(pattern: str, text: str) -> str:
    if not re.fullmatch(pattern, text):
        raise ValueError(f"{text!r} is not a well-formed name or hash")
    return text
