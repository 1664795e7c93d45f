"""Running a list of experiments on one executor, with progress and the time left."""

import math
import sys
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from tqdm import tqdm

from noniid_data.common import Result, own_accuracy

from ..training.rounds import DivergedError
from ..workers.executors import Executor
from .checkpoint import rounds_left
from .running import Experiment


class Runnable(Protocol):
    """A run of any kind: a network's `Experiment`, or boosting."""

    name: str

    def run(
        self,
        rounds: int,
        out: Path,
        executor: Executor,
        on_progress: Callable[[float], object],
        on_round: Callable[[Result], object],
    ) -> Result:
        """As `Experiment.run`."""


class Work(NamedTuple):
    """What a run has yet to do. Costs only need to compare between the runs of one command."""

    rounds: int
    round_cost: float
    slots: int  # of the executor's, that the run can keep busy


def progress_bar(total: float, shown: bool | None = None) -> "tqdm[Any]":
    """A bar for `total` work. Unless `shown` says, it appears in a terminal or a notebook."""
    if shown is None:
        shown = sys.stderr.isatty() or "ipykernel" in sys.modules
    layout = "{percentage:3.0f}%|{bar}| {elapsed} gone, {remaining} left{postfix}"
    return tqdm(
        total=total, bar_format=layout, smoothing=0, leave=False, disable=not (shown and total)
    )


def _training_work(experiment: Experiment, rounds: int, out: Path) -> Work:
    experiment.find_in(out)
    left = rounds_left(out / experiment.name, rounds)
    return Work(left, _round_cost(experiment), _slots_used(experiment))


def run_all(
    rounds: Mapping[Any, int],
    out: Path,
    executor: Executor,
    work_of: Callable[[Any, int, Path], Work] = _training_work,
) -> list[str]:
    """Take each `Runnable` to its rounds. `work_of(run, rounds, out)` says what that needs.

    Returns a message for each run that diverged; the others go on without it.
    """
    work = {run: work_of(run, wanted, out) for run, wanted in rounds.items()}
    total, started = sum(each.rounds * each.round_cost for each in work.values()), time.monotonic()
    bar = progress_bar(total)
    done, failures = 0.0, []

    def train(experiment: Runnable) -> None:
        def on_client(share: float) -> None:
            nonlocal done
            done += share * work[experiment].round_cost
            bar.update(min(done, total) - bar.n)

        def on_round(result: Result) -> None:
            last, seconds = result["history"][-1], time.monotonic() - started
            remaining = tqdm.format_interval(seconds * max(0, total - done) / done)
            tqdm.write(
                f"{experiment.name}  round {last['round']}/{rounds[experiment]}  "
                f"{100 * own_accuracy(last):.2f}%  {last['seconds']:.1f} s  {remaining} left",
                sys.stderr,
            )

        try:
            experiment.run(rounds[experiment], out, executor, on_client, on_round)
        except DivergedError as error:
            failures.append(f"{experiment.name}: {error}")

    at_once = executor.slots // max(each.slots for each in work.values())
    with bar:
        if at_once < 2:
            for experiment in rounds:
                train(experiment)
            return failures
        pool = ThreadPoolExecutor(at_once)
        try:
            list(pool.map(train, rounds))
        finally:  # closing the executor ends the runs that are under way
            pool.shutdown(wait=False, cancel_futures=True)
    return failures


def _round_cost(experiment: Experiment) -> float:
    settings = experiment.settings
    rows = sum(experiment.sizes)
    return rows * settings.fraction * settings.epochs * (settings.image_size or 1) ** 2


def _slots_used(experiment: Experiment) -> int:
    clients = math.ceil(experiment.settings.fraction * len(experiment.sizes))
    return clients * (experiment.settings.threads or 1)
