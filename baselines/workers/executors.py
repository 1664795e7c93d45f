"""Where tasks run. Tensors go in and come out as files."""

import os
import signal
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import loky
import psutil

from noniid_data.common import whole_number

from ..core import machine, storage
from ..core.storage import Tensors

Wait = Callable[[], object]
_IDLE_SECONDS = 300  # then a worker ends, and the next call starts another
# Huge pages, since a step's buffers span more small ones than a CPU can look up. No cache of small
# blocks, which would lie between freed buffers and keep them from being used again.
_MALLOC_SETTINGS = "glibc.malloc.hugetlb=1:glibc.malloc.tcache_count=0"


class WorkerError(RuntimeError):
    """A worker died, or the cluster was lost."""


@dataclass(frozen=True)
class Call:
    """`function(*arguments, *tensors of each input)`, with its results written to `outputs`.

    The function only borrows its inputs. A result with no tensors leaves no file.
    """

    function: Callable[..., list[Tensors]]
    arguments: tuple[Any, ...]
    inputs: Sequence[Path | None]  # None stands for no tensors
    outputs: Sequence[Path]
    single_use: Sequence[Path | None] = ()  # the inputs that no other call reads

    def run(self) -> None:
        """Read the inputs, call the function and write the outputs, in this process."""
        with ExitStack() as files:
            tensors = [
                files.enter_context(storage.borrowed(path)) if path else {} for path in self.inputs
            ]
            results = self.function(*self.arguments, *tensors)
            for path, result in zip(self.outputs, results, strict=True):
                if result:
                    storage.write(path, result)


class Executor(ABC):
    """Runs calls somewhere. As a context manager, it closes at the end of the block."""

    slots: int  # how many tasks run at once

    @property
    def look_ahead(self) -> int:
        """How many of one run's calls may be started and not yet collected."""
        return max(16, 2 * self.slots)

    @abstractmethod
    def submit(self, call: Call) -> Wait:
        """Start the call. What is returned waits until its outputs are written."""

    @abstractmethod
    def describe(self, device: str) -> dict[str, Any]:
        """The hardware and versions of a worker."""

    @abstractmethod
    def close(self) -> None:
        """Stop at once, dropping unfinished calls."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class LocalExecutor(Executor):
    """A worker process per core, unless `workers` says otherwise."""

    def __init__(self, workers: int | None = None) -> None:
        self.slots = machine.cores() if workers is None else whole_number("workers", workers, 1)
        self._pool = loky.ProcessPoolExecutor(
            self.slots,
            timeout=_IDLE_SECONDS,
            initializer=_serve,
            initargs=(os.getpid(),),
            env={
                # A resident model is no leak, and loky would restart the worker over it.
                "LOKY_MAX_MEMORY_LEAK_SIZE": "1e15",
                "OPENBLAS_NUM_THREADS": "1",
                "GLIBC_TUNABLES": os.environ.get("GLIBC_TUNABLES", _MALLOC_SETTINGS),
            },
        )

    def submit(self, call: Call) -> Wait:
        future = self._guarded(lambda: self._pool.submit(call.run))
        return lambda: self._guarded(future.result)

    def describe(self, device: str) -> dict[str, Any]:
        return machine.describe(device)

    def close(self) -> None:
        self._pool.shutdown(kill_workers=True)

    def is_alive(self) -> bool:
        """Whether it can still run calls, which it cannot once a worker has been killed."""
        try:
            self._guarded(lambda: self._pool.submit(int).result())
        except WorkerError:
            return False
        return True

    @staticmethod
    def _guarded(action: Callable[[], Any]) -> Any:
        try:
            return action()
        except loky.process_executor.TerminatedWorkerError as error:
            raise WorkerError("a worker process died, perhaps for lack of memory") from error


def wait_for_end(pid: int) -> None:
    """Return once the process has ended. `os.getppid` cannot tell: on Windows it never changes."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.2)


def _serve(parent: int) -> None:
    def follow_parent() -> None:
        wait_for_end(parent)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    threading.Thread(target=follow_parent, daemon=True).start()
    machine.keep_freed_memory()
