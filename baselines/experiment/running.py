"""One run: a federation, an algorithm and settings in, a resumable `result.json` out."""

import copy
import os
import sys
import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import fields
from pathlib import Path
from typing import Any

from noniid_data import Federation
from noniid_data.common import RESULT_FORMAT_VERSION, Result, read_result, until_round, whole_number

from .. import models
from ..algorithms import Algorithm
from ..core import storage
from ..core.randomness import seed_for, torch_state, using_threads
from ..core.settings import Settings
from ..paper.protocol import departures, with_defaults
from ..training.network import Network
from ..training.rounds import DivergedError, federate, first_state, split
from ..workers.executors import Executor, LocalExecutor
from ..workers.tasks import Job
from .checkpoint import RunFolder, open_run, rounds_left
from .cohort import WorkerCohort
from .data import prepare, row_shape
from .identity import describe_run
from .scores import score


class Experiment:
    """A run, checked and named but not started. `machine` is what an executor describes."""

    def __init__(
        self,
        federation: Federation,
        algorithm: Algorithm,
        settings: Settings,
        machine: dict[str, Any],
    ) -> None:
        if federation.task != "classification":
            raise ValueError(
                f"the baselines train classifiers, but the task of {federation.name} is "
                f"{federation.task}"
            )
        if "test" not in federation.splits or not federation.partition.sizes("test").any():
            raise ValueError(
                f"{federation.name} has no test rows to measure accuracy on; "
                "hold some out with test_fraction=0.2 (--test-fraction 0.2)"
            )
        self.federation, self.algorithm = federation, algorithm
        self.row_shape = row_shape(federation)
        sizes: list[int] = federation.partition.sizes().tolist()
        self.sizes = [sum(sizes)] if algorithm.pools_rows else sizes
        self._asked, self._machine = settings, machine
        self._settle(machine["hardware"])

    def _settle(self, hardware: dict[str, Any]) -> None:
        """Fix the settings, description and name, with the defaults that `hardware` leads to."""
        federation, algorithm, partition = (
            self.federation,
            self.algorithm,
            self.federation.partition,
        )
        self.settings = self._completed(hardware)
        variant = None if algorithm.pools_rows else partition.recipe.variant
        self.description: Result = {
            "format_version": RESULT_FORMAT_VERSION,
            **describe_run(federation.name, variant, partition.identity, algorithm, self.settings),
            "in_catalogue": federation.in_catalogue,
            **self._machine,
            "defaults_for": {name: hardware[name] for name in ("cores", "bfloat16")},
        }
        self.description |= departures(
            self.description, partition.recipe, algorithm, self.row_shape
        )
        self.name: str = self.description["name"]

    def _completed(self, hardware: dict[str, Any]) -> Settings:
        dataset = self.federation.name
        return with_defaults(self._asked, dataset, self.row_shape, self.algorithm, hardware)

    def find_in(self, out: Path) -> None:
        """Take the name and settings of this same request's run in `out`, if there is one.

        The default precision and threads depend on the machine that began the run.
        """
        own = out / self.name / "result.json"
        prefix = self.name.rpartition("-")[0]
        for path in [own] if own.exists() else sorted(out.glob(f"{prefix}-*/result.json")):
            stored = read_result(path)
            hardware = stored.get("defaults_for") or stored["hardware"]
            settings = self._completed(hardware)
            if path == own:
                self.description["defaults_for"] = {k: hardware[k] for k in ("cores", "bfloat16")}
            elif settings != self.settings:
                as_there = copy.copy(self)
                as_there._settle(hardware)
                if as_there.name == path.parent.name:
                    self._settle(hardware)
                    print(
                        f"{self.name} began on other hardware, and keeps precision="
                        f"{settings.precision} and threads={settings.threads}",
                        file=sys.stderr,
                    )
                    return

    def run(
        self,
        rounds: int,
        out: Path,
        executor: Executor,
        on_progress: Callable[[float], object] = lambda rounds: None,
        on_round: Callable[[Result], object] = lambda result: None,
    ) -> Result:
        """Train until `rounds` are done, from any checkpoint, and return the result at that round.

        `on_progress` hears each client's share of a round, and `on_round` each round's result.
        """
        rounds = whole_number("rounds", rounds, 1)
        self.find_in(out)
        # One thread here, so that the server's arithmetic is the same on any number of cores.
        with open_run(out / self.name) as folder, using_threads(1):
            if rounds_left(folder.path, rounds) or folder.needs_model():
                try:
                    self._train(rounds, folder, executor, on_progress, on_round)
                except DivergedError as error:
                    folder.record_divergence(self.description, str(error))
                    raise
            assert folder.result is not None
            return until_round(folder.result, rounds)

    def _train(
        self,
        rounds: int,
        folder: RunFolder,
        executor: Executor,
        on_progress: Callable[[float], object],
        on_round: Callable[[Result], object],
    ) -> None:
        settings = self.settings
        folder.restore(self.sizes, settings)
        pooled = self.algorithm.pools_rows
        data = prepare(self.federation, settings, self.row_shape, folder.scratch, pooled)
        with torch_state(seed_for("weights", settings.seed), 1):
            model = models.build(settings, data.inputs.shape, data.classes)
            initial = models.initialize(model)
        network = Network(model)
        if not folder.rounds_done:
            folder.save_state(0, first_state(network.weights, network.statistics()))
        state = storage.read(folder.state_file(folder.rounds_done))
        job = Job(self.name, self.algorithm, settings, data.inputs, data.classes)
        cohort = WorkerCohort(job, data, folder, executor, on_progress)
        inputs = {
            "shape": data.inputs.shape,
            "mean": data.inputs.mean,
            "deviation": data.inputs.deviation,
        }
        if data.gap_values is not None:
            inputs["gap_values"] = tuple(data.gap_values.tolist())
        history = list(folder.result["history"]) if folder.result else []

        started = time.perf_counter()
        for done in federate(
            self.algorithm, state, cohort, settings, range(folder.rounds_done + 1, rounds + 1)
        ):
            state = done.state
            folder.save_state(done.number, state)
            seconds = time.perf_counter() - started
            history.append({
                "round": done.number,
                **score(cohort.predict(done.number), data),
                "seconds": round(seconds, 3),
                "images": cohort.rows_trained,
                "bytes_down": done.bytes_down,
                "bytes_up": done.bytes_up,
            })  # fmt: skip
            result = self.description | {"inputs": inputs, "history": history}
            folder.commit(result)
            on_round(result)
            started = time.perf_counter()
        network.load(state["weights"], split(state)[1]["statistics"])
        folder.save_model(models.export(network.model, initial))


def run(
    federation: Federation,
    algorithm: Algorithm,
    *,
    rounds: int = 10,
    out: str | os.PathLike[str] = "runs",
    workers: int | None = None,
    executor: Executor | None = None,
    **settings: Any,
) -> Result:
    """Train `algorithm` on `federation` for `rounds`, and return the content of `result.json`.

    `settings` are the fields of `Settings`. Clients train in `workers` processes, by default one
    a core, or on `executor`. The run is kept in `out`/`result["name"]`, and the same call resumes
    or extends it. If that run is already longer, the history returned ends at `rounds`, while
    its files stay those of its last round. Raises DivergedError on a NaN or an infinity, and
    ValueError for a bad setting or a damaged checkpoint.
    """
    if not isinstance(algorithm, Algorithm):
        raise ValueError(f"algorithm must be an Algorithm, such as FedAvg(), not {algorithm!r}")
    known = [spec.name for spec in fields(Settings)]
    unknown = settings.keys() - set(known)
    if unknown:
        raise ValueError(f"there is no setting {min(unknown)!r}, only {', '.join(known)}")
    chosen = Settings(**settings)
    with nullcontext(executor) if executor else LocalExecutor(workers) as pool:
        experiment = Experiment(federation, algorithm, chosen, pool.describe(chosen.device))
        return experiment.run(rounds, Path(out).expanduser(), pool)
