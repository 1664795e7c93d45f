"""The copies of a run's model that a worker keeps: one on a CPU, and several on a GPU.

One client's small batches leave most of a GPU idle, so clients train side by side there, each on
a stream of its own. A client's weights do not depend on its lane, or on what runs beside it.
"""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from typing import Any, TypeVar

import torch
from torch import Tensor

from ..training.network import Network

T = TypeVar("T")
_MOST_LANES = 10


class Lanes:
    """Networks from `build`, made ready for training batches like `example`.

    Only with `may_overlap` does work run side by side: it must not draw from a global generator.
    """

    def __init__(self, build: Callable[[], Network], example: Tensor, may_overlap: bool) -> None:
        self._build, self._example = build, example
        self._count = self._most = 1
        if not example.is_cuda:
            self._network = build()
            self._network.specialise(example)
            return
        self._free: SimpleQueue[tuple[Network, torch.cuda.Stream]] = SimpleQueue()
        torch.cuda.empty_cache()
        before = torch.cuda.memory_reserved()
        if self._add_lane().is_fixed and may_overlap:
            # A lane at work also holds its optimizer, its report and its batches.
            needed = 4 * max(torch.cuda.memory_reserved() - before, 2**26)
            self._most = min(_MOST_LANES, 1 + torch.cuda.mem_get_info()[0] // needed)

    def map(self, work: Callable[..., T], *columns: Sequence[Any]) -> Iterable[T]:
        """`work(network, *row)` for each row of the `columns`, in order."""
        if not self._example.is_cuda:
            return (work(self._network, *row) for row in zip(*columns, strict=True))
        while self._count < min(self._most, len(columns[0])):
            self._add_lane()
            self._count += 1
        torch.cuda.synchronize()

        def in_a_lane(*row: Any) -> T:
            network, stream = self._free.get()
            try:
                with torch.cuda.stream(stream):
                    return work(network, *row)
            finally:
                stream.synchronize()
                self._free.put((network, stream))

        # All end first: memory that one stream frees must not be in use on another.
        with ThreadPoolExecutor(self._count) as threads:
            return list(threads.map(in_a_lane, *columns))

    def _add_lane(self) -> Network:
        stream = torch.cuda.Stream()
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            network = self._build()
            network.specialise(self._example.clone())
        self._free.put((network, stream))
        return network
