"""A recipe: every setting that decides a partition, checked and in one canonical form."""

import re
from dataclasses import MISSING, dataclass, field, fields
from typing import Any

from ..common.checks import known_name
from ..schemes import SCHEMES
from ..schemes.declaration import Parameter, Scheme, amount, column, count
from .given import GIVEN, Given

MAX_CLIENTS = 1_000_000
# The options of every scheme, in the order in which a variant's name gives them.
OPTIONS = {
    "num_clients": count(10, "how many clients there are", high=MAX_CLIENTS),
    "seed": count(0, "of every random choice", low=0, high=2**32 - 1),
    "min_size": count(2, "the fewest training rows of a client", low=0),
    "test_fraction": amount(0.0, "the share held out, if there is no test split", True, 1),
    "noise": amount(0.0, "the deviation of the last client's Gaussian feature noise", True),
    "rotation": amount(0.0, "the degrees by which the last client's images turn", True),
    "keep_together": column(None, "rows with one value stay together; false if none need to"),
    "stratify": column(None, "the column that label schemes skew, in place of the label"),
    "validation_fraction": amount(0.0, "the share that each client keeps for validation", True, 1),
    "local_test_fraction": amount(0.0, "the share that each client keeps for testing", True, 1),
    "unseen_clients": count(0, "how many clients never train", low=0),
    "long_tail": amount(0.0, "the ratio of the largest class to the smallest", True),
    "label_noise": amount(0.0, "the share of the last client's labels that is wrong", True),
    "concept_groups": count(0, "how many groups of clients have their own labelling", low=0),
}


@dataclass(frozen=True, eq=False)
class Recipe:
    """Every setting that decides a partition. Make one with `Recipe.of`.

    docs/schemes.md says what each field means.
    """

    scheme: str
    parameters: dict[str, Any]
    num_clients: int | None  # None where the data decides, as under `natural`
    seed: int
    min_size: int
    test_fraction: float
    noise: float
    rotation: float
    scheme_version: int
    # Added after format 1. While it is off, none of these is part of a name or an identity.
    keep_together: str | bool | None = None  # False: the user says that rows are independent
    stratify: str | None = None
    validation_fraction: float = 0.0
    local_test_fraction: float = 0.0
    unseen_clients: int = 0
    long_tail: float = 0.0
    label_noise: float = 0.0
    concept_groups: int = 0
    given: Given | None = field(default=None, repr=False)  # a split to take in place of dealing

    @classmethod
    def of(cls, scheme: str, **options: Any) -> "Recipe":
        """The recipe of a scheme's or a variant's name and any options, with defaults filled in.

        Raises ValueError for an option that the scheme lacks, or a value that it cannot take.
        """
        options = {name: value for name, value in options.items() if value is not None}
        declared, named = _parse_variant(scheme)
        for name, value in named.items():
            if options.setdefault(name, value) != value:
                raise ValueError(f"{scheme} has {name}={value}, and you gave {options[name]}")
        return cls.declared(declared, **options)

    @classmethod
    def declared(cls, scheme: Scheme, **options: Any) -> "Recipe":
        """As `of`, for a scheme itself."""
        known = scheme.parameters | OPTIONS
        values = _defaults(scheme)
        for name, value in options.items():
            if name not in known:
                raise ValueError(
                    f"the {scheme.name} scheme has no parameter {name!r}; it takes "
                    f"{', '.join(known)}"
                )
            if name == "keep_together" and value is False:
                values[name] = False
            elif value is not None:
                values[name] = known[name].check(name, value)
        parameters = {
            name: values[name]
            for name, default in scheme.defaults.items()
            if values[name] or default is not None
        }
        common = {name: values[name] for name in OPTIONS}
        recipe = cls(scheme.name, parameters, scheme_version=scheme.version, **common)
        recipe._check_combination()
        return recipe

    def _check_combination(self) -> None:
        if self.label_noise > 1:
            raise ValueError(f"label_noise is a share from 0 to 1, not {self.label_noise}")
        if 0 < self.long_tail < 1:
            raise ValueError(
                f"long_tail is the largest class over the smallest, so at least 1: for "
                f"{self.long_tail:g}, give {1 / self.long_tail:g}"
            )
        if self.test_fraction and self.local_test_fraction:
            raise ValueError("test_fraction and local_test_fraction each make the test split")
        if self.validation_fraction + self.local_test_fraction >= 1:
            raise ValueError("validation_fraction and local_test_fraction leave no training rows")

    @property
    def declaration(self) -> Scheme:
        """What the scheme says of itself."""
        if self.scheme == GIVEN.name:
            return GIVEN
        return SCHEMES[known_name("scheme", self.scheme, SCHEMES)]

    @property
    def is_reproducible(self) -> bool:
        """Whether this package can deal the rows again from the recipe alone."""
        return self.scheme in SCHEMES and self.scheme_version == SCHEMES[self.scheme].version

    @property
    def options(self) -> dict[str, Any]:
        """Keywords that give this recipe back through `load_federation` or `partition`."""
        stored = self.to_dict()
        common = {name: stored[name] for name in OPTIONS if name in stored}
        if self.keep_together is False:
            common["keep_together"] = False
        return {**self.parameters, **common}

    @property
    def changes(self) -> dict[str, Any]:
        """The options that differ from the scheme's defaults."""
        usual, stored = _defaults(self.declaration), self.to_dict() | self.parameters
        if usual["num_clients"] is None:
            usual["num_clients"] = self.num_clients
        return {
            name: value
            for name, value in self.options.items()
            if name in stored and value != usual[name]
        }

    @property
    def variant(self) -> str:
        """A name such as `dirichlet-alpha_0.1-seed_1`, safe in paths and Hub configs."""
        parts = (f"{name}_{_slug(value)}" for name, value in self.changes.items())
        return "-".join([self.scheme, *parts])

    @property
    def title(self) -> str:
        """The recipe in words, defaults included: `dirichlet, alpha 0.5, 10 clients, seed 0`."""
        words = [self.scheme.replace("_", " ")]
        for name, value in (self.parameters | {"num_clients": None} | self.options).items():
            says_nothing = name not in self.changes and (name == "min_size" or type(value) is str)
            if says_nothing or not (value or name == "seed"):
                continue
            spoken = name.replace("_", " ")
            if name == "num_clients":
                words.append(f"{value:,} clients")
            elif value is True:
                words.append(spoken)
            else:
                words.append(f"{spoken} {value:g}" if type(value) is float else f"{spoken} {value}")
        return ", ".join(words)

    @property
    def shifts_features(self) -> bool:
        """Whether clients see other features than the source has."""
        return bool(self.noise or self.rotation)

    @property
    def changes_labels(self) -> bool:
        """Whether clients see other labels than the source has."""
        return bool(self.label_noise or self.concept_groups > 1)

    @property
    def holds_out(self) -> bool:
        """Whether some of the source's training rows go to another split."""
        return bool(self.test_fraction or self.local_test_fraction or self.validation_fraction)

    @property
    def may_drop_rows(self) -> bool:
        """Whether rows of the splits that are used may go to no client."""
        return bool(self.long_tail) or self.declaration is GIVEN

    @property
    def grouping_columns(self) -> dict[str, str]:
        """The columns that rows are dealt by, each with the option that names it."""
        options = self.parameters | {"keep_together": self.keep_together, "stratify": self.stratify}
        if self.declaration is GIVEN:
            options = {name: value for name, value in options.items() if name in OPTIONS}
        return {value: name for name, value in options.items() if isinstance(value, str)}

    def source_split(self, split: str) -> str:
        """The source's split that a partition's split takes its rows from."""
        is_held_out = {
            "test": self.test_fraction or self.local_test_fraction,
            "validation": self.validation_fraction,
        }
        return "train" if is_held_out.get(split) else split

    def to_dict(self) -> dict[str, Any]:
        """The recipe as it is stored and compared."""
        stored = {
            spec.name: getattr(self, spec.name)
            for spec in fields(self)
            if spec.default is MISSING or (spec.name in OPTIONS and getattr(self, spec.name))
        }
        return stored | {"parameters": dict(self.parameters)}

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Recipe):
            return NotImplemented
        return self.to_dict() == other.to_dict() and self.given is other.given

    def __hash__(self) -> int:
        return hash(self.variant)


def _defaults(scheme: Scheme) -> dict[str, Any]:
    defaults = scheme.defaults | {name: option.default for name, option in OPTIONS.items()}
    if scheme.needs == "clients":
        defaults |= {"num_clients": None, "min_size": 0}
    return defaults


def _slug(value: Any) -> str:
    if isinstance(value, str):
        return "".join(c if c.isascii() and c.isalnum() else "_" for c in value[:60])
    return repr(value).lower().removesuffix(".0").replace("+", "")


def _parse_variant(variant: str) -> tuple[Scheme, dict[str, Any]]:
    """The inverse of `Recipe.variant`."""
    known: dict[str, Parameter] = dict(OPTIONS)
    for scheme in SCHEMES.values():
        known |= scheme.parameters
    scheme_name, *rest = re.split(f"-({'|'.join(known)})_", str(variant))
    scheme = SCHEMES[known_name("scheme", scheme_name, SCHEMES)]
    options = {}
    for name, text in zip(rest[::2], rest[1::2], strict=True):
        kind = known[name].kind
        try:
            options[name] = {"true": True, "false": False}[text] if kind is bool else kind(text)
        except (ValueError, KeyError):
            raise ValueError(f"cannot read {name}_{text} in the variant {variant!r}") from None
    return scheme, options
