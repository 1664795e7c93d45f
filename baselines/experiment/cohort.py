"""A run's clients, trained and tested on an executor."""

import shutil
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..core import storage
from ..core.storage import Tensors
from ..training.client import Turn
from ..training.rounds import first_memory
from ..workers import tasks
from ..workers.executors import Call, Executor, Wait
from .batching import batches, chunk_batches
from .checkpoint import RunFolder
from .data import TrainingData
from .scores import Answers


class _Question(NamedTuple):
    """Rows to answer. With a `turn`, by the model that the algorithm chooses for that client."""

    asked: Path
    memory: Path | None = None
    rows: Path | None = None
    turn: Turn | None = None


class WorkerCohort:
    """The clients of `data`, with memories in `folder`. `on_client` hears each one's share.

    Until a client has trained, it has the private layers of `first_model`. It checks that the
    disk has room for the memories of `rounds_a_commit` rounds beside the checkpoint's.
    """

    def __init__(
        self,
        job: tasks.Job,
        data: TrainingData,
        folder: RunFolder,
        executor: Executor,
        on_client: Callable[[float], object],
        first_model: Tensors,
        rounds_a_commit: int,
    ) -> None:
        self.sizes: Sequence[int] = data.sizes
        self.rows_trained = 0
        self._job, self._data, self._folder, self._executor = job, data, folder, executor
        self._on_client, self._rounds_a_commit = on_client, rounds_a_commit
        self._begun: Iterator[tuple[list[Turn], Sequence[Path]]] | None = None
        self._model_bytes = sum(value.nbytes for value in first_model.values())
        memory = first_memory(first_model)
        self._first_memory = folder.scratch / "first-memory" if memory else None
        if self._first_memory:
            storage.write(self._first_memory, memory)

    def train(self, state: Tensors, turns: Sequence[Turn]) -> Iterator[Tensors]:
        """Workers read `state` from the last round's checkpoint."""
        del state  # or this generator would keep it in memory through the round
        if self._begun is None:
            self._begin(turns)
        assert self._begun is not None
        folder, begun, self._begun, self.rows_trained = self._folder, self._begun, None, 0
        for group, (total, rows, *memories) in begun:
            self.rows_trained += int(storage.read(rows)["rows"])
            for turn, memory in zip(group, memories, strict=True):
                if memory.exists():
                    if not folder.memories:
                        self._check_room(memory.stat().st_size, len(turns))
                    folder.keep_memory(turn.round, turn.client, memory)
                else:
                    folder.memories.pop(turn.client, None)
            with storage.borrowed(total) as report:
                yield report
            self._on_client(sum(turn.share for turn in group))

    def answers(
        self, round: int, kinds: Sequence[str], next_turns: Sequence[Turn]
    ) -> list[dict[str, Answers]]:
        """Each split's answers after `round`, for each of `kinds`.

        "global" answers are the global model's, and "own" those of each client's own. Any
        `next_turns` start behind the last call, so that no worker waits for the commit.
        """
        asked = {"global": self._global_questions, "own": self._own_questions}
        calls = [self._answering_calls(round, kind, *asked[kind](round)) for kind in kinds]

        def then_the_next_round() -> Iterator[Call]:
            yield from chain(*calls)
            if next_turns:
                self._begin(next_turns)

        found = [storage.read(file) for (file,) in self._in_order(then_the_next_round())]
        remaining = iter(found)
        return [_joined(list(islice(remaining, len(each)))) for each in calls]

    def _begin(self, turns: Sequence[Turn]) -> None:
        if self._job.algorithm.stacks_reports:
            groups = [[turn] for turn in turns]
        else:
            work = [self.sizes[turn.client] * self._job.settings.epochs for turn in turns]
            groups = [[turns[k] for k in batch] for batch in self._batches(work)]
        self._begun = zip(groups, self._in_order(map(self._training_call, groups)), strict=True)

    def _global_questions(self, round: int) -> tuple[list[_Question], list[range]]:
        questions = list(map(_Question, self._data.chunk_files))
        return questions, chunk_batches(len(questions), self._executor.slots)

    def _own_questions(self, round: int) -> tuple[list[_Question], list[range]]:
        all_rows, able = sum(self.sizes), int(np.count_nonzero(self.sizes))
        questions = []
        for client, asked in self._data.own_files.items():
            question = _Question(asked, self._memory(client))
            if self._job.algorithm.personalises and self.sizes[client]:  # unseen: never trains
                share = self.sizes[client] / all_rows
                turn = Turn(round, client, share, share, able)
                question = question._replace(rows=self._data.client_files[client], turn=turn)
            questions.append(question)
        work = [max(1, self.sizes[client]) for client in self._data.own_files]
        return questions, self._batches(work)

    def _training_call(self, turns: list[Turn]) -> Call:
        folder, first = self._folder, turns[0]
        inputs: list[Path | None] = [folder.state_file(first.round - 1)]
        outputs = [folder.scratch / f"{part}-{first.client}" for part in ("report", "rows")]
        for turn in turns:
            inputs += self._data.client_files[turn.client], self._memory(turn.client)
            outputs.append(folder.scratch / f"memory-{turn.client}")
        own = [folder.memories.get(turn.client) for turn in turns]
        return Call(tasks.train, (self._job, turns), inputs, outputs, own)

    def _answering_calls(
        self, round: int, kind: str, questions: list[_Question], groups: list[range]
    ) -> list[Call]:
        def call(batch: range) -> Call:
            group = [questions[k] for k in batch]
            inputs: list[Path | None] = [self._folder.state_file(round)]
            for each in group:
                inputs += each.asked, each.memory, each.rows
            arguments = self._job, round, [each.turn for each in group]
            own = [each.memory for each in group if each.memory != self._first_memory]
            output = self._folder.scratch / f"{kind}-answers-{batch.start}"
            return Call(tasks.answer, arguments, inputs, [output], own)

        return list(map(call, groups))

    def _batches(self, work: list[int]) -> list[range]:
        return batches(work, self._model_bytes, self._job.settings.device)

    def _memory(self, client: int) -> Path | None:
        return self._folder.memories.get(client, self._first_memory)

    def _in_order(self, calls: Iterable[Call]) -> Iterator[Sequence[Path]]:
        """Each call's output files, deleted after use. The first calls start at once."""
        remaining = iter(calls)
        started: deque[tuple[Call, Wait]] = deque()

        def start_more() -> None:
            for call in islice(remaining, self._executor.look_ahead - len(started)):
                started.append((call, self._executor.submit(call)))

        def finished() -> Iterator[Sequence[Path]]:
            while started:
                call, wait = started.popleft()
                wait()
                yield call.outputs
                for file in call.outputs:
                    file.unlink(missing_ok=True)
                start_more()

        start_more()
        return finished()

    def _check_room(self, memory_bytes: int, clients_a_round: int) -> None:
        replaced = min(len(self.sizes), clients_a_round * self._rounds_a_commit)
        needed = memory_bytes * (len(self.sizes) + replaced)
        if needed > (free := shutil.disk_usage(self._folder.path).free):
            raise OSError(
                f"{self._job.algorithm.name} keeps {memory_bytes / 1e6:.0f} MB for each of "
                f"{len(self.sizes)} clients, and needs {needed / 1e9:.1f} GB in "
                f"{self._folder.path}, which has {free / 1e9:.1f} GB free"
            )


def _joined(found: list[Tensors]) -> dict[str, Answers]:
    splits = {split for each in found for split in each}
    parts = {split: [each[split].numpy() for each in found if split in each] for split in splits}
    return {split: Answers(*np.concatenate(arrays).T) for split, arrays in parts.items()}
