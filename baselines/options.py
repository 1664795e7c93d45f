"""The options that the training commands share, and those of `python -m baselines.reproduce`."""

import argparse
import sys
from collections.abc import Callable, Sequence
from dataclasses import Field, fields
from functools import cache
from typing import Any

from noniid_data import Federation, Recipe, load_federation
from noniid_data.cli import add_recipe_options, add_source_options, recipe_options, source_options
from noniid_data.common import printable

from .algorithms import ALGORITHMS, Algorithm
from .core import machine
from .core.settings import Settings
from .models import MODELS
from .paper import figures as paper
from .paper.grid import Grid
from .paper.lookup import algorithm_named, model_named
from .reports.measures import LAST_ROUNDS, SCORES, View
from .workers.cluster import DaskExecutor
from .workers.executors import Executor, LocalExecutor

# The paper's rate would need thousands of steps, and a digits client has 144 rows.
DEMO_ROUNDS, DEMO_EPOCHS = 3, 2
DEMO_SETTINGS: dict[str, list[Any]] = {"lr": [1e-3], "batch_size": [32]}
_NAMES_SHOWN = 10
_SETTINGS = [spec for spec in fields(Settings) if spec.name not in ("epochs", "seed")]


def shared_parser(
    command: str, description: str, algorithms: str, rounds: int
) -> argparse.ArgumentParser:
    """A parser with the options of every training command.

    `algorithms` is the help of `--algorithm`, and `rounds` the default that the help gives.
    """
    parser = argparse.ArgumentParser(f"python -m baselines.{command}", description=description)
    add = parser.add_argument
    add("--dataset", nargs="+", default=[], help="names from `noniid-data list`, or paths")
    add(
        "--scheme",
        nargs="+",
        default=[],
        help="schemes, variants, or paths of saved splits; default: the paper's six",
    )
    add("--algorithm", nargs="+", default=[], help=algorithms)
    add("--rounds", nargs="+", type=int, default=[], help=f"default {rounds}")
    add("--as-published", action="store_true", help="follow the authors' code, not their text")
    add("--out", default="runs", metavar="DIR", help="default: runs")
    add("--workers", type=int, help="worker processes; default: one a core, or one for a GPU")
    add("--scheduler", metavar="ADDRESS", help="a Dask scheduler to run on")
    add("--report", action="store_true", help="train nothing; report all that is in --out")
    add = parser.add_argument_group("report").add_argument
    add("--scores", nargs="*", choices=SCORES, help="the columns to show beside the accuracy")
    add(
        "--last",
        type=int,
        default=LAST_ROUNDS,
        metavar="N",
        help=f"also give the mean of the last N rounds; 0 leaves it out ({LAST_ROUNDS})",
    )
    add("--target", type=float, metavar="PERCENT", help="give the rounds and bytes to an accuracy")
    add("--latex", action="store_true", help="write the table to report.tex too")
    add_source_options(parser)
    add_recipe_options(parser)
    return parser


def view_of(arguments: argparse.Namespace) -> View:
    """What parsed arguments ask the report to show."""
    given = vars(arguments)
    return View(**{spec.name: given[spec.name] for spec in fields(View) if spec.name in given})


def loader_of(
    arguments: argparse.Namespace, download: bool = True
) -> Callable[[str, Recipe], Federation]:
    """A function from a dataset and a recipe to their federation. It says once what was read."""
    summarised: set[str] = set()

    @cache
    def load(dataset: str, recipe: Recipe) -> Federation:
        federation = load_federation(
            dataset, recipe, download=download, **source_options(arguments)
        )
        if dataset not in summarised:
            summarised.add(dataset)
            print(federation.summary(), *_named_clients(federation), "", sep="\n", flush=True)
        return federation

    return load


def _named_clients(federation: Federation) -> list[str]:
    """A last line for the summary, if the data names its clients."""
    names = [printable(name)[:40] for name in federation.partition.client_names]
    shown = [*names[:_NAMES_SHOWN], "…"] if len(names) > _NAMES_SHOWN else names
    return [f"{'clients':15}{len(names):,}: {', '.join(shown)}"] if names else []


def executor_of(arguments: argparse.Namespace) -> Executor:
    """The cluster or the local processes that parsed arguments ask for."""
    address, workers = arguments.scheduler, arguments.workers
    if not address:
        usual = machine.default_workers(getattr(arguments, "device", None) or "cpu")
        return LocalExecutor(usual if workers is None else workers)
    print(f"waiting for {workers or 1} or more workers at {address}", file=sys.stderr)
    return DaskExecutor(address, workers)


def parser(argv: Sequence[str] = ()) -> argparse.ArgumentParser:
    """The argument parser of `reproduce`, with the options of any `file.py:Name` in `argv`."""
    parser = shared_parser(
        "reproduce",
        "Train federated baselines and compare them with the paper's figures. "
        "With no dataset or table: a short run on digits. The same command resumes. "
        "Every combination of the values given is a run.",
        algorithms=f"of {', '.join(ALGORITHMS)}, or your own as file.py:Name; "
        f"default: {' and '.join(paper.RIVALS)}",
        rounds=10,
    )
    add = parser.add_argument
    add("--epochs", nargs="+", type=int, default=[], help="local epochs a round; default 1")
    add(
        "--table",
        nargs="+",
        default=[],
        choices=[*map(str, paper.TABLES), "all"],
        help="the paper's grid, narrowed by the options above",
    )
    add(
        "--select",
        choices=["validation"],
        help="report each algorithm at the setting that does best on validation rows",
    )
    add("--dry-run", action="store_true", help="list the runs and estimate their time")
    add("--eval-every", type=int, default=1, metavar="N", help="score every N rounds, and the last")
    group = parser.add_argument_group("training")
    for spec in _SETTINGS:
        defaults = "" if spec.default is None else f" ({spec.default})"
        add_option(group, spec, defaults, several=spec.name != "device")
    group = parser.add_argument_group("algorithms")
    early = argparse.ArgumentParser(add_help=False)
    early.add_argument("--algorithm", nargs="*", default=[])
    kinds = _kinds(early.parse_known_args(argv)[0].algorithm)
    for name, uses in _hyperparameters(kinds).items():
        defaults = ", ".join(f"{kind.__name__.lower()} {spec.default}" for kind, spec in uses)
        try:
            add_option(group, uses[0][1], f" ({defaults})", several=True)
        except argparse.ArgumentError:
            raise ValueError(
                f"the field {name!r} of {uses[0][0].__name__} is already an option of this "
                "command; rename it"
            ) from None
    return parser


def _kinds(algorithms: Sequence[str]) -> list[type[Algorithm]]:
    return list(dict.fromkeys([*ALGORITHMS.values(), *map(algorithm_named, algorithms)]))


def _hyperparameters(
    kinds: Sequence[type[Algorithm]],
) -> dict[str, list[tuple[type[Algorithm], Field[Any]]]]:
    """Each field that a command line can set, with the algorithms that have it."""
    found: dict[str, list[tuple[type[Algorithm], Field[Any]]]] = {}
    for kind in kinds:
        for spec in fields(kind):
            if "kind" in spec.metadata or isinstance(spec.default, bool | int | float | str):
                found.setdefault(spec.name, []).append((kind, spec))
    return found


def add_option(group: Any, spec: Field[Any], defaults: str, several: bool = False) -> None:
    """Give a parser or group the flag of a dataclass's field; `defaults` ends its help.

    With `several` it takes a list of values, unless it is a switch.
    """
    flag, rule = "--" + spec.name.rstrip("_").replace("_", "-"), spec.metadata
    plain = float if spec.type in (float, "float") else type(spec.default)
    kind, choices, text = rule.get("kind", plain), rule.get("choices"), rule.get("help", "")
    how: dict[str, Any] = {"type": kind, "choices": choices or None}
    if several:
        how["nargs"] = "+"
    if kind is bool:
        how = {"action": argparse.BooleanOptionalAction}
    elif not choices:
        how["metavar"] = "N" if kind is int else "VALUE"
    if spec.name == "model":
        text = f"of {', '.join(MODELS)}, or your own as file.py:Name; default: {text}"
    group.add_argument(flag, dest=spec.name, help=(text + defaults).replace("%", "%%"), **how)


def grid_of(arguments: argparse.Namespace) -> Grid:
    """The grid of runs that parsed arguments ask for; with no dataset or table, the demo's."""
    given = {
        name: value if isinstance(value, list) else [value]
        for name, value in vars(arguments).items()
        if value is not None
    }
    settings = {spec.name: given[spec.name] for spec in _SETTINGS if spec.name in given}
    if "model" in settings:
        settings["model"] = list(map(model_named, settings["model"]))
    datasets, epochs, rounds = arguments.dataset, arguments.epochs, arguments.rounds
    if not datasets and not arguments.table:
        datasets, epochs, rounds = ["digits"], epochs or [DEMO_EPOCHS], rounds or [DEMO_ROUNDS]
        if "sgd" not in settings.get("optimizer", ()):
            settings = DEMO_SETTINGS | settings
    hyperparameters = _hyperparameters(_kinds(arguments.algorithm))
    return Grid(
        datasets=datasets,
        schemes=arguments.scheme,
        algorithms=arguments.algorithm,
        epochs=epochs,
        rounds=rounds,
        tables=paper.TABLES if "all" in arguments.table else list(map(int, arguments.table)),
        as_published=arguments.as_published,
        recipe_options=recipe_options(arguments),
        hyperparameters={name: given[name] for name in hyperparameters if name in given},
        settings=settings,
    )
