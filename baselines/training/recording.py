"""A gradient's CUDA kernels, recorded once: launching them singly takes longer than they run."""

from collections.abc import Callable

import torch
from torch import Tensor

_WARM_UPS = 2


class RecordedPass:
    """Repeats `work(x, y)` on batches shaped as these, if it always does the same operations.

    Make it on the side stream that will run it, while no other thread uses the GPU.
    """

    def __init__(self, work: Callable[[Tensor, Tensor], object], x: Tensor, y: Tensor) -> None:
        self._x, self._y, self._graph = x, y, torch.cuda.CUDAGraph()
        for _ in range(_WARM_UPS):
            work(x, y)
        with torch.cuda.graph(self._graph, stream=torch.cuda.current_stream()):
            work(x, y)

    def fits(self, x: Tensor) -> bool:
        """Whether a batch has the recorded shape."""
        return x.shape == self._x.shape

    def __call__(self, x: Tensor, y: Tensor) -> None:
        self._x.copy_(x)
        self._y.copy_(y)
        self._graph.replay()
