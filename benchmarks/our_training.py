"""Rounds of `baselines.run`, as their results record them."""

import os
import tempfile
from itertools import pairwise
from pathlib import Path
from time import perf_counter
from typing import Any

from baselines import ALGORITHMS, Settings, run
from baselines.core import machine
from baselines.experiment.running import Experiment
from baselines.workers.executors import LocalExecutor
from baselines.workers.reuse import local_workers
from noniid_data import Federation, load_federation

from .fixtures import arrays
from .measure import family_bytes


def first_rows(
    work: str, name: str, rows: int, clients: int, tests: int = 20, seed: int = 0
) -> Federation:
    x, y = arrays(work, name)
    splits = (x[:rows].copy(), y[:rows]), (x[-tests:].copy(), y[-tests:])
    return load_federation(splits, "iid", num_clients=clients, seed=seed)


def whole_rounds(
    work: str, federation: Federation, rounds: int, options: dict[str, Any]
) -> list[float]:
    """The seconds from each FedAvg round's checkpoint to the next's."""
    settings, ends = Settings(**options), []
    workers = machine.default_workers(settings.device)
    with tempfile.TemporaryDirectory(dir=work) as out, local_workers(workers) as pool:
        described = pool.describe(settings.device)
        experiment = Experiment(federation, ALGORITHMS["fedavg"](), settings, described)
        experiment.run(rounds, Path(out), pool, on_round=lambda _: ends.append(perf_counter()))
    return [end - start for start, end in pairwise(ends)]


def resnet_round(work: str, name: str, rows: int, clients: int, settings: dict[str, Any]) -> float:
    return whole_rounds(work, first_rows(work, name, rows, clients), 2, settings)[0]


def second_round(
    work: str, name: str, rows: int, clients: int, algorithm: str, settings: dict[str, Any]
) -> float:
    """The first round starts the workers, and lacks the terms that algorithms add."""
    chosen = ALGORITHMS[algorithm](**{"burn_in_rounds": 1} if algorithm == "fedpa" else {})
    with tempfile.TemporaryDirectory(dir=work) as out:
        result = run(first_rows(work, name, rows, clients), chosen, rounds=2, out=out, **settings)
    return float(result["history"][-1]["seconds"])


def memory_by_round(work: str, rounds: int) -> None:
    """Peak memory of 10-client FedCurv on all of MNIST with 2 workers, printed for each round."""
    samples: list[int] = []

    def report(result: dict[str, Any]) -> None:
        print(f"round {len(result['history'])}: {max(samples) / 1e9:.2f} GB", flush=True)
        samples.clear()

    with tempfile.TemporaryDirectory(dir=work) as out, LocalExecutor(2) as pool:
        federation, algorithm = load_federation("mnist", "iid"), ALGORITHMS["fedcurv"]()
        experiment = Experiment(federation, algorithm, Settings(), pool.describe("cpu"))
        experiment.run(
            rounds, Path(out), pool, lambda _: samples.append(family_bytes(os.getpid())), report
        )
