"""Argument checks whose errors name the argument."""

import math
import numbers
from collections.abc import Iterable

import numpy as np


def whole_number(name: str, value: object, low: int, high: float = math.inf) -> int:
    """An integer from `low` to `high`, or a ValueError that gives its `name`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise ValueError(f"{name} must be a whole number, not {value!r}")
    if not low <= int(value) <= high:
        bounds = f"at least {low}" if high == math.inf else f"from {low} to {high:,}"
        raise ValueError(f"{name} must be {bounds}, not {value}")
    return int(value)


def real_number(
    name: str, value: object, *, zero: bool = False, below: float = math.inf, most: float = math.inf
) -> float:
    """A finite number above 0 (or equal to it, with `zero`), under `below`, and at most `most`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise ValueError(f"{name} must be a number, not {value!r}")
    number = float(value)
    if not (0 < number < below or (zero and number == 0)):
        bounds = ("at least 0" if zero else "above 0") + (
            "" if below == math.inf else f" and below {below:g}"
        )
        raise ValueError(f"{name} must be a finite number {bounds}, not {value}")
    if number > most:
        raise ValueError(f"{name} must be at most {most:g}, not {value}")
    return abs(number)  # -0.0 would print as another recipe


def true_or_false(name: str, value: object) -> bool:
    """A boolean. Text such as "false" is refused, since Python would take it as true."""
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def plain_name(name: str) -> str:
    """The form in which names are compared: case, hyphens and underscores do not count."""
    return name.lower().replace("-", "").replace("_", "")


def known_name(kind: str, name: object, choices: Iterable[str]) -> str:
    """The choice that `name` spells, or an error that suggests the nearest."""
    choices = list(choices)
    if name in choices:
        return str(name)
    spellings = {plain_name(choice): choice for choice in choices}
    key = plain_name(str(name))
    if key in spellings:
        return spellings[key]
    import difflib

    nearest = difflib.get_close_matches(key, spellings, n=1)
    hint = f" Did you mean {spellings[nearest[0]]!r}?" if nearest else ""
    raise ValueError(f"unknown {kind} {name!r}.{hint} Choices: {', '.join(choices[:50])}")


def check_format_version(found: object, newest: int, what: str) -> None:
    """Raise a ValueError unless the version `found` in `what` is one that can be read."""
    if whole_number(f"the format version of {what}", found, 1) > newest:
        raise ValueError(
            f"{what} has format version {found}, and this noniid-data reads up to {newest}: "
            "upgrade the package"
        )
