"""A release's manifest and file layout. A manifest that is read is untrusted."""

import json
import re
from dataclasses import asdict, dataclass, field
from typing import Any

from ..common.checks import check_format_version, known_name, whole_number
from ..partitions.partition import SPLITS
from ..partitions.recipe import Recipe
from ..sources.options import TASKS, ReadOptions
from ..sources.source import ADDED_COLUMNS, Layout

FORMAT = "noniid-data release"
FORMAT_VERSION = 2
MANIFEST, CARD, FIGURE = "manifest.json", "README.md", "labels.png"
MAX_FILES = 25_000
MAX_CLIENTS = 10_000  # the Hub's limit for one folder
READING_KEYS = ("label", "feature_columns", "header", "grouping")
_MAX_BYTES = 2**26
_VARIANT = r"[a-z][A-Za-z0-9_.-]{0,200}"
_SHA256 = r"[0-9a-f]{64}"


def client_path(variant: str, split: str, client: int | str) -> str:
    """Where a client's share of a split lies in a release."""
    return f"data/{variant}/{split}/client_{client}.parquet"


def assignment_path(variant: str) -> str:
    """Where a variant's saved partition lies in a release."""
    return f"assignments/{variant}.npz"


@dataclass(frozen=True)
class Variant:
    """One partition of a release."""

    recipe: Recipe
    fingerprint: str
    sizes: dict[str, list[int]]  # per split and client


@dataclass(frozen=True)
class File:
    """A file's hash and size."""

    sha256: str
    bytes: int


@dataclass(frozen=True)
class Manifest:
    """What a release holds. docs/formats.md describes each field."""

    dataset: str
    in_catalogue: bool
    source_digest: str
    classes: dict[int, str]
    label: str | None
    layout: Layout
    index_only: bool
    variants: dict[str, Variant]
    files: dict[str, File]
    # Since format 2; the defaults are what format 1 meant.
    task: str = "classification"
    columns: list[str] | None = None  # the source's that are published; None for all
    feature_names: list[str] = field(default_factory=list)
    client_names: bool = True
    reading: dict[str, Any] = field(default_factory=dict)  # the `ReadOptions` that were given

    def layout_of(self, variant: str) -> Layout:
        """How the variant's files make `x`. Noise leaves no category, only its one-hot columns."""
        if self.variants[variant].recipe.shifts_features and self.layout.categories:
            return Layout(self.layout.feature_names, self.layout.kind)
        return self.layout

    def columns_of(self, variant: str) -> set[str]:
        """All the columns of the variant's files, in format 2."""
        columns = set(self.columns or ())
        if not self.index_only:
            columns = columns - set(self.layout.columns) | set(self.layout_of(variant).columns)
        return columns | set(ADDED_COLUMNS) | ({self.label} if self.label else set())

    def published(self) -> list[str]:
        """Exactly what the release gives away, in sentences."""
        features = [] if self.index_only else self.layout.columns
        lines = ["Each row's client (client_id) and number in the source (row)."]
        if self.label:
            lines.append(f"The label: {self.label}.")
        if features:
            named = self.feature_names if self.layout.kind == "cells" else features
            lines.append(f"The features: {', '.join(named or features)}.")
        if self.columns is None and not self.index_only:
            lines.append("Every other column of the source, and images' metadata and file names.")
        elif features and self.layout.images:
            lines.append("Images keep their pixels, and lose their metadata and file names.")
        if self.index_only and self.layout.kind == "matrix":
            lines.append("The names of the feature columns, and none of their values.")
        if kept := [name for name in self.columns or () if name not in features]:
            lines.append(f"Other columns, on request: {', '.join(kept)}.")
        recipes = [variant.recipe for variant in self.variants.values()]
        if any(recipe.declaration.needs == "clients" for recipe in recipes):
            lines.append("The clients' names." if self.client_names else "Clients go by number.")
        return lines

    def to_bytes(self) -> bytes:
        """The content of manifest.json."""
        content: dict[str, Any] = {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            **asdict(self),
        }
        for name, variant in self.variants.items():
            content["variants"][name]["recipe"] = variant.recipe.to_dict()
        return json.dumps(content, separators=(",", ":")).encode() + b"\n"

    def shares(self, variant: str) -> list[tuple[str, int]]:
        """The (split, client) pairs that have rows, and so a file."""
        sizes = self.variants[variant].sizes
        return [(split, k) for split in sizes for k, size in enumerate(sizes[split]) if size]

    @classmethod
    def from_bytes(cls, raw: bytes, origin: str) -> "Manifest":
        """Parse and check a manifest. Errors say that it is that of `origin`."""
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
        later: dict[str, Any] = {}
        if content["format_version"] > 1:
            reading = {
                key: value for key, value in content["reading"].items() if key in READING_KEYS
            }
            ReadOptions(**reading)
            later = {
                "task": known_name("task", content["task"], TASKS),
                "columns": [str(name) for name in content["columns"]],
                "feature_names": [str(name) for name in content["feature_names"]],
                "client_names": bool(content["client_names"]),
                "reading": reading,
            }
        return cls(
            str(content["dataset"]),
            bool(content["in_catalogue"]),
            _matching(_SHA256, content["source_digest"]),
            {int(value): str(name) for value, name in content["classes"].items()},
            None if content["label"] is None else str(content["label"]),
            Layout(**content["layout"]),
            bool(content["index_only"]),
            {_matching(_VARIANT, k): _variant(k, v) for k, v in content["variants"].items()},
            {
                path: File(_matching(_SHA256, file["sha256"]), whole_number(path, file["bytes"], 0))
                for path, file in content["files"].items()
            },
            **later,
        )

    def _check_paths(self) -> None:
        """Only the layout's own paths may be listed, so none can lead out of the release."""
        expected = {CARD, FIGURE, *map(assignment_path, self.variants)}
        expected |= {client_path(v, *share) for v in self.variants for share in self.shares(v)}
        if strays := self.files.keys() - expected:
            raise ValueError(f"it lists {min(strays)!r}, which is outside the release's layout")
        if missing := expected - self.files.keys():
            raise ValueError(f"it does not list {min(missing)}")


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
