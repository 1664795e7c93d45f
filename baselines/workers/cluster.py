"""The executor for a Dask cluster. Tensors travel as bytes, so workers need no shared disk."""

import threading
import time
import uuid
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from noniid_data.common import whole_number

from ..core import machine, storage
from ..core.storage import Tensors
from .executors import Call, Executor, Wait, WorkerError

PATIENCE_SECONDS = 120.0


class DaskExecutor(Executor):
    """Runs calls on the scheduler at `address`, once it has `workers` workers, or one.

    The scheduler reruns what a lost worker held. A wait raises WorkerError when no worker has
    been able to run for `PATIENCE_SECONDS`.
    """

    def __init__(self, address: str, workers: int | None = None) -> None:
        wanted = 1 if workers is None else whole_number("workers", workers, 1)
        try:
            from distributed import Client
        except ImportError as error:
            raise WorkerError("a scheduler needs the extra noniid-data[cluster]") from error
        # Inputs ride in the task graph on purpose: scattered data would die with its worker.
        warnings.filterwarnings("ignore", "Sending large graph")
        self._client: Any = Client(address, set_as_default=False)
        self._client.wait_for_workers(wanted)
        self.slots = len(self._client.nthreads())
        self._sent: dict[Path, Any] = {}
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._why_closed = "the connection to the scheduler was lost"
        threading.Thread(target=self._watch_workers, daemon=True).start()

    @property
    def look_ahead(self) -> int:
        """Results wait in the workers' memory, so only one call more than can run is started."""
        return self.slots + 1

    def submit(self, call: Call) -> Wait:
        function = partial(_execute, partial(call.function, *call.arguments))
        key = f"{call.function.__name__}-{uuid.uuid4().hex}"
        with self._explaining_failures():
            inputs = [self._input(path, call) for path in call.inputs]
            future = self._client.submit(function, *inputs, key=key)

        def wait() -> None:
            for path, content in zip(call.outputs, self._result(future), strict=True):
                if content:
                    path.write_bytes(content)
            future.release()

        return wait

    def describe(self, device: str) -> dict[str, Any]:
        described: dict[str, Any] = self._result(
            self._client.submit(machine.describe, device, pure=False)
        )
        return described

    def close(self) -> None:
        self._closed.set()
        self._client.close()

    def _input(self, path: Path | None, call: Call) -> Any:
        if path is None:
            return None
        return path.read_bytes() if path in call.single_use else self._send(path)

    def _send(self, path: Path) -> Any:
        """A future of the file's bytes. A run never writes two contents under one name."""
        with self._lock:
            if path not in self._sent:
                self._sent = {name: future for name, future in self._sent.items() if name.exists()}
                key = f"file-{uuid.uuid4().hex}"
                self._sent[path] = self._client.submit(bytes, path.read_bytes(), key=key)
            return self._sent[path]

    def _result(self, future: Any) -> Any:
        with self._explaining_failures():
            return future.result()

    @contextmanager
    def _explaining_failures(self) -> Iterator[None]:
        from distributed import KilledWorker
        from distributed.client import ClosedClientError

        try:
            yield
        except KilledWorker as error:
            raise WorkerError(
                "workers keep dying on one task, perhaps for lack of memory"
            ) from error
        except (CancelledError, ClosedClientError) as error:
            raise WorkerError(self._why_closed) from error

    def _watch_workers(self) -> None:
        """Dask would wait for ever for a worker. Closing the client ends every such wait."""
        last_able = time.monotonic()
        while not self._closed.wait(PATIENCE_SECONDS / 20):
            try:
                workers = self._client.scheduler_info(n_workers=-1)["workers"].values()
            except (OSError, CancelledError):  # the waits report a lost scheduler themselves
                continue
            if any(map(_is_able, workers)):
                last_able = time.monotonic()
            elif time.monotonic() - last_able > PATIENCE_SECONDS:
                state = "only workers paused for lack of memory" if workers else "no workers"
                self._why_closed = (
                    f"the cluster has had {state} for {PATIENCE_SECONDS:g} s; "
                    "with new workers, the same command resumes"
                )
                self.close()


def _is_able(worker: dict[str, Any]) -> bool:
    """A paused worker starts no task, but finishes the one that it has."""
    counts = worker["metrics"].get("task_counts", {})
    return bool(worker["status"] == "running" or counts.get("executing"))


def _execute(function: Callable[..., list[Tensors]], *inputs: bytes | None) -> list[bytes]:
    results = function(*(storage.from_bytes(content) if content else {} for content in inputs))
    machine.return_freed_memory()
    contents = []
    while results:  # each is freed once it is copied
        result = results.pop(0)
        contents.append(storage.to_bytes(result) if result else b"")
        del result
    machine.return_freed_memory()
    return contents
