"""The names that users give to splits."""

from collections.abc import Mapping
from typing import TypeVar

T = TypeVar("T")
_SPELLINGS = {
    "train": ("train", "training"),
    "test": ("test", "testing"),
    "validation": ("validation", "valid", "val", "dev"),
}


def split_named(word: str) -> str | None:
    return next((split for split, words in _SPELLINGS.items() if word.lower() in words), None)


def by_split(parts: Mapping[str, T]) -> dict[str, T]:
    """`parts` under the names train, test and validation. No part is dropped in silence."""
    named: dict[str, T] = {}
    for key, part in parts.items():
        split = split_named(str(key))
        if split is None or split in named:
            raise ValueError(
                f"cannot place the split {key!r}: only train, test and validation, once each"
            )
        named[split] = part
    if "train" not in named:
        raise ValueError(f"there is no train split, only {', '.join(map(str, parts)) or 'nothing'}")
    return named
