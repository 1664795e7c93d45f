"""What tells a report's rows apart, and what they share."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from .rows import Row

# These differ for reasons that nobody chose, so they show only where rows would look the same.
_LAST_RESORT = ("threads", "code", "source", "scheme_version", "training_version")


def spelled(value: Any) -> str:
    """An option's value, as short as it can be without looking like another."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return "none" if value is None else str(value)


def sortable(value: Any) -> tuple[float, str]:
    """A key that puts numbers in their order, and after them anything else."""
    return (value, "") if isinstance(value, int | float) else (math.inf, str(value))


def option_of(row: Row, name: str) -> str:
    """A row's value of an option, or each seed's; empty if it has no such option."""
    return " / ".join(map(spelled, row.options.get(name, ())))


def differing(rows: Sequence[Row]) -> list[str]:
    """The options that have more than one value among the rows that have them."""
    rows = [row for row in rows if row.seeds]
    varying = [name for name in option_names(rows) if len(_values(rows, name)) > 1]
    shown = [name for name in varying if name not in _LAST_RESORT]
    for name in (name for name in _LAST_RESORT if name in varying):
        if _count_looks(rows, [*shown, name]) > _count_looks(rows, shown):
            shown.append(name)
    return shown


def shared(rows: Sequence[Row]) -> dict[str, str]:
    """The options with one value that a reader could not assume, since they are no usual default.

    That is those that depart from the protocol, and those of only some schemes or algorithms.
    """
    rows = [row for row in rows if row.seeds]
    runs = [run for row in rows for run in row.seeds]
    departing = {name.rstrip("_") for run in runs for name in run["departures"]}
    if any(run["settings"].get("precision") == "bfloat16" for run in runs):
        departing.add("precision")
    holders = Counter(name for row in rows for name in row.options)
    found = {}
    for name in option_names(rows):
        value, *others = _values(rows, name)
        is_partial = holders[name] < len(rows) and name != "min_size" and value != spelled(False)
        is_silent = others or value == spelled(None) or name in _LAST_RESORT
        if not is_silent and (name in departing or is_partial):
            found[name] = value
    return found


def option_names(rows: Iterable[Row]) -> list[str]:
    """Every option that any of the rows has."""
    return list(dict.fromkeys(name for row in rows for name in row.options))


def _values(rows: Iterable[Row], name: str) -> set[str]:
    return {option_of(row, name) for row in rows if name in row.options}


def _count_looks(rows: Iterable[Row], names: Sequence[str]) -> int:
    return len({(row.cell, *(option_of(row, name) for name in names)) for row in rows})
