"""The command: run every cell of the study as published, then write one CSV and one plot."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from noniid_data.cli import run_command
from noniid_data.common import known_name

from ...experiment.schedule import run_all
from ...training.rounds import DivergedError
from ...workers.executors import Executor, LocalExecutor, WorkerError
from ..grid import Grid
from ..running import ROUNDS, Boosting
from .comparison import Comparison, summary, write_csv
from .figure import draw
from .tables import SEEDS, Cell, StudyTable, published_scores


def our_scores(
    folder: Path, cells: Sequence[Cell], out: Path, executor: Executor
) -> dict[Cell, list[float]]:
    """Each cell's accuracy by seed, from runs that are kept in `out`."""
    machine = executor.describe("cpu")
    loaders = {
        name: cache(StudyTable(folder, name).federation) for name in {cell.table for cell in cells}
    }
    runs = {}
    for cell in cells:
        grid = Grid([cell.scheme or "iid"], [cell.algorithm], True, {"seed": list(SEEDS)})
        runs[cell] = grid.runs(loaders[cell.table], machine)
    rounds = {run: ROUNDS for seeds in runs.values() for run in seeds}
    if failures := run_all(rounds, out, executor, Boosting.work):
        raise DivergedError("\n".join(failures))
    return {
        cell: [run.run(ROUNDS, out, executor)["history"][-1]["accuracy"] for run in seeds]
        for cell, seeds in runs.items()
    }


def study(arguments: Namespace) -> None:
    """Run what is not yet in `--out`, and write and print the comparison."""
    folder, out = Path(arguments.folder).expanduser(), Path(arguments.out).expanduser()
    theirs = published_scores(folder)
    known = list(dict.fromkeys(cell.table for cell in theirs))
    tables = [known_name("table", name, known) for name in arguments.table or known]
    cells = [cell for cell in theirs if cell.table in tables]
    with LocalExecutor(arguments.workers) as executor:
        ours = our_scores(folder, cells, out, executor)
    comparisons = [Comparison(cell, ours[cell], *theirs[cell]) for cell in cells]
    write_csv(out / "boosting.csv", comparisons)
    draw(out / "boosting.png", comparisons)
    print(f"{summary(comparisons)}\n\nThe scores are in {out / 'boosting.csv'}, with boosting.png.")


def main(argv: Sequence[str] | None = None) -> None:
    """Run the command on `argv`, by default the process's arguments, and exit."""
    parser = ArgumentParser("python -m baselines.boosting.study", description=__doc__)
    add = parser.add_argument
    add("folder", help="the study's tables and scores, laid out as in docs/boosting.md")
    add("--table", nargs="+", help="default: all")
    add("--out", default="runs/boosting-study", metavar="DIR", help="default: %(default)s")
    add("--workers", type=int, help="worker processes; default: one a core")
    arguments = parser.parse_args(argv)
    run_command(lambda: study(arguments), DivergedError, WorkerError)
