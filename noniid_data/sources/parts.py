"""Part: one file, sheet or object of a dataset, as a reader gives it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np


class NoRowsError(ValueError):
    """A file holds no rows of data."""


@dataclass
class Part:
    """It has either a `table` or `arrays`."""

    name: str  # its path within the dataset, which may say whose it is and of which split
    table: Any = None
    arrays: tuple[Any, Any] | None = None  # features, and labels or None
    split: str | None = None
    client: str | None = None
    label: str | None = None  # the column at the position that was asked for
    class_names: Sequence[str] = ()
    is_text: bool = False  # so perhaps typed by hand
    index: dict[str, np.ndarray] = field(default_factory=dict)  # a DataFrame's named index
    left_out: dict[str, str] = field(default_factory=dict)  # by column, the reason
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.table if self.arrays is None else self.arrays[0])


def of_each_split(parts: Sequence[Part]) -> dict[str, list[Part]]:
    """The parts of train, and then those of any other split."""
    splits = ("train", "test", "validation")
    found = {split: [part for part in parts if part.split == split] for split in splits}
    if not sum(map(len, found["train"])):
        names = ", ".join(part.name for part in parts[:5])
        raise ValueError(f"there are no training rows in {names}")
    return {split: members for split, members in found.items() if members}


def client_names(parts: Sequence[Part]) -> dict[str, np.ndarray]:
    """Each row's file or folder, for each split that is held by client; if train is."""
    names = {
        split: np.repeat([str(part.client) for part in members], list(map(len, members)))
        for split, members in of_each_split(parts).items()
        if all(part.client for part in members)
    }
    is_partial = any(part.client and part.split not in names for part in parts)
    return names if "train" in names and not is_partial else {}
