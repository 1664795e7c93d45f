"""A gradient's operations, recorded once: starting them singly can take longer than they run."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import torch
from torch import Tensor

_WARM_UPS = 2


class RecordedPass(ABC):
    """Repeats some work on batches shaped as `x` and `y`, if it always does the same operations."""

    def __init__(self, x: Tensor, y: Tensor) -> None:
        self._x, self._y = x, y

    def fits(self, x: Tensor) -> bool:
        """Whether a batch has the recorded shape."""
        return x.shape == self._x.shape

    def __call__(self, x: Tensor, y: Tensor) -> None:
        self._x.copy_(x)
        self._y.copy_(y)
        self._repeat()

    @abstractmethod
    def _repeat(self) -> None: ...


class CudaPass(RecordedPass):
    """`work(x, y)` as a CUDA graph.

    Make it on the side stream that will run it, while no other thread uses the GPU.
    """

    def __init__(self, work: Callable[[Tensor, Tensor], object], x: Tensor, y: Tensor) -> None:
        super().__init__(x, y)
        self._graph = torch.cuda.CUDAGraph()
        for _ in range(_WARM_UPS):
            work(x, y)
        with torch.cuda.graph(self._graph, stream=torch.cuda.current_stream()):
            work(x, y)

    def _repeat(self) -> None:
        self._graph.replay()
