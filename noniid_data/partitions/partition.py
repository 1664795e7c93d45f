"""Partition: each row's client, with the recipe and fingerprint; saving and loading it."""

import copy
import hashlib
import json
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import IO, Any

import numpy as np

from ..common.checks import check_format_version, whole_number
from ..common.files import atomic_path
from ..schemes.rows import NOBODY, stable_order, stream
from .recipe import MAX_CLIENTS, Recipe
from .relabelling import relabelled
from .strata import Strata

FORMAT_VERSION = 2
SPLITS = ("train", "test", "validation")
MAX_COUNTS = 200_000_000


def check_split(split: str, available: Sequence[str]) -> None:
    """Raise a ValueError unless `split` is one of those available."""
    if split not in available:
        hint = "; test_fraction=0.2 would hold one out" if split == "test" else ""
        raise ValueError(f"there is no split {split!r}, only {', '.join(available)}{hint}")


class Partition:
    """Which client holds each row of each split. Make one with `partition` or `load`.

    `classes` lists the labels' distinct values, or for other tasks the strata's names.
    `client_names` is empty where clients go by number. `moved_rows` counts the rows that went
    to clients that would have been below `min_size`.
    """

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
        self._recipe = replace(recipe, given=None)
        self._owners = {split: owners[split] for split in SPLITS if split in owners}
        self._labels = dict(labels)
        self._grouped: dict[str, tuple[np.ndarray, np.ndarray]] = {}
        self.num_clients = whole_number("num_clients", recipe.num_clients, 1, MAX_CLIENTS)
        self.splits = tuple(self._owners)
        self.classes = tuple(classes)
        self.moved_rows = moved_rows
        self.client_names = tuple(client_names)
        self.strata: Strata | None = None  # of `stratify`; a user's column, so never saved
        self._source_digest = source_digest

    def __len__(self) -> int:
        return self.num_clients

    def __repr__(self) -> str:
        return f"<Partition {self._recipe.variant}: {len(self)} clients, {self.fingerprint[:12]}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Partition) and self.identity == other.identity

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    def __getstate__(self) -> dict[str, Any]:
        # The digest itself: what works it out on demand would bring the whole dataset along.
        return self.__dict__ | {"_source_digest": self.source_digest, "_grouped": {}}

    @property
    def recipe(self) -> Recipe:
        """The settings that gave this partition."""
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
        """A copy that belongs to the source whose digest the function gives."""
        stamped = object.__new__(Partition)
        stamped.__dict__ = self.__dict__ | {"_source_digest": source_digest}
        return stamped

    def without_columns(self, keep_names: bool) -> "Partition":
        """A copy that shows no column's values: no strata and, unless kept, no clients' names."""
        bare = object.__new__(Partition)
        bare.__dict__ = self.__dict__ | {"strata": None}
        bare.client_names = self.client_names if keep_names else ()
        return bare

    @cached_property
    def unseen(self) -> tuple[int, ...]:
        """Clients that never train: those of `unseen_clients`, and any without training rows."""
        is_unseen = self.sizes() == 0
        candidates = stream(self._recipe.seed, "unseen").permutation(np.flatnonzero(~is_unseen))
        is_unseen[candidates[: self._recipe.unseen_clients]] = True
        return tuple(np.flatnonzero(is_unseen).tolist())

    def holders(self) -> dict[str, np.ndarray]:
        """For each of the source's splits that is used: how many clients hold each row."""
        counts: dict[str, np.ndarray] = {}
        for split, owner in self._owners.items():
            origin = self._recipe.source_split(split)
            counts[origin] = counts.get(origin, 0) + (owner != NOBODY).astype(np.int8)
        return counts

    def owners(self, split: str = "train") -> np.ndarray:
        """Each row's client; -1 for a row that is unused, or is held out for another split."""
        check_split(split, self.splits)
        return self._owners[split].astype(np.int64)

    def labels(self, split: str = "train") -> np.ndarray:
        """Each row's true class, as a position in `classes`."""
        check_split(split, self.splits)
        return self._labels[split].astype(np.int64)

    def indices(self, client: int, split: str = "train") -> np.ndarray:
        """The client's rows of the source's split, ascending."""
        client = whole_number("client", client, 0, self.num_clients - 1)
        rows, ends = self._group(split)
        return rows[ends[client] : ends[client + 1]].astype(np.int64)

    def client_labels(self, client: int, split: str = "train", true: bool = False) -> np.ndarray:
        """The labels of the client's rows as it sees them, or the `true` ones, as positions."""
        rows = self.indices(client, split)
        labels = self._labels[split][rows]
        if true or not self._recipe.changes_labels:
            return labels.astype(np.int64)
        return relabelled(labels, len(self.classes), self._recipe, client, split)

    def changed_labels(self, split: str = "train") -> np.ndarray:
        """How many of each client's labels noise or its concept has changed."""
        changed = np.zeros(len(self), np.int64)
        if self._recipe.changes_labels:
            for client in range(len(self)):
                seen = self.client_labels(client, split)
                changed[client] = (seen != self.client_labels(client, split, true=True)).sum()
        return changed

    def sizes(self, split: str = "train") -> np.ndarray:
        """Each client's number of rows."""
        return np.diff(self._group(split)[1])

    def label_counts(self, split: str = "train") -> np.ndarray:
        """Rows per client and true class, with columns in the order of `classes`."""
        check_split(split, self.splits)
        return self.count(self._labels[split], len(self.classes), split)

    def count(self, codes: np.ndarray, classes: int, split: str = "train") -> np.ndarray:
        """Rows per client and kind, given each row's kind as a number below `classes`."""
        clients = self.num_clients
        if clients * classes > MAX_COUNTS:
            raise ValueError(
                f"{clients:,} x {classes:,} counts is past the limit of {MAX_COUNTS:,}"
            )
        owner = self.owners(split)
        cells = (owner * classes + codes)[owner != NOBODY]
        return np.bincount(cells, minlength=clients * classes).reshape(clients, classes)

    def _group(self, split: str) -> tuple[np.ndarray, np.ndarray]:
        check_split(split, self.splits)
        if split not in self._grouped:
            keys = self._owners[split] - NOBODY
            ends = np.cumsum(np.bincount(keys, minlength=self.num_clients + 1))
            self._grouped[split] = stable_order(keys), ends
        return self._grouped[split]

    def _header(self) -> dict[str, Any]:
        return {
            **self.identity,
            "classes": self.classes,
            "moved_rows": self.moved_rows,
            "client_names": self.client_names,
        }

    def _checksum(self) -> str:
        """Covers all that the fingerprint does not: the labels, and the rest of the header."""
        digest = hashlib.sha256(json.dumps(self._header(), sort_keys=True).encode())
        for split in self.splits:
            digest.update(np.ascontiguousarray(self._labels[split], "<i4").data)
        return digest.hexdigest()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one npz file, at exactly this path."""
        header = self._header() | {"format_version": FORMAT_VERSION, "checksum": self._checksum()}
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
        """Open a saved partition. Raises ValueError if it is damaged or was altered."""
        import zipfile
        import zlib

        with open(os.path.expanduser(path), "rb") as file:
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
        is_format_1 = header["format_version"] == 1 and "checksum" not in header
        if not is_format_1 and header["checksum"] != loaded._checksum():
            raise ValueError("its labels or its header do not match its checksum")
        return loaded
