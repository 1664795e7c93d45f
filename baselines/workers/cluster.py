"""The executor for a Dask cluster. Tensors travel as bytes, so workers need no shared disk."""

import threading
import uuid
import warnings
from collections.abc import Callable
from concurrent.futures import CancelledError
from functools import partial
from pathlib import Path
from typing import Any

from ..core import machine, storage
from ..core.storage import Tensors
from .executors import Call, Executor, Wait, WorkerError


class DaskExecutor(Executor):
    """Waits for `workers` workers, or one. The scheduler reruns what a lost worker held."""

    def __init__(self, address: str, workers: int | None = None) -> None:
        try:
            from distributed import Client
        except ImportError as error:
            raise WorkerError("a scheduler needs the extra noniid-data[cluster]") from error
        # Inputs ride in the task graph on purpose: scattered data would die with its worker.
        warnings.filterwarnings("ignore", "Sending large graph")
        self._client: Any = Client(address, set_as_default=False)
        self._client.wait_for_workers(workers or 1)
        self.slots = len(self._client.nthreads())
        self._sent: dict[Path, Any] = {}
        self._lock = threading.Lock()

    def submit(self, call: Call) -> Wait:
        inputs = [self._send(path) if path else None for path in call.inputs]
        function = partial(_execute, partial(call.function, *call.arguments))
        future = self._client.submit(
            function, *inputs, key=f"{call.function.__name__}-{uuid.uuid4().hex}"
        )

        def wait() -> None:
            for path, content in zip(call.outputs, self._result(future), strict=True):
                path.write_bytes(content)

        return wait

    def describe(self, device: str) -> dict[str, Any]:
        described: dict[str, Any] = self._result(
            self._client.submit(machine.describe, device, pure=False)
        )
        return described

    def close(self) -> None:
        self._client.close()

    def _send(self, path: Path) -> Any:
        """A future of the file's bytes. A run never writes two contents under one name."""
        with self._lock:
            if path not in self._sent:
                self._sent = {name: future for name, future in self._sent.items() if name.exists()}
                key = f"file-{uuid.uuid4().hex}"
                self._sent[path] = self._client.submit(bytes, path.read_bytes(), key=key)
            return self._sent[path]

    @staticmethod
    def _result(future: Any) -> Any:
        from distributed import KilledWorker

        try:
            return future.result()
        except KilledWorker as error:
            raise WorkerError(
                "workers keep dying on one task, perhaps for lack of memory"
            ) from error
        except CancelledError as error:
            raise WorkerError("the connection to the scheduler was lost") from error


def _execute(function: Callable[..., list[Tensors]], *inputs: bytes | None) -> list[bytes]:
    tensors = [storage.from_bytes(content) if content else {} for content in inputs]
    return list(map(storage.to_bytes, function(*tensors)))
