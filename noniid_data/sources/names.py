"""What names say: of splits, of the label, of identifiers and of subjects."""

import re
from collections.abc import Iterable, Mapping
from typing import TypeVar

from ..common.checks import known_name

T = TypeVar("T")
USUAL_LABELS = ("label", "labels", "target", "class")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")
_SPLITS = {
    "train": ("train", "training"),
    "test": ("test", "testing"),
    "validation": ("validation", "valid", "val", "dev"),
}
_ID_WORDS = ("id", "uid", "uuid", "guid", "identifier")
_ROW_NUMBERS = ("index", "idx", "row", "rowid", "rownumber", "unnamed0", "sourcerow")
_SUBJECTS = "patient|subject|participant|lesion|user|writer|speaker|mrn"
_OTHER_SUBJECTS = "person|individual|customer|student|author|donor|case|pat|subj|usubj"
_TAGS = "id|uid|uuid|identifier|no|nr|nbr|num|number|code|name|key"
_SUBJECT = re.compile(rf"({_SUBJECTS})|(.*\b)?({_SUBJECTS}|{_OTHER_SUBJECTS}) ?({_TAGS})")


def words(name: str) -> list[str]:
    """`KDDTrain+_20` gives kdd, train and 20."""
    return [word.lower() for word in _WORD.findall(name)]


def plain(name: str) -> str:
    """The form in which columns' names are compared: only letters and digits count."""
    return _NOT_ALPHANUMERIC.sub("", name.casefold()) or name


def matching_column(name: str, names: Iterable[str]) -> str | None:
    """The column that `name` spells, if there is one."""
    names = list(names)
    if name in names:
        return name
    matches = [other for other in names if plain(other) == plain(name)]
    if len(matches) > 1:
        raise ValueError(f"{name!r} could be column {matches[0]!r} or {matches[1]!r}")
    return matches[0] if matches else None


def find_column(name: str, names: Iterable[str]) -> str:
    """The column that `name` spells, or an error that suggests the nearest."""
    names = list(names)
    return matching_column(name, names) or known_name("column", name, names)


def is_subject(name: str) -> bool:
    """Whether a column so named says whom each row is about: `patient`, `user_id`."""
    return bool(_SUBJECT.fullmatch(" ".join(words(name))))


def is_identifier(name: str) -> bool:
    """Whether a column so named numbers its rows or its subjects, and so is no feature."""
    spelled = words(name) or [""]
    has_id = spelled[0] in _ID_WORDS or spelled[-1] in _ID_WORDS
    return has_id or plain(name) in _ROW_NUMBERS or is_subject(name)


def split_named(word: str) -> str | None:
    """The split that a word such as `val` or `trainset` names, if any."""
    word = word.lower().removesuffix("set").removesuffix("data")
    return next((split for split, spellings in _SPLITS.items() if word in spellings), None)


def splits_in(name: str) -> set[str]:
    """The splits that the words of a file's or folder's name mention."""
    return {split for word in words(name) if (split := split_named(word))}


def without_split(name: str) -> str:
    """`north_train` gives `north`."""
    rest = _WORD.sub(lambda word: "" if split_named(word[0]) else word[0], name)
    return name if rest == name else re.sub(r"([-_. ])[-_. ]+", r"\1", rest).strip("-_. ")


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
