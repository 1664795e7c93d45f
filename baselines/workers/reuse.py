"""Worker processes kept from one `run` for the next, since starting them takes seconds."""

import os
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from .executors import LocalExecutor


@dataclass
class _Kept:
    executor: LocalExecutor
    surroundings: object
    own_code: object


_kept: defaultdict[int, list[_Kept]] = defaultdict(list)  # by process: a fork has none


@contextmanager
def local_workers(count: int, own_code: object = None) -> Iterator[LocalExecutor]:
    """Sole use of `count` workers: those of the last block if they are fit, or else new ones.

    `own_code` identifies the user's code that they will run. A worker imports a module once, so
    one that has run other code of the user's is not fit. A block that fails stops its workers.
    """
    surroundings = count, os.getcwd(), list(sys.path), dict(os.environ)
    executor = _fit_executor(surroundings, own_code) or LocalExecutor(count)
    try:
        yield executor
    except BaseException:
        executor.close()
        raise
    _kept[os.getpid()].append(_Kept(executor, surroundings, own_code))


def _fit_executor(surroundings: object, own_code: object) -> LocalExecutor | None:
    try:
        kept = _kept[os.getpid()].pop()  # one step, so two threads never get the same workers
    except IndexError:
        return None
    is_fit = kept.surroundings == surroundings and kept.own_code in (None, own_code)
    if is_fit and kept.executor.is_alive():
        return kept.executor
    kept.executor.close()
    return None
