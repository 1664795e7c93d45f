"""A recipe: every setting that decides a partition, checked and in one canonical form."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from ..common.checks import known_name, real_number, whole_number
from ..schemes import SCHEMES

MAX_CLIENTS = 1_000_000
COMMON_OPTIONS = ("num_clients", "seed", "min_size", "test_fraction", "noise", "rotation")


@dataclass(frozen=True)
class Recipe:
    scheme: str
    parameters: dict[str, Any]
    num_clients: int | None  # None where the data decides, as under `natural`
    seed: int
    min_size: int
    test_fraction: float
    noise: float
    rotation: float
    scheme_version: int

    @classmethod
    def of(cls, scheme: str, **options: Any) -> "Recipe":
        """Fill in the defaults, and refuse what the scheme lacks or cannot take."""
        scheme = known_name("scheme", scheme, SCHEMES)
        defaults = SCHEMES[scheme].defaults
        for name in options:
            if name not in defaults and name not in COMMON_OPTIONS:
                takes = ", ".join([*defaults, *COMMON_OPTIONS])
                raise ValueError(f"the {scheme} scheme has no parameter {name!r}; it takes {takes}")
        clients = options.get("num_clients")
        if clients is not None:
            clients = whole_number("num_clients", clients, 1, MAX_CLIENTS)
        natural = scheme == "natural"
        min_size = options.get("min_size", 0 if natural else 2)
        return cls(
            scheme,
            {k: _parameter(k, options.get(k, default), default) for k, default in defaults.items()},
            clients if clients or natural else 10,
            whole_number("seed", options.get("seed", 0), 0, 2**32 - 1),
            whole_number("min_size", min_size, 0),
            real_number("test_fraction", options.get("test_fraction") or 0, zero=True, below=1),
            real_number("noise", options.get("noise", 0), zero=True),
            real_number("rotation", options.get("rotation", 0), zero=True),
            SCHEMES[scheme].version,
        )

    @property
    def options(self) -> dict[str, Any]:
        """Keywords that give this recipe back through `load_federation` or `partition`."""
        return {**self.parameters, **{name: getattr(self, name) for name in COMMON_OPTIONS}}

    @property
    def changes(self) -> dict[str, Any]:
        """The options that differ from the scheme's defaults."""
        usual = Recipe.of(self.scheme).options
        return {
            name: value
            for name, value in self.options.items()
            if value != usual[name] and usual[name] is not None
        }

    @property
    def variant(self) -> str:
        """A name such as `dirichlet-alpha_0.1-seed_1`, safe in paths and Hub configs."""
        parts = (f"{name}_{_slug(value)}" for name, value in self.changes.items())
        return "-".join([self.scheme, *parts])

    def source_split(self, split: str) -> str:
        """The source's split that a partition's split takes its rows from."""
        return "train" if self.test_fraction and split == "test" else split

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __hash__(self) -> int:
        return hash(self.variant)


def _parameter(name: str, value: Any, default: Any) -> Any:
    if isinstance(default, bool):
        if not isinstance(value, bool | np.bool_):
            raise ValueError(f"{name} must be True or False, not {value!r}")
        return bool(value)
    if isinstance(default, int):
        return whole_number(name, value, 1)
    if isinstance(default, float):
        return real_number(name, value)
    if not isinstance(value, str):
        raise ValueError(f"{name} must be a column's name, not {value!r}")
    return value


def _slug(value: Any) -> str:
    if isinstance(value, str):
        return "".join(c if c.isascii() and c.isalnum() else "_" for c in value[:60])
    return repr(value).lower().removesuffix(".0").replace("+", "")
