"""Running a list of experiments on one executor, with progress and the time left."""

import math
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tqdm import tqdm

from noniid_data.common import Result

from ..training.rounds import DivergedError
from ..workers.executors import Executor
from .checkpoint import rounds_left
from .running import Experiment


def run_all(rounds: dict[Experiment, int], out: Path, executor: Executor) -> list[str]:
    """Returns a message for each run that diverged; the others go on without it."""
    for experiment in rounds:
        experiment.find_in(out)
    left = {run: rounds_left(out / run.name, wanted) for run, wanted in rounds.items()}
    total, started = sum(_round_cost(run) * count for run, count in left.items()), time.monotonic()
    layout = "{percentage:3.0f}%|{bar}| {elapsed} gone, {remaining} left"
    bar = tqdm(
        total=total, bar_format=layout, smoothing=0, leave=False, disable=None if total else True
    )
    done, failures = 0.0, []

    def train(experiment: Experiment) -> None:
        def on_client(share: float) -> None:
            nonlocal done
            done += share * _round_cost(experiment)
            bar.update(min(done, total) - bar.n)

        def on_round(result: Result) -> None:
            last, seconds = result["history"][-1], time.monotonic() - started
            remaining = tqdm.format_interval(seconds * max(0, total - done) / done)
            tqdm.write(
                f"{experiment.name}  round {last['round']}/{rounds[experiment]}  "
                f"{100 * last['accuracy']:.2f}%  {last['seconds']:.1f} s  {remaining} left",
                sys.stderr,
            )

        try:
            experiment.run(rounds[experiment], out, executor, on_client, on_round)
        except DivergedError as error:
            failures.append(f"{experiment.name}: {error}")

    at_once = executor.slots // max(map(_slots_used, rounds))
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
