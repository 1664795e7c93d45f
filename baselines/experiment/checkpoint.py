"""A run's folder. Replacing `result.json` is the one step that commits a scored round.

`checkpoint/` holds the state after that round and each client's memory, in files named by
round, whose hashes are in the result. Whatever a crash leaves from a later round is ignored,
then deleted.
"""

import json
import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import mkdtemp

from filelock import FileLock, Timeout
from safetensors import SafetensorError, safe_open

from noniid_data.common import Result, read_result, rounds_done

from ..core import storage
from ..core.settings import Settings
from ..core.storage import Tensors
from ..training.rounds import choose_turns

_KEPT_MEMORY_IN_FORMAT_1 = ("fedcurv", "scaffold")
_FILES_AT_ONCE = 8  # a disk flushes several files in the time of one


class RunFolder:
    """The files of the run at `path`. `scratch` is an empty folder on the same disk."""

    def __init__(self, path: Path, scratch: Path) -> None:
        self.path, self.scratch = path, scratch
        self.result = saved_result(path)
        self.memories: dict[int, Path] = {}
        self._checkpoint, self._model = path / "checkpoint", path / "model.safetensors"
        self._committed: dict[str, str] = {}  # the checkpoint's files, with their hashes

    @property
    def rounds_done(self) -> int:
        """The last round that was committed, or 0."""
        return rounds_done(self.result) if self.result else 0

    def state_file(self, round: int) -> Path:
        """Where the server's state after `round` is kept."""
        return self._checkpoint / f"state-{round}.safetensors"

    def restore(self, sizes: Sequence[int], settings: Settings) -> None:
        """Take up the checkpoint, or raise ValueError if any of it is missing or damaged.

        `sizes` are the clients' numbers of rows.
        """
        self._checkpoint.mkdir(exist_ok=True)
        for name, recorded in self._recorded_files(sizes, settings).items():
            file = self._checkpoint / name
            if not file.exists():
                raise self._unusable(file, "is missing")
            self._committed[name] = storage.sha256(file)
            if recorded not in (None, self._committed[name]):
                raise self._unusable(file, "is damaged: its SHA-256 is not the recorded one")
            if name.startswith("memory-"):
                self.memories[int(file.stem.rpartition("-")[2])] = file
        self.tidy(self.rounds_done)

    def save_state(self, round: int, state: Tensors) -> None:
        """Write the server's state after `round`. It counts once the round is committed."""
        storage.write(self.scratch / "state", state)
        (self.scratch / "state").replace(self.state_file(round))

    def keep_memory(self, round: int, client: int, written: Path) -> None:
        """Move a client's new memory from the file `written` into the checkpoint."""
        self.memories[client] = self._memory_file(round, client)
        written.replace(self.memories[client])

    def commit(self, result: Result) -> None:
        """Make `result`'s last round the one that the run resumes from."""
        names = sorted(self._files_of(rounds_done(result)))
        new = [name for name in names if name not in self._committed]
        with ThreadPoolExecutor(_FILES_AT_ONCE) as threads:
            sealed = threads.map(storage.seal, (self._checkpoint / name for name in new))
            known = self._committed | dict(zip(new, sealed, strict=True))
        hashes = {name: known[name] for name in names}
        self.write_result(result | {"checkpoint": hashes})
        self._committed = hashes
        self.tidy(rounds_done(result))

    def tidy(self, round: int) -> None:
        """Delete the files that neither the checkpoint nor the round after `round` needs."""
        needed = self._committed.keys() | self._files_of(round)
        for name in os.listdir(self._checkpoint):
            if name not in needed:
                (self._checkpoint / name).unlink()

    def record_divergence(self, description: Result, message: str, round: int = 0) -> None:
        """Note that `round`, by default the next, diverged. The checkpoint stays as it is."""
        result = self.result or description | {"history": []}
        note = {"round": round or self.rounds_done + 1, "message": message}
        self.write_result(result | {"diverged": note})

    def save_model(self, weights: Tensors) -> None:
        """Write the final weights, and record their hash."""
        assert self.result is not None
        storage.write(self.scratch / "model", weights, {"round": str(self.rounds_done)})
        storage.commit(self.scratch / "model", self._model)
        self.write_result(self.result | {"model_sha256": storage.sha256(self._model)})

    def write_result(self, result: Result) -> None:
        """Replace `result.json` in one step."""
        text = _as_text(result)
        (self.scratch / "result").write_text(text + "\n")
        storage.commit(self.scratch / "result", self.path / "result.json")
        self.result = json.loads(text)  # as a later call would read it

    def needs_model(self) -> bool:
        """Whether the final weights are missing, old or damaged, and can be written again."""
        assert self.result is not None
        resumable = self.state_file(self.rounds_done).exists()
        if not self._model.exists():
            return resumable
        if "model_sha256" in self.result:
            is_sound = storage.sha256(self._model) == self.result["model_sha256"]
        else:
            is_sound = _round_of_model(self._model) == str(self.rounds_done)
        if not is_sound and not resumable:
            raise self._unusable(self._model, "is damaged or old, and there is no checkpoint")
        return not is_sound

    def _recorded_files(self, sizes: Sequence[int], settings: Settings) -> dict[str, str | None]:
        """The checkpoint's files and hashes. Format 1 recorded neither, but implies the files."""
        if not self.result or not self.rounds_done:
            return {}
        if "checkpoint" in self.result:
            return dict(self.result["checkpoint"])
        memories = {}
        if self.result["algorithm"] in _KEPT_MEMORY_IN_FORMAT_1:
            for round in range(1, self.rounds_done + 1):
                for turn in choose_turns(sizes, settings, round):
                    memories[turn.client] = self._memory_file(round, turn.client)
        return {file.name: None for file in (self.state_file(self.rounds_done), *memories.values())}

    def _memory_file(self, round: int, client: int) -> Path:
        return self._checkpoint / f"memory-{round}-{client}.safetensors"

    def _files_of(self, round: int) -> set[str]:
        return {file.name for file in (self.state_file(round), *self.memories.values())}

    def _unusable(self, file: Path, problem: str) -> ValueError:
        return ValueError(
            f"{file} {problem}. Restore it from a copy, or delete {self.path} to train again"
        )


def rounds_left(path: Path, rounds: int) -> int:
    """How many of `rounds` the run at `path` has yet to train. Needs no lock."""
    result = saved_result(path)
    done = rounds_done(result) if result else 0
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


def saved_result(path: Path) -> Result | None:
    """The result of the run at `path`, or None if it has none yet. Needs no lock."""
    return read_result(path / "result.json") if (path / "result.json").exists() else None


def _as_text(result: Result) -> str:
    """JSON with a line for each key and each round. `indent` would take ten times as long."""
    encode = json.JSONEncoder(allow_nan=False).encode
    values = {key: encode(value) for key, value in result.items() if key != "history"}
    values["history"] = "[" + ",".join(f"\n  {encode(row)}" for row in result["history"]) + "\n ]"
    return "{\n" + ",\n".join(f" {encode(key)}: {values[key]}" for key in result) + "\n}"


def _round_of_model(path: Path) -> str | None:
    try:
        with safe_open(path, "numpy", backend="pread") as file:
            return str(file.metadata()["round"])
    except SafetensorError:
        return None
