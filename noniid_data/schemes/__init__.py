"""The schemes: labels (and features) in, each row's client out. Pure functions, no I/O."""

from collections.abc import Callable
from dataclasses import dataclass
from inspect import signature
from typing import Any

from .covariate import covariate
from .dirichlet import dirichlet
from .label_quantity import label_quantity
from .natural import natural
from .pathological import pathological
from .rows import Outcome
from .sizes import iid, quantity


@dataclass(frozen=True)
class Scheme:
    assign: Callable[..., Outcome]
    version: int = 1  # raise it with any change to the scheme's output

    @property
    def defaults(self) -> dict[str, Any]:
        _, *parameters = signature(self.assign).parameters.values()
        return {parameter.name: parameter.default for parameter in parameters}


SCHEMES = {
    "iid": Scheme(iid),
    "quantity": Scheme(quantity),
    "label_quantity": Scheme(label_quantity),
    "dirichlet": Scheme(dirichlet),
    "pathological": Scheme(pathological),
    "covariate": Scheme(covariate),
    "natural": Scheme(natural),
}
PAPER_SCHEMES = tuple(name for name in SCHEMES if name != "natural")
