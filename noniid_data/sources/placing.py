"""Which split and which client a file belongs to, from its path."""

import re
from collections.abc import Sequence

from .formats import stem_of
from .names import splits_in, without_split
from .parts import Part

_EVERYONE = {"all", "global", "server"}


def in_numeric_order(path: str) -> str:
    """A key by which `part-10` comes after `part-9`."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path)


def place(parts: Sequence[Part]) -> None:
    """Give each part its split and, if they have several names between them, its client."""
    _give_splits(parts)
    _check_once(parts)
    paths = [[without_split(stem_of(piece)) for piece in part.name.split("/")] for part in parts]
    paths = [[piece for piece in path if piece] for path in paths]
    # A test.csv beside the clients' own files is for all of them.
    owned = [
        (part, path)
        for part, path in zip(parts, paths, strict=True)
        if part.split == "train" or not set(path) <= _EVERYONE
    ]
    for level in range(min((len(path) for _, path in owned), default=0)):
        names = [path[level] for _, path in owned]
        if len(set(names)) > 1:
            for (part, _), name in zip(owned, _without_common_ends(names), strict=True):
                part.client = part.client or name
            return


def _check_once(parts: Sequence[Part]) -> None:
    seen: dict[tuple[str | None, str, int], str] = {}
    for part in parts:
        other = seen.setdefault((part.split, stem_of(part.name), len(part)), part.name)
        if other != part.name:
            raise ValueError(
                f"{other} and {part.name} look like the same rows in two formats: give the path "
                "of one, or rename one if they differ"
            )


def _give_splits(parts: Sequence[Part]) -> None:
    """A file's own name says more than its folder's."""
    for part in parts:
        for piece in reversed(part.name.split("/")):
            named = splits_in(piece)
            if part.split is None and len(named) > 1:
                raise ValueError(f"cannot tell whether {part.name} is {' or '.join(sorted(named))}")
            part.split = part.split or next(iter(named), None)
    tested = {stem_of(part.name) for part in parts if part.name.lower().endswith(".test")}
    for part in parts:  # the UCI repository pairs adult.data with adult.test
        if part.split is None and stem_of(part.name) in tested:
            part.split = "train"
    unplaced = [part.name for part in parts if part.split is None]
    # In treestrain.csv and treestest.csv the words do not stand apart, but are plainly meant.
    hinted = [
        name
        for name in unplaced
        if "train" in name.lower()
        and any(re.search("test|val", other.lower()) for other in unplaced)
    ]
    if hinted or 0 < len(unplaced) < len(parts):
        raise ValueError(
            f"cannot tell whether {(hinted or unplaced)[0]} is train, test or validation: put one "
            "of those words in its name, as in trees_train.csv, or move it out of the folder"
        )
    for part in parts:
        part.split = part.split or "train"


def _without_common_ends(names: list[str]) -> list[str]:
    """processed.cleveland and processed.va give cleveland and va."""
    pieces = [name.split(".") for name in names]
    for end in (0, -1):
        while min(map(len, pieces)) > 1 and len({name[end] for name in pieces}) == 1:
            pieces = [name[1:] if end == 0 else name[:-1] for name in pieces]
    return [".".join(name) for name in pieces]
