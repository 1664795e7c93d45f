"""The options of `python -m baselines.reproduce`, most of them read off the dataclasses."""

import argparse
from dataclasses import Field, fields
from typing import Any

from noniid_data.cli import add_recipe_options, add_source_options, recipe_options

from .algorithms import ALGORITHMS
from .core.settings import Settings
from .models import MODELS
from .paper import figures as paper
from .paper.grid import Grid

# The paper's rate would need thousands of steps, and a digits client has 144 rows.
DEMO_ROUNDS, DEMO_EPOCHS, DEMO_SETTINGS = 3, 2, {"lr": 1e-3, "batch_size": 32}
_SETTINGS = [spec for spec in fields(Settings) if spec.name not in ("epochs", "seed")]
_HYPERPARAMETERS = {spec.name: spec for kind in ALGORITHMS.values() for spec in fields(kind)}


def parser() -> argparse.ArgumentParser:
    """The command's argument parser."""
    parser = argparse.ArgumentParser(
        "python -m baselines.reproduce",
        description="Train federated baselines and compare them with the paper's figures. "
        "With no dataset or table: a short run on digits. The same command resumes.",
    )
    add = parser.add_argument
    add("--dataset", nargs="+", default=[], help="names from `noniid-data list`, or paths")
    add("--scheme", nargs="+", default=[], help="default: the paper's six")
    add(
        "--algorithm",
        nargs="+",
        default=[],
        help=f"of {', '.join(ALGORITHMS)}; default: {' and '.join(paper.RIVALS)}",
    )
    add("--rounds", nargs="+", type=int, default=[], help="default 10")
    add("--epochs", nargs="+", type=int, default=[], help="local epochs a round; default 1")
    add(
        "--table",
        nargs="+",
        default=[],
        choices=[*map(str, paper.TABLES), "all"],
        help="the paper's grid, narrowed by the options above",
    )
    add("--as-published", action="store_true", help="follow the authors' code, not their text")
    add("--out", default="runs", metavar="DIR", help="default: runs")
    add("--workers", type=int, help="worker processes; default: one a core")
    add("--scheduler", metavar="ADDRESS", help="a Dask scheduler to run on")
    add("--dry-run", action="store_true", help="list the runs and estimate their time")
    add("--report", action="store_true", help="train nothing; report all that is in --out")
    add_source_options(parser)
    add_recipe_options(parser)
    group = parser.add_argument_group("training")
    for spec in _SETTINGS:
        _add_option(group, spec, "" if spec.default is None else f" ({spec.default})")
    group = parser.add_argument_group("algorithms")
    for spec in _HYPERPARAMETERS.values():
        owners = [(name, kind()) for name, kind in ALGORITHMS.items()]
        defaults = [
            f"{name} {getattr(each, spec.name)}"
            for name, each in owners
            if hasattr(each, spec.name)
        ]
        _add_option(group, spec, f" ({', '.join(defaults)})")
    return parser


def _add_option(group: Any, spec: Field[Any], defaults: str) -> None:
    flag, rule = "--" + spec.name.rstrip("_").replace("_", "-"), spec.metadata
    choices = list(MODELS) if spec.name == "model" else rule["choices"]
    how: dict[str, Any] = {"type": rule["kind"], "choices": choices or None}
    if rule["kind"] is bool:
        how = {"action": argparse.BooleanOptionalAction}
    elif not choices:
        how["metavar"] = "N" if rule["kind"] is int else "VALUE"
    group.add_argument(flag, dest=spec.name, help=rule["help"] + defaults, **how)


def grid_of(arguments: argparse.Namespace) -> Grid:
    """The grid of runs that parsed arguments ask for; with no dataset or table, the demo's."""
    given = {name: value for name, value in vars(arguments).items() if value is not None}
    settings = {spec.name: given[spec.name] for spec in _SETTINGS if spec.name in given}
    datasets, epochs, rounds = arguments.dataset, arguments.epochs, arguments.rounds
    if not datasets and not arguments.table:
        datasets, epochs, rounds = ["digits"], epochs or [DEMO_EPOCHS], rounds or [DEMO_ROUNDS]
        if settings.get("optimizer") != "sgd":
            settings = DEMO_SETTINGS | settings
    return Grid(
        datasets=datasets,
        schemes=arguments.scheme,
        algorithms=arguments.algorithm,
        epochs=epochs,
        rounds=rounds,
        tables=paper.TABLES if "all" in arguments.table else list(map(int, arguments.table)),
        as_published=arguments.as_published,
        recipe_options=recipe_options(arguments),
        hyperparameters={name: given[name] for name in _HYPERPARAMETERS if name in given},
        settings=settings,
    )
