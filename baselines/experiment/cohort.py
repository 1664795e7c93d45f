"""A run's clients, trained and tested on an executor."""

import shutil
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from ..core import storage
from ..core.storage import Tensors
from ..training.rounds import Turn
from ..workers import tasks
from ..workers.executors import Call, Executor, Wait
from .checkpoint import RunFolder
from .data import TrainingData


class WorkerCohort:
    """The clients of `data`, with memories in `folder`. `on_client` hears each one's share."""

    def __init__(
        self,
        job: tasks.Job,
        data: TrainingData,
        folder: RunFolder,
        executor: Executor,
        on_client: Callable[[float], object],
    ) -> None:
        self.sizes: Sequence[int] = data.sizes
        self.rows_trained = 0
        self._job, self._data, self._folder, self._executor = job, data, folder, executor
        self._on_client = on_client

    def train(self, state: Tensors, turns: Sequence[Turn]) -> Iterator[Tensors]:
        """Workers read `state` from the last round's checkpoint."""
        folder, self.rows_trained = self._folder, 0
        calls = (
            Call(
                tasks.train,
                (self._job, turn),
                [
                    self._data.client_files[turn.client],
                    folder.state_file(turn.round - 1),
                    folder.memories.get(turn.client),
                ],
                [folder.scratch / f"{part}-{turn.client}" for part in ("report", "memory", "rows")],
                single_use=[folder.memories.get(turn.client)],
            )
            for turn in turns
        )
        for turn, (report, memory, rows) in zip(turns, self._in_order(calls), strict=True):
            self.rows_trained += int(storage.read(rows)["rows"])
            if turn.client in folder.memories or storage.read(memory):
                if not folder.memories:
                    self._check_room(memory.stat().st_size, len(turns))
                folder.keep_memory(turn.round, turn.client, memory)
            yield storage.read(report)
            self._on_client(turn.share)

    def predict(self, round: int) -> np.ndarray:
        """Each test row's class, by the weights after `round`."""
        state, scratch = self._folder.state_file(round), self._folder.scratch
        calls = (
            Call(tasks.predict, (self._job, round), [rows, state], [scratch / f"classes-{number}"])
            for number, rows in enumerate(self._data.test_files)
        )
        return np.concatenate([storage.read(file)["classes"] for (file,) in self._in_order(calls)])

    def _in_order(self, calls: Iterable[Call]) -> Iterator[Sequence[Path]]:
        """Each call's output files, deleted after use. Only so many are started ahead."""
        started: deque[tuple[Call, Wait]] = deque()
        remaining = iter(calls)
        while True:
            while len(started) < self._executor.look_ahead and (call := next(remaining, None)):
                started.append((call, self._executor.submit(call)))
            if not started:
                return
            call, wait = started.popleft()
            wait()
            yield call.outputs
            for file in call.outputs:
                file.unlink(missing_ok=True)

    def _check_room(self, memory_bytes: int, clients_a_round: int) -> None:
        needed = memory_bytes * (len(self.sizes) + clients_a_round)
        if needed > (free := shutil.disk_usage(self._folder.path).free):
            raise OSError(
                f"{self._job.algorithm.name} keeps {memory_bytes / 1e6:.0f} MB for each of "
                f"{len(self.sizes)} clients, and needs {needed / 1e9:.1f} GB in "
                f"{self._folder.path}, which has {free / 1e9:.1f} GB free"
            )
