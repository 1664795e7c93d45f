"""Convolutions with their backward passes written out, to spare arithmetic and copies.

Maps are shaped (height, width, batch, channels), and kernels (3, 3, inputs, outputs).
"""

from collections.abc import Iterator
from itertools import product
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import Function, once_differentiable

from .tiling import tiling


class ByWinograd(Function):
    """A padded convolution at stride 1, by a `Tiling`."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, kernel: Tensor) -> Tensor:
        plan = tiling(len(x), 3, 1, x.dtype, x.device)
        weights = plan.weights(kernel)
        y, spread = plan.forward(x, weights)
        ctx.save_for_backward(weights, *spread)
        return y

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        weights, *spread = ctx.saved_tensors
        plan = tiling(len(gradient), 3, 1, weights.dtype, weights.device)
        at_input, at_weights = plan.backward(gradient, weights, spread)
        return at_input, plan.kernel_gradient(at_weights)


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
    phases = 1, 0, 1
    read = slice(side - 1), slice(side), slice(odd)
    written = slice(1, side), slice(side), slice(odd)
    for row, column in product(range(3), repeat=2):
        phase = _PHASES.index((phases[row], phases[column]))
        yield (row, column), phase, (read[row], read[column]), (written[row], written[column])
