"""What the command lines share: the options that choose data and recipes, and error reporting."""

import argparse
import io
import itertools
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from ..common.checks import known_name
from ..common.markup import printable
from ..partitions.pins import PinError
from ..partitions.recipe import COMMON_OPTIONS, Recipe
from ..schemes import SCHEMES

_RECIPE_OPTIONS: dict[str, tuple[type, str]] = {
    "num_clients": (int, "default 10"),
    "alpha": (float, "of dirichlet (0.5) and quantity (2)"),
    "classes_per_client": (int, "of label_quantity (2)"),
    "shards_per_client": (int, "of pathological (2)"),
    "modes": (int, "of covariate (2)"),
    "by": (str, "the column that names each row's client, for natural"),
    "min_size": (int, "the fewest training rows of a client (2)"),
    "test_fraction": (float, "share held out for testing, if the data has no test split"),
    "noise": (float, "deviation of the last client's Gaussian feature noise"),
    "rotation": (float, "degrees by which the last client's images are turned"),
}


def add_source_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("source")
    group.add_argument("--root", help="a folder that already holds the official files")
    group.add_argument("--label", help="a table's label column")
    group.add_argument("--feature-columns", nargs="+", metavar="COLUMN", help="a table's features")


def source_options(arguments: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in ("root", "label", "feature_columns")}


def add_recipe_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "recipe", "Each value makes a variant of the schemes that take it."
    )
    group.add_argument("--seed", "--seeds", nargs="+", type=int, help="default 0")
    for name, (kind, text) in _RECIPE_OPTIONS.items():
        flags = ["--" + name.replace("_", "-"), *["--clients"] * (name == "num_clients")]
        group.add_argument(*flags, nargs="+", type=kind, help=text, metavar="VALUE")
    group.add_argument(
        "--capped", action="store_const", const=[True], help="NIID-Bench's dirichlet"
    )


def recipe_options(arguments: argparse.Namespace) -> dict[str, list[Any]]:
    names = (*_RECIPE_OPTIONS, "capped", "seed")
    return {name: values for name in names if (values := getattr(arguments, name))}


def expand(schemes: Sequence[str], options: dict[str, list[Any]]) -> list[Recipe]:
    """Every scheme with every combination of the options that it takes."""
    recipes, unused = [], set(options)
    for scheme in (known_name("scheme", name, SCHEMES) for name in schemes):
        taken = [k for k in options if k in COMMON_OPTIONS or k in SCHEMES[scheme].defaults]
        unused -= set(taken)
        for values in itertools.product(*(options[name] for name in taken)):
            recipes.append(Recipe.of(scheme, **dict(zip(taken, values, strict=True))))
    if unused:
        raise ValueError(f"{', '.join(sorted(unused))} is not a parameter of {', '.join(schemes)}")
    return list(dict.fromkeys(recipes))


def run_command(command: Callable[[], object], *also_expected: type[Exception]) -> NoReturn:
    """Exit with a message, not a traceback, for what a user can put right."""
    expected: tuple[type[Exception], ...] = (ValueError, OSError, PinError, *also_expected)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a class name may not fit the terminal's encoding
        sys.stdout.reconfigure(errors="replace")
    try:
        command()
        sys.stdout.flush()
    except BrokenPipeError:  # as with `| head`
        os._exit(141)
    except expected as error:
        sys.exit("error: " + "\n".join(map(printable, str(error).splitlines())))
    except KeyboardInterrupt:
        print("interrupted; the same command can be run again", file=sys.stderr)
        sys.exit(130)
    sys.exit(0)
