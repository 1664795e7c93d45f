"""A run's folder. Replacing `result.json` is the one step that commits a round.

`checkpoint/` holds the state after that round and each client's memory, in files named by
round. Whatever a crash leaves from a later round is ignored, then deleted.
"""

import json
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import mkdtemp

from filelock import FileLock, Timeout

from noniid_data.common import Result, read_result

from ..core import storage
from ..core.storage import Tensors


class RunFolder:
    def __init__(self, path: Path, scratch: Path) -> None:
        self.path, self.scratch, self._checkpoint = path, scratch, path / "checkpoint"
        self._checkpoint.mkdir(exist_ok=True)
        self.result = _saved_result(path)
        self.rounds_done = _rounds_in(self.result)
        self.memories: dict[int, Path] = {}
        files = self._checkpoint.glob("memory-*")
        saved = [(tuple(map(int, file.stem.split("-")[1:])), file) for file in files]
        for (round, client), file in sorted(saved):
            if round <= self.rounds_done:
                self.memories[client] = file
        self._delete_unused()

    def state_file(self, round: int) -> Path:
        return self._checkpoint / f"state-{round}.safetensors"

    def save_state(self, round: int, state: Tensors) -> None:
        storage.write(self.scratch / "state", state)
        storage.commit(self.scratch / "state", self.state_file(round))

    def keep_memory(self, round: int, client: int, written: Path) -> None:
        self.memories[client] = self._checkpoint / f"memory-{round}-{client}.safetensors"
        storage.commit(written, self.memories[client])

    def commit(self, result: Result) -> None:
        (self.scratch / "result").write_text(json.dumps(result, indent=1, allow_nan=False) + "\n")
        storage.commit(self.scratch / "result", self.path / "result.json")
        self.result, self.rounds_done = result, _rounds_in(result)
        self._delete_unused()

    def _delete_unused(self) -> None:
        used = {self.state_file(self.rounds_done), *self.memories.values()}
        for file in set(self._checkpoint.iterdir()) - used:
            file.unlink()


def rounds_left(path: Path, rounds: int) -> int:
    """How many of `rounds` the run at `path` has yet to train. Needs no lock."""
    done = _rounds_in(_saved_result(path))
    if 0 < done < rounds and not any(path.glob("checkpoint/state-*")):
        raise ValueError(
            f"{path} has {done} rounds but no checkpoint to extend them from; "
            "use another output folder"
        )
    return max(0, rounds - done)


@contextmanager
def open_run(path: Path) -> Iterator[RunFolder]:
    """Sole use of a run's folder; waits while another command has it."""
    path.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path / ".lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        print(f"waiting for another command to finish {path}", file=sys.stderr)
        lock.acquire()
    try:
        shutil.rmtree(path / "scratch", ignore_errors=True)
        (path / "scratch").mkdir(exist_ok=True)
        # A new name each time: a killed command's worker may still be writing to the old one.
        yield RunFolder(path, Path(mkdtemp(dir=path / "scratch")).resolve())
    finally:
        shutil.rmtree(path / "scratch", ignore_errors=True)
        lock.release()


def _saved_result(path: Path) -> Result | None:
    return read_result(path / "result.json") if (path / "result.json").exists() else None


def _rounds_in(result: Result | None) -> int:
    return len(result["history"]) if result else 0
