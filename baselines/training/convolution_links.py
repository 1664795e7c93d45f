"""The convolutions of a `Chain`."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ..models.convolutions import swap_axes
from ..models.tiling import tiling
from .layouts import CHANNELS_LAST
from .links import Weighted, WeightedTogether

_Pair = tuple[int, int]


class NativeConvolution(WeightedTogether):
    """PyTorch's own kernel, for maps with channels last."""

    def __init__(
        self, weight: Tensor, stride: _Pair, padding: _Pair, dilation: _Pair, groups: int, **_: Any
    ) -> None:
        super().__init__(weight)
        self._settings = stride, padding, dilation, False, (0, 0), groups

    def forward(self, x: Tensor) -> Tensor:
        # With one channel, only `to` makes plain that it is last.
        self._x = x.to(memory_format=torch.channels_last)
        return torch.convolution(self._x, self.values, None, *self._settings)

    def _gradients(self, gradient: Tensor, at_input: bool) -> Sequence[Tensor]:
        found: Sequence[Tensor] = torch.ops.aten.convolution_backward.default(
            gradient, self._x, self.values, None, *self._settings, (at_input, True, False)
        )
        return found


class LineConvolution(Weighted):
    """A convolution at stride 1 on maps `BY_LINES`, as a matrix product for each line of output.

    The input is copied once for each column of the kernel. The lines' patches are overlapping
    views of that copy, which is small enough to stay in the cache (Cho and Brand, "MEC", 2017).
    """

    def __init__(self, weight: Tensor, padding: _Pair, **_: Any) -> None:
        super().__init__(weight)
        self._outputs, self._inputs, self._height, self._width = weight.shape
        self._down, self._across = padding
        self._by_line = self.values.transpose(1, 2)

    def forward(self, x: Tensor) -> Tensor:
        if self._down or self._across:
            x = F.pad(x, (0, 0, self._across, self._across, 0, 0, self._down, self._down))
        _, _, width, batch = x.shape
        shifted = x.unfold(2, width - self._width + 1, 1).transpose(3, 4).contiguous()
        self._patches = _windows(shifted.flatten(3).flatten(1, 2), self._height)
        y = _times_each(self._by_line.reshape(self._outputs, -1), self._patches)
        return y.view(y.shape[0], self._outputs, -1, batch)

    def backward(self, gradient: Tensor) -> Tensor:
        _, _, columns, batch = gradient.shape
        border = self._height - 1 - self._down
        lines = F.pad(gradient.flatten(2), (0, 0, 0, 0, border, border)).contiguous()
        kernel = self.values.flip(2).permute(1, 3, 2, 0).reshape(self._inputs * self._width, -1)
        shifted = _times_each(kernel, _windows(lines, self._height))
        height, width = shifted.shape[0], columns + self._width - 1
        total = gradient.new_zeros(height, self._inputs, width, batch)
        for tap, part in enumerate(shifted.view(height, -1, self._width, columns, batch).unbind(2)):
            total.narrow(2, tap, columns).add_(part)
        return total.narrow(2, self._across, width - 2 * self._across)

    def _own_gradient(self, gradient: Tensor) -> Tensor:
        by_line = gradient.flatten(2).bmm(self._patches.mT)
        return by_line.sum(0).view_as(self._by_line).transpose(1, 2)


def _windows(lines: Tensor, count: int) -> Tensor:
    """Each `count` neighbours among contiguous matrices, viewed as one taller matrix."""
    total, rows, columns = lines.shape
    shape = total - count + 1, count * rows, columns
    return lines.as_strided(shape, (rows * columns, columns, 1))


def _times_each(matrix: Tensor, others: Tensor) -> Tensor:
    return matrix.expand(others.shape[0], -1, -1).bmm(others)


class TiledConvolution(WeightedTogether):
    """Winograd's, for maps with channels last. It pays for a large kernel between many channels."""

    def __init__(self, weight: Tensor, size: int, padding: int) -> None:
        super().__init__(weight)
        self._channels, taps = weight.shape[:2], weight.shape[2]
        self._tiling = tiling(size, taps, padding, weight.dtype, weight.device)
        self._by_tap = self.values.view(-1, taps * taps).t()

    def begin(self, training: bool) -> None:
        super().begin(training)
        self._weights = self._tiling.taps.mm(self._by_tap).view(-1, *self._channels).mT

    def forward(self, x: Tensor) -> Tensor:
        y, self._spread = self._tiling.forward(swap_axes(x), self._weights)
        return CHANNELS_LAST.dense(swap_axes(y))

    def add_gradient(self, gradient: Tensor, place: Tensor, keep: int, scale: float) -> None:
        at_points, taps = self._own_gradient(gradient).mT.flatten(1).t(), self._tiling.taps
        place.view(-1, taps.shape[1]).addmm_(at_points, taps, beta=keep, alpha=scale)

    def _gradients(self, gradient: Tensor, at_input: bool) -> Sequence[Tensor]:
        at_maps, at_points = self._tiling.backward(swap_axes(gradient), self._weights, self._spread)
        return CHANNELS_LAST.dense(swap_axes(at_maps)), at_points
