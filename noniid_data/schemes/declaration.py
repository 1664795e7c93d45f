"""What a scheme declares about itself, so that no other code needs to know its name."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from ..common.checks import real_number, true_or_false, whole_number
from .rows import Outcome

# "labels" to skew, "features", or "clients" that the data or the user has chosen already.
Need = Literal["nothing", "labels", "features", "clients"]


@dataclass(frozen=True)
class Parameter:
    """One setting. While it is None it is no part of a recipe, so adding one renames nothing."""

    default: Any
    help: str
    kind: type
    check: Callable[[str, Any], Any]  # from a name and a value to the value's canonical form


def count(default: int | None, help: str, low: int = 1, high: float = math.inf) -> Parameter:
    """A whole number from `low` to `high`."""
    return Parameter(default, help, int, partial(whole_number, low=low, high=high))


def amount(
    default: float | None, help: str, zero: bool = False, below: float = math.inf
) -> Parameter:
    """A number above 0, or equal to it with `zero`, and under `below`."""
    return Parameter(default, help, float, partial(real_number, zero=zero, below=below))


def switch(help: str) -> Parameter:
    """True or False, and False by default."""
    return Parameter(False, help, bool, true_or_false)


def column(default: str | None, help: str) -> Parameter:
    """The name of one of the data's columns."""
    return Parameter(default, help, str, _column_name)


def _column_name(name: str, value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError(f"{name} must be a column's name, not {value!r}")
    return value


@dataclass(frozen=True)
class Scheme:
    """A way to deal rows. `assign` takes a `Problem` and every parameter, by name."""

    assign: Callable[..., Outcome]
    parameters: dict[str, Parameter]
    needs: Need
    in_paper: bool
    version: int = 1

    @property
    def name(self) -> str:
        """What recipes call it: its function's name."""
        return self.assign.__name__

    @property
    def defaults(self) -> dict[str, Any]:
        """Each parameter's default, by name."""
        return {name: parameter.default for name, parameter in self.parameters.items()}


def scheme(
    needs: Need, in_paper: bool = False, **parameters: Parameter
) -> Callable[[Callable[..., Outcome]], Scheme]:
    """Declare a function to be a scheme, with what it needs and the parameters that it takes."""
    return partial(Scheme, parameters=parameters, needs=needs, in_paper=in_paper)
