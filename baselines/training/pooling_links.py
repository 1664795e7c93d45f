"""The poolings of a `Chain`."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .layouts import BY_LINES, Layout
from .links import Link

_aten = torch.ops.aten


class Halve(Link):
    """Max-pooling of 2x2 windows that tile the maps: the rows, and then the columns."""

    def __init__(self, layout: Layout) -> None:
        self._axes = layout.pixel_axes

    def forward(self, x: Tensor) -> Tensor:
        self._pairs = []
        for axis in self._axes:
            pairs = torch.unflatten(x, axis, (-1, 2))
            first, second = pairs.unbind(axis + 1)
            self._pairs.append((axis, pairs, first, second))
            x = torch.maximum(first, second)
        return x

    def backward(self, gradient: Tensor) -> Tensor:
        for axis, pairs, first, second in reversed(self._pairs):
            total = torch.empty_like(pairs)
            to_first, to_second = total.unbind(axis + 1)
            torch.gt(second, first, out=to_second).mul_(gradient)
            torch.sub(gradient, to_second, out=to_first)
            gradient = total.flatten(axis, axis + 1)
        return gradient


class _NativePooling(Link):
    """PyTorch's kernel wants channels last. In maps `BY_LINES`, the batch stands in for them."""

    def __init__(self, layout: Layout, options: dict[str, Any]) -> None:
        self._layout, self._options = layout, options

    def _planes(self, maps: Tensor) -> Tensor:
        if self._layout is BY_LINES:
            maps = maps.permute(1, 3, 0, 2)
        return maps.contiguous(memory_format=torch.channels_last)

    def _maps(self, planes: Tensor) -> Tensor:
        return self._layout.dense(
            planes.permute(2, 0, 3, 1) if self._layout is BY_LINES else planes
        )


class MaxPool(_NativePooling):
    """Any max-pooling."""

    def forward(self, x: Tensor) -> Tensor:
        self._x = self._planes(x)
        pooled, self._winners = _aten.max_pool2d_with_indices.default(self._x, **self._options)
        return self._maps(pooled)

    def backward(self, gradient: Tensor) -> Tensor:
        backward = _aten.max_pool2d_with_indices_backward.default
        at_output = self._planes(gradient)
        return self._maps(backward(at_output, self._x, **self._options, indices=self._winners))


class AveragePool(_NativePooling):
    """Any average pooling."""

    def forward(self, x: Tensor) -> Tensor:
        self._x = self._planes(x)
        return self._maps(F.avg_pool2d(self._x, **self._options))

    def backward(self, gradient: Tensor) -> Tensor:
        backward = _aten.avg_pool2d_backward.default
        return self._maps(backward(self._planes(gradient), self._x, **self._options))
