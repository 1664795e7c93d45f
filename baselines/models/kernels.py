"""Convolutions with their backward passes written out, to spare arithmetic and copies.

Maps are shaped (height, width, batch, channels), and kernels (3, 3, inputs, outputs).
"""

from collections.abc import Iterator
from functools import cache
from itertools import product
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import Function, once_differentiable

from .winograd import tiles

_SMALL_SIDE = 4  # up to here, one product transforms both axes sooner than two


class ByWinograd(Function):
    """A padded convolution at stride 1, as one matrix product for each point of a tile.

    It goes through the map in bands, a tile high, which stay in the cache.
    """

    @staticmethod
    def forward(ctx: Any, x: Tensor, kernel: Tensor) -> Tensor:
        plan, x = _plan(len(x), x.dtype, x.device), x.contiguous()
        weights, y = plan.weights(kernel), x.new_empty(*x.shape[:3], kernel.shape[3])
        spread = []
        for inputs, outputs in plan.bands:
            spread.append(inputs.spread(x))
            outputs.gather(torch.bmm(spread[-1], weights), y, add=False)
        ctx.save_for_backward(weights, *spread)
        return y

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        weights, *spread = ctx.saved_tensors
        plan, gradient = _plan(len(gradient), weights.dtype, weights.device), gradient.contiguous()
        overlap = len(spread) > 1
        shape = *gradient.shape[:3], weights.shape[1]
        at_input = gradient.new_zeros(shape) if overlap else gradient.new_empty(shape)
        at_weights = torch.empty_like(weights)
        for number, (inputs, outputs) in enumerate(plan.bands):
            at_points = outputs.spread(gradient)
            inputs.gather(torch.bmm(at_points, weights.mT), at_input, add=overlap)
            at_weights.baddbmm_(spread[number].mT, at_points, beta=min(number, 1))
        return at_input, plan.kernel_gradient(at_weights)


class _Transform:
    """Between a band of a map and its points, shaped (points, tiles x batch, channels).

    `down` takes the map's rows to the band's points, and `across` its columns to all tiles' points.
    """

    def __init__(self, down: np.ndarray, across: np.ndarray, like: Tensor) -> None:
        used = np.flatnonzero(down.any(0))
        self._rows, self._points = slice(used[0], used[-1] + 1), len(down)
        down = down[:, self._rows]
        self._in_one_step = across.shape[1] <= _SMALL_SIDE
        self._down = like.new_tensor(np.kron(down, across) if self._in_one_step else down.copy())
        self._across = like.new_tensor(across.copy()).expand(len(down), -1, -1)

    def spread(self, maps: Tensor) -> Tensor:
        mixed = self._down @ maps[self._rows].view(self._down.shape[1], -1)
        if not self._in_one_step:
            mixed = torch.bmm(self._across, mixed.view(self._points, maps.shape[1], -1))
        return mixed.view(self._points**2, -1, maps.shape[3])

    def gather(self, points: Tensor, maps: Tensor, add: bool) -> None:
        """The transpose of `spread`, which is added to the band of `maps` or replaces it."""
        if not self._in_one_step:
            points = torch.bmm(self._across.mT, points.view(*self._across.shape[:2], -1))
        band = maps[self._rows].view(self._down.shape[1], -1)
        band.addmm_(self._down.T, points.view(len(self._down), -1), beta=int(add))


class _Plan:
    def __init__(self, size: int, like: Tensor) -> None:
        parts = tiles(size)
        # Along a row, each point's tiles lie side by side: they meet the same weights.
        inputs = np.stack([part.inputs for part in parts], axis=1).reshape(-1, size)
        outputs = np.stack([part.outputs.T for part in parts], axis=1).reshape(-1, size)
        self.bands = [
            (_Transform(part.inputs, inputs, like), _Transform(part.outputs.T, outputs, like))
            for part in parts
        ]
        self._taps = like.new_tensor(np.kron(parts[0].taps, parts[0].taps))

    def weights(self, kernel: Tensor) -> Tensor:
        return (self._taps @ kernel.reshape(9, -1)).view(-1, *kernel.shape[2:])

    def kernel_gradient(self, at_weights: Tensor) -> Tensor:
        return (self._taps.T @ at_weights.flatten(1)).view(3, 3, *at_weights.shape[1:])


class _PlanOfTwo(_Plan):
    """Here the weights are the outer taps less the middle one, along each axis."""

    def weights(self, kernel: Tensor) -> Tensor:
        weights = kernel.clone()
        for axis in (0, 1):
            first, middle, last = weights.unbind(axis)
            first.sub_(middle)
            last.sub_(middle)
        return weights.flatten(0, 1)

    def kernel_gradient(self, at_weights: Tensor) -> Tensor:
        gradient = at_weights.unflatten(0, (3, 3))
        for axis in (0, 1):
            first, middle, last = gradient.unbind(axis)
            middle.sub_(first).sub_(last)
        return gradient


@cache
def _plan(size: int, dtype: torch.dtype, device: torch.device) -> _Plan:
    return (_PlanOfTwo if size == 2 else _Plan)(size, torch.empty(0, dtype=dtype, device=device))


class AtStrideTwo(Function):
    """A padded convolution at stride 2, a tap at a time, so that no product meets the padding."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, kernel: Tensor) -> Tensor:
        phases = [x[down::2, across::2].contiguous() for down, across in _PHASES]
        ctx.save_for_backward(kernel, *phases)
        ctx.shape = x.shape
        y = x.new_zeros(*phases[0].shape[:3], kernel.shape[3])
        for tap, phase, read, written in _taps(len(x)):
            inputs = phases[phase][read].flatten(1, 2)
            y[written].flatten(1, 2).baddbmm_(inputs, kernel[tap].expand(len(inputs), -1, -1))
        return y

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        kernel, *phases = ctx.saved_tensors
        gradient = gradient.contiguous()
        at_kernel, at_phases = torch.empty_like(kernel), list(map(torch.zeros_like, phases))
        for tap, phase, read, written in _taps(ctx.shape[0]):
            outputs, inputs = gradient[written].flatten(1, 2), phases[phase][read].flatten(1, 2)
            weights = kernel[tap].T.expand(len(outputs), -1, -1)
            at_phases[phase][read].flatten(1, 2).baddbmm_(outputs, weights)
            at_kernel[tap].addbmm_(inputs.mT, outputs, beta=0)
        at_input = gradient.new_empty(ctx.shape)
        for (down, across), values in zip(_PHASES, at_phases, strict=True):
            at_input[down::2, across::2] = values
        return at_input, at_kernel


_PHASES = ((0, 0), (0, 1), (1, 0), (1, 1))
_Area = tuple[slice, slice]


def _taps(size: int) -> Iterator[tuple[tuple[int, int], int, _Area, _Area]]:
    """Each tap, the phase of pixels that it reads, the area of that phase, and the outputs'."""
    side, odd = (size + 1) // 2, size // 2
    along_an_axis = (
        (1, slice(side - 1), slice(1, side)),
        (0, slice(side), slice(side)),
        (1, slice(odd), slice(odd)),
    )
    for (row, down), (column, across) in product(enumerate(along_an_axis), repeat=2):
        phase, read, written = zip(down, across, strict=True)
        yield (row, column), _PHASES.index(phase), read, written
