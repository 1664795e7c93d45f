"""`python -m baselines.reproduce`: run a grid of experiments, and report it beside the paper."""

import sys
from argparse import Namespace
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from noniid_data import CATALOGUE, Federation, Recipe
from noniid_data.cli import feasible, run_command, source_for, source_options
from noniid_data.common import known_name, plain_name, text_table

from .core import machine
from .experiment.checkpoint import rounds_left
from .experiment.estimate import round_seconds
from .experiment.running import Experiment
from .experiment.schedule import run_all
from .options import executor_of, grid_of, loader_of, parser, view_of
from .paper.grid import Plan
from .paper.protocol import input_shape, with_defaults
from .reports.report import report_folder
from .training.rounds import DivergedError
from .workers.executors import WorkerError

Loader = Callable[[str, Recipe], Federation]


def reproduce(arguments: Namespace) -> None:
    """Train, estimate or report the runs that parsed arguments ask for."""
    grid, out = grid_of(arguments), Path(arguments.out).expanduser()
    plans, blanks = grid.plans(), grid.cells() if grid.tables else []
    view = view_of(arguments)
    if arguments.report:
        report_folder(out, rounds=arguments.rounds, blanks=blanks, view=view)
        return
    if not grid.schemes and not grid.tables:
        plans = _feasible(plans, arguments)
    load = loader_of(arguments, download=not arguments.dry_run)
    if arguments.dry_run:
        print(_dry_run(plans, load, out, arguments.workers or machine.cores()))
        return
    asked = {cell.rounds for cell in grid.cells()}
    with executor_of(arguments) as executor:
        described = executor.describe(next(iter(plans)).settings.device)
        # All are set up first, so that a mistake in the last shows before hours go to the first.
        experiments = {}
        for plan, rounds in plans.items():
            federation = load(plan.dataset, plan.recipe)
            if view.select:
                _require_validation(federation)
            experiment = Experiment(
                federation, plan.algorithm, plan.settings, described, arguments.eval_every, asked
            )
            experiments[experiment] = rounds
        failures = run_all(experiments, out, executor)
    rows = report_folder(out, {experiment.name for experiment in experiments}, asked, blanks, view)
    # While tuning, a rate that is too high is a finding and no failure.
    if any(row.diverged for row in rows) if view.select else failures:
        raise DivergedError("\n".join(failures))


def _require_validation(federation: Federation) -> None:
    splits, sizes = federation.splits, federation.partition.sizes
    if "validation" not in splits or not np.delete(sizes("validation"), federation.unseen).any():
        raise ValueError(
            f"{federation.name} has no validation rows to select by; hold some out with "
            "--validation-fraction 0.2"
        )


def _feasible(plans: dict[Plan, int], arguments: Namespace) -> dict[Plan, int]:
    """Without the default schemes that a user's data rules out. The catalogue's allows all."""
    for dataset in dict.fromkeys(plan.dataset for plan in plans):
        if plain_name(dataset) not in map(plain_name, CATALOGUE):
            recipes = list(dict.fromkeys(p.recipe for p in plans if p.dataset == dataset))
            source = source_for(recipes, dataset, **source_options(arguments))
            allowed = feasible(source, recipes)
            plans = {p: n for p, n in plans.items() if p.dataset != dataset or p.recipe in allowed}
    return plans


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
            name, shape, left = entry.name, tuple(entry.shape), rounds
            if len(shape) > 1:  # images, whose channels go first
                shape = (*(shape[2:] or [1]), *shape[:2])
            settings = with_defaults(
                plan.settings, name, shape, plan.algorithm, described["hardware"]
            )
            clients = 1 if plan.algorithm.pools_rows else plan.recipe.num_clients or 1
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
    words = sys.argv[1:] if argv is None else argv
    run_command(lambda: reproduce(parser(words).parse_args(words)), DivergedError, WorkerError)


if __name__ == "__main__":
    main()
