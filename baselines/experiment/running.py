"""One run: a federation, an algorithm and settings in, a resumable `result.json` out."""

import copy
import sys
import time
from collections import Counter
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from noniid_data import Federation
from noniid_data.common import RESULT_FORMAT_VERSION, Result, read_result, until_round, whole_number

from ..algorithms import Algorithm
from ..core import storage
from ..core.randomness import using_threads
from ..core.settings import Settings
from ..paper.protocol import departures, input_shape, with_defaults
from ..training.rounds import DivergedError, choose_turns, federate, first_state, model_of
from ..workers.executors import Executor
from ..workers.tasks import Job
from .checkpoint import RunFolder, open_run, rounds_left
from .cohort import WorkerCohort
from .data import TrainingData, prepare, row_shape, training_sizes
from .identity import describe_run
from .scores import client_counts, score
from .start import Start


class Experiment:
    """A run, checked and named but not started. `machine` is what an executor describes.

    It scores every `eval_every` rounds, those in `also_scored`, and the last.
    """

    def __init__(
        self,
        federation: Federation,
        algorithm: Algorithm,
        settings: Settings,
        machine: dict[str, Any],
        eval_every: int = 1,
        also_scored: Collection[int] = (),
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
        self.sizes = training_sizes(federation, algorithm.pools_rows)
        self.eval_every = whole_number("eval_every", eval_every, 1)
        self._also_scored = also_scored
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

        `on_progress` hears each client's share of a round, and `on_round` each scored result.
        """
        rounds = whole_number("rounds", rounds, 1)
        self.find_in(out)
        # One thread here, so that the server's arithmetic is the same on any number of cores.
        with open_run(out / self.name) as folder, using_threads(1):
            if rounds_left(folder.path, rounds) or folder.needs_model():
                self._train(rounds, folder, executor, on_progress, on_round)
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
        algorithm, settings = self.algorithm, self.settings
        folder.restore(self.sizes, settings)
        shape = input_shape(self.row_shape, settings)
        start = Start(algorithm, settings, shape, len(self.federation.classes))
        is_personal = algorithm.personalises or bool(start.private)
        data = prepare(
            self.federation,
            settings,
            self.row_shape,
            folder.scratch,
            algorithm.pools_rows,
            by_client=is_personal,
        )
        job = Job(
            self.name,
            algorithm,
            settings,
            data.inputs,
            data.classes,
            max(data.sizes),
            start.private,
        )
        model = start.model()
        if not folder.rounds_done:
            folder.save_state(0, first_state(model))
        cohort = WorkerCohort(job, data, folder, executor, on_progress, model, self.eval_every)
        state = storage.read(folder.state_file(folder.rounds_done))
        trained = federate(
            algorithm, state, cohort, settings, range(folder.rounds_done + 1, rounds + 1)
        )
        del model, state  # here and below: a state is several times the model's size
        described = self.description | {"inputs": _described_inputs(data)}
        if is_personal:
            described["personal"] = {"private_layers": list(start.private)}
        history = list(folder.result["history"]) if folder.result else []

        # Private layers leave no global model to score.
        kinds = ["own"] if start.private else ["own", "global"] if is_personal else ["global"]
        number, spent, started = folder.rounds_done + 1, Counter[str](), time.perf_counter()
        try:
            for done in trained:
                folder.save_state(number, done.state)
                spent.update(
                    images=cohort.rows_trained, bytes_down=done.bytes_down, bytes_up=done.bytes_up
                )
                del done
                if number % self.eval_every and number not in (rounds, *self._also_scored):
                    folder.tidy(number)
                else:
                    seconds = round(time.perf_counter() - started, 3)
                    is_last = number == rounds
                    next_turns = [] if is_last else choose_turns(data.sizes, settings, number + 1)
                    answers = cohort.answers(number, kinds, next_turns)
                    own, started = answers[0], time.perf_counter()
                    scores = score(own, answers[-1], data)
                    history.append({"round": number, **scores, "seconds": seconds, **spent})
                    result = described | {"history": history, "clients": client_counts(own, data)}
                    folder.commit(result)
                    on_round(result)
                    spent.clear()
                number += 1
        except DivergedError as error:
            folder.record_divergence(described, str(error), number)
            raise
        with storage.borrowed(folder.state_file(folder.rounds_done)) as state:
            folder.save_model(start.exported(model_of(state, {})))


def _described_inputs(data: TrainingData) -> dict[str, Any]:
    inputs = data.inputs
    described = {"shape": inputs.shape, "mean": inputs.mean, "deviation": inputs.deviation}
    if data.gap_values is not None:
        described["gap_values"] = tuple(data.gap_values.tolist())
    return described
