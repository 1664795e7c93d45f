"""What the command lines share: the options that choose data and recipes, and error reporting."""

import argparse
import io
import itertools
import os
import re
import sys
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from ..common.markup import printable
from ..partitions.exchange import recipe_for
from ..partitions.pins import PinError
from ..partitions.recipe import OPTIONS, Recipe
from ..schemes import SCHEMES
from ..schemes.declaration import Parameter
from ..sources.options import TASKS

_OTHER_FLAGS = {"num_clients": ["--clients"], "seed": ["--seeds"]}
_SOURCE_OPTIONS = ("root", "label", "feature_columns", "task", "header")


def add_source_options(parser: argparse.ArgumentParser) -> None:
    """Give `parser` the options that say where data is and how to read it."""
    group = parser.add_argument_group("source")
    group.add_argument("--root", help="a folder that already holds the official files")
    group.add_argument(
        "--label",
        action="append",
        help="a table's label column: its name, or its position in a file without a header. "
        "Repeat it for the 0-or-1 columns of multi-label data",
    )
    group.add_argument("--feature-columns", nargs="+", metavar="COLUMN", help="a table's features")
    group.add_argument("--task", choices=TASKS, help="default: what the labels show")
    group.add_argument(
        "--header",
        action=argparse.BooleanOptionalAction,
        help="whether a text file's first row names its columns",
    )


def source_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """Those options' values, as keywords of `load_federation`."""
    options = {name: getattr(arguments, name) for name in _SOURCE_OPTIONS}
    if arguments.label and len(arguments.label) == 1:
        (label,) = arguments.label
        options["label"] = int(label) if re.fullmatch(r"-?\d+", label) else label
    return options


def _declared() -> dict[str, list[tuple[str, Parameter]]]:
    """Every recipe option, with each scheme that declares it; no scheme for a common one."""
    declared = {name: [("", option)] for name, option in OPTIONS.items()}
    for scheme in SCHEMES.values():
        for name, parameter in scheme.parameters.items():
            declared.setdefault(name, []).append((f"{scheme.name}: ", parameter))
    return declared


def add_recipe_options(parser: argparse.ArgumentParser) -> None:
    """Give `parser` an option for every parameter of every scheme, each of several values."""
    group = parser.add_argument_group(
        "recipe", "Each value makes a variant of the schemes that take it."
    )
    for name, uses in _declared().items():
        flags = ["--" + name.replace("_", "-"), *_OTHER_FLAGS.get(name, [])]
        text = "; ".join(
            f"{scheme}{use.help}" + (f" ({use.default})" if use.default else "")
            for scheme, use in uses
        )
        kind = _column_or_false if name == "keep_together" else uses[0][1].kind
        if kind is bool:
            group.add_argument(*flags, action="store_const", const=[True], help=text)
        else:
            group.add_argument(*flags, nargs="+", type=kind, help=text, metavar="VALUE")


def _column_or_false(text: str) -> str | bool:
    return False if text.lower() == "false" else text


def recipe_options(arguments: argparse.Namespace) -> dict[str, list[Any]]:
    """The values of those options that were given."""
    return {name: values for name in _declared() if (values := getattr(arguments, name))}


def expand(schemes: Sequence[str], options: dict[str, list[Any]]) -> list[Recipe]:
    """A recipe for every scheme with every combination of the options that it takes.

    A scheme is a scheme's or a variant's name, or the path of a split that was made elsewhere.
    """
    recipes, unused = [], set(options)
    for scheme in schemes:
        parameters = recipe_for(scheme).declaration.parameters
        taken = [name for name in options if name in OPTIONS or name in parameters]
        unused -= set(taken)
        for values in itertools.product(*(options[name] for name in taken)):
            recipes.append(recipe_for(scheme, **dict(zip(taken, values, strict=True))))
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
