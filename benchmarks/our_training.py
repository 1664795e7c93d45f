"""Rounds of `baselines.run`, as their results record them."""

import os
import tempfile
from pathlib import Path
from typing import Any

from baselines import ALGORITHMS, run
from baselines.workers.executors import LocalExecutor
from noniid_data import Federation, load_federation

from .fixtures import arrays
from .measure import family_bytes


def first_rows(
    work: str, name: str, rows: int, clients: int, tests: int = 20, seed: int = 0
) -> Federation:
    x, y = arrays(work, name)
    splits = (x[:rows].copy(), y[:rows]), (x[-tests:].copy(), y[-tests:])
    return load_federation(splits, "iid", num_clients=clients, seed=seed)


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
    from baselines import Settings
    from baselines.experiment.running import Experiment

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
