"""One boosting of a federation: as a model from `fit`, or as a `result.json` from `run`."""

import os
import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import asdict, fields
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import sklearn
import torch

from noniid_data import Federation
from noniid_data.common import (
    RESULT_FORMAT_VERSION,
    Result,
    known_name,
    rounds_done,
    true_or_false,
    until_round,
    whole_number,
)

from ..core import storage
from ..core.storage import Tensors
from ..experiment.checkpoint import open_run, saved_result
from ..experiment.identity import name_run
from ..experiment.schedule import Work
from ..training.rounds import DivergedError
from ..workers.executors import Call, Executor, LocalExecutor
from . import published
from .algorithms import ALGORITHMS
from .ensemble import Ensemble, Tally
from .rounds import Booster, Training
from .settings import Settings
from .table import table_of, training_sizes

BOOSTING_VERSION = 1  # raise it with any change to the ensemble that given settings lead to
ROUNDS = 300


class Boosting:
    """A run, checked and named but not started. `machine` is what an executor describes."""

    def __init__(
        self,
        federation: Federation,
        algorithm: Booster,
        settings: Settings,
        machine: dict[str, Any],
    ) -> None:
        self.federation, self.algorithm, self.settings = federation, algorithm, settings
        self.sizes = training_sizes(federation, algorithm.pools_rows)
        algorithm.check_size(self.sizes)
        partition = federation.partition
        if "test" not in federation.splits or not partition.sizes("test").any():
            raise ValueError(
                f"{federation.name} has no test rows to measure accuracy on; "
                "hold some out with test_fraction=0.2 (--test-fraction 0.2)"
            )
        is_centralized = algorithm.pools_rows and len(federation) == 1
        described: dict[str, Any] = {
            "training_version": BOOSTING_VERSION,
            "data": partition.identity,
            "algorithm": algorithm.name,
            "hyperparameters": asdict(algorithm),
            "settings": settings.described(),
        }
        variant = None if is_centralized else partition.recipe.variant
        self.description: Result = {
            "format_version": RESULT_FORMAT_VERSION,
            **name_run(federation.name, variant, described),
            "in_catalogue": federation.in_catalogue,
            "hardware": machine["hardware"],
            "versions": machine["versions"] | {"scikit-learn": sklearn.__version__},
            **published.departures(federation, algorithm, described["settings"], is_centralized),
        }
        self.name: str = self.description["name"]

    def work(self, rounds: int, out: Path) -> Work:
        """What reaching `rounds` takes. A shorter run in `out` is done again from its start."""
        left = 0 if _reaches(saved_result(out / self.name), rounds) else rounds
        return Work(left, round_cost=sum(self.sizes), slots=1)

    def run(
        self,
        rounds: int,
        out: Path,
        executor: Executor,
        on_progress: Callable[[float], object] = lambda rounds: None,
        on_round: Callable[[Result], object] = lambda result: None,
    ) -> Result:
        """The result at `rounds`, boosted in one worker unless `out` has it already."""
        with open_run(out / self.name) as folder:
            if not _reaches(folder.result, rounds):
                history = self._history(rounds, folder.scratch, executor)
                folder.write_result(self.description | {"history": history})
                on_progress(rounds)
                if len(history) < rounds:
                    message = f"round {len(history) + 1}: the voter's error is 1"
                    folder.record_divergence(self.description, message)
                    raise DivergedError(message)
                on_round(self.description | {"history": history})
            assert folder.result is not None
            return until_round(folder.result, rounds)

    def _history(self, rounds: int, scratch: Path, executor: Executor) -> list[dict[str, Any]]:
        dtype = self.settings.weak_learner().dtype
        table = table_of(self.federation, self.algorithm.pools_rows, dtype)
        test = self.federation.pooled("test")
        arrays = {
            "x": table.x,
            "y": table.y,
            "labels": table.encoding.labels,
            "test_x": table.encoding.rows(test.x),
            "test_y": test.y,
        }
        storage.write(scratch / "rows", {name: torch.tensor(a) for name, a in arrays.items()})
        arguments = self.algorithm, self.settings, table.sizes, rounds
        executor.submit(Call(_scored_rounds, arguments, [scratch / "rows"], [scratch / "scores"]))()
        scores = storage.read(scratch / "scores")
        return [
            {"round": number + 1} | {name: float(each[number]) for name, each in scores.items()}
            for number in range(len(scores["accuracy"]))
        ]


def _reaches(result: Result | None, rounds: int) -> bool:
    return result is not None and rounds_done(result) >= rounds


def _scored_rounds(
    algorithm: Booster, settings: Settings, sizes: list[int], rounds: int, tensors: Tensors
) -> list[Tensors]:
    """A worker's task: each score by round. They stop short if boosting diverges."""
    rows = {name: value.numpy() for name, value in tensors.items()}
    training = Training(rows["x"], rows["y"], sizes, settings.weak_learner(), settings.stream_seed)
    tally = Tally(rows["test_x"], training.classes)
    scores: dict[str, list[float]] = {"accuracy": [], "error": [], "weight": [], "seconds": []}
    started = time.perf_counter()
    try:
        for member in islice(algorithm.boost(training), rounds):
            scores["seconds"].append(round(time.perf_counter() - started, 3))
            scores["error"].append(member.error)
            scores["weight"].append(member.weight)
            tally.add(member)
            scores["accuracy"].append(np.mean(rows["labels"][tally.winners()] == rows["test_y"]))
            started = time.perf_counter()
    except DivergedError:
        pass
    return [{name: torch.tensor(values, dtype=torch.float64) for name, values in scores.items()}]


def configured(name: str, as_published: bool, options: dict[str, Any]) -> tuple[Booster, Settings]:
    """The algorithm of this name and the settings, from `options`, which are fields of either."""
    name = known_name("algorithm", name, ALGORITHMS)
    if true_or_false("as_published", as_published):
        options = published.options(name) | options
    own, shared = ([spec.name for spec in fields(kind)] for kind in (ALGORITHMS[name], Settings))
    unknown = options.keys() - {*own, *shared}
    if unknown:
        raise ValueError(f"{name} has no setting {min(unknown)!r}, only {', '.join(shared + own)}")
    algorithm = ALGORITHMS[name](**{key: options[key] for key in own if key in options})
    return algorithm, Settings(**{key: options[key] for key in shared if key in options})


def fit(
    federation: Federation,
    algorithm: str,
    *,
    rounds: int = ROUNDS,
    as_published: bool = False,
    **options: Any,
) -> Ensemble:
    """Boost `federation` for `rounds` in this process, and return the model. Nothing is written.

    `algorithm` is samme, distboost, preweak or adaboost. `options` are `learner`, which is any
    scikit-learn classifier, and the others in docs/boosting.md. Raises ValueError for a bad one,
    and DivergedError if a round's error is 1.
    """
    booster, settings = configured(algorithm, as_published, options)
    rounds, learner = whole_number("rounds", rounds, 1), settings.weak_learner()
    table = table_of(federation, booster.pools_rows, learner.dtype)
    booster.check_size(table.sizes)
    training = Training(table.x, table.y, table.sizes, learner, settings.stream_seed)
    return Ensemble(list(islice(booster.boost(training), rounds)), table.encoding)


def run(
    federation: Federation,
    algorithm: str,
    *,
    rounds: int = ROUNDS,
    as_published: bool = False,
    out: str | os.PathLike[str] = "runs",
    executor: Executor | None = None,
    **options: Any,
) -> Result:
    """As `fit`, but score every round on the test rows, and return the content of `result.json`.

    The run is done in a worker process, or on `executor`, and kept in `out`/`result["name"]`.
    If it is there already, it is only read.
    """
    booster, settings = configured(algorithm, as_published, options)
    rounds = whole_number("rounds", rounds, 1)
    with nullcontext(executor) if executor else LocalExecutor(1) as pool:
        boosting = Boosting(federation, booster, settings, pool.describe("cpu"))
        return boosting.run(rounds, Path(out).expanduser(), pool)
