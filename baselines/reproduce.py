"""`python -m baselines.reproduce`: run a grid of experiments, and report it beside the paper."""

import sys
from argparse import Namespace
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from noniid_data import CATALOGUE, Federation, Recipe, load_federation
from noniid_data.cli import run_command, source_options
from noniid_data.common import known_name, read_results, text_table

from .core import machine
from .experiment.checkpoint import rounds_left
from .experiment.estimate import round_seconds
from .experiment.running import Experiment
from .experiment.schedule import run_all
from .options import grid_of, parser
from .paper.grid import Grid, Plan
from .paper.protocol import input_shape, with_defaults
from .reports.comparison import compare
from .reports.report import as_text, write_report
from .training.rounds import DivergedError
from .workers.cluster import DaskExecutor
from .workers.executors import LocalExecutor, WorkerError

Loader = Callable[[str, Recipe], Federation]


def reproduce(arguments: Namespace) -> None:
    """Train, estimate or report the runs that parsed arguments ask for."""
    grid, out = grid_of(arguments), Path(arguments.out).expanduser()
    plans = grid.plans()
    summarised: set[str] = set()

    @cache
    def load(dataset: str, recipe: Recipe) -> Federation:
        options = recipe.options | source_options(arguments)
        federation = load_federation(
            dataset, recipe.scheme, download=not arguments.dry_run, **options
        )
        if dataset not in summarised:
            summarised.add(dataset)
            print(federation.summary(), end="\n\n", flush=True)
        return federation

    if arguments.dry_run:
        print(_dry_run(plans, load, out, arguments.workers or machine.cores()))
    elif arguments.report:
        _report(grid, out, None)
    else:
        _train(arguments, grid, load, out)


def _train(arguments: Namespace, grid: Grid, load: Loader, out: Path) -> None:
    plans, address, workers = grid.plans(), arguments.scheduler, arguments.workers
    if address:
        print(f"waiting for {workers or 1} or more workers at {address}", file=sys.stderr)
    with DaskExecutor(address, workers) if address else LocalExecutor(workers) as executor:
        described = executor.describe(next(iter(plans)).settings.device)
        # All are set up first, so that a mistake in the last shows before hours go to the first.
        experiments = {
            Experiment(
                load(plan.dataset, plan.recipe), plan.algorithm, plan.settings, described
            ): rounds
            for plan, rounds in plans.items()
        }
        failures = run_all(experiments, out, executor)
    _report(grid, out, {experiment.name for experiment in experiments})
    if failures:
        raise DivergedError("\n".join(failures))


def _report(grid: Grid, out: Path, names: set[str] | None) -> None:
    """Print the runs with these names, or all. The files always cover the whole folder."""
    results, blanks = read_results(out), grid.cells() if grid.tables else []
    asked = {cell.rounds for cell in grid.cells()}
    rows = compare(results, blanks=blanks)
    if not rows and names is None:
        raise ValueError(f"there are no runs in {out}")
    own = compare([run for run in results if names and run["name"] in names], asked, blanks)
    write_report(out, rows, results)
    print(as_text(rows if names is None else own))
    print(f"\nThe report of every run is in {out / 'report.md'}, with report.csv and accuracy.png.")


def _dry_run(plans: dict[Plan, int], load: Loader, out: Path, workers: int) -> str:
    described, lines, total = machine.describe(next(iter(plans)).settings.device), [], 0.0
    for plan, rounds in plans.items():
        try:
            federation = load(plan.dataset, plan.recipe)
            experiment = Experiment(federation, plan.algorithm, plan.settings, described)
            experiment.find_in(out)
            name, settings, shape = federation.name, experiment.settings, experiment.row_shape
            sizes, tested = experiment.sizes, int(federation.partition.sizes("test").sum())
            left = rounds_left(out / experiment.name, rounds)
        except FileNotFoundError:  # not downloaded yet, and a dry run does not start to
            entry = CATALOGUE[known_name("dataset", plan.dataset, CATALOGUE)]
            name, shape, left = entry.name, (*(entry.shape[2:] or [1]), *entry.shape[:2]), rounds
            settings = with_defaults(
                plan.settings, name, shape, plan.algorithm, described["hardware"]
            )
            clients = plan.recipe.num_clients or 1
            sizes, tested = [entry.rows["train"] // clients] * clients, entry.rows["test"]
        seconds = 0.0
        if left:
            each = round_seconds(
                plan.algorithm, settings, input_shape(shape, settings), sizes, tested, workers
            )
            seconds = each * left
        total += seconds
        variant = "" if plan.algorithm.pools_rows else plan.recipe.variant
        lines.append(
            [
                name,
                variant,
                plan.algorithm.name,
                settings.seed,
                settings.epochs,
                rounds,
                rounds - left,
                _duration(seconds),
            ]
        )
    header = "dataset", "variant", "algorithm", "seed", "epochs", "rounds", "done", "time left"
    summary = f"{len(lines)} runs, about {_duration(total)} with {workers} workers on this machine"
    return f"{text_table(header, lines)}\n\n{summary}"


def _duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.1f} {unit}"
    return f"{seconds:.0f} s"


def main(argv: Sequence[str] | None = None) -> None:
    """Run the command on `argv`, by default the process's arguments, and exit."""
    arguments = parser().parse_args(argv)
    run_command(lambda: reproduce(arguments), DivergedError, WorkerError)


if __name__ == "__main__":
    main()
