"""A run's clients, trained and tested on an executor."""

import shutil
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from ..core import storage
from ..core.storage import Tensors
from ..training.client import Turn
from ..workers import tasks
from ..workers.executors import Call, Executor, Wait
from .checkpoint import RunFolder
from .data import TrainingData
from .scores import Answers


class WorkerCohort:
    """The clients of `data`, with memories in `folder`. `on_client` hears each one's share.

    Until a client has trained, its memory is `first_memory`. It checks that the disk has room for
    the memories of `rounds_a_commit` rounds beside the checkpoint's.
    """

    def __init__(
        self,
        job: tasks.Job,
        data: TrainingData,
        folder: RunFolder,
        executor: Executor,
        on_client: Callable[[float], object],
        first_memory: Tensors,
        rounds_a_commit: int,
    ) -> None:
        self.sizes: Sequence[int] = data.sizes
        self.rows_trained = 0
        self._job, self._data, self._folder, self._executor = job, data, folder, executor
        self._on_client, self._rounds_a_commit = on_client, rounds_a_commit
        self._first_memory = folder.scratch / "first-memory" if first_memory else None
        if self._first_memory:
            storage.write(self._first_memory, first_memory)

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
                    self._memory(turn.client),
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

    def global_answers(self, round: int) -> dict[str, Answers]:
        """Each split's answers by the global model after `round`."""
        state, scratch = self._folder.state_file(round), self._folder.scratch
        return self._answers(
            Call(tasks.answer, (self._job, round), [rows, state, None], [scratch / f"answers-{k}"])
            for k, rows in enumerate(self._data.chunk_files)
        )

    def own_answers(self, round: int) -> dict[str, Answers]:
        """Each split's answers after `round`, every client's by its own model."""
        job, folder = self._job, self._folder
        all_rows, able = sum(self.sizes), np.count_nonzero(self.sizes)

        def call(client: int, rows: Path) -> Call:
            inputs = [rows, folder.state_file(round), self._memory(client)]
            outputs, once = [folder.scratch / f"answers-{client}"], [folder.memories.get(client)]
            if not (job.algorithm.personalises and self.sizes[client]):  # unseen: never trains
                return Call(tasks.answer, (job, round), inputs, outputs, once)
            share = self.sizes[client] / all_rows
            turn = Turn(round, client, share, share, int(able))
            inputs.append(self._data.client_files[client])
            return Call(tasks.answer_personally, (job, turn), inputs, outputs, once)

        return self._answers(call(*each) for each in self._data.own_files.items())

    def _answers(self, calls: Iterable[Call]) -> dict[str, Answers]:
        parts: dict[str, list[np.ndarray]] = {}
        for (file,) in self._in_order(calls):
            for split, found in storage.read(file).items():
                parts.setdefault(split, []).append(found.numpy())
        return {split: Answers(*np.concatenate(found).T) for split, found in parts.items()}

    def _memory(self, client: int) -> Path | None:
        return self._folder.memories.get(client, self._first_memory)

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
        replaced = min(len(self.sizes), clients_a_round * self._rounds_a_commit)
        needed = memory_bytes * (len(self.sizes) + replaced)
        if needed > (free := shutil.disk_usage(self._folder.path).free):
            raise OSError(
                f"{self._job.algorithm.name} keeps {memory_bytes / 1e6:.0f} MB for each of "
                f"{len(self.sizes)} clients, and needs {needed / 1e9:.1f} GB in "
                f"{self._folder.path}, which has {free / 1e9:.1f} GB free"
            )
