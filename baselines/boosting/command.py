"""The command: boost a grid of tables, schemes, algorithms and seeds, and report it."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from dataclasses import fields
from functools import partial
from pathlib import Path

from noniid_data.cli import recipe_options, run_command
from noniid_data.common import whole_number

from ..experiment.schedule import run_all
from ..options import add_option, executor_of, loader_of, shared_parser, view_of
from ..reports.report import report_folder
from ..training.rounds import DivergedError
from ..workers.executors import WorkerError
from .algorithms import ALGORITHMS
from .grid import Grid
from .running import ROUNDS, Boosting
from .settings import Settings

_OPTIONS = [
    *(spec for spec in fields(Settings) if spec.name not in ("learner", "seed")),
    *(spec for kind in ALGORITHMS.values() for spec in fields(kind)),
]


def parser() -> ArgumentParser:
    """The command's argument parser."""
    parser = shared_parser(
        "boosting",
        "Boost decision trees across a table's clients. With no dataset: digits. "
        "The same command skips the runs that are finished.",
        algorithms=f"of {', '.join(ALGORITHMS)}; default: all",
        rounds=ROUNDS,
    )
    group = parser.add_argument_group("boosting")
    for spec in _OPTIONS:
        add_option(group, spec, "" if spec.default is None else f" ({spec.default})")
    return parser


def boost(arguments: Namespace) -> None:
    """Run or report what parsed arguments ask for."""
    out, view = Path(arguments.out).expanduser(), view_of(arguments)
    if arguments.report:
        report_folder(out, rounds=arguments.rounds, view=view)
        return
    rounds = [whole_number("rounds", count, 1) for count in arguments.rounds or [ROUNDS]]
    given = {name: value for name, value in vars(arguments).items() if value is not None}
    grid = Grid(
        arguments.scheme,
        arguments.algorithm,
        arguments.as_published,
        recipe_options(arguments),
        {spec.name: given[spec.name] for spec in _OPTIONS if spec.name in given},
    )
    load = loader_of(arguments)
    with executor_of(arguments) as executor:
        machine = executor.describe("cpu")
        # All are set up first, so that a mistake in the last shows before the first runs.
        runs = [
            run
            for dataset in dict.fromkeys(arguments.dataset or ["digits"])
            for run in grid.runs(partial(load, dataset), machine)
        ]
        failures = run_all(dict.fromkeys(runs, max(rounds)), out, executor, Boosting.work)
    report_folder(out, {run.name for run in runs}, rounds, view=view)
    if failures:
        raise DivergedError("\n".join(failures))


def main(argv: Sequence[str] | None = None) -> None:
    """Run the command on `argv`, by default the process's arguments, and exit."""
    arguments = parser().parse_args(argv)
    run_command(lambda: boost(arguments), DivergedError, WorkerError)
