"""Partition: each row's client, with the recipe and fingerprint; saving and loading it."""

import copy
import hashlib
import json
import os
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import IO, Any

import numpy as np

from ..common.checks import check_format_version, whole_number
from ..common.files import atomic_path
from ..schemes.rows import stable_order
from .recipe import MAX_CLIENTS, Recipe

FORMAT_VERSION = 1
SPLITS = ("train", "test", "validation")
MAX_COUNTS = 200_000_000
NOT_IN_SPLIT = -1  # under `test_fraction`, train and test both number the same source rows


def check_split(split: str, available: Sequence[str]) -> None:
    if split not in available:
        hint = "; test_fraction=0.2 would hold one out" if split == "test" else ""
        raise ValueError(f"there is no split {split!r}, only {', '.join(available)}{hint}")


class Partition:
    """Which client holds each row of each split. Make one with `partition` or `load`."""

    def __init__(
        self,
        recipe: Recipe,
        owners: Mapping[str, np.ndarray],
        labels: Mapping[str, np.ndarray],
        classes: Sequence[Any],
        moved_rows: int = 0,
        client_names: Sequence[Any] = (),
        source_digest: str | Callable[[], str] | None = None,
    ) -> None:
        self._recipe = recipe
        self._owners = {split: owners[split] for split in SPLITS if split in owners}
        self._labels = dict(labels)
        self._grouped: dict[str, tuple[np.ndarray, np.ndarray]] = {}
        self.num_clients = whole_number("num_clients", recipe.num_clients, 1, MAX_CLIENTS)
        self.splits = tuple(self._owners)
        self.classes = tuple(classes)
        self.moved_rows = moved_rows
        self.client_names = tuple(client_names)
        self._source_digest = source_digest

    def __len__(self) -> int:
        return self.num_clients

    def __repr__(self) -> str:
        return f"<Partition {self._recipe.variant}: {len(self)} clients, {self.fingerprint[:12]}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Partition) and self.identity == other.identity

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    @property
    def recipe(self) -> Recipe:
        return copy.deepcopy(self._recipe)

    @property
    def source_digest(self) -> str | None:
        """None for a partition of bare labels. Worked out on demand: it reads every feature."""
        return self._source_digest() if callable(self._source_digest) else self._source_digest

    @property
    def identity(self) -> dict[str, Any]:
        """All that must match for two results to be about the same data."""
        return {
            "fingerprint": self.fingerprint,
            "source_digest": self.source_digest,
            "recipe": self._recipe.to_dict(),
        }

    @cached_property
    def fingerprint(self) -> str:
        """SHA-256 of the assignment, in the byte form given in docs/formats.md."""
        digest = hashlib.sha256(f"noniid-data assignment 1\n{self.num_clients}\n".encode())
        for split, owner in self._owners.items():
            digest.update(f"{split} {len(owner)}\n".encode())
            digest.update(np.ascontiguousarray(owner, "<i4").data)
        return digest.hexdigest()

    def of_source(self, source_digest: Callable[[], str]) -> "Partition":
        stamped = copy.copy(self)
        stamped._source_digest = source_digest
        return stamped

    def owners(self, split: str = "train") -> np.ndarray:
        """Each row's client; -1 for a row that `test_fraction` put in the other split."""
        check_split(split, self.splits)
        return self._owners[split].astype(np.int64)

    def labels(self, split: str = "train") -> np.ndarray:
        """Each row's class, as a position in `classes`."""
        check_split(split, self.splits)
        return self._labels[split].astype(np.int64)

    def indices(self, client: int, split: str = "train") -> np.ndarray:
        """The client's rows of the source's split, ascending."""
        client = whole_number("client", client, 0, self.num_clients - 1)
        rows, ends = self._group(split)
        return rows[ends[client] : ends[client + 1]].astype(np.int64)

    def sizes(self, split: str = "train") -> np.ndarray:
        return np.diff(self._group(split)[1])

    def label_counts(self, split: str = "train") -> np.ndarray:
        """Rows per client and class, with columns in the order of `classes`."""
        clients, classes = self.num_clients, len(self.classes)
        if clients * classes > MAX_COUNTS:
            raise ValueError(
                f"{clients:,} x {classes:,} counts is past the limit of {MAX_COUNTS:,}"
            )
        owner = self.owners(split)
        cells = (owner * classes + self._labels[split])[owner != NOT_IN_SPLIT]
        return np.bincount(cells, minlength=clients * classes).reshape(clients, classes)

    def _group(self, split: str) -> tuple[np.ndarray, np.ndarray]:
        check_split(split, self.splits)
        if split not in self._grouped:
            keys = self._owners[split] - NOT_IN_SPLIT
            ends = np.cumsum(np.bincount(keys, minlength=self.num_clients + 1))
            self._grouped[split] = stable_order(keys), ends
        return self._grouped[split]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one npz file, at exactly this path."""
        header = {
            "format_version": FORMAT_VERSION,
            **self.identity,
            "classes": self.classes,
            "moved_rows": self.moved_rows,
            "client_names": self.client_names,
        }
        arrays: dict[str, Any] = {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)}
        for split, owner in self._owners.items():
            arrays[f"{split}_owners"] = owner.astype(np.min_scalar_type(-self.num_clients))
            arrays[f"{split}_labels"] = self._labels[split].astype(
                np.min_scalar_type(len(self.classes))
            )
        with atomic_path(path) as partial, partial.open("wb") as file:
            np.savez_compressed(file, **arrays)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Partition":
        """Open a saved partition, and check its assignment against its fingerprint."""
        import zipfile
        import zlib

        with open(path, "rb") as file:
            try:
                return cls._read(file)
            except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as e:
                raise ValueError(f"cannot open {path} as a partition: {e}") from e

    @classmethod
    def _read(cls, file: IO[bytes]) -> "Partition":
        with np.lib.npyio.NpzFile(file) as saved:
            header = json.loads(saved["header"].tobytes())
            check_format_version(header["format_version"], FORMAT_VERSION, "it")
            splits = [split for split in SPLITS if f"{split}_owners" in saved]
            loaded = cls(
                Recipe(**header["recipe"]),
                {split: saved[f"{split}_owners"].astype(np.int32) for split in splits},
                {split: saved[f"{split}_labels"].astype(np.int32) for split in splits},
                header["classes"],
                header["moved_rows"],
                header["client_names"],
                header["source_digest"],
            )
        if loaded.fingerprint != header["fingerprint"]:
            raise ValueError("its assignment does not match its fingerprint")
        return loaded
